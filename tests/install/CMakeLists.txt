gleaner_test(install LINK gleaner_wire)
add_dependencies(install_tests gleanerd)

set(environment CXX=${CMAKE_CXX_COMPILER})
if(GLEANER_SANITIZE)
  list(APPEND environment CXXFLAGS=-fsanitize=address,undefined)
endif()
foreach(case RunsTheMainJobWhereverItIsPut LeavesHTCondorsNamesAlone ThePackageRunsTheMainJobAndKeepsTheQueue
             TorquesNamesComeOnlyWhenAskedForAndHideNoOthers AnOutsideProjectFindsClassAds)
  add_test(NAME Install.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${case} ${PROJECT_BINARY_DIR})
  set_tests_properties(Install.${case} PROPERTIES LABELS install TIMEOUT 300 SKIP_RETURN_CODE 77
                                                  ENVIRONMENT "${environment}")
endforeach()

# Only so that the linter knows how to compile it.
add_library(outside OBJECT EXCLUDE_FROM_ALL outside/outside.cpp)
target_link_libraries(outside PRIVATE gleaner_classad)

gleaner_library(tools LINK gleaner_config gleaner_job gleaner_wire)

add_executable(gleaner main.cpp)
target_link_libraries(gleaner PRIVATE gleaner_tools)
add_custom_command(TARGET gleaner POST_BUILD
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/generate $<TARGET_FILE:gleaner> ${PROJECT_BINARY_DIR}/share)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/classad_eval/CMakeLists.txt)
  add_subdirectory(classad_eval)
endif()

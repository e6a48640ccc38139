cmake_minimum_required(VERSION 3.25)
project(Gleaner VERSION 0.1.0 LANGUAGES CXX)

option(GLEANER_TESTS "Build the tests" ON)
option(GLEANER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GLEANER_FUZZ "Build the libFuzzer programs in fuzz/, with the sanitizers; needs Clang" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# In layer order: a folder may use only those before it.
foreach(folder classad base config job wire collector negotiator schedd shadow startd dagman web master simulator tools agent examples bench)
  add_subdirectory(${folder})
endforeach()

# scripts/install-criu fills build/criu, and a startd looks beside its own bin folder.
if(NOT PROJECT_BINARY_DIR STREQUAL ${PROJECT_SOURCE_DIR}/build AND NOT EXISTS ${PROJECT_BINARY_DIR}/criu)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/build/criu ${PROJECT_BINARY_DIR}/criu SYMBOLIC)
endif()

include(cmake/Install.cmake)

if(GLEANER_FUZZ)
  add_subdirectory(fuzz)
else()
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)  # Only so that the linter knows how to compile them.
endif()

if(GLEANER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

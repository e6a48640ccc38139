# gleaner_library(NAME [LINK target...]): the current folder's *.cpp, as the library gleaner_NAME.
function(gleaner_library name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(gleaner_${name} STATIC ${sources})
  target_include_directories(gleaner_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(gleaner_${name} PUBLIC ${arg_LINK})
endfunction()

# gleaner_protocol(NAME [LINK target...]): the current folder's NAME.proto, as the library gleaner_NAME_pb and
# the header FOLDER/NAME.pb.h. One library each, so that a change to one protocol rebuilds only those who speak it.
function(gleaner_protocol name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(RELATIVE_PATH stem ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  add_custom_command(
    OUTPUT ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} ${stem}.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/${stem}.proto)
  add_custom_target(generate_${name}_pb DEPENDS ${generated}/${stem}.pb.h)
  add_dependencies(generated_sources generate_${name}_pb)
  add_library(gleaner_${name}_pb STATIC ${generated}/${stem}.pb.cc)
  add_dependencies(gleaner_${name}_pb generate_${name}_pb)
  target_include_directories(gleaner_${name}_pb SYSTEM PUBLIC ${generated})
  target_compile_options(gleaner_${name}_pb PRIVATE -w)
  target_link_libraries(gleaner_${name}_pb PUBLIC protobuf::libprotobuf-lite ${arg_LINK})
endfunction()

# Everything that a generator writes. The linter needs these, and nothing compiled.
add_custom_target(generated_sources)

# gleaner_test(NAME [LINK target...]): the current folder's *.cpp, as the test program NAME_tests.
function(gleaner_test name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name}_tests PRIVATE ${arg_LINK} gleaner_test_support GTest::gmock_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

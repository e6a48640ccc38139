# As a user's own programs would be: optimised, and without sanitizers.
foreach(program stopwatch workload)
  add_executable(${program} ${program}.cpp)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_compile_options(${program} PRIVATE -O2 -fno-sanitize=all)
  target_link_options(${program} PRIVATE -fno-sanitize=all)
endforeach()
target_link_options(stopwatch PRIVATE -static)
target_link_libraries(workload PRIVATE OpenSSL::SSL)

add_executable(match_all match_all.cpp)
set_target_properties(match_all PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(match_all PRIVATE gleaner_classad)

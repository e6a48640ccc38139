# As a user's own program would be: optimised, and without sanitizers.
add_executable(workload workload.cpp)
set_target_properties(workload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_compile_options(workload PRIVATE -O2 -fno-sanitize=all)
target_link_options(workload PRIVATE -fno-sanitize=all)
target_link_libraries(workload PRIVATE OpenSSL::SSL)

# As a user's own program would be: optimised, dynamically linked, and without sanitizers.
add_executable(collatz standard/collatz.cpp)
set_target_properties(collatz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(collatz PRIVATE -O2 -fno-sanitize=all)
target_link_options(collatz PRIVATE -fno-sanitize=all)

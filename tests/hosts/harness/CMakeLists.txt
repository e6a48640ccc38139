gleaner_library(test_hosts LINK gleaner_test_pool gleaner_wire)

# Loaded into every program of a machine whose clock is wrong, so never sanitized.
add_library(wrong_clock MODULE wrong_clock_main.cpp)
set_target_properties(wrong_clock PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(wrong_clock PRIVATE -fno-sanitize=all)
target_link_options(wrong_clock PRIVATE -fno-sanitize=all)
add_dependencies(gleaner_test_hosts wrong_clock)

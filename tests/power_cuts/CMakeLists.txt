gleaner_test(power_cuts LINK gleaner_test_pool gleaner_test_trees gleaner_wire gleaner_images_pb)

# As a user's own program would be: dynamically linked, and without sanitizers.
add_executable(churn job/churn.cpp)
set_target_properties(churn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(churn PRIVATE -fno-sanitize=all)
target_link_options(churn PRIVATE -fno-sanitize=all)
add_dependencies(power_cuts_tests churn)

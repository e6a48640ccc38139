add_subdirectory(harness)
gleaner_test(pool LINK gleaner_test_pool gleaner_master)
add_dependencies(pool_tests collatz)

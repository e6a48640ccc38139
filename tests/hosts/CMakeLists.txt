add_subdirectory(harness)
gleaner_test(hosts LINK gleaner_test_hosts)

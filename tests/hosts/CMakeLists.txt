add_subdirectory(harness)
gleaner_test(hosts LINK gleaner_test_hosts)
add_dependencies(hosts_tests gleaner-torque)

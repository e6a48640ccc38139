gleaner_test(torque LINK gleaner_test_pool gleaner_torque)
add_dependencies(torque_tests gleaner-torque)

gleaner_test(doctor LINK gleaner_test_hosts)

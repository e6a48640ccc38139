gleaner_test(policy LINK gleaner_test_pool)

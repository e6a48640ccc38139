gleaner_test(programs LINK gleaner_test_pool)

gleaner_test(job LINK gleaner_job gleaner_test_pool)

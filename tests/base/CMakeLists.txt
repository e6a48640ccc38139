gleaner_test(base)

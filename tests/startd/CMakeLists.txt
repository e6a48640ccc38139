gleaner_test(startd LINK gleaner_startd)

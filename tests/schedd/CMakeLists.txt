gleaner_test(schedd LINK gleaner_schedd gleaner_startd)

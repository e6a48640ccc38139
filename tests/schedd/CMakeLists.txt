gleaner_test(schedd LINK gleaner_schedd)

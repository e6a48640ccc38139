gleaner_test(starter LINK gleaner_starter)

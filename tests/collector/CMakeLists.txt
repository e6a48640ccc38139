gleaner_test(collector LINK gleaner_collector)

gleaner_test(master LINK gleaner_master)

gleaner_library(criu LINK gleaner_base)

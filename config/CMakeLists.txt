gleaner_library(config LINK gleaner_base gleaner_classad)

gleaner_library(collector LINK gleaner_wire)

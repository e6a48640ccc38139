gleaner_library(negotiator LINK gleaner_wire)

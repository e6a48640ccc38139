gleaner_library(negotiator LINK gleaner_job gleaner_wire)

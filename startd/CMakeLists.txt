foreach(part sandbox criu transfer images redirect starter)
  add_subdirectory(${part})
endforeach()

gleaner_library(startd LINK gleaner_starter gleaner_wire gleaner_job gleaner_claim_pb)

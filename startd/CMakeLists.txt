foreach(part sandbox rsh gpus criu transfer images redirect starter presence)
  add_subdirectory(${part})
endforeach()

gleaner_library(startd LINK gleaner_starter gleaner_presence gleaner_wire gleaner_job gleaner_claim_pb)

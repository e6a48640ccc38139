foreach(part sandbox criu transfer images redirect starter)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

gleaner_library(startd LINK gleaner_starter gleaner_wire gleaner_job gleaner_claim_pb)

gleaner_protocol(common)
gleaner_protocol(collector)
gleaner_protocol(files)
gleaner_protocol(master)
gleaner_protocol(run)
gleaner_protocol(schedd LINK gleaner_common_pb)
gleaner_protocol(shadow LINK gleaner_common_pb gleaner_run_pb)
gleaner_protocol(claim LINK gleaner_common_pb gleaner_run_pb)
gleaner_protocol(startd)
gleaner_protocol(undo)

gleaner_library(wire LINK gleaner_config gleaner_common_pb gleaner_collector_pb gleaner_schedd_pb gleaner_shadow_pb
                          gleaner_startd_pb gleaner_master_pb)
target_link_libraries(gleaner_wire PRIVATE Boost::headers OpenSSL::SSL)

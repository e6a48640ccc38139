gleaner_protocol(common)
gleaner_protocol(collector)
gleaner_protocol(enrol)
gleaner_protocol(files)
gleaner_protocol(master)
gleaner_protocol(reservations)
gleaner_protocol(negotiator LINK gleaner_reservations_pb)
gleaner_protocol(run)
gleaner_protocol(usage LINK gleaner_common_pb)
gleaner_protocol(schedd LINK gleaner_common_pb gleaner_usage_pb)
gleaner_protocol(shadow LINK gleaner_common_pb gleaner_run_pb)
gleaner_protocol(claim LINK gleaner_common_pb gleaner_run_pb)
gleaner_protocol(startd)
gleaner_protocol(undo)

gleaner_library(wire LINK gleaner_config gleaner_common_pb gleaner_collector_pb gleaner_schedd_pb gleaner_shadow_pb
                          gleaner_startd_pb gleaner_master_pb gleaner_enrol_pb gleaner_negotiator_pb gleaner_reservations_pb)
target_link_libraries(gleaner_wire PRIVATE Boost::headers OpenSSL::SSL gleaner_digest)
gleaner_protocol(transfer LINK gleaner_common_pb)
gleaner_protocol(images)
# Two units, so that a tool that uses only the blocking clients links neither Asio nor OpenSSL.
set_source_files_properties(ad_series.cpp blocking_link.cpp client.cpp connection.cpp convert.cpp frame.cpp
                            master_client.cpp negotiator_client.cpp registrar_client.cpp sockets.cpp startd_client.cpp
                            stream.cpp PROPERTIES UNITY_GROUP local)
set_source_files_properties(authority.cpp daemon.cpp identity.cpp link.cpp loop.cpp membership.cpp openssl.cpp
                            privileges.cpp published_ads.cpp publisher.cpp shadow_link.cpp tls.cpp token.cpp uplink.cpp
                            PROPERTIES UNITY_GROUP network)
set_target_properties(gleaner_wire PROPERTIES UNITY_BUILD_MODE GROUP)

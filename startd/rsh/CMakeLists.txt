gleaner_protocol(rsh)
gleaner_library(rsh LINK gleaner_wire gleaner_run_pb gleaner_rsh_pb)

add_executable(gleaner-rsh main.cpp)
target_link_libraries(gleaner-rsh PRIVATE gleaner_rsh)

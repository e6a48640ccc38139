gleaner_library(master LINK gleaner_wire gleaner_collector gleaner_schedd)
add_subdirectory(doctor)

add_executable(gleanerd main.cpp)
target_link_libraries(gleanerd PRIVATE gleaner_master gleaner_collector gleaner_negotiator gleaner_schedd gleaner_shadow
                                       gleaner_startd gleaner_doctor)

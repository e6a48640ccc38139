find_package(nlohmann_json 3.11 REQUIRED)
gleaner_library(simulator LINK gleaner_collector gleaner_negotiator gleaner_schedd gleaner_startd
                               nlohmann_json::nlohmann_json)

add_executable(gleaner-simulator main.cpp)
target_link_libraries(gleaner-simulator PRIVATE gleaner_simulator)

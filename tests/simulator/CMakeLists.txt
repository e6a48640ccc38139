find_package(nlohmann_json 3.11 REQUIRED)
find_package(rapidcheck REQUIRED)
gleaner_test(simulator LINK gleaner_simulator gleaner_test_pool nlohmann_json::nlohmann_json rapidcheck)
add_dependencies(simulator_tests gleaner-simulator)

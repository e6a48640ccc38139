add_library(stand_in_nvml MODULE nvml/stand_in.cpp)
target_link_libraries(stand_in_nvml PRIVATE ${CMAKE_DL_LIBS})

gleaner_test(gpus LINK gleaner_test_pool gleaner_startd)
target_compile_definitions(gpus_tests PRIVATE STAND_IN_NVML="$<TARGET_FILE:stand_in_nvml>")
add_dependencies(gpus_tests stand_in_nvml)

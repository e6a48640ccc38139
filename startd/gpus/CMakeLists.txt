gleaner_library(gpus LINK gleaner_config gleaner_job)

add_executable(gleaner-gpus nvml_main.cpp)
target_link_libraries(gleaner-gpus PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(gleaner_gpus gleaner-gpus)

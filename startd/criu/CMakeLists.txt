gleaner_protocol(criu_images)
gleaner_library(criu LINK gleaner_sandbox gleaner_criu_images_pb)

# Loaded into CRIU, so never sanitized.
add_library(gleaner-criu MODULE preload_main.cpp)
set_target_properties(gleaner-criu PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(gleaner-criu PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(gleaner-criu PRIVATE -fno-sanitize=all)
add_dependencies(gleaner_criu gleaner-criu)

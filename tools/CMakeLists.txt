gleaner_library(tools LINK gleaner_config gleaner_dagman gleaner_job gleaner_wire)

add_executable(gleaner main.cpp)
target_link_libraries(gleaner PRIVATE gleaner_tools)

# Loading shared C++ libraries takes about as long as all else in a short command. mold prefers these archives to the
# shared libraries that come later on its command line.
find_library(PROTOBUF_LITE_ARCHIVE libprotobuf-lite.a)
find_library(PCRE2_ARCHIVE libpcre2-8.a)
if(MOLD AND PROTOBUF_LITE_ARCHIVE AND PCRE2_ARCHIVE AND NOT GLEANER_SANITIZE)
  target_sources(gleaner PRIVATE linked_in/fmt.cpp)
  target_link_options(gleaner PRIVATE -static-libstdc++ -static-libgcc)
  target_link_libraries(gleaner PRIVATE ${PROTOBUF_LITE_ARCHIVE} ${PCRE2_ARCHIVE})
endif()

add_custom_command(TARGET gleaner POST_BUILD
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/generate $<TARGET_FILE:gleaner> ${PROJECT_BINARY_DIR}/share)

add_subdirectory(classad_eval)
add_subdirectory(torque)
add_subdirectory(web_server)

gleaner_library(web_server LINK gleaner_tools gleaner_web)
target_link_libraries(gleaner_web_server PRIVATE OpenSSL::Crypto)

add_executable(gleaner-web main.cpp)
target_link_libraries(gleaner-web PRIVATE gleaner_web_server)

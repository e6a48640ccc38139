# Someone else's project, which uses the installed ClassAd library.
cmake_minimum_required(VERSION 3.25)
project(Outside LANGUAGES CXX)
find_package(GleanerClassAd 0.1 REQUIRED)
add_executable(outside outside.cpp)
target_link_libraries(outside PRIVATE Gleaner::classad)

# This folder needs no other, so that it can be built and installed alone: cmake -S classad -B build/classad
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(GleanerClassAd VERSION 0.1.0 LANGUAGES CXX)
  add_custom_target(generated_sources)
endif()

find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
find_program(ANTLR4 antlr4 REQUIRED)
find_path(ANTLR4_INCLUDE antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
# Static, since loading the shared runtime would slow the start of every tool.
find_library(ANTLR4_RUNTIME libantlr4-runtime.a REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/ClassAdGrammar.cpp ${generated}/ClassAdLexer.h ${generated}/ClassAdParser.h
  COMMAND ${CMAKE_COMMAND} -D ANTLR4=${ANTLR4} -D OUT=${generated} -P GenerateParser.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ClassAd.g4 GenerateParser.cmake)
add_custom_target(generate_classad_grammar DEPENDS ${generated}/ClassAdGrammar.cpp)
add_dependencies(generated_sources generate_classad_grammar)
# ANTLR before 4.10 writes u8 literals that C++20 rejects.
set_source_files_properties(${generated}/ClassAdGrammar.cpp PROPERTIES COMPILE_OPTIONS "-w;-fno-char8_t")

# The runtime links in a lexer for XPath, which we never use and which unpacks its tables before main: half a
# millisecond for every tool. This copy has that start-up code removed.
set(runtime ${CMAKE_CURRENT_BINARY_DIR}/libantlr4-quiet.a)
add_custom_command(
  OUTPUT ${runtime}
  COMMAND ${CMAKE_COMMAND} -E copy ${ANTLR4_RUNTIME} ${runtime}
  COMMAND ${CMAKE_AR} x ${runtime} XPathLexer.cpp.o
  COMMAND ${CMAKE_OBJCOPY} --remove-section=.init_array --remove-section=.rela.init_array XPathLexer.cpp.o
  COMMAND ${CMAKE_AR} rs ${runtime} XPathLexer.cpp.o
  DEPENDS ${ANTLR4_RUNTIME})

# ANTLR's headers undefine EOF, which others need.
set_source_files_properties(grammar.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gleaner_classad STATIC ${sources} ${generated}/ClassAdGrammar.cpp ${runtime})
add_dependencies(gleaner_classad generate_classad_grammar)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH root)
target_compile_features(gleaner_classad PUBLIC cxx_std_20)
target_include_directories(gleaner_classad PUBLIC ${root})
target_include_directories(gleaner_classad SYSTEM PRIVATE ${generated} ${ANTLR4_INCLUDE})
target_link_libraries(gleaner_classad PRIVATE ${runtime} PkgConfig::pcre2 nlohmann_json::nlohmann_json)

# For find_package(GleanerClassAd). All has a folder of its own, as HTCondor has an include/classad too.
set(home lib/gleaner-classad)
set(package lib/cmake/GleanerClassAd)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(GleanerClassAdConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS gleaner_classad ARCHIVE DESTINATION ${home} COMPONENT classad)
install(FILES ${runtime} DESTINATION ${home} COMPONENT classad)
install(FILES bounds.h classad.h codec.h expr.h match.h name.h parse.h print.h table.h value.h
        DESTINATION include/gleaner/classad COMPONENT classad)
install(FILES GleanerClassAdConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/GleanerClassAdConfigVersion.cmake
        DESTINATION ${package} COMPONENT classad)

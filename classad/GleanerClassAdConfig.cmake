# find_package(GleanerClassAd) gives the target Gleaner::classad. Its users need PCRE2's development files.
if(TARGET Gleaner::classad)
  return()
endif()
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_library(GleanerClassAd_PCRE2 pcre2-8)
if(NOT GleanerClassAd_PCRE2)
  set(GleanerClassAd_FOUND FALSE)
  set(GleanerClassAd_NOT_FOUND_MESSAGE "It needs libpcre2-8: install libpcre2-dev.")
  return()
endif()

get_filename_component(_gleaner "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(Gleaner::classad STATIC IMPORTED)
set_target_properties(Gleaner::classad PROPERTIES
  IMPORTED_LOCATION "${_gleaner}/lib/gleaner-classad/libgleaner_classad.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_gleaner}/include/gleaner"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_LINK_LIBRARIES "${_gleaner}/lib/gleaner-classad/libantlr4-quiet.a;${GleanerClassAd_PCRE2};Threads::Threads")
unset(_gleaner)

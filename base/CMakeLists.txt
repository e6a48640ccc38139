gleaner_library(base LINK fmt::fmt Threads::Threads SQLite::SQLite3)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS GLEANER_VERSION="${PROJECT_VERSION}")

get_target_property(sources gleaner_base SOURCES)
list(FILTER sources EXCLUDE REGEX "/(checksum|digest|known_digests)\\.cpp$")
set_target_properties(gleaner_base PROPERTIES SOURCES "${sources}")
add_library(gleaner_digest STATIC checksum.cpp digest.cpp known_digests.cpp)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
target_link_libraries(gleaner_digest PUBLIC gleaner_base PRIVATE OpenSSL::Crypto PkgConfig::xxhash)
set_source_files_properties(sqlite.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # Tools do not link SQLite.

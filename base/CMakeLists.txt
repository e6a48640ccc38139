gleaner_library(base LINK fmt::fmt Threads::Threads SQLite::SQLite3)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS GLEANER_VERSION="${PROJECT_VERSION}")

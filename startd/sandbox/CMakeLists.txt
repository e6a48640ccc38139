gleaner_library(sandbox LINK gleaner_base)

# Static, so never sanitized.
add_executable(gleaner-init init_main.cpp)
target_include_directories(gleaner-init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(gleaner-init PRIVATE -fno-sanitize=all -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_options(gleaner-init PRIVATE -fno-sanitize=all -static -s)
add_dependencies(gleaner_sandbox gleaner-init)

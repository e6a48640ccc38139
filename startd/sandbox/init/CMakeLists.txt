# Static, so never sanitized.
add_executable(gleaner-init leftovers.cpp main.cpp steps.cpp watch.cpp)
target_include_directories(gleaner-init PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(gleaner-init PRIVATE -fno-sanitize=all -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_link_options(gleaner-init PRIVATE -fno-sanitize=all -static -s)

# The C library's start-up asks the processor many questions. In a virtual machine, that and its pages cost as much as a
# short job does.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(gleaner-init PRIVATE -fno-builtin -fno-stack-protector)
  target_link_options(gleaner-init PRIVATE -nostdlib)
endif()

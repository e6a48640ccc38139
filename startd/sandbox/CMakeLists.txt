gleaner_library(sandbox LINK gleaner_base)

add_subdirectory(init)
add_dependencies(gleaner_sandbox gleaner-init)

gleaner_test(tools LINK gleaner_tools)
add_dependencies(tools_tests gleaner)

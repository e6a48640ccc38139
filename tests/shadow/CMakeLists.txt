gleaner_test(shadow LINK gleaner_shadow gleaner_transfer)
add_dependencies(shadow_tests gleanerd)

gleaner_test(classad LINK gleaner_classad)
add_dependencies(classad_tests classad_eval)

gleaner_test(web LINK gleaner_web)

foreach(suite api guards users)
  # Debian's own Python has the packages that scripts/test installs.
  add_test(NAME Web.${suite} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py)
  set_tests_properties(Web.${suite} PROPERTIES LABELS web TIMEOUT 300 SKIP_RETURN_CODE 77
                                               ENVIRONMENT GLEANER_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

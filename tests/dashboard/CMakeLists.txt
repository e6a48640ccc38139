foreach(part models browser example)
  add_test(NAME Dashboard.${part} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${part}_test.mjs)
  set_tests_properties(Dashboard.${part} PROPERTIES LABELS dashboard TIMEOUT 900 SKIP_RETURN_CODE 77)
endforeach()

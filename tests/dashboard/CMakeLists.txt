add_test(NAME Dashboard.models COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} models_test.mjs)
add_test(NAME Dashboard.in_a_browser COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} browser_test.mjs)
set_tests_properties(Dashboard.models Dashboard.in_a_browser
                     PROPERTIES LABELS dashboard TIMEOUT 900 SKIP_RETURN_CODE 77)

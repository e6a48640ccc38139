foreach(client dask parsl pycondor)
  add_test(NAME Clients.${client}_computes_on_a_pool
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:gleaner> ${client}_client.py)
  set_tests_properties(Clients.${client}_computes_on_a_pool PROPERTIES LABELS clients TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()

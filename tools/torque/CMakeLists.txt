gleaner_library(torque LINK gleaner_tools)

add_executable(gleaner-torque main.cpp)
target_link_libraries(gleaner-torque PRIVATE gleaner_torque)

add_custom_command(TARGET gleaner-torque POST_BUILD
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/generate-torque $<TARGET_FILE:gleaner-torque> ${PROJECT_BINARY_DIR}/share)

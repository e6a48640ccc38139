pkg_check_modules(xcb REQUIRED IMPORTED_TARGET xcb xcb-sync)
pkg_check_modules(wayland REQUIRED IMPORTED_TARGET wayland-client)
pkg_check_modules(wayland_protocols REQUIRED wayland-protocols>=1.27)
pkg_get_variable(protocols wayland-protocols pkgdatadir)
find_program(WAYLAND_SCANNER wayland-scanner REQUIRED)

# The scanner writes C that is also C++. The server's side is for the tests.
set(generated ${PROJECT_BINARY_DIR}/generated/agent)
file(MAKE_DIRECTORY ${generated})
foreach(part client-header server-header private-code)
  execute_process(COMMAND ${WAYLAND_SCANNER} ${part} ${protocols}/staging/ext-idle-notify/ext-idle-notify-v1.xml
                          ${generated}/new.h COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${generated}/new.h ${generated}/ext-idle-notify-${part}.h ONLY_IF_DIFFERENT)
endforeach()

gleaner_library(agent LINK gleaner_wire PkgConfig::xcb PkgConfig::wayland)

add_executable(gleaner-agent main.cpp)
target_link_libraries(gleaner-agent PRIVATE gleaner_agent)

pkg_check_modules(wayland_server REQUIRED IMPORTED_TARGET wayland-server)
gleaner_test(presence LINK gleaner_presence gleaner_agent gleaner_test_pool PkgConfig::systemd PkgConfig::wayland_server)
add_dependencies(presence_tests gleaner-agent)

# What `cmake --install` installs. The programs find one another by their own place, so they stay together in
# libexec/gleaner/bin, with links from bin. The components are gleaner, criu and classad, and only if it is asked for
# by name, torque.
set(home libexec/gleaner)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gleaner)

install(TARGETS gleaner gleanerd gleaner-web gleaner-simulator gleaner-agent gleaner-init gleaner-gpus gleaner-rsh
                gleaner-criu classad_eval DESTINATION ${home}/bin)
install(PROGRAMS scripts/install-criu DESTINATION ${home}/scripts)
install(FILES scripts/lib.sh DESTINATION ${home}/scripts)
install(FILES README.md LICENSE DESTINATION share/doc/gleaner)
install(DIRECTORY docs examples DESTINATION share/doc/gleaner USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE)
install(FILES packaging/gleaner.slice DESTINATION lib/systemd/system)
install(FILES packaging/logind-gleaner.conf DESTINATION lib/systemd/logind.conf.d RENAME gleaner.conf)
install(FILES packaging/sysusers-gleaner.conf DESTINATION lib/sysusers.d RENAME gleaner.conf)
install(CODE "set(build [[${PROJECT_BINARY_DIR}]])" SCRIPT cmake/InstallForPrefix.cmake)

install(TARGETS gleaner-torque DESTINATION ${home}/bin COMPONENT torque EXCLUDE_FROM_ALL)
install(CODE "set(build [[${PROJECT_BINARY_DIR}]])" SCRIPT cmake/InstallTorqueNames.cmake
        COMPONENT torque EXCLUDE_FROM_ALL)

# The one that scripts/install-criu unpacked, if the system's is too old.
install(CODE "
  if(EXISTS [[${PROJECT_BINARY_DIR}/criu/lib/criu]])
    file(INSTALL [[${PROJECT_BINARY_DIR}/criu/criu]] [[${PROJECT_BINARY_DIR}/criu/lib]]
         DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${home}/criu\" USE_SOURCE_PERMISSIONS)
  endif()" COMPONENT criu)

# One package serves Debian 12 and 13 if the libraries whose sonames differ there are linked in, as they are into
# `gleaner`: see tools/CMakeLists.txt. scripts/test checks it.
find_library(FUSE3_ARCHIVE libfuse3.a)
if(MOLD AND FUSE3_ARCHIVE AND NOT GLEANER_SANITIZE)
  add_library(gleaner_fmt OBJECT tools/linked_in/fmt.cpp)
  foreach(program gleanerd gleaner-web gleaner-simulator gleaner-agent gleaner-rsh gleaner-torque classad_eval)
    target_link_libraries(${program} PRIVATE gleaner_fmt)
  endforeach()
  target_link_libraries(gleanerd PRIVATE ${FUSE3_ARCHIVE})
  target_link_libraries(gleaner-simulator PRIVATE ${FUSE3_ARCHIVE})
endif()

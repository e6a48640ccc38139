# Run by `cmake --install --component torque`, with `build` set: Torque's names and their man pages.
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/InstallNames.cmake")

file(GLOB pages "${build}/share/torque/man1/*.1")
set(torque_names "")
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  list(APPEND torque_names ${name})
endforeach()

find_other_command(other ${torque_names})
if(other)
  message(FATAL_ERROR "Another batch system is installed here (${other}), and these commands would hide its own.\n"
                      "  Remove it, or write `${programs}/gleaner-torque qsub` for qsub and so on.")
endif()
foreach(name ${torque_names})
  install_link(../libexec/gleaner/bin/gleaner-torque "${prefix}/bin" ${name})
endforeach()
file(INSTALL ${pages} DESTINATION "${prefix}/share/man/man1")
cmake_policy(POP)

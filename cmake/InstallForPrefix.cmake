# Run by `cmake --install`, with `build` set: what depends on the prefix, or on what is there already.
cmake_policy(PUSH)
cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/InstallNames.cmake")
set(packaging "${CMAKE_CURRENT_LIST_DIR}/../packaging")

file(GLOB condor_names RELATIVE "${build}/bin" "${build}/bin/condor_*")
foreach(name ${condor_names})
  install_link(gleaner "${programs}" ${name})
endforeach()
list(APPEND condor_names classad_eval)

find_other_command(htcondor ${condor_names})
set(names gleaner gleanerd gleaner-agent)
if(htcondor)
  message(NOTICE "HTCondor is installed here (${htcondor}), so its commands' names are left to it.\n"
                 "  Write `gleaner q` for condor_q and so on, or put ${programs} first in the PATH.")
else()
  list(APPEND names ${condor_names})
endif()
foreach(name ${names})
  install_link("../libexec/gleaner/bin/${name}" "${prefix}/bin" ${name})
  file(GLOB pages "${build}/share/man/man1/${name}.1" "${build}/share/man/man1/${name}-*.1")
  file(GLOB completion "${build}/share/bash-completion/completions/${name}")
  file(INSTALL ${pages} DESTINATION "${prefix}/share/man/man1")
  file(INSTALL ${completion} DESTINATION "${prefix}/share/bash-completion/completions")
endforeach()

string(REPLACE "%" "%%" PROGRAMS "${programs}")
foreach(unit gleaner.service gleaner-jobs.service gleaner-web.service)
  configure_file("${packaging}/${unit}.in" "$ENV{DESTDIR}${prefix}/lib/systemd/system/${unit}" @ONLY
                 NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/lib/systemd/system/${unit}")
endforeach()

# Desktops look only in /etc, which another prefix has no business to write in.
if(prefix MATCHES "^/usr(/local)?$")
  file(INSTALL "${packaging}/gleaner-agent.desktop" DESTINATION /etc/xdg/autostart)
else()
  file(INSTALL "${packaging}/gleaner-agent.desktop" DESTINATION "${prefix}/etc/xdg/autostart")
endif()
cmake_policy(POP)

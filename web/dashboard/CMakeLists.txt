# The dashboard's pages, bundled into the folder `dashboard` beside `bin`, where `gleaner web` looks for them.
set(modules ${CMAKE_CURRENT_SOURCE_DIR}/node_modules)
set(pages ${PROJECT_BINARY_DIR}/dashboard)
set(generated ${PROJECT_BINARY_DIR}/generated)

file(GLOB installed CONFIGURE_DEPENDS ${modules}/.installed)
if(NOT installed)
  message(WARNING "The dashboard is left out, because its libraries are missing. The REST API works without it. "
                  "To have it, run scripts/install-npm-packages and build again.")
  return()
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${installed})

# Every package in the lockfile that is not a tool ends up in the pages.
file(READ package-lock.json lock)
string(JSON packages GET "${lock}" packages)
string(JSON count LENGTH "${packages}")
math(EXPR last "${count} - 1")
set(licences "The dashboard's pages have these libraries in them.\n")
foreach(index RANGE ${last})
  string(JSON folder MEMBER "${packages}" ${index})
  string(JSON is_tool ERROR_VARIABLE absent GET "${packages}" "${folder}" dev)
  if(folder AND NOT is_tool AND NOT folder MATCHES "esbuild")
    string(JSON version GET "${packages}" "${folder}" version)
    string(REPLACE "node_modules/" "" name ${folder})
    file(READ ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/LICENSE text)
    string(APPEND licences "\n==== ${name} ${version} ====\n\n${text}")
  endif()
endforeach()
file(CONFIGURE OUTPUT ${generated}/licences.txt CONTENT "@licences@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(
  OUTPUT ${pages}/dashboard.js
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${pages}
  COMMAND ${modules}/.bin/esbuild dashboard=src/main.tsx --bundle --minify --format=esm --target=es2022
          --loader:.woff2=file --asset-names=[name] --legal-comments=none --log-level=warning --outdir=${pages}
  COMMAND ${CMAKE_COMMAND} -E copy src/index.html src/icon.svg ${generated}/licences.txt ${pages}
  DEPENDS ${sources} ${installed} ${generated}/licences.txt tsconfig.json
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the dashboard"
  VERBATIM)
add_custom_target(dashboard ALL DEPENDS ${pages}/dashboard.js)

install(DIRECTORY ${pages} DESTINATION libexec/gleaner COMPONENT gleaner)

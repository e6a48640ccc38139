# Each NAME_fuzzer.cpp is a libFuzzer program. They need clang-19 and libclang-rt-19-dev:
#   CXX=clang++-19 cmake -G Ninja -B build/fuzz -D GLEANER_FUZZ=ON -D GLEANER_TESTS=OFF -D CMAKE_CXX_FLAGS=-O1
#   ninja -C build/fuzz classad_fuzzer
#   build/fuzz/bin/classad_fuzzer -dict=fuzz/classad.dict -max_total_time=60
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${fuzzers})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  # Link the library of each protocol and folder that it includes from.
  file(STRINGS ${source} includes REGEX "^#include \"[a-z]+/")
  list(TRANSFORM includes REPLACE "^#include \"[a-z]+/([a-z]+)\\.pb\\.h.*" "gleaner_\\1_pb")
  list(TRANSFORM includes REPLACE "^#include \"([a-z]+)/.*" "gleaner_\\1")
  list(REMOVE_DUPLICATES includes)
  target_link_libraries(${name} PRIVATE ${includes})
endforeach()

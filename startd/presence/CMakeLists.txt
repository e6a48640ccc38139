gleaner_library(presence LINK gleaner_wire gleaner_job)
# So that Mips and KFlops mean the same whichever way Gleaner was built.
set_source_files_properties(speed.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize;-fno-sanitize=all"
                                                 SKIP_UNITY_BUILD_INCLUSION ON)

gleaner_library(starter LINK gleaner_sandbox gleaner_gpus gleaner_criu gleaner_transfer gleaner_images gleaner_redirect gleaner_job
                             gleaner_wire gleaner_run_pb gleaner_rsh)
add_dependencies(gleaner_starter gleaner-rsh)

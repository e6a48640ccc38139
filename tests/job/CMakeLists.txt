gleaner_test(job LINK gleaner_job)
add_dependencies(job_tests gleaner)

gleaner_test(config LINK gleaner_config)

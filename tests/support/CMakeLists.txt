gleaner_library(test_support LINK gleaner_base GTest::gmock)
target_compile_definitions(gleaner_test_support PRIVATE GLEANER_BIN_DIR="${PROJECT_BINARY_DIR}/bin"
                                                        GLEANER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

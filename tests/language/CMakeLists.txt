nncc_add_suite(language LIBRARIES nncc_test_compiled NEEDS nncc SLOW attention curves layers macros mistakes operations)

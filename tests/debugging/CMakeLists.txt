nncc_add_suite(debugging LIBRARIES nncc_test_compiled NEEDS nncc nncc-run)
target_sources(test_debugging PRIVATE ../precision/application.c)

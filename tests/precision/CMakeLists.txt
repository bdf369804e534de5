nncc_add_suite(precision LIBRARIES nncc_test_compiled NEEDS nncc SLOW frozen)

nncc_add_suite(models LIBRARIES nncc_test_compiled NEEDS nncc SLOW reference)

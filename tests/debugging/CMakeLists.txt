nncc_add_suite(debugging LIBRARIES nncc_test_compiled NEEDS nncc nncc-run SLOW numerics)

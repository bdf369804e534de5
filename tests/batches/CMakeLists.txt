nncc_add_suite(batches LIBRARIES nncc_test_compiled SLOW guards updates)

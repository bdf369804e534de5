nncc_add_suite(passes LIBRARIES nncc_test_compiled nncc_test_graphs NEEDS nncc SLOW bands cpu_config deduplication scale)

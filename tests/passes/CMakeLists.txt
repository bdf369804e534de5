nncc_add_suite(passes LIBRARIES nncc_test_compiled nncc_test_graphs NEEDS nncc
               SLOW bands convolutions cpu_config deduplication large_models recomputation scale)

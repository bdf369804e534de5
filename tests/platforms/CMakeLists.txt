# ./run has the cases for each platform.
nncc_add_suite(platforms APART LIBRARIES nncc_test_compiled nncc_test_graphs NEEDS nncc nncc-run nncc-bench nncc_runtime)

nncc_add_suite(nvptx LIBRARIES nncc_test_compiled nncc_test_graphs NEEDS nncc)
nncc_test_needs(nvptx.ptxas PTXAS)
nncc_test_needs(nvptx.sass PTXAS NVDISASM)

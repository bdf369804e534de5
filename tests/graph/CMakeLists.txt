add_library(nncc_test_graphs STATIC ../support/graphs.c ../support/examples.c)
target_link_libraries(nncc_test_graphs PUBLIC nncc_test_support nncc_autodiff)

nncc_add_suite(graph LIBRARIES nncc_test_graphs nncc_reference SLOW comparison)

nncc_add_suite(maths LIBRARIES nncc_test_compiled nncc_test_graphs ${CMAKE_DL_LIBS})

nncc_add_suite(maths LIBRARIES nncc_target_cpu nncc_reference ${CMAKE_DL_LIBS})

nncc_add_suite(driver LIBRARIES nncc_runtime_static ${CMAKE_DL_LIBS} NEEDS nncc nncc_runtime nncc_sim nncc-bench
               SLOW gemm inspection linking platforms tune)

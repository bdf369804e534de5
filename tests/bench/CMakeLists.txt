find_package(ZLIB REQUIRED)
nncc_add_suite(bench LIBRARIES ZLIB::ZLIB nncc_runtime ${CMAKE_DL_LIBS}
               NEEDS nncc nncc-bench compare-artifacts print-cost-model time-sgemm nncc_sim)

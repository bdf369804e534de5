nncc_add_suite(bench LIBRARIES ZLIB::ZLIB nncc_runtime ${CMAKE_DL_LIBS}
               NEEDS nncc nncc-bench compare-artifacts print-cost-model time-sgemm nncc_sim
               SLOW agreement gpu_check workloads)

# The GPU check's Python loads the simulator itself.
include(../python/suite.cmake)
list(JOIN python_sanitizer " " python_sanitizer)
target_compile_definitions(test_bench PRIVATE "PYTHON_SANITIZER=\"${python_sanitizer}\"")

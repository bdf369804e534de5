file(GLOB sources CONFIGURE_DEPENDS *.c ${NNCC_ISA}/*.c)
add_executable(nncc-bench ${sources} ${PROJECT_SOURCE_DIR}/runtime/cli/sized.c)
target_compile_definitions(nncc-bench PRIVATE NNCC_VERSION="${PROJECT_VERSION}")
target_link_libraries(nncc-bench PRIVATE nncc_runtime nncc_common nncc_data_idx Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB sources CONFIGURE_DEPENDS gpu_check/*.c)
add_executable(compare-artifacts ${sources} arrays.c report.c)
target_link_libraries(compare-artifacts PRIVATE nncc_runtime nncc_common m)
set_target_properties(compare-artifacts PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

if(NNCC_BUILD_COMPILER)
  add_executable(print-cost-model gpu_check/cost_model/print.c)
  target_link_libraries(print-cost-model PRIVATE nncc_target_nvptx)
  set_target_properties(print-cost-model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
endif()

# gpu_check/pack.py copies these, with the runtime, into a folder that may go anywhere.
set_target_properties(nncc-bench compare-artifacts PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

# The baseline of `bench/run --products`, which needs the compiler too.
if(NNCC_BUILD_COMPILER)
  add_executable(time-sgemm products/time_sgemm.c report.c)
  target_link_libraries(time-sgemm PRIVATE nncc_runtime nncc_common PkgConfig::OPENBLAS m)
  set_target_properties(time-sgemm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
endif()

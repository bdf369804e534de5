add_library(nncc_sim_cublas SHARED descriptors.c matmul.c)
set_target_properties(nncc_sim_cublas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13
                                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(nncc_sim_cublas PUBLIC ${PROJECT_SOURCE_DIR}/runtime PRIVATE ${PROJECT_SOURCE_DIR}/compiler)
target_link_libraries(nncc_sim_cublas PUBLIC nncc_sim)

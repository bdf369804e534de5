add_library(nncc_sim_nccl SHARED nccl.c)
set_target_properties(nncc_sim_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(nncc_sim_nccl PUBLIC ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(nncc_sim_nccl PUBLIC nncc_sim)

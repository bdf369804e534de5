# ./dev test-ranks runs these.
nncc_add_suite(ranks APART LIBRARIES nncc_runtime_static m NEEDS nncc nncc-run nncc_runtime nncc_sim_cublas nncc_sim_nccl)

# The simulator is linked in, so the runtime finds it loaded, even on a machine that has a driver.
nncc_add_suite(gpu LIBRARIES nncc_runtime_objects nncc_sim m NEEDS nncc nncc_sim_cublas nncc_runtime nncc_runtime_static
               SLOW compiled)
target_sources(test_gpu PRIVATE ../runtime/handmade.c)
target_link_options(test_gpu PRIVATE LINKER:--wrap=calloc)
if(NNCC_SANITIZE)
  target_compile_definitions(test_gpu PRIVATE SANITIZE_FLAG="-fsanitize=address,undefined")
else()
  target_compile_definitions(test_gpu PRIVATE SANITIZE_FLAG="-fno-sanitize=all")
endif()

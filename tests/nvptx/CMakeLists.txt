nncc_add_suite(nvptx LIBRARIES nncc_test_compiled nncc_test_graphs NEEDS nncc SLOW mappings models tensor_cores)
nncc_test_needs(nvptx.ptxas PTXAS)
nncc_test_needs(nvptx.sass PTXAS NVDISASM)

# Their time goes to NVIDIA's tools, which get the same PTX from either build.
if(NNCC_SANITIZE)
  set_tests_properties(nvptx.ptxas nvptx.sass PROPERTIES DISABLED ON)
endif()

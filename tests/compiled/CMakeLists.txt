add_library(nncc_test_compiled STATIC ../support/application.c ../support/compiled.c ../support/platforms.c
            ../support/runtime_runner.c ../support/x86_runner.c)
target_link_libraries(nncc_test_compiled PUBLIC nncc_test_support nncc_driver nncc_sim)
add_dependencies(nncc_test_compiled nncc_sim_cublas)

# A model is loaded into the tests as it is into nncc, and finds the whole model language there.
nncc_add_suite(compiled LIBRARIES -Wl,--whole-archive nncc_dsl -Wl,--no-whole-archive nncc_test_compiled nncc_test_graphs
               SLOW primitives verify)
set_target_properties(test_compiled PROPERTIES ENABLE_EXPORTS ON)

file(GLOB sources CONFIGURE_DEPENDS generator/*.c)
add_library(nncc_test_random STATIC ${sources})
target_link_libraries(nncc_test_random PUBLIC nncc_test_compiled nncc_test_graphs)

add_executable(campaign campaign/main.c)
set_target_properties(campaign PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(campaign PRIVATE nncc_test_random)
target_link_options(campaign PRIVATE LINKER:--wrap=LLVMCreateTargetMachine)

nncc_add_suite(random LIBRARIES nncc_test_random NEEDS campaign SLOW programs)
set_tests_properties(random.programs PROPERTIES COST 1000) # it takes longest, so it starts first

# The objects, not a library: the tests watch the runtime's allocations, and call its reader of control groups.
nncc_add_suite(runtime LIBRARIES nncc_runtime_objects NEEDS nncc nncc_runtime nncc_runtime_static SLOW supplied)
target_include_directories(test_runtime PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_link_options(test_runtime PRIVATE LINKER:--wrap=calloc,--wrap=free,--wrap=pthread_create)
if(NNCC_SANITIZE)
  target_compile_definitions(test_runtime PRIVATE SANITIZE_FLAG="-fsanitize=address,undefined")
else()
  target_compile_definitions(test_runtime PRIVATE SANITIZE_FLAG="-fno-sanitize=all")
endif()

nncc_add_suite(language LIBRARIES nncc_test_compiled NEEDS nncc SLOW attention macros operations)

# The objects, not a library: the tests stand between the runtime and the system, to watch calls and make them fail.
nncc_add_suite(checkpoint LIBRARIES nncc_runtime_objects nncc_checkpoint_objects nncc_sim m NEEDS nncc SLOW races)
target_sources(test_checkpoint PRIVATE ../runtime/handmade.c)
target_link_options(test_checkpoint PRIVATE LINKER:--wrap=calloc,--wrap=openat,--wrap=fsync,--wrap=renameat,--wrap=pread)
set_tests_properties(checkpoint.races PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:")

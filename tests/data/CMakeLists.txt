nncc_add_suite(data LIBRARIES nncc_data ZLIB::ZLIB PkgConfig::LIBZIP PkgConfig::ICU_UC m)
target_compile_definitions(test_data PRIVATE FUZZER="${CMAKE_CURRENT_BINARY_DIR}/fuzz-readers")

# libFuzzer comes with clang, whichever compiler builds the rest.
find_program(CLANG clang NO_CACHE)
if(CLANG AND NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND ${CLANG} -print-runtime-dir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(GLOB LIBFUZZER ${folder}/libclang_rt.fuzzer*.a)
endif()
nncc_test_needs(data.fuzz LIBFUZZER)

# This much any compiler can build, which gives the linter its flags.
add_library(nncc_fuzz_entry OBJECT EXCLUDE_FROM_ALL fuzz/readers.c)
target_link_libraries(nncc_fuzz_entry PRIVATE nncc_data)

if(LIBFUZZER)
  set(data ${PROJECT_SOURCE_DIR}/runtime/cli/data)
  get_target_property(common nncc_data_common SOURCES)
  get_target_property(formats nncc_data_formats SOURCES)
  set(sources ${common} ${formats})
  list(TRANSFORM sources PREPEND ${data}/ REGEX "^[^/]")
  set(runtime ${PROJECT_SOURCE_DIR}/runtime)
  list(APPEND sources ${runtime}/common/halves.c ${runtime}/common/safetensors.c ${runtime}/platform/posix/replacement.c
       ${runtime}/platform/linux/new_file.c ${runtime}/platform/linux/threads.c)
  file(GLOB headers CONFIGURE_DEPENDS ${data}/*.h ${data}/table/*.h ${runtime}/common/*.h)
  # Without PIE, the program never lands on the addresses that older ASan runtimes reserve.
  add_custom_command(
    OUTPUT fuzz-readers
    COMMAND ${CLANG} -std=gnu11 -D_GNU_SOURCE -O1 -gline-tables-only -no-pie -fsanitize=fuzzer,address,undefined
            -fno-sanitize-recover=all -I${PROJECT_SOURCE_DIR}/include -I${data}/.. -I${runtime}
            -I${runtime}/platform/linux ${JANSSON_CFLAGS}
            ${LIBZIP_CFLAGS} ${ICU_UC_CFLAGS}
            ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/readers.c ${sources} -lz -ljansson
            ${LIBZIP_LDFLAGS} ${ICU_UC_LDFLAGS} -lm
            -o fuzz-readers
    DEPENDS fuzz/readers.c ${sources} ${headers}
    VERBATIM)
  add_custom_target(nncc_fuzz_readers DEPENDS fuzz-readers)
  add_dependencies(test_data nncc_fuzz_readers)
endif()

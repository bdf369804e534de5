// The C compiler holds the runtime's declarations of cuBLASLt to cublasLt.h.
#include "support/shell.h"

#define RUNTIME_FOLDER SOURCE_DIR "/runtime/cuda"

static const char PRELUDE[] =
    "#include \"" CUBLASLT_H "\"\n"
    "#define SAME_TYPE(a, b) _Static_assert(__builtin_types_compatible_p(a, b), \"type of \" #a);\n"
    "#define SAME_VALUE(a, b) _Static_assert((long)(a) == (long)(b), \"value of \" #a);\n"
    "#define CUBLAS_CONSTANT SAME_VALUE\n"
    "#define CUBLAS_FUNCTION(result, name, parameters) SAME_TYPE(__typeof__(name), result parameters)\n";

static Outcome check(const char *declarations) {
  Arena *arena = test_arena();
  write_file("check.c", arena_format(arena, "%s%s\n", PRELUDE, declarations));
  const char *toolkit = arena_format(arena, "-I%.*s", (int)(strlen(CUBLASLT_H) - strlen("cublasLt.h")), CUBLASLT_H);
  return RUN("cc", "-std=gnu11", "-fsyntax-only", toolkit, "-iquote" RUNTIME_FOLDER, "check.c");
}

START_TEST(functions_and_constants_are_as_in_cublaslt_h) { succeeded(check("#include \"cublas.def\"")); }

// The runtime's types get names that begin with ours_.
START_TEST(types_are_as_in_cublaslt_h) {
  Arena *arena = test_arena();
  const char *header = read_file(RUNTIME_FOLDER "/cublas_types.h"), *start = strstr(header, "typedef");
  const char *ours = "", *checks = "", *end = strstr(header, "\nenum {");
  int count = 0;
  for (int length; start < end; start += length ? length : 1) {
    length = (int)strcspn(start, " *,;\n");
    bool is_theirs = length > 2 && strncmp(start, "cu", 2) == 0 && strncmp(start + length - 2, "_t", 2) == 0;
    ours = arena_format(arena, "%s%s%.*s", ours, is_theirs ? "ours_" : "", length ? length : 1, start);
    if (is_theirs)
      checks =
          arena_format(arena, "%sSAME_VALUE(sizeof(%.*s), sizeof(ours_%.*s))\n", checks, length, start, length, start);
    count += is_theirs;
  }
  ck_assert_int_ge(count, 12);
  succeeded(check(arena_format(arena,
                               "%s\n%s#define SAME_PLACE(field) SAME_VALUE(offsetof(cublasLtMatmulHeuristicResult_t, "
                               "field), offsetof(ours_cublasLtMatmulHeuristicResult_t, field))\n"
                               "SAME_PLACE(algo) SAME_PLACE(workspaceSize) SAME_PLACE(state)",
                               ours, checks)));
}

START_TEST(a_wrong_declaration_is_noticed) {
  Outcome outcome =
      check("CUBLAS_FUNCTION(cublasStatus_t, cublasLtDestroy, (int handle))\nCUBLAS_CONSTANT(CUBLAS_OP_T, 2)");
  expect_contains(outcome.err, "type of __typeof__(cublasLtDestroy)");
  expect_contains(outcome.err, "value of CUBLAS_OP_T");
}

void add_cublas_declarations_tests(TCase *tests) {
  tcase_add_test(tests, functions_and_constants_are_as_in_cublaslt_h);
  tcase_add_test(tests, types_are_as_in_cublaslt_h);
  tcase_add_test(tests, a_wrong_declaration_is_noticed);
}

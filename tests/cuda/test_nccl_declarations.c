// The C compiler holds the runtime's declarations of NCCL, which its stand-in shares, to nccl.h.
#include "support/shell.h"

static const char PRELUDE[] =
    "#include \"" NCCL_H "\"\n"
    "#include \"" SOURCE_DIR "/runtime/cuda/nccl_api.h\"\n"
    "#define SAME_VALUE(a, b) _Static_assert((long)(a) == (long)(b), \"value of \" #a);\n"
    "#define SAME_TYPE(result, name, parameters) \\\n"
    "  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), \"type of \" #name);\n"
    "#define SAME_PLACE(field) SAME_VALUE(offsetof(ncclConfig_t, field), offsetof(NcclConfig, field))\n";

static Outcome check(const char *declarations) {
  Arena *arena = test_arena();
  write_file("check.c", arena_format(arena, "%s%s\n", PRELUDE, declarations));
  const char *toolkit = arena_format(arena, "-I%.*s", (int)(strlen(CUDA_H) - strlen("cuda.h")), CUDA_H);
  return RUN("cc", "-std=gnu11", toolkit, "check.c");
}

START_TEST(all_is_as_in_nccl_h) {
  succeeded(
      check("NCCL_FUNCTIONS(SAME_TYPE) NCCL_CONSTANTS(SAME_VALUE) SAME_VALUE(sizeof(ncclUniqueId), sizeof(NcclId))\n"
            "SAME_PLACE(size) SAME_PLACE(magic) SAME_PLACE(version) SAME_PLACE(blocking) SAME_PLACE(cgaClusterSize)\n"
            "SAME_PLACE(minCTAs) SAME_PLACE(maxCTAs) SAME_PLACE(netName) SAME_VALUE(NCCL_VERSION(2, 17, 0), "
            "LEAST_NCCL_VERSION)\n"
            "int main(void) {\n"
            "  ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;\n"
            "  NcclConfig ours = NCCL_NONBLOCKING_CONFIG;\n"
            "  return ours.magic != theirs.magic || ours.minCTAs != theirs.minCTAs || ours.netName != theirs.netName;\n"
            "}"));
  MUST_RUN("./a.out");
}

START_TEST(a_wrong_declaration_is_noticed) {
  Outcome outcome = check("SAME_TYPE(ncclResult_t, ncclCommAbort, (int comm)) SAME_VALUE(ncclMax, 1)");
  expect_contains(outcome.err, "type of ncclCommAbort");
  expect_contains(outcome.err, "value of ncclMax");
}

void add_nccl_declarations_tests(TCase *tests) {
  tcase_add_test(tests, all_is_as_in_nccl_h);
  tcase_add_test(tests, a_wrong_declaration_is_noticed);
}

// The main loop of a large product, as NVIDIA's assembler makes it.
#include "support/shell.h"

#include <stdlib.h>

typedef struct {
  int instructions, mmas;
} Count;

// In nvdisasm's listing, each instruction ends its line with a semicolon.
static Count count_between(const char *from, const char *to) {
  Count count = {0};
  for (; from < to; from++) {
    count.instructions += strncmp(from, ";\n", 2) == 0;
    count.mmas += strncmp(from, " HMMA.", strlen(" HMMA.")) == 0;
  }
  return count;
}

// From the last label before the first HMMA that a later branch goes back to, up to that branch.
static Count count_main_loop(const char *sass) {
  const char *first = strstr(sass, " HMMA.");
  ck_assert_ptr_nonnull(first);
  for (const char *label = first; label > sass; label--) {
    if (strncmp(label, "\n.L_", strlen("\n.L_")) != 0)
      continue;
    const char *branch = strstr(first, arena_format(test_arena(), "(%.*s)", (int)strcspn(label + 1, ":"), label + 1));
    if (branch)
      return count_between(label, strchr(branch, '\n'));
  }
  ck_abort_msg("the HMMAs are in no loop");
  abort();
}

START_TEST(a_large_product_has_few_instructions_for_each_mma) {
  static const char *const layouts[] = {"a, b", "a, nn_transpose(b, 0, 1)", "nn_transpose(a, 0, 1), b"};
  const char *gpu = _i < COUNT_OF(layouts) ? "sm_80" : "sm_90";
  write_file("m.c", arena_format(test_arena(),
                                 "#include <nncc/model.h>\n"
                                 "NN_FUNCTION(run) {\n"
                                 "  nn_tensor a = nn_input(\"a\", NN_BF16, 4096, 4096);\n"
                                 "  nn_tensor b = nn_input(\"b\", NN_BF16, 4096, 4096);\n"
                                 "  nn_output(\"c\", nn_matmul(%s));\n"
                                 "}\n",
                                 layouts[_i % COUNT_OF(layouts)]));
  write_file("m.ptx", MUST_RUN(NNCC, "m.c", "-target", "nvptx", "-mcpu", gpu, "-emit", "asm"));
  MUST_RUN(PTXAS, "-arch", gpu, "--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error", "m.ptx", "-o",
           "m.cubin");
  const char *sass = MUST_RUN(NVDISASM, "-c", "m.cubin");
  Count loop = count_main_loop(sass);
  ck_assert_int_eq(loop.mmas, count_between(sass, sass + strlen(sass)).mmas);
  ck_assert_int_gt(loop.instructions, loop.mmas);
  ck_assert_msg(loop.instructions <= 2.5 * loop.mmas, "%d instructions for %d HMMAs", loop.instructions, loop.mmas);
}

void add_sass_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_large_product_has_few_instructions_for_each_mma, 0, 6);
}

// What keeps an artifact small: shared kernels, and minified PTX.
#include "models.h"
#include "target/nvptx/ptx_text.h"

static int count_in(const char *text, const char *word) {
  int count = 0;
  for (; (text = strstr(text, word)); text++)
    count++;
  return count;
}

// Each layer's product has a map beside it, of a kind that changes from layer to layer.
static const char LAYERS[] =
    "#include <nncc/model.h>\n"
    "NN_FUNCTION(step) {\n"
    "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(128), 128), w = nn_param(\"w\", nn_full(0.01, 128, 128));\n"
    "  nn_tensor y = nn_input(\"y\", NN_F32, 4, 700);\n"
    "  for (int i = 0; i < 34; i++) {\n"
    "    x = nn_matmul(x, w);\n"
    "    y = nn_softmax(nn_reshape(i % KINDS ? nn_neg(y) : y, i % 2 ? 4 : 7, -1), -1);\n"
    "  }\n"
    "  nn_output(\"z\", x);\n"
    "  nn_output(\"p\", y);\n"
    "}\n";

START_TEST(a_product_is_written_once_for_all_its_neighbours) {
  write_file("m.c", LAYERS);
  const char *two = MUST_RUN(NNCC, "m.c", "-target=nvptx", "-precision=bf16", "-DKINDS=2", "-emit=asm");
  const char *six = MUST_RUN(NNCC, "m.c", "-target=nvptx", "-precision=bf16", "-DKINDS=3", "-emit=asm");
  ck_assert_int_gt(count_in(two, "mma.sync"), 0);
  ck_assert_int_eq(count_in(six, "mma.sync"), count_in(two, "mma.sync"));
  expect_contains(MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", NNCC, "m.c", "-target=nvptx", "-precision=bf16",
                           "-DKINDS=3", "-verify=1"),
                  "matches the reference");
}

START_TEST(minifying_keeps_each_statement) {
  ck_assert_str_eq(minify_ptx(test_arena(),
                              "//\n// A comment\n\n.reg .b32 \t%r<5>;\n$L__BB3_2:\n\t// begin\n"
                              "\tld.global.v2.u32 \t{%r1, %r2}, [%rd1+8]; // end\n\t@%p1 bra \t$L__BB3_2;\n"),
                   ".reg .b32 %r<5>;\n$3_2:\nld.global.v2.u32{%r1,%r2},[%rd1+8];\n@%p1 bra $3_2;\n");
}

void add_size_tests(TCase *tests) {
  tcase_add_test(tests, a_product_is_written_once_for_all_its_neighbours);
  tcase_add_test(tests, minifying_keeps_each_statement);
}

// What keeps an artifact small: shared kernels, minified PTX, and compression.
#include "common/lz77.h"
#include "models.h"
#include "target/nvptx/ptx_text.h"

#include <stdlib.h>
#include <sys/stat.h>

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

START_TEST(a_large_module_is_packed_and_still_runs) {
  write_file("m.c", "#include <nncc/model.h>\nstatic float table[100000];\n"
                    "NN_FUNCTION(step) {\n"
                    "  for (int i = 0; i < 100000; i++)\n"
                    "    table[i] = i % 100 / 7.0F;\n"
                    "  nn_output(\"y\", nn_mul(nn_constant(table, NN_F32, 100000), nn_input(\"x\", NN_F32, 1)));\n"
                    "}\n");
  expect_contains(
      MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", NNCC, "m.c", "-target=nvptx", "-verify=1", "-o", "m.so"),
      "matches the reference");
  struct stat file;
  ck_assert_int_eq(stat("m.so", &file), 0);
  ck_assert_int_lt(file.st_size, 100000);
}

static size_t pack(uint8_t *packed, const char *text, size_t bytes) {
  return lz77_pack(packed, text, bytes, NEW_ARRAY(test_arena(), uint32_t, LZ77_TABLE_ENTRIES));
}

START_TEST(unpacking_gives_the_text_back_and_refuses_a_wrong_size) {
  static const int sizes[] = {0, 5, 6, 300, 40000};
  unsigned short state[3] = {1, 2, 3};
  for (int letters = 1; letters <= 256; letters *= 4) {
    size_t bytes = sizes[_i];
    char *text = arena_allocate(test_arena(), bytes + 1), *back = arena_allocate(test_arena(), bytes + 1);
    for (size_t at = 0; at < bytes; at++)
      text[at] = (char)(nrand48(state) % letters);
    uint8_t *packed = arena_allocate(test_arena(), lz77_bound(bytes));
    size_t packed_bytes = pack(packed, text, bytes);
    ck_assert(packed_bytes <= lz77_bound(bytes) && lz77_unpack(back, bytes, packed, packed_bytes));
    ck_assert(memcmp(back, text, bytes) == 0);
    ck_assert(!lz77_unpack(back, bytes + 1, packed, packed_bytes) &&
              !lz77_unpack(back, bytes, packed, packed_bytes - 1));
  }
}

START_TEST(a_match_must_lie_inside_the_text) {
  char text[8];
  ck_assert(lz77_unpack(text, 8, (const uint8_t[]){2, 'a', 'b', 6, 2, 0}, 6) && memcmp(text, "abababab", 8) == 0);
  ck_assert(!lz77_unpack(text, 8, (const uint8_t[]){2, 'a', 'b', 6, 3, 0}, 6));
  ck_assert(!lz77_unpack(text, 8, (const uint8_t[]){2, 'a', 'b', 7, 2, 0}, 6));
}

void add_size_tests(TCase *tests) {
  tcase_add_test(tests, a_product_is_written_once_for_all_its_neighbours);
  tcase_add_test(tests, minifying_keeps_each_statement);
  tcase_add_test(tests, a_large_module_is_packed_and_still_runs);
  tcase_add_loop_test(tests, unpacking_gives_the_text_back_and_refuses_a_wrong_size, 0, 5);
  tcase_add_test(tests, a_match_must_lie_inside_the_text);
}

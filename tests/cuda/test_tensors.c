// Runs nvcc's PTX for kernels/tensors.cu. The floats are small whole numbers, so that every result is exact.
#include "card.h"

static const char *const TYPES[] = {"f16", "bf16"};

static CUfunction typed_kernel(int type, const char *name) {
  return compiled_kernel(arena_format(test_arena(), "%s_%s", TYPES[type], name));
}

static float *random_floats(int count) {
  static uint64_t state = 1;
  float *values = NEW_ARRAY(test_arena(), float, count);
  for (int i = 0; i < count; i++) {
    state = state * UINT64_C(6364136223846793005) + 1;
    values[i] = (float)((state >> 32) % 201) - 100;
  }
  return values;
}

static CUdeviceptr upload_floats(const float *values, int count) { return upload(values, count * sizeof *values); }

static CUdeviceptr upload_halves(int type, const float *values, int count) {
  CUdeviceptr halves = allocate(count * sizeof(uint16_t));
  OK(LAUNCH(typed_kernel(type, "narrow"), SHAPE(.grid = {count / 2}), halves, upload_floats(values, count)));
  return halves;
}

static void expect_floats(CUdeviceptr address, const float *expected, int count) {
  float *actual = NEW_ARRAY(test_arena(), float, count);
  download(actual, address, count * sizeof *actual);
  for (int i = 0; i < count; i++)
    ck_assert_msg(actual[i] == expected[i], "element %d is %g, not %g", i, actual[i], expected[i]);
}

static void add_product(float *c, const float *a, const float *b, int rows, int columns, int depth) {
  for (int i = 0; i < rows * columns; i++)
    for (int k = 0; k < depth; k++)
      c[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
}

START_TEST(mma_follows_the_published_layouts) {
  int depth = _i < 2 ? 8 : 16;
  float *a = random_floats(16 * depth), *b = random_floats(depth * 8), *c = random_floats(16 * 8);
  CUdeviceptr on_c = upload_floats(c, 16 * 8);
  OK(LAUNCH(typed_kernel(_i % 2, depth == 8 ? "product_8" : "product_16"), SHAPE(.block = {32}), on_c,
            upload_floats(a, 16 * depth), upload_floats(b, depth * 8)));
  add_product(c, a, b, 16, 8, depth);
  expect_floats(on_c, c, 16 * 8);
}

// From 2048 to 4096, TF32 has only the even numbers.
START_TEST(tf32_follows_the_published_layouts_and_rounds_ties_away) {
  float *a = random_floats(16 * 8), *b = random_floats(8 * 8), *c = random_floats(16 * 8);
  memcpy(a + 20, (float[]){2049, -2049, 2048.75F, 2051}, 4 * sizeof *a);
  CUdeviceptr on_c = upload_floats(c, 16 * 8);
  OK(LAUNCH(compiled_kernel("tf32_product"), SHAPE(.block = {32}), on_c, upload_floats(a, 16 * 8),
            upload_floats(b, 8 * 8)));
  memcpy(a + 20, (float[]){2050, -2050, 2048, 2052}, 4 * sizeof *a);
  add_product(c, a, b, 16, 8, 8);
  expect_floats(on_c, c, 16 * 8);
}

START_TEST(ldmatrix_follows_the_published_layouts) {
  uint16_t rows[256], results[6][256] = {0};
  for (int i = 0; i < COUNT_OF(rows); i++)
    rows[i] = 251 * i + 1;
  CUdeviceptr on_results = UPLOAD(results);
  OK(LAUNCH(compiled_kernel("round_trips"), SHAPE(.block = {32}), on_results, UPLOAD(rows)));
  DOWNLOAD(results, on_results);
  for (int trip = 0; trip < COUNT_OF(results); trip++)
    ck_assert_mem_eq(results[trip], rows, sizeof rows / 4 << trip % 3);
}

START_TEST(a_product_goes_through_copies_and_fragments) {
  enum { M = 32, N = 16, K = 88 }; // the last slice is half zeros
  float *a = random_floats(M * K), *b = random_floats(K * N), c[M * N] = {0};
  CUdeviceptr on_c = allocate(sizeof c);
  OK(LAUNCH(typed_kernel(_i, "staged_product"), SHAPE(.block = {64}), on_c, upload_halves(_i, a, M * K),
            upload_halves(_i, b, K * N), K));
  add_product(c, a, b, M, N, K);
  expect_floats(on_c, c, M * N);
}

START_TEST(the_toolkits_conversions_round_to_even) {
  const float values[] = {257, 259, 2049, 2051}, rounded[][4] = {{257, 259, 2048, 2052}, {256, 260, 2048, 2048}};
  CUdeviceptr result = allocate(sizeof values);
  OK(LAUNCH(typed_kernel(_i, "widen"), SHAPE(.grid = {2}), result, upload_halves(_i, values, 4)));
  expect_floats(result, rounded[_i], 4);
}

static void compile(void) { compile_kernels("tensors", false); }

void add_tensors_tests(TCase *tests) {
  tcase_add_unchecked_fixture(tests, compile, NULL);
  tcase_add_checked_fixture(tests, load_compiled_kernels, NULL);
  tcase_add_loop_test(tests, mma_follows_the_published_layouts, 0, 2 * COUNT_OF(TYPES));
  tcase_add_test(tests, tf32_follows_the_published_layouts_and_rounds_ties_away);
  tcase_add_test(tests, ldmatrix_follows_the_published_layouts);
  tcase_add_loop_test(tests, a_product_goes_through_copies_and_fragments, 0, COUNT_OF(TYPES));
  tcase_add_loop_test(tests, the_toolkits_conversions_round_to_even, 0, COUNT_OF(TYPES));
}

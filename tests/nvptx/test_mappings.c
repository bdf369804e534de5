// The cost model picks few mappings for a small program, so these choose at random, at sizes that leave remainders.
#include "graph/random.h"
#include "support/compiled.h"
#include "support/graphs.h"
#include "support/shell.h"

// Each case of a test takes the next of these.
static const struct {
  Type type;
  bool allows_tf32;
  const char *gpu;
} kinds[] = {{TYPE_F32, false, GPU},     {TYPE_F16, false, GPU}, {TYPE_F32, false, GPU}, {TYPE_BF16, false, GPU},
             {TYPE_F16, false, "sm_75"}, {TYPE_F32, true, GPU},  {TYPE_F32, false, GPU}};

static Node *factor(Graph *g, int seed, Node *x) { return build_cast(g, x, kinds[seed % COUNT_OF(kinds)].type); }

static void expect_any_mapping_matches(const Program *program, int seed) {
  if (kinds[seed % COUNT_OF(kinds)].allows_tf32)
    allow_tf32(program->functions.items[0]);
  Build build = {.cpu = kinds[seed % COUNT_OF(kinds)].gpu, .seed = seed, .fuzz_seed = (uint64_t)seed + 1};
  expect_build_matches_reference(program, build);
}

// Multiples of four allow vectors, and the others do not.
static int64_t some_size(int seed, int which) {
  static const int64_t sizes[] = {4, 12, 33, 36, 70, 72, 136};
  return sizes[mix_bits(2 * (uint64_t)seed + 1000 * (uint64_t)which + 1) % COUNT_OF(sizes)];
}

START_TEST(a_layer_and_its_gradients_match) {
  Program *program = new_program();
  Graph *g = new_function(program, some_size(_i, 0));
  int64_t in = some_size(_i, 1), out = some_size(_i, 2);
  Node *x = factor(g, _i, INPUT(g, ROWS, in)), *w = factor(g, _i, INPUT(g, out, in));
  Node *dy = factor(g, _i, INPUT(g, ROWS, out));
  add_output(g, build_binary(g, OP_MUL, einsum(g, "ik,jk->ij", x, w), dy));
  add_output(g, einsum(g, "ij,jk->ik", dy, w));
  Node *dw = einsum(g, "ij,ik->jk", dy, x);
  add_output(g, build_binary(g, OP_ADD, dw, w));
  add_output(g, sum_of_all(g, dw));
  expect_any_mapping_matches(program, _i);
}

START_TEST(stacked_products_match) {
  Program *program = new_program();
  Graph *g = new_function(program, 3);
  int64_t length = some_size(_i, 0), width = 4 + _i;
  Node *keys = factor(g, _i, INPUT(g, ROWS, length, 2, width));
  Node *scores = factor(g, _i, einsum(g, "aihk,ajhk->ahij", factor(g, _i, INPUT(g, ROWS, 20, 2, width)), keys));
  add_output(g, einsum(g, "ahij,ajhk->aihk", scores, keys));
  expect_any_mapping_matches(program, _i);
}

START_TEST(a_convolution_and_its_gradients_match) {
  int stride = 1 + _i % 3, dilation = 1 + _i / 3 % 2;
  int64_t in = _i % 2 ? 8 : 3, out = _i % 4 < 2 ? 12 : 5, side = (9 + 2 - 2 * dilation - 1) / stride + 1;
  Window windows[] = {{LABEL('d'), LABEL('f'), LABEL('h'), stride, dilation, 1},
                      {LABEL('e'), LABEL('g'), LABEL('i'), stride, dilation, 1}};
  Program *program = new_program();
  Graph *g = new_function(program, 5);
  Node *x = factor(g, _i, INPUT(g, ROWS, in, 9, 9)), *w = factor(g, _i, INPUT(g, out, in, 3, 3));
  Product forward = parse_product("abde,cbhi->acfg", 2, windows), to_x = parse_product("acfg,cbhi->abde", 2, windows);
  Product to_w = parse_product("acfg,abde->cbhi", 2, windows);
  Node *y = factor(g, _i, build_product(g, x, w, SHAPE(g, ROWS, out, side, side), &forward));
  add_output(g, build_product(g, y, w, &x->shape, &to_x));
  add_output(g, build_product(g, y, x, &w->shape, &to_w));
  expect_any_mapping_matches(program, _i);
}

START_TEST(reductions_of_each_type_match) {
  static const Type types[] = {TYPE_F32, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_BOOL};
  Program *program = new_program();
  Graph *g = new_function(program, some_size(_i, 0));
  Type type = types[_i % COUNT_OF(types)];
  Node *x = add_input(g, type, SHAPE(g, ROWS, 3, some_size(_i, 1)));
  for (Bits reduced = 1; reduced < bit(3); reduced++)
    add_output(g, build_reduce(g, type_bytes(type) == 1 || reduced % 2 ? OP_REDUCE_MAX : OP_REDUCE_SUM, x, reduced));
  expect_any_mapping_matches(program, _i);
}

START_TEST(long_sums_with_few_results_match) {
  Program *program = new_program();
  Graph *g = new_function(program, 3);
  int64_t length = 700 + some_size(_i, 0), width = 1 + _i % 6;
  Node *x = factor(g, _i, INPUT(g, ROWS, length, width)), *dy = factor(g, _i, INPUT(g, ROWS, length, 4));
  Node *dw = with_number(g, OP_MUL, einsum(g, "abc,abd->cd", x, dy), 0.5);
  add_output(g, dw);
  add_output(g, sum_of_all(g, build_binary(g, OP_MUL, dw, dw)));
  Node *mean = with_number(g, OP_MUL, build_reduce(g, OP_REDUCE_SUM, dy, bit(1)), 0.01);
  add_output(g, build_binary(g, OP_SUB, mean, build_reduce(g, OP_REDUCE_MAX, dy, bit(1))));
  expect_any_mapping_matches(program, _i);
}

// The indices repeat, and most are out of range and so pick an end of the table.
START_TEST(scatters_match) {
  Program *program = new_program();
  Graph *g = new_function(program, 5);
  int64_t width = some_size(_i, 0) + _i % 2, length = some_size(_i, 1);
  Node *values = INPUT(g, ROWS, length, width), *ids = add_input(g, TYPE_I32, SHAPE(g, ROWS, length));
  Node *index = build_spread(g, ids, &values->shape, bit(2));
  add_output(g, build_scatter_add(g, values, index, SHAPE(g, 7, width), (int8_t[]){NONE, 2}));
  add_output(g, build_scatter_add(g, values, index, SHAPE(g, ROWS, width, 5), (int8_t[]){0, 2, NONE}));
  add_output(g, build_scatter_add(g, values, index, SHAPE(g, 9), (int8_t[]){NONE}));
  expect_any_mapping_matches(program, _i);
}

void add_mappings_tests(TCase *tests) {
  tcase_add_loop_test(tests, long_sums_with_few_results_match, 0, 20);
  tcase_add_loop_test(tests, scatters_match, 0, 12);
  tcase_add_loop_test(tests, a_layer_and_its_gradients_match, 0, 30);
  tcase_add_loop_test(tests, stacked_products_match, 0, 10);
  tcase_add_loop_test(tests, a_convolution_and_its_gradients_match, 0, 20);
  tcase_add_loop_test(tests, reductions_of_each_type_match, 0, 15);
}

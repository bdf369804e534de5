// The reference interpreter against known values and plain loops.
#include "evaluation.h"
#include "reference/reference.h"
#include "reference/sample.h"
#include "support/shell.h"

#include <math.h>

static Node *counting(Graph *graph, const Shape *shape) {
  return build_cast(graph, build_position(graph, shape), TYPE_F32);
}

START_TEST(functions_have_their_known_values) {
  static const struct {
    Op op;
    double at_half;
  } known[] = {{OP_SQRT, 0.7071067811865476},  {OP_EXP, 1.6487212707001282}, {OP_LOG, -0.6931471805599453},
               {OP_LOG1P, 0.4054651081081644}, {OP_SIN, 0.479425538604203},  {OP_COS, 0.8775825618903728},
               {OP_TANH, 0.4621171572600098},  {OP_ERF, 0.5204998778130465}, {OP_SIGMOID, 0.6224593312018546}};
  Graph *g = new_function(new_program(), 0);
  for (int i = 0; i < COUNT_OF(known); i++)
    ck_assert_double_eq_tol(value_of(g, build_unary(g, known[i].op, FLOATS(g, 0.5)), 0)->real, known[i].at_half, 1e-15);
}

START_TEST(nan_passes_through) {
  Graph *g = new_function(new_program(), 0);
  Node *a = FLOATS(g, NAN, 1, -5, 2), *b = FLOATS(g, 3, NAN, 2, 2);
  EXPECT(g, build_unary(g, OP_RELU, a), NAN, 1, 0, 2);
  EXPECT(g, build_binary(g, OP_MAX, a, b), NAN, NAN, 2, 2);
  EXPECT(g, build_binary(g, OP_MIN, a, b), NAN, NAN, -5, 2);
  EXPECT(g, build_binary(g, OP_EQ, a, b), 0, 0, 0, 1);
  EXPECT(g, build_binary(g, OP_NE, a, b), 1, 1, 1, 0);
  EXPECT(g, build_binary(g, OP_LT, a, b), 0, 0, 1, 0);
  EXPECT(g, build_binary(g, OP_LE, a, b), 0, 0, 1, 1);
  EXPECT(g, build_reduce(g, OP_REDUCE_MAX, b, bit(0)), NAN);
  EXPECT(g, build_reduce(g, OP_REDUCE_MIN, a, bit(0)), NAN);
}

START_TEST(integers_wrap_and_casts_saturate) {
  Graph *g = new_function(new_program(), 0);
  Node *words = TABLE(g, TYPE_I32, SHAPE(g, 3), INT32_MAX, INT32_MIN, -2), *bytes = build_cast(g, words, TYPE_U8);
  EXPECT(g, with_number(g, OP_ADD, words, 1), INT32_MIN, INT32_MIN + 1, -1);
  EXPECT(g, build_unary(g, OP_ABS, words), INT32_MAX, INT32_MIN, 2);
  EXPECT(g, bytes, 255, 0, 254);
  EXPECT(g, build_binary(g, OP_MUL, bytes, bytes), 1, 0, 4);
  EXPECT(g, build_unary(g, OP_NEG, bytes), 1, 0, 2);
  EXPECT(g, build_cast(g, words, TYPE_BOOL), 1, 1, 1);
  Node *x = FLOATS(g, -1.9, 0.5, 300, 1e30, -INFINITY, NAN, 0);
  EXPECT(g, build_cast(g, x, TYPE_I32), -1, 0, 300, INT32_MAX, INT32_MIN, 0, 0);
  EXPECT(g, build_cast(g, x, TYPE_I64), -1, 0, 300, 0x1p63, -0x1p63, 0, 0);
  EXPECT(g, build_cast(g, x, TYPE_U8), 0, 0, 255, 255, 0, 0, 0);
  EXPECT(g, build_cast(g, x, TYPE_BOOL), 1, 1, 1, 1, 1, 1, 0);
  Node *large = build_constant(g, TYPE_I64, SCALAR, (Scalar){.integer = INT64_MAX - 2});
  ck_assert_int_eq(value_of(g, with_number(g, OP_ADD, large, 1), 0)->integer, INT64_MAX - 1);
}

START_TEST(positions_count_at_the_full_batch) {
  Graph *g = new_function(new_program(), 4);
  EXPECT_AT(g, build_position(g, SHAPE(g, 2, ROWS)), 3, 0, 1, 2, 4, 5, 6);
  EXPECT_AT(g, build_index_along(g, SHAPE(g, ROWS, 2), 0), 2, 0, 0, 1, 1);
  EXPECT_AT(g, build_size(g, SHAPE(g, ROWS * 5)->dims[0]), 3, 15);
}

START_TEST(views_move_elements) {
  Graph *g = new_function(new_program(), 4);
  Node *x = counting(g, SHAPE(g, ROWS, 3));
  EXPECT_AT(g, build_permute(g, x, (int8_t[]){1, 0}), 2, 0, 3, 1, 4, 2, 5);
  EXPECT_AT(g, build_spread(g, x, SHAPE(g, ROWS, 3, 2), bit(2)), 1, 0, 0, 1, 1, 2, 2);
  EXPECT_AT(g, build_slice(g, x, 1, 1, 2), 2, 1, 2, 4, 5);
  EXPECT_AT(g, build_reshape(g, x, SHAPE(g, ROWS * 3)), 2, 0, 1, 2, 3, 4, 5);
  EXPECT_AT(g, build_concat(g, 1, 2, (Node *[]){build_slice(g, x, 1, 2, 1), x}), 2, 2, 0, 1, 2, 5, 3, 4, 5);
}

START_TEST(reductions_see_only_the_rows_of_the_call) {
  Graph *g = new_function(new_program(), 4);
  Node *x = with_number(g, OP_SUB, counting(g, SHAPE(g, 2, ROWS, 2)), 20);
  EXPECT_AT(g, build_reduce(g, OP_REDUCE_SUM, x, bit(1)), 2, -38, -36, -22, -20);
  EXPECT_AT(g, build_reduce(g, OP_REDUCE_MAX, x, bit(0) | bit(2)), 3, -11, -9, -7);
  EXPECT_AT(g, build_reduce(g, OP_REDUCE_MIN, x, bit(1) | bit(2)), 3, -20, -12);
  EXPECT_AT(g, sum_of_all(g, build_cast(g, x, TYPE_I64)), 1, -62);
}

START_TEST(indices_are_clamped_to_the_rows_of_the_call) {
  Graph *g = new_function(new_program(), 4);
  Node *x = counting(g, SHAPE(g, ROWS, 2)), *index = TABLE(g, TYPE_I32, SHAPE(g, 2, 3), 1, -4, 3, 0, 1, 1);
  EXPECT_AT(g, build_gather(g, x, index, (int8_t[]){NONE, 0}), 3, 2, 0, 4, 1, 3, 3);
  Node *values = TABLE(g, TYPE_F32, &index->shape, 1, 2, 4, 8, 16, 32);
  EXPECT_AT(g, build_scatter_add(g, values, index, &x->shape, (int8_t[]){NONE, 0}), 3, 2, 8, 1, 48, 4, 0);
}

START_TEST(a_scan_starts_at_either_end_of_the_call) {
  Graph *g = new_function(new_program(), 4);
  Node *a = counting(g, SHAPE(g, ROWS, 2)), *b = build_number_like(g, a, 1);
  EXPECT_AT(g, build_scan(g, a, b, false), 3, 1, 1, 3, 4, 13, 21);
  EXPECT_AT(g, build_scan(g, a, b, true), 3, 1, 5, 3, 4, 1, 1);
}

static Node *random_table(Graph *graph, Sampler *sampler, const Shape *shape) {
  double *values = NEW_ARRAY(graph->arena, double, element_count(shape));
  for (int64_t i = 0; i < element_count(shape); i++)
    values[i] = (double)(sample_below(sampler, 19) - 9); // sums of these are exact in any order
  return table_of(graph, TYPE_F32, shape, values);
}

static int64_t offset_in(const Node *product, int tensor, const int64_t *at) {
  const Shape *shape = product_shape(product, tensor);
  int64_t offset = 0;
  for (int d = 0; d < shape->rank; d++)
    offset = offset * shape->dims[d].size + at[product->as.product.labels[tensor][d]];
  return offset;
}

static bool windows_allow(const Product *product, const int64_t *at) {
  for (const Window *w = product->windows; w < product->windows + product->window_count; w++)
    if (at[w->input] != at[w->output] * w->stride + at[w->tap] * w->dilation - w->padding)
      return false;
  return true;
}

// The definition in graph.h, word for word: a loop over every value of every label.
static void expect_product_as_defined(Graph *graph, Node *node) {
  int64_t sizes[MAX_LABELS] = {0}, at[MAX_LABELS] = {0};
  for (int tensor = LEFT; tensor <= RESULT; tensor++)
    for (int d = 0; d < product_shape(node, tensor)->rank; d++)
      sizes[node->as.product.labels[tensor][d]] = product_shape(node, tensor)->dims[d].size;
  const float *left = node->operands[LEFT]->as.table, *right = node->operands[RIGHT]->as.table;
  double *expected = NEW_ARRAY(graph->arena, double, element_count(&node->shape));
  for (int label = 0; label < MAX_LABELS;) {
    if (windows_allow(&node->as.product, at))
      expected[offset_in(node, RESULT, at)] += left[offset_in(node, LEFT, at)] * right[offset_in(node, RIGHT, at)];
    for (label = 0; label < MAX_LABELS && ++at[label] >= sizes[label]; label++)
      at[label] = 0;
  }
  expect_elements(__LINE__, graph, node, 0, (int)element_count(&node->shape), expected);
}

START_TEST(products_follow_their_definition) {
  Graph *g = new_function(new_program(), 0);
  Sampler sampler = {1};
  Node *a = random_table(g, &sampler, SHAPE(g, 3, 5, 7)), *b = random_table(g, &sampler, SHAPE(g, 7, 2, 3));
  const char *const formulas[] = {"abc,cda->dba", "abc,cda->bd", "abc,cde->eabd", "abc,fde->fadbec", "abc,cda->cabd"};
  for (int i = 0; i < COUNT_OF(formulas); i++)
    expect_product_as_defined(g, einsum(g, formulas[i], a, b));
  expect_product_as_defined(g, einsum(g, "abc,abc->", a, a));
}

// Image, filter and result take each of the three places in turn.
START_TEST(convolutions_follow_their_definition) {
  Graph *g = new_function(new_program(), 0);
  Sampler sampler = {(uint64_t)_i};
  Window windows[] = {{.input = LABEL('h'), .output = LABEL('i'), .tap = LABEL('k')},
                      {.input = LABEL('f'), .output = LABEL('j'), .tap = LABEL('l')}};
  for (int w = 0; w < COUNT_OF(windows); w++) {
    windows[w].stride = 1 + (int)sample_below(&sampler, 3);
    windows[w].dilation = 1 + (int)sample_below(&sampler, 3);
    windows[w].padding = (int)sample_below(&sampler, 6) - 1;
  }
  const char *const labels[] = {"ngchf", "gockl", "ngoij"};
  const Shape *shapes[] = {SHAPE(g, 2, 2, 3, 7, 4), SHAPE(g, 2, 2, 3, 3, 2), SHAPE(g, 2, 2, 2, 4, 5)};
  int left = _i % 3, right = (left + 1 + _i / 3 % 2) % 3, result = 3 - left - right;
  Product product =
      parse_product(arena_format(g->arena, "%s,%s->%s", labels[left], labels[right], labels[result]), 2, windows);
  Node *a = random_table(g, &sampler, shapes[left]), *b = random_table(g, &sampler, shapes[right]);
  expect_product_as_defined(g, build_product(g, a, b, shapes[result], &product));
}

START_TEST(padding_is_left_out_and_not_multiplied) {
  Graph *g = new_function(new_program(), 0);
  Product product = parse_product("h,k->i", 1, &(Window){LABEL('h'), LABEL('i'), LABEL('k'), 1, 1, 1});
  EXPECT(g, build_product(g, FLOATS(g, 1, 2), FLOATS(g, INFINITY, 3), SHAPE(g, 2), &product), 3, INFINITY);
}

START_TEST(variables_change_together_when_a_call_ends) {
  Program *program = new_program();
  Graph *g = new_function(program, 0), *first = program->initializer;
  Variable *a = program_add_variable(program, "a", TYPE_I64, SCALAR, ROLE_STATE);
  Variable *b = program_add_variable(program, "b", TYPE_I64, SCALAR, ROLE_STATE);
  build_assign(first, a, build_variable(first, program->seed));
  build_assign(g, a, build_variable(g, b));
  build_assign(g, b, build_variable(g, a));
  Reference *reference = reference_create(program, INT64_MAX - 1);
  reference_variable(reference, b)->integer = 5;
  reference_call(reference, g, with_rows(0), NULL);
  ck_assert_int_eq(reference_variable(reference, a)->integer, 5);
  ck_assert_int_eq(reference_variable(reference, b)->integer, INT64_MAX - 1);
  reference_destroy(reference);
}

// The three that its authors publish with the Random123 library.
START_TEST(threefry_gives_its_known_answers) {
  static const struct {
    uint32_t key[2], counter[2], answer[2];
  } known[] = {{{0, 0}, {0, 0}, {0x6b200159, 0x99ba4efe}},
               {{0xffffffff, 0xffffffff}, {0xffffffff, 0xffffffff}, {0x1cb996fc, 0xbb002be7}},
               {{0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}, {0xc4923a9c, 0x483df7a0}}};
  for (int i = 0; i < COUNT_OF(known); i++) {
    uint32_t words[2] = {known[i].counter[0], known[i].counter[1]};
    threefry(known[i].key, words);
    ck_assert_mem_eq(words, known[i].answer, sizeof words);
  }
}

static Node *draw(Graph *graph, Op op, const Shape *shape, double draws, int64_t offset) {
  Node *seed = build_constant(graph, TYPE_I64, SCALAR, (Scalar){.integer = -0x123456789abcdef});
  return build_random(graph, op, seed, build_number_like(graph, seed, draws), shape, 0xfedcba9876543210, offset);
}

// Worked out from the formula in graph/random.h, with JAX's Threefry.
START_TEST(random_values_never_change) {
  Graph *g = new_function(new_program(), 2);
  EXPECT_AT(g, with_number(g, OP_MUL, draw(g, OP_UNIFORM, SHAPE(g, 2, ROWS), 5, 2), 0x1p24), 1, 13113836, 15957170);
  ck_assert_double_eq_tol(value_of(g, draw(g, OP_NORMAL, SHAPE(g, 2), 7, 0), 1)[1].real, -0.5002650401663018, 1e-14);
}

static double moment(Graph *graph, Node *x, double power) {
  return value_of(graph, sum_of_all(graph, with_number(graph, OP_POW, x, power)), 0)->real /
         (double)element_count(&x->shape);
}

// Each bound is about four standard errors.
START_TEST(random_values_have_their_distributions) {
  Graph *g = new_function(new_program(), 0);
  Node *uniform = draw(g, OP_UNIFORM, SHAPE(g, 40000), 0, 0), *normal = draw(g, OP_NORMAL, &uniform->shape, 0, 1);
  ck_assert_double_eq_tol(moment(g, uniform, 1), 0.5, 0.006);
  ck_assert_double_eq_tol(moment(g, uniform, 2), 1.0 / 3, 0.006);
  ck_assert_double_eq_tol(moment(g, normal, 1), 0, 0.02);
  ck_assert_double_eq_tol(moment(g, normal, 2), 1, 0.03);
  ck_assert_double_eq_tol(moment(g, normal, 4), 3, 0.2);
  ck_assert_double_eq_tol(moment(g, build_binary(g, OP_MUL, normal, draw(g, OP_NORMAL, &normal->shape, 0, 2)), 1), 0,
                          0.02);
}

void add_reference_tests(TCase *tests) {
  tcase_add_test(tests, functions_have_their_known_values);
  tcase_add_test(tests, nan_passes_through);
  tcase_add_test(tests, integers_wrap_and_casts_saturate);
  tcase_add_test(tests, positions_count_at_the_full_batch);
  tcase_add_test(tests, views_move_elements);
  tcase_add_test(tests, reductions_see_only_the_rows_of_the_call);
  tcase_add_test(tests, indices_are_clamped_to_the_rows_of_the_call);
  tcase_add_test(tests, a_scan_starts_at_either_end_of_the_call);
  tcase_add_test(tests, products_follow_their_definition);
  tcase_add_loop_test(tests, convolutions_follow_their_definition, 0, 24);
  tcase_add_test(tests, padding_is_left_out_and_not_multiplied);
  tcase_add_test(tests, variables_change_together_when_a_call_ends);
  tcase_add_test(tests, threefry_gives_its_known_answers);
  tcase_add_test(tests, random_values_never_change);
  tcase_add_test(tests, random_values_have_their_distributions);
}

// Every primitive on every type that it takes, with its gradients, compiled against the reference.
#include "reference/reference.h"
#include "reference/sample.h"
#include "support/compiled.h"
#include "support/examples.h"
#include "support/graphs.h"
#include "support/shell.h"

#include <math.h>

enum { EXAMPLES_PER_PROGRAM = 4 }; // shares the cost of starting LLVM and the linker

START_TEST(values_and_gradients_match) {
  Program *program = new_program();
  for (int i = _i * EXAMPLES_PER_PROGRAM; i < min_of(example_count, (_i + 1) * EXAMPLES_PER_PROGRAM); i++) {
    Example example = add_example(program, i);
    add_output(example.graph, example.result);
    Derivative derivative = differentiate_example(&example, 1, &example.result);
    FOR_EACH (gradient, derivative.gradients)
      add_output(example.graph, gradient);
  }
  expect_matches_reference(program);
}

static const Type types[] = {TYPE_F32, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_BOOL, TYPE_F16, TYPE_BF16};

static const Op elementwise[] = {OP_NEG,   OP_ABS,   OP_RELU,  OP_SQRT,    OP_EXP,  OP_LOG,     OP_LOG1P, OP_SIN,
                                 OP_COS,   OP_TANH,  OP_ERF,   OP_SIGMOID, OP_ADD,  OP_SUB,     OP_MUL,   OP_DIV,
                                 OP_POW,   OP_MIN,   OP_MAX,   OP_EQ,      OP_NE,   OP_LT,      OP_LE,    OP_FMA,
                                 OP_FLOOR, OP_ROUND, OP_EXPM1, OP_ATAN2,   OP_FMOD, OP_QUOTIENT};

// NULL if the primitive does not take that type.
static Node *try_elementwise(Graph *g, Op op, Node *a, Node *b) {
  Type type = is_comparison(op) ? TYPE_BOOL : arithmetic_type(a->type);
  Node *node = graph_add(g, op, type, &a->shape, op_operand_count(op), (Node *[]){a, b, a});
  if (!check_node(node))
    return node;
  g->nodes.count--;
  return NULL;
}

static void output_elementwise(Graph *g, Node *a, Node *b) {
  for (int i = 0; i < COUNT_OF(elementwise); i++) {
    Node *result = try_elementwise(g, elementwise[i], a, b);
    if (result)
      add_output(g, result);
  }
  for (int i = 0; i < COUNT_OF(types); i++)
    add_output(g, build_cast(g, a, types[i]));
}

static void output_reductions(Graph *g, Node *x) {
  for (Bits dims = 1; dims <= bits_below(x->shape.rank); dims++) {
    add_output(g, build_reduce(g, OP_REDUCE_MAX, x, dims));
    add_output(g, build_reduce(g, OP_REDUCE_MIN, x, dims));
    if (type_bytes(x->type) > 1 && !is_float(x->type)) // a sum of huge floats overflows or not with its order
      add_output(g, build_reduce(g, OP_REDUCE_SUM, x, dims));
  }
}

static void output_moves(Graph *g, Node *a, Node *b) {
  Node *index = add_input(g, TYPE_I32, &a->shape);
  add_output(g, build_reshape(g, build_slice(g, a, 1, 2, 18), SHAPE(g, ROWS * 2, 9)));
  add_output(g, build_permute(g, a, (int8_t[]){1, 0}));
  add_output(g, build_spread(g, a, SHAPE(g, ROWS, 21, 3), bit(2)));
  Node *both = build_concat(g, 1, 2, (Node *[]){a, b});
  add_output(g, build_slice(g, both, 1, 4, 35));
  add_output(g, build_slice(g, both, 1, 22, 19));
  add_output(g, build_gather(g, a, index, (int8_t[]){0, NONE}));
  add_output(g, build_gather(g, b, index, (int8_t[]){NONE, 1}));
}

static void add_function_on(Program *program, Type type) {
  Graph *g = new_function(program, 19);
  Node *a = add_input(g, type, SHAPE(g, ROWS, 21)), *b = add_input(g, type, &a->shape);
  output_elementwise(g, a, b);
  add_output(g, build_ternary(g, OP_SELECT, add_input(g, TYPE_BOOL, &a->shape), a, b));
  output_reductions(g, a);
  output_moves(g, a, b);
  Variable *kept = program_add_variable(program, "kept", type, SHAPE(g, 21), ROLE_STATE);
  add_output(g, build_variable(g, kept));
  build_assign(g, kept, build_cast(g, build_reduce(g, OP_REDUCE_MAX, b, bit(0)), type));
}

static Scalar edge_value(Sampler *sampler, Type type) {
  static const double reals[] = {0,       -0.0,   1,    -1,    0.5,   -0.99,    255.5,     256, 0x1p31,
                                 -0x1p31, 0x1p63, 3e38, -3e38, 2e-38, INFINITY, -INFINITY, NAN};
  static const int64_t integers[] = {
      0, 1, -1, 127, 128, 255, 256, 0x1000001, INT32_MAX, INT32_MIN, INT64_C(1) << 32, INT64_MAX, INT64_MIN};
  if (is_float(type))
    return (Scalar){.real = reals[sample_below(sampler, COUNT_OF(reals))]};
  return (Scalar){.integer = integers[sample_below(sampler, COUNT_OF(integers))]};
}

// Booleans are stored as bytes here, since a caller's true may be any that is not 0.
static void mix_in_edges(Sampler *sampler, const Graph *g, Sizes sizes, void *const *arguments, int one_in) {
  FOR_EACH (input, g->inputs)
    for (int64_t i = 0; i < element_count_at(&input->shape, sizes); i++)
      if (sample_below(sampler, one_in) == 0)
        store_scalar(input->type == TYPE_BOOL ? TYPE_U8 : input->type, arguments[input->index], i,
                     edge_value(sampler, input->type));
}

static void expect_matches_on_edges(const Program *program, Build build) {
  Compiled *compiled = compiled_create(program, build);
  if (!compiled)
    return;
  Sampler sampler = {(uint64_t)build.seed};
  for (int call = 0; call < 8; call++)
    FOR_EACH (g, program->functions) {
      Sizes sizes = sample_sizes(&sampler, g, call);
      void **arguments = sample_arguments(test_arena(), &sampler, g, sizes, -2, 2);
      mix_in_edges(&sampler, g, sizes, arguments, call < 4 ? 1 : 100);
      expect_call_matches_reference(compiled, g, sizes, arguments);
    }
  compiled_destroy(compiled);
}

static const char *const cpus[] = {AVX2, AVX512, GPU};

START_TEST(each_type_matches_on_ordinary_and_extreme_values) {
  Program *program = new_program();
  add_function_on(program, types[_i / COUNT_OF(cpus)]);
  expect_matches_on_edges(program, (Build){.cpu = cpus[_i % COUNT_OF(cpus)], .seed = _i});
}

static Node *edge_constant(Graph *g, Sampler *sampler, Type type) {
  int64_t element = 0;
  store_scalar(type, &element, 0, edge_value(sampler, type));
  return build_constant(g, type, SCALAR, load_scalar(type, &element, 0));
}

START_TEST(constants_fold_to_what_code_would_compute) {
  Program *program = new_program();
  Sampler sampler = {1};
  for (int pair = 0; pair < 12; pair++) {
    Graph *g = new_function(program, 0);
    Node *a = edge_constant(g, &sampler, types[_i]);
    output_elementwise(g, a, edge_constant(g, &sampler, types[_i]));
  }
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
}

// These are the operands that the simplifier has rules for.
START_TEST(identities_hold_on_extreme_values) {
  static const Op ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MIN, OP_MAX};
  static const double numbers[] = {0, -0.0, 1, -1, 4};
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *x = INPUT(g, 64), *minus_x = build_unary(g, OP_NEG, x), *y = INPUT(g, 64);
  for (int i = 0; i < COUNT_OF(ops); i++) {
    for (int n = 0; n < COUNT_OF(numbers); n++) {
      add_output(g, with_number(g, ops[i], x, numbers[n]));
      add_output(g, build_binary(g, ops[i], build_number_like(g, x, numbers[n]), minus_x));
    }
    add_output(g, build_binary(g, ops[i], x, x));
    add_output(g, build_binary(g, ops[i], minus_x, y));
    add_output(g, build_binary(g, ops[i], y, minus_x));
  }
  add_output(g, build_unary(g, OP_NEG, minus_x));
  add_output(g, build_unary(g, OP_ABS, minus_x));
  expect_matches_on_edges(program, (Build){.cpu = AVX2});
}

START_TEST(long_sums_match) {
  Program *program = new_program();
  Graph *g = new_function(program, 20011);
  Node *x = with_number(g, OP_ADD, INPUT(g, ROWS, 9), 3);
  add_output(g, sum_of_all(g, x));
  add_output(g, build_reduce(g, OP_REDUCE_SUM, x, bit(0)));
  add_output(g, einsum(g, "ki,kj->ij", x, x));
  add_output(g, einsum(g, "ki,ki->", x, x));
  expect_matches_reference(program);
}

// The comparison allows a running f32 sum its drift, which would be about 1e-4 here. Reductions do better.
START_TEST(a_long_reduction_does_not_drift) {
  enum { COUNT = 1000003 };
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, sum_of_all(g, INPUT(g, COUNT)));
  Compiled *compiled = compiled_create(program, (Build){.cpu = cpus[_i]});
  if (!compiled)
    return;
  float sum = 0;
  compiled_call(compiled, g, with_rows(0),
                (void *[]){sample_arguments(test_arena(), &(Sampler){0}, g, with_rows(0), 0.1, 0.1)[0], &sum});
  ck_assert_double_eq_tol(sum / (COUNT * (double)0.1F), 1, 1e-6);
  compiled_destroy(compiled);
}

// Short runs are summed in f32, and long ones are not.
START_TEST(a_long_reduction_over_two_dimensions_does_not_drift) {
  enum { TERMS = 60000, RESULTS = 3 * 16 };
  int64_t run = _i ? 1000 : 200;
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, build_reduce(g, OP_REDUCE_SUM, INPUT(g, TERMS / run, 3, run, 16), bit(0) | bit(2)));
  Compiled *compiled = compiled_create(program, (Build){.cpu = AVX2});
  if (!compiled)
    return;
  float sums[RESULTS] = {0};
  compiled_call(compiled, g, with_rows(0),
                (void *[]){sample_arguments(test_arena(), &(Sampler){0}, g, with_rows(0), 0.1, 0.1)[0], sums});
  for (int i = 0; i < RESULTS; i++)
    ck_assert_double_eq_tol(sums[i] / (TERMS * (double)0.1F), 1, 3e-6);
  compiled_destroy(compiled);
}

// Narrow rows are read several at a time, which must not run on past the last.
START_TEST(a_transposed_part_of_narrow_rows_stays_inside_its_input) {
  Program *program = new_program();
  Graph *g = new_function(program, 2);
  add_output(g, build_permute(g, build_slice(g, INPUT(g, 48, 4), 1, 1, 2), (int8_t[]){1, 0}));
  add_output(g, build_permute(g, INPUT(g, 48, 2, ROWS), (int8_t[]){2, 1, 0}));
  expect_matches_reference(program);
}

// Larger than the caches' blocks, with each factor stored either way.
START_TEST(large_products_match) {
  Program *program = new_program();
  Graph *g = new_function(program, 131);
  Node *x = INPUT(g, ROWS, 601), *w = INPUT(g, 403, 601), *y = einsum(g, "ik,jk->ij", x, w);
  add_output(g, einsum(g, "ij,jk->ik", y, w));
  add_output(g, einsum(g, "ij,ik->jk", y, x));
  expect_matches_reference(program);
}

void add_primitives_tests(TCase *tests) {
  tcase_add_loop_test(tests, values_and_gradients_match, 0, divide_up(example_count, EXAMPLES_PER_PROGRAM));
  tcase_add_loop_test(tests, each_type_matches_on_ordinary_and_extreme_values, 0, COUNT_OF(cpus) * COUNT_OF(types));
  tcase_add_loop_test(tests, constants_fold_to_what_code_would_compute, 0, COUNT_OF(types));
  tcase_add_test(tests, identities_hold_on_extreme_values);
  tcase_add_test(tests, long_sums_match);
  tcase_add_loop_test(tests, a_long_reduction_over_two_dimensions_does_not_drift, 0, 2);
  tcase_add_loop_test(tests, a_long_reduction_does_not_drift, 0, COUNT_OF(cpus));
  tcase_add_test(tests, a_transposed_part_of_narrow_rows_stays_inside_its_input);
  tcase_add_test(tests, large_products_match);
}

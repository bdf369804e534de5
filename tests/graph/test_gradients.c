// Gradients against finite differences where a function is smooth, and against PyTorch's choices where it is not.
#include "autodiff/autodiff.h"
#include "evaluation.h"
#include "reference/reference.h"
#include "reference/sample.h"
#include "support/examples.h"
#include "support/shell.h"

#include <math.h>

static Scalar **random_arguments(Sampler *sampler, const Graph *graph, Sizes sizes) {
  void **dense = sample_arguments(graph->arena, sampler, graph, sizes, -2, 2);
  Scalar **arguments = NEW_ARRAY(graph->arena, Scalar *, graph->inputs.count + graph->outputs.count);
  FOR_EACH (in, graph->inputs)
    arguments[in->index] = load_scalars(graph->arena, in->type, dense[in->index], element_count_at(&in->shape, sizes));
  FOR_EACH (out, graph->outputs)
    arguments[out->index] = NEW_ARRAY(graph->arena, Scalar, element_count_at(&out->shape, sizes));
  return arguments;
}

// A call whose first output is a score, and whose others are its gradients.
typedef struct {
  Reference *reference;
  const Graph *graph;
  Sizes sizes;
  Scalar **arguments;
} Call;

static double score_after_moving(const Call *call, const Argument *input, const double *direction, double step) {
  Scalar *x = call->arguments[input->index];
  for (int64_t i = 0; i < element_count_at(&input->shape, call->sizes); i++)
    x[i].real += step * direction[i];
  reference_call(call->reference, call->graph, call->sizes, call->arguments);
  return call->arguments[call->graph->outputs.items[0]->index]->real;
}

static void expect_slope(const Call *call, Sampler *sampler, const Argument *input, const Argument *gradient) {
  const double step = 1e-6;
  int64_t count = element_count_at(&input->shape, call->sizes);
  double *direction = NEW_ARRAY(test_arena(), double, count);
  for (int64_t i = 0; i < count; i++)
    direction[i] = sample_between(sampler, -1, 1);
  double ahead = score_after_moving(call, input, direction, step);
  double behind = score_after_moving(call, input, direction, -2 * step);
  double score = score_after_moving(call, input, direction, step), slope = 0;
  for (int64_t i = 0; i < count; i++)
    slope += call->arguments[gradient->index][i].real * direction[i];
  double measured = (ahead - behind) / (2 * step), rounding = 1e-14 * fabs(score) / step;
  ck_assert_msg(fabs(slope - measured) <= 1e-7 * fabs(measured) + rounding, "along %s the slope is %.12g, not %.12g",
                input->name, measured, slope);
}

static void expect_finite_differences_agree(const Program *program, const Example *example, Derivative derivative) {
  Graph *graph = example->graph;
  add_output(graph, derivative.score);
  FOR_EACH (gradient, derivative.gradients)
    add_output(graph, gradient);
  verify_program(program, "differentiation");
  Sampler sampler = {1};
  Call call = {.reference = reference_create(program, 0), .graph = graph};
  for (int round = 0; round < 4; round++) {
    call.sizes = sample_sizes(&sampler, graph, round);
    call.arguments = random_arguments(&sampler, graph, call.sizes);
    for (int i = 0; i < example->inputs.count; i++)
      expect_slope(&call, &sampler, example->inputs.items[i]->as.argument, graph->outputs.items[1 + i]);
  }
  reference_destroy(call.reference);
}

START_TEST(first_derivatives_match_finite_differences) {
  Program *program = new_program();
  Example example = add_example(program, _i);
  expect_finite_differences_agree(program, &example, differentiate_example(&example, 1, &example.result));
}

// The score is of the first gradients, and so its own are second derivatives.
START_TEST(second_derivatives_match_finite_differences) {
  Program *program = new_program();
  Example example = add_example(program, _i);
  NodeList first = differentiate_example(&example, 1, &example.result).gradients;
  expect_finite_differences_agree(program, &example, differentiate_example(&example, first.count, first.items));
}

START_TEST(the_examples_use_every_primitive) {
  bool used[] = {
#define OP(name, text, operands, kind, cost) KIND_##kind == KIND_EFFECT || OP_##name == OP_VARIABLE,
#include "graph/ops.def"
  };
  used[OP_ALL_REDUCE] = used[OP_AWAIT] = true; // they are added after autodiff
  Program *program = new_program();
  for (int i = 0; i < example_count; i++) {
    Example example = add_example(program, i);
    FOR_EACH (node, example.graph->nodes)
      used[node->op] = true;
    differentiate_example(&example, 1, &example.result);
    FOR_EACH (node, example.graph->nodes)
      used[node->op] |= node->op == OP_ATTENTION_GRADIENT; // only autodiff builds it
  }
  for (int op = 0; op < COUNT_OF(used); op++)
    ck_assert_msg(used[op], "no example uses %s", op_name((Op)op));
}

static Node *gradient_of_sum(Graph *graph, Node *y, Node *x) {
  Node *gradient;
  differentiate(graph, sum_of_all(graph, y), 1, &x, &gradient);
  return gradient;
}

START_TEST(kinks_follow_pytorch) {
  Graph *g = new_function(new_program(), 0);
  Node *x = FLOATS(g, -1, 0, 2, NAN);
  EXPECT(g, gradient_of_sum(g, build_unary(g, OP_RELU, x), x), 0, 0, 1, 1);
  EXPECT(g, gradient_of_sum(g, build_unary(g, OP_ABS, x), x), -1, 0, 1, 0);
  EXPECT(g, gradient_of_sum(g, build_unary(g, OP_SQRT, with_number(g, OP_MUL, x, 2)), x), NAN, INFINITY, 0.5, NAN);
}

START_TEST(ties_share_the_gradient) {
  Graph *g = new_function(new_program(), 0);
  Node *a = FLOATS(g, 1, 2, 3, NAN), *b = FLOATS(g, 2, 2, 2, 2);
  Node *larger = build_binary(g, OP_MAX, a, b), *smaller = build_binary(g, OP_MIN, a, b);
  EXPECT(g, gradient_of_sum(g, larger, a), 0, 0.5, 1, 1);
  EXPECT(g, gradient_of_sum(g, larger, b), 1, 0.5, 0, 1);
  EXPECT(g, gradient_of_sum(g, smaller, a), 1, 0.5, 0, 1);
  EXPECT(g, gradient_of_sum(g, smaller, b), 0, 0.5, 1, 1);
  Node *x = TABLE(g, TYPE_F32, SHAPE(g, 2, 4), 4, 4, 1, 0, 7, 7, 7, 7);
  EXPECT(g, gradient_of_sum(g, build_reduce(g, OP_REDUCE_MAX, x, bit(1)), x), 0.5, 0.5, 0, 0, 0.25, 0.25, 0.25, 0.25);
  EXPECT(g, gradient_of_sum(g, build_reduce(g, OP_REDUCE_MIN, x, bit(1)), x), 0, 0, 0, 1, 0.25, 0.25, 0.25, 0.25);
}

START_TEST(powers_of_zero_follow_pytorch) {
  Graph *g = new_function(new_program(), 0);
  Node *base = FLOATS(g, 0, 0, 0, 0, 0, -2), *exponent = FLOATS(g, 0, 1, 2, 0.5, -1, 3);
  Node *power = build_binary(g, OP_POW, base, exponent);
  EXPECT(g, gradient_of_sum(g, power, base), 0, 1, 0, INFINITY, -INFINITY, 12);
  EXPECT(g, gradient_of_sum(g, power, exponent), 0, 0, 0, 0, -INFINITY, NAN);
}

START_TEST(a_scan_ignores_its_first_factor) {
  Graph *g = new_function(new_program(), 0);
  Node *a = FLOATS(g, NAN, 2, 3), *b = FLOATS(g, 1, 1, 1), *y = build_scan(g, a, b, false);
  EXPECT(g, gradient_of_sum(g, y, a), 0, 4, 3);
  EXPECT(g, gradient_of_sum(g, y, b), 9, 4, 1);
}

START_TEST(no_gradient_is_null_and_builds_nothing) {
  Graph *g = new_function(new_program(), 0);
  Node *wrt[5] = {FLOATS(g, 1), FLOATS(g, 2), FLOATS(g, 3), FLOATS(g, 4)}, *gradients[5];
  wrt[4] = build_cast(g, wrt[1], TYPE_I32);
  Node *detached = build_unary(g, OP_DETACH, wrt[0]);
  Node *y = build_ternary(g, OP_WITH_SLOPE, detached, build_cast(g, wrt[4], TYPE_F32), wrt[2]);
  int built = g->nodes.count;
  differentiate(g, y, COUNT_OF(wrt), wrt, gradients);
  for (int i = 0; i < COUNT_OF(wrt); i++)
    ck_assert_ptr_null(gradients[i]);
  ck_assert_int_eq(g->nodes.count, built);
}

START_TEST(any_node_has_a_gradient) {
  Graph *g = new_function(new_program(), 0);
  Node *x = FLOATS(g, 3), *square = build_binary(g, OP_MUL, x, x), *y = with_number(g, OP_MUL, square, 5);
  Node *gradients[4];
  differentiate(g, y, 4, (Node *[]){y, square, x, x}, gradients);
  EXPECT(g, gradients[0], 1);
  EXPECT(g, gradients[1], 5);
  EXPECT(g, gradients[2], 30);
  ck_assert_ptr_eq(gradients[3], gradients[2]);
}

static int count_nodes(const Graph *graph, Op op) {
  int count = 0;
  FOR_EACH (node, graph->nodes)
    count += node->op == op;
  return count;
}

START_TEST(only_wanted_gradients_are_built) {
  Graph *g = new_function(new_program(), 4);
  Node *x = INPUT(g, ROWS, 3), *frozen = INPUT(g, 3, 3), *trained = INPUT(g, 3, 3);
  gradient_of_sum(g, einsum(g, "ik,kj->ij", einsum(g, "ik,kj->ij", x, frozen), trained), trained);
  ck_assert_int_eq(count_nodes(g, OP_PRODUCT), 3);
}

START_TEST(both_gradients_of_a_quotient_take_one_division) {
  Graph *g = new_function(new_program(), 4);
  Node *wrt[] = {INPUT(g, ROWS, 3), INPUT(g, 3)}, *gradients[2];
  Node *divisor = build_broadcast(g, wrt[1], &wrt[0]->shape);
  differentiate(g, sum_of_all(g, build_binary(g, OP_DIV, wrt[0], divisor)), 2, wrt, gradients);
  ck_assert_int_eq(count_nodes(g, OP_DIV), 2);
  const Node *reciprocal = gradients[0]->operands[1];
  ck_assert(reciprocal->op == OP_DIV && reciprocal->operands[0]->op == OP_CONSTANT);
}

START_TEST(a_gradient_has_the_source_of_its_forward_node) {
  Graph *g = new_function(new_program(), 0);
  Node *x = FLOATS(g, 1);
  g->source.line = 5;
  Node *y = build_unary(g, OP_TANH, x);
  g->source.line = 9;
  ck_assert_int_eq(gradient_of_sum(g, y, x)->source.line, 5);
  ck_assert_int_eq(g->source.line, 9);
}

START_TEST(a_deep_graph_needs_no_deep_stack) {
  enum { DEPTH = 100000 };
  Graph *g = new_function(new_program(), 0);
  Node *x = FLOATS(g, 1), *y = x;
  for (int i = 1; i < DEPTH; i++)
    y = build_binary(g, OP_ADD, y, x);
  EXPECT(g, gradient_of_sum(g, y, x), DEPTH);
}

void add_gradients_tests(TCase *tests) {
  tcase_add_loop_test(tests, first_derivatives_match_finite_differences, 0, example_count);
  tcase_add_loop_test(tests, second_derivatives_match_finite_differences, 0, example_count);
  tcase_add_test(tests, the_examples_use_every_primitive);
  tcase_add_test(tests, kinks_follow_pytorch);
  tcase_add_test(tests, ties_share_the_gradient);
  tcase_add_test(tests, powers_of_zero_follow_pytorch);
  tcase_add_test(tests, a_scan_ignores_its_first_factor);
  tcase_add_test(tests, no_gradient_is_null_and_builds_nothing);
  tcase_add_test(tests, any_node_has_a_gradient);
  tcase_add_test(tests, only_wanted_gradients_are_built);
  tcase_add_test(tests, both_gradients_of_a_quotient_take_one_division);
  tcase_add_test(tests, a_gradient_has_the_source_of_its_forward_node);
  tcase_add_test(tests, a_deep_graph_needs_no_deep_stack);
}

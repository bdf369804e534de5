// -verify passes right code, and catches an artifact that was built from a slightly different program.
#include "driver/verify.h"
#include "models.h"
#include "support/compiled.h"
#include "support/graphs.h"
#include "support/shell.h"

static const char *report;

static bool verify(const Program *program, int steps) {
  FILE *out = fopen("report.txt", "w");
  ck_assert_ptr_nonnull(out);
  Instance *instance = open_instance(test_arena(), "./artifact.so", VERIFY_SEED, 0);
  bool matches = verify_instance(program, instance, steps, out);
  close_instance(instance);
  ck_assert_int_eq(fclose(out), 0);
  report = read_file("report.txt");
  return matches;
}

static void build(const Program *program) { write_artifact(program, (Build){.cpu = AVX2}, "artifact.so"); }

static Node *find_last(const Graph *graph, Op op) {
  Node *last = NULL;
  FOR_EACH (node, graph->nodes)
    last = node->op == op ? node : last;
  ck_assert_ptr_nonnull(last);
  return last;
}

static Node *find_constant(const Graph *graph, double value) {
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_CONSTANT && is_float(node->type) && node->as.constant.real == value)
      return node;
  ck_abort_msg("%s has no constant %g", graph->name, value);
}

// Between them: ReLUs, Adam, argmax, clipping, random streams, a scan, and a step that reads its own update.
static const char *const hard_models[] = {"dqn", "gan", "ppo"};

START_TEST(right_code_passes) {
  Program *program = record_model(hard_models[_i]);
  build(program);
  ck_assert_msg(verify(program, 20), "%s", report);
  expect_contains(report, "\n  20  train_step");
  expect_contains(report, "code matches the reference");
  arena_destroy(program->arena);
}

// The reference sees each change, but the artifact was built before it.
START_TEST(small_miscompilations_are_caught) {
  Program *program = record_model("mlp_small");
  const Graph *train_step = program->functions.items[0];
  build(program);

  Node *rate = find_constant(train_step, 1 - 0.9); // of Adam's first moment
  rate->as.constant.real = 0.1001;
  ck_assert(!verify(program, 10));
  expect_contains(report, "\n   1  train_step");
  expect_contains(report, "\nmismatch: fc1.weight[");
  rate->as.constant.real = 1 - 0.9;

  Node *relu = find_last(program->functions.items[1], OP_RELU);
  relu->op = OP_ABS;
  ck_assert(!verify(program, 10));
  expect_contains(report, "\n   1  predict");
  relu->op = OP_RELU;

  Node *draw = find_last(program->initializer, OP_UNIFORM);
  draw->as.random.draw++;
  ck_assert(!verify(program, 10));
  ck_assert_ptr_null(strstr(report, "train_step"));
  draw->as.random.draw--;

  ck_assert_msg(verify(program, 10), "%s", report);
  arena_destroy(program->arena);
}

START_TEST(a_fault_that_needs_a_short_batch_is_caught) {
  Program *program = new_program();
  Graph *g = new_function(program, 8);
  Node *size = build_number(g, TYPE_I32, SCALAR, 8);
  add_output(g, size);
  build(program);
  size->op = OP_ROWS;
  ck_assert(verify(program, 1));
  ck_assert(!verify(program, 2));
  expect_contains(report, "mismatch: out0 is 8, but the reference has ");
}

START_TEST(a_call_that_fills_the_state_with_nan_is_undone) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Variable *total = program_add_variable(program, "total", TYPE_F32, SCALAR, ROLE_STATE);
  Node *old = build_variable(g, total), *root = build_unary(g, OP_SQRT, INPUT(g, 50));
  Node *next = build_binary(g, OP_ADD, old, sum_of_all(g, root));
  build_assign(g, total, next);
  build(program);
  ck_assert_msg(verify(program, 10), "%s", report);
  expect_contains(report, "made total infinite or NaN");
  next->op = OP_SUB;
  ck_assert(!verify(program, 10));
}

START_TEST(faults_must_agree) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *code = build_number(g, TYPE_I32, SCALAR, 1);
  add_output(g, with_number(g, OP_ADD, INPUT(g, 3), 1));
  g->fault = NEW(g->arena, Argument);
  *g->fault = (Argument){.name = "fault", .type = TYPE_I32};
  PUSH(g->arena, g->fault_messages, "an index left its tensor");
  graph_number_arguments(g);
  build_output(g, g->fault, code);
  build(program);
  ck_assert_msg(verify(program, 2), "%s", report);
  code->as.constant.integer = 0;
  ck_assert(!verify(program, 2));
  expect_contains(report, "a fault");
}

START_TEST(what_the_runtime_refuses_is_a_failure) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  add_output(g, INPUT(g, 3));
  build(program);
  program_add_variable(program, "absent", TYPE_F32, SCALAR, ROLE_STATE);
  ck_assert(!verify(program, 1));
  expect_contains(report, "absent");
}

START_TEST(a_rounding_to_16_bits_in_the_wrong_place_is_caught) {
  Program *program = new_program();
  Graph *g = new_function(program, 16);
  Node *x = build_cast(g, INPUT(g, ROWS, 48), TYPE_BF16), *w = build_cast(g, INPUT(g, 32, 48), TYPE_BF16);
  Node *hidden = build_cast(g, build_unary(g, OP_TANH, einsum(g, "ik,jk->ij", x, w)), TYPE_BF16);
  add_output(g, einsum(g, "ij,jk->ik", hidden, w));
  build(program);
  ck_assert_msg(verify(program, 4), "%s", report);
  Node *roundings[] = {x, w, hidden};
  roundings[_i]->type = TYPE_F32;
  ck_assert(!verify(program, 4));
  expect_contains(report, "\nmismatch: out0[");
}

void add_verify_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_rounding_to_16_bits_in_the_wrong_place_is_caught, 0, 3);
  tcase_add_loop_test(tests, right_code_passes, 0, COUNT_OF(hard_models));
  tcase_add_test(tests, small_miscompilations_are_caught);
  tcase_add_test(tests, a_fault_that_needs_a_short_batch_is_caught);
  tcase_add_test(tests, a_call_that_fills_the_state_with_nan_is_undone);
  tcase_add_test(tests, faults_must_agree);
  tcase_add_test(tests, what_the_runtime_refuses_is_a_failure);
}

// -scratch: what is repeated, and that nothing else changes.
#include "passes/claims.h"
#include "schedule/rebinding.h"

#include <stdlib.h>

enum { ROWS = 24, WIDTH = 8 };

// Each layer draws, updates statistics, and concatenates. Plain SGD updates its weights in place, as early as it can.
static const Program *noisy_network(int layers) {
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(ROWS), WIDTH);
  for (int i = 0; i < layers; i++) {
    nn_tensor h = nn_batch_norm(nn_name("norm%d", i), nn_linear(nn_name("up%d", i), x, WIDTH), .training = true);
    h = nn_cat(1, nn_dropout("noise", nn_tanh(h), 0.25), nn_sin(x));
    x = nn_add(x, nn_linear(nn_name("down%d", i), h, WIDTH));
  }
  nn_tensor loss = nn_mean(nn_square(x));
  nn_sgd("opt", loss, .lr = 0.01);
  nn_output("loss", loss);
  return end_model();
}

static const Routine *within(const Program *program, const char *cpu, int64_t bytes) {
  CompileOptions options = options_for((Build){.cpu = cpu}, STAGE_SCHEDULE);
  options.scratch = (ScratchBudget){.is_set = true, .bytes = bytes};
  return schedule_program(program, &options)->routines.items[0];
}

static int count_repeats(const Routine *routine) {
  int count = 0;
  FOR_EACH (step, routine->steps)
    count += is_repeat(step);
  return count;
}

static bool repeats(const Routine *routine, Op op) {
  FOR_EACH (step, routine->steps)
    for (int i = 0; is_repeat(step) && i < step.kernel->values.count; i++)
      if (step.kernel->values.items[i]->node->op == op)
        return true;
  return false;
}

static const char *const cpus[] = {AVX2, GPU};

START_TEST(a_smaller_budget_repeats_more_and_a_met_one_nothing) {
  const Program *program = noisy_network(12);
  const Routine *plain = scheduled_for(program, (Build){.cpu = cpus[_i]});
  const Routine *met = within(program, cpus[_i], plain->scratch_bytes);
  ck_assert(met->steps.count == plain->steps.count && met->scratch_bytes == plain->scratch_bytes);
  int earlier = 0;
  for (int percent = 70; percent >= 30; percent -= 20) {
    const Routine *routine = within(program, cpus[_i], plain->scratch_bytes * percent / 100);
    ck_assert_int_le(routine->scratch_bytes, plain->scratch_bytes * percent / 100);
    ck_assert_int_ge(routine->scratch_bytes, plain->scratch_bytes * (percent - 5) / 100);
    ck_assert_int_gt(count_repeats(routine), earlier);
    earlier = count_repeats(routine);
  }
  ck_assert_int_lt(earlier, plain->steps.count / 2); // less than one more forward pass
}

START_TEST(draws_statistics_and_updates_are_those_of_the_reference) {
  const Program *program = noisy_network(4);
  CompileOptions options = options_for((Build){.cpu = cpus[_i]}, STAGE_SCHEDULE);
  options.scratch = (ScratchBudget){.is_set = true, .is_missed = &(bool){false}}; // so, the least that it reaches
  const Routine *routine = schedule_program(program, &options)->routines.items[0];
  ck_assert((repeats(routine, OP_UNIFORM) || repeats(routine, OP_FINE_UNIFORM)) && repeats(routine, OP_SQRT) &&
            repeats(routine, OP_PRODUCT));
  expect_build_matches_reference(program, (Build){.cpu = cpus[_i], .scratch_percent = 1});
}

// The second half needs what the old weight gave, and the new weight too.
START_TEST(nothing_is_recomputed_from_a_weight_that_has_been_updated) {
  enum { LAYERS = 6 };
  begin_model();
  nn_tensor x = SAMPLE("x", nn_batch(ROWS), WIDTH), w = nn_param("w", nn_mul(nn_randn("weights", WIDTH, WIDTH), 0.3));
  nn_tensor kept[LAYERS];
  for (int i = 0; i < LAYERS; i++)
    x = kept[i] = nn_tanh(nn_matmul(x, w));
  nn_tensor updated = nn_add(w, nn_mul(nn_matmul(nn_transpose(x, 0, 1), x), 0.01));
  nn_assign("w", updated);
  for (int i = LAYERS - 1; i >= 0; i--)
    x = nn_mul(nn_matmul(x, updated), kept[i]);
  nn_output("y", x);
  expect_build_matches_reference(end_model(), (Build){.cpu = cpus[_i], .scratch_percent = 50});
}

// Clipping makes the loss's kernel wait for the gradients, unless it is fused with the softmax.
START_TEST(the_gradient_of_the_logits_overwrites_them) {
  enum { CLASSES = 1024, LOGIT_BYTES = ROWS * CLASSES * sizeof(float) };
  begin_model();
  nn_dim rows = nn_batch(ROWS);
  nn_tensor logits = nn_linear("head", nn_linear("fc", SAMPLE("x", rows, 4), 4), CLASSES, .bias = false);
  nn_tensor loss = nn_cross_entropy(logits, nn_input("y", NN_I32, rows));
  nn_sgd("opt", loss, .lr = 0.1, .clip_norm = 1);
  nn_output("loss", loss);
  const Program *program = end_model();
  int64_t plain_bytes = scheduled_for(program, (Build){.cpu = cpus[_i]})->scratch_bytes;
  ck_assert_int_gt(plain_bytes, 2L * LOGIT_BYTES);
  ck_assert_int_eq(count_repeats(within(program, cpus[_i], plain_bytes * 65 / 100)), 0);
  expect_build_matches_reference(program, (Build){.cpu = cpus[_i], .scratch_percent = 65});
}

static long number_after(const char *text, const char *words) {
  expect_contains(text, words);
  return strtol(strstr(text, words) + strlen(words), NULL, 10);
}

START_TEST(the_least_that_a_failure_names_can_be_had) {
  write_file("deep.c", "#include <nncc/model.h>\n"
                       "NN_FUNCTION(train) {\n"
                       "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(256), 16);\n"
                       "  for (int i = 0; i < 36; i++) x = nn_tanh(nn_linear(nn_name(\"fc%d\", i), x, 16));\n"
                       "  nn_sgd(\"opt\", nn_mean(x), .lr = 0.1);\n"
                       "}\n");
  const char *target = _i ? "nvptx" : "x86";
  Outcome refused = RUN(NNCC, "deep.c", "-target", target, "-scratch", "1.5k");
  ck_assert_int_eq(refused.status, 1);
  expect_contains(refused.err, "-scratch 1536 is too little for train on ");
  long least = number_after(refused.err, "the least that recomputing reaches is ");
  ck_assert_int_le(least, 10L * 256 * 16 * sizeof(float)); // of 36 activations
  const char *budget = arena_format(test_arena(), "-scratch=%ld", least);
  expect_contains(MUST_RUN(NNCC, "deep.c", "-target", target, budget, "-emit=schedule"), ", repeated");
  if (_i) // its code takes long to write
    return;
  const char *report = MUST_RUN(NNCC, "deep.c", budget, "-report");
  ck_assert_int_le(number_after(report, ", scratch "), least);
  expect_contains(report, " kernels are repeated to save scratch");
}

void add_recomputation_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_smaller_budget_repeats_more_and_a_met_one_nothing, 0, COUNT_OF(cpus));
  tcase_add_loop_test(tests, draws_statistics_and_updates_are_those_of_the_reference, 0, COUNT_OF(cpus));
  tcase_add_loop_test(tests, nothing_is_recomputed_from_a_weight_that_has_been_updated, 0, COUNT_OF(cpus));
  tcase_add_loop_test(tests, the_gradient_of_the_logits_overwrites_them, 0, COUNT_OF(cpus));
  tcase_add_loop_test(tests, the_least_that_a_failure_names_can_be_had, 0, 2);
}

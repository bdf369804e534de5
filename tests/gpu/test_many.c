// Calls on many instances, on both targets: each instance must get the very bits that it gets alone.
#include "application.h"
#include "support/shell.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 3, BATCH = 8, SAMPLES = 21, WIDTH = 3, CLASSES = 4, SCORES = 2, OUTPUTS_EACH = 3 };

// With dropout, labels, a mean, a score that needs a formula, and an output with rows. Long attention is never part of
// a persistent kernel.
static const char source[] = "#include <nncc/model.h>\n"
                             "NN_FUNCTION(f) {\n"
                             "  nn_dim rows = nn_batch(8);\n"
                             "  nn_tensor x = nn_input(\"x\", NN_F32, rows, 3), y = nn_input(\"y\", NN_I32, rows);\n"
                             "  nn_tensor h = nn_dropout(\"drop\", nn_tanh(nn_linear(\"a\", x, 8)), 0.25);\n"
                             "  if (ATTENDS) {\n"
                             "    nn_tensor s = nn_mul(nn_ones(1, 1, 32, 4), nn_mean(x));\n"
                             "    h = nn_add(h, nn_mean(nn_scaled_dot_product_attention(s, s, s)));\n"
                             "  }\n"
                             "  nn_tensor logits = nn_linear(\"b\", h, 4), loss = nn_cross_entropy(logits, y);\n"
                             "  nn_adam(\"opt\", loss, .lr = 0.01);\n"
                             "  nn_output(\"loss\", loss);\n"
                             "  nn_output(\"rms\", nn_sqrt(nn_mean(nn_mul(logits, logits))));\n"
                             "  nn_output(\"logits\", logits);\n"
                             "}\n";

typedef enum { ON_CPU, AS_BLOCKS, AS_GRAPHS, AS_SCALED_BLOCKS, WAYS } Way;

static const char *artifact;
static nncc_model *many[COUNT], *alone[COUNT];
static float x[COUNT][SAMPLES][WIDTH];
static int32_t y[COUNT][SAMPLES];
static const void *own_inputs[COUNT][2];

static nncc_model *open_model(uint64_t seed, int threads) {
  nncc_model *model = NULL;
  expect_ok(
      nncc_open(artifact, &(nncc_options){.size = sizeof(nncc_options), .seed = seed, .threads = threads}, &model));
  return close_later(model);
}

// The tests' folders share a parent, so each way is compiled once.
static void compile(Way way) {
  artifact = arena_format(test_arena(), "../many%d.so", way);
  if (access(artifact, F_OK) == 0)
    return;
  write_file("model.c", source);
  const char *report =
      MUST_RUN(NNCC, "model.c", "-o", artifact, "-report", "-target", way == ON_CPU ? "x86" : "nvptx", "-precision",
               way == AS_SCALED_BLOCKS ? "f16" : "f32", way == AS_GRAPHS ? "-DATTENDS=1" : "-DATTENDS=0");
  ck_assert((strstr(report, "f: a persistent kernel") != NULL) == (way == AS_BLOCKS || way == AS_SCALED_BLOCKS));
}

static void start(Way way) {
  compile(way);
  unsigned short random[3] = {1, 2, 3};
  for (int k = 0; k < COUNT; k++) {
    many[k] = open_model(k, 2);
    alone[k] = open_model(k, 1);
    for (int row = 0; row < SAMPLES; row++) {
      y[k][row] = (int32_t)(erand48(random) * CLASSES);
      for (int i = 0; i < WIDTH; i++)
        x[k][row][i] = (float)erand48(random);
    }
    own_inputs[k][0] = x[k];
    own_inputs[k][1] = y[k];
  }
}

static void expect_same_variables(void) {
  const nncc_model_info *info = nncc_info(many[0]);
  for (int k = 0; k < COUNT; k++)
    for (int v = 0; v < info->variable_count; v++) {
      const nncc_tensor_info *variable = info->variables[v];
      char *got = arena_allocate(test_arena(), 2 * variable->bytes), *wanted = got + variable->bytes;
      if (nncc_get(many[k], variable->name, got, variable->bytes) ||
          nncc_get(alone[k], variable->name, wanted, variable->bytes) || memcmp(got, wanted, variable->bytes) != 0)
        ck_abort_msg("%s of instance %d differs", variable->name, k);
    }
}

static void expect_same_progress(const nncc_progress *got, const nncc_progress *wanted) {
  ck_assert(got->epoch == wanted->epoch && got->steps == wanted->steps && got->rows == wanted->rows);
  ck_assert(got->stopped == wanted->stopped && got->skipped_steps == wanted->skipped_steps);
  ck_assert_mem_eq(got->means, wanted->means, SCORES * sizeof(double));
  ck_assert_mem_eq(got->last, wanted->last, SCORES * sizeof(double));
}

// Each gives the status of the call on many.

static nncc_status step_both_ways(int64_t rows, bool shares, nncc_status *statuses) {
  float got[COUNT][OUTPUTS_EACH][BATCH * CLASSES] = {0}, wanted[COUNT][OUTPUTS_EACH][BATCH * CLASSES] = {0};
  void *outputs[COUNT][OUTPUTS_EACH];
  nncc_status statuses_alone[COUNT];
  for (int k = 0; k < COUNT; k++) {
    for (int o = 0; o < OUTPUTS_EACH; o++)
      outputs[k][o] = got[k][o];
    statuses_alone[k] = nncc_call(alone[k], "f", rows, own_inputs[shares ? 0 : k], 2,
                                  OUTPUTS(wanted[k][0], wanted[k][1], wanted[k][2]));
  }
  nncc_status status = nncc_call_many(many, COUNT, "f", rows, (const void **)own_inputs, shares ? 2 : 2 * COUNT,
                                      (void **)outputs, COUNT * OUTPUTS_EACH, statuses);
  ck_assert(memcmp(statuses, statuses_alone, sizeof statuses_alone) == 0);
  ck_assert_mem_eq(got, wanted, sizeof got);
  expect_same_variables();
  return status;
}

static nncc_status fit_both_ways(const nncc_run_options *options, bool shares, nncc_status *statuses) {
  const nncc_progress *got[COUNT], *wanted[COUNT];
  nncc_status statuses_alone[COUNT];
  for (int k = 0; k < COUNT; k++)
    statuses_alone[k] = nncc_fit(alone[k], "f", SAMPLES, own_inputs[shares ? 0 : k], 2, options, &wanted[k]);
  nncc_status status = nncc_fit_many(many, COUNT, "f", SAMPLES, (const void **)own_inputs, shares ? 2 : 2 * COUNT,
                                     options, got, statuses);
  ck_assert(memcmp(statuses, statuses_alone, sizeof statuses_alone) == 0);
  for (int k = 0; k < COUNT; k++) {
    ck_assert(!got[k] == !wanted[k] && !nncc_fit_position(many[k]) == !nncc_fit_position(alone[k]));
    ck_assert(!got[k] || got[k]->instance == k);
    if (nncc_fit_position(many[k]))
      expect_same_progress(got[k] ? got[k] : nncc_fit_position(many[k])->progress,
                           nncc_fit_position(alone[k])->progress);
  }
  expect_same_variables();
  return status;
}

static void evaluate_both_ways(const nncc_run_options *options) {
  float got[COUNT][SAMPLES * CLASSES] = {0}, wanted[SAMPLES * CLASSES] = {0};
  void *outputs[COUNT][OUTPUTS_EACH] = {{NULL, NULL, got[0]}, {NULL, NULL, got[1]}, {NULL, NULL, got[2]}};
  const nncc_progress *results[COUNT], *result = NULL;
  expect_ok(nncc_evaluate_many(many, COUNT, "f", SAMPLES, own_inputs[0], 2, (void **)outputs, COUNT * OUTPUTS_EACH,
                               options, results, NULL));
  for (int k = 0; k < COUNT; k++) {
    expect_ok(nncc_evaluate(alone[k], "f", SAMPLES, own_inputs[0], 2, OUTPUTS(NULL, NULL, wanted), options, &result));
    expect_same_progress(results[k], result);
    ck_assert_mem_eq(got[k], wanted, sizeof wanted);
  }
}

static int go_on(const nncc_progress *progress, void *context) { return (void)progress, (void)context, 0; }

START_TEST(each_instance_gets_the_bits_that_it_gets_alone) {
  start(_i);
  nncc_status statuses[COUNT];
  expect_ok(step_both_ways(BATCH, false, statuses));
  expect_ok(step_both_ways(5, true, statuses));
  expect_ok(fit_both_ways(RUN_OPTIONS(.epochs = 2, .shuffle = 1), false, statuses));
  evaluate_both_ways(NULL);
  evaluate_both_ways(RUN_OPTIONS(.callback = go_on, .callback_steps = 2));
  expect_ok(fit_both_ways(
      RUN_OPTIONS(.epochs = 1, .shuffle = 1, .batch_size = 6, .callback = go_on, .callback_steps = 3), true, statuses));
}
END_TEST

START_TEST(a_failure_is_that_of_one_instance) {
  start(_i);
  nncc_status statuses[COUNT];
  const nncc_run_options *shuffled = RUN_OPTIONS(.epochs = 2, .shuffle = 1);
  y[1][6] = CLASSES;
  own_inputs[2][1] = y[0]; // shared across the one that fails
  const char *bad_label = "instance 1: f: input y[6] is 4, and must be from 0 to 3, or -100; 1 of 3 instances failed";
  expect_refused(step_both_ways(BATCH, false, statuses), NNCC_ERROR_ARGUMENT, bad_label);
  expect_refused(fit_both_ways(RUN_OPTIONS(.epochs = 1), false, statuses), NNCC_ERROR_ARGUMENT, bad_label);
  ck_assert(statuses[0] == NNCC_OK && statuses[1] == NNCC_ERROR_ARGUMENT && statuses[2] == NNCC_OK);

  y[1][6] = 0;
  x[0][2][1] = x[2][3][0] = NAN;
  expect_refused(step_both_ways(BATCH, false, statuses), NNCC_ERROR_FAULT, "instance 0: f: ");
  expect_refused(fit_both_ways(shuffled, false, statuses), NNCC_ERROR_FAULT, "of the run; 2 of 3 instances failed");
  ck_assert(statuses[0] == NNCC_ERROR_FAULT && statuses[1] == NNCC_OK && statuses[2] == NNCC_ERROR_FAULT);

  x[0][2][1] = x[2][3][0] = 0; // and each goes on from its own place
  expect_ok(fit_both_ways(RUN_OPTIONS(.epochs = 3, .shuffle = 1, .resume = 1), false, statuses));
}
END_TEST

START_TEST(skipped_steps_and_stalls_are_counted_for_each_instance) {
  start(AS_SCALED_BLOCKS);
  nncc_status statuses[COUNT];
  float floor = 1e-4F;
  x[0][2][1] = NAN;
  for (int row = 0; row < SAMPLES; row++)
    x[2][row][0] = NAN;
  expect_ok(nncc_set(many[2], "opt.loss_scale", &floor, sizeof floor));
  expect_ok(nncc_set(alone[2], "opt.loss_scale", &floor, sizeof floor));
  expect_refused(fit_both_ways(RUN_OPTIONS(.epochs = 1), false, statuses), NNCC_ERROR_STALLED, "instance 2: ");
  ck_assert_int_ge(nncc_fit_position(many[0])->progress->skipped_steps, 1);
}
END_TEST

// Instance 1 stops after its first epoch. The last callback of that epoch steps them all, and tries what it may not.
static int meddle(const nncc_progress *progress, void *context) {
  char *seen = context;
  seen[strlen(seen)] = (char)('0' + progress->instance);
  if (progress->epoch == 1 && progress->instance == COUNT - 1) {
    ck_assert_int_eq(nncc_fit_position(many[0])->progress->epoch, 1);
    expect_refused(nncc_fit_many(many, COUNT, "f", SAMPLES, own_inputs[0], 2, NULL, NULL, NULL), NNCC_ERROR_BUSY,
                   "its own progress callback");
    expect_refused(nncc_reset(many[1], 0), NNCC_ERROR_BUSY, "progress callback");
    expect_ok(nncc_evaluate_many(many, COUNT, "f", 2, own_inputs[1], 2, NULL, 0, NULL, NULL, NULL));
    expect_refused(nncc_call_many(many, COUNT, "f", 1, INPUTS(x, (int32_t[]){9}), NULL, 0, NULL), NNCC_ERROR_ARGUMENT,
                   "3 of 3 instances failed");
    y[2][SAMPLES - 1] = 7;
  }
  return progress->instance == 1;
}

START_TEST(callbacks_come_in_order_and_may_use_every_instance) {
  start(_i);
  char seen[16] = "";
  const nncc_progress *results[COUNT];
  expect_refused(nncc_fit_many(many, COUNT, "f", SAMPLES, (const void **)own_inputs, 2 * COUNT,
                               RUN_OPTIONS(.epochs = 2, .callback = meddle, .context = seen), results, NULL),
                 NNCC_ERROR_ARGUMENT, "instance 2: f: input y[20] is 7");
  ck_assert_str_eq(seen, "0120");
  ck_assert(results[0]->epoch == 2 && results[1]->epoch == 1 && results[1]->stopped && !results[2]);
}
END_TEST

START_TEST(blocks_cost_the_same_however_many_they_are) {
  start(AS_BLOCKS);
  ck_assert_int_eq(nncc_sim_get_resources().modules, 1);
  const nncc_run_options *shuffled = RUN_OPTIONS(.epochs = 2, .shuffle = 1);
  const void **inputs = (const void **)own_inputs;
  expect_ok(nncc_fit_many(many, COUNT, "f", SAMPLES, inputs, 2 * COUNT, shuffled, NULL, NULL)); // makes the room
  for (int count = 1; count <= COUNT; count += 2) {
    nncc_sim_reset_counts();
    expect_ok(nncc_call_many(many, count, "f", BATCH, inputs, 2 * count, NULL, 0, NULL));
    EXPECT_COST(.kernel_launches = 1, .uploads = 1, .downloads = 1, .waits = 1);
    expect_ok(nncc_fit_many(many, count, "f", SAMPLES, inputs, 2 * count, shuffled, NULL, NULL));
    EXPECT_COST(.kernel_launches = 2, .uploads = 3, .downloads = 2, .waits = 2); // one of each is the formula's
  }
}
END_TEST

START_TEST(buffers_may_be_on_the_gpu_and_queued_steps_come_first) {
  start(_i ? AS_GRAPHS : AS_BLOCKS);
  nncc_status statuses[COUNT];
  expect_ok(nncc_set_async(many[1], 1));
  expect_ok(nncc_call(many[1], "f", 2, INPUTS((float[2 *WIDTH]){NAN}, y), OUTPUTS(NULL, NULL, NULL)));
  nncc_call(alone[1], "f", 2, INPUTS((float[2 *WIDTH]){NAN}, y), OUTPUTS(NULL, NULL, NULL));
  y[2][1] = -1;
  for (int k = 1; k < COUNT; k++)
    own_inputs[k][1] = on_device(y[k], sizeof y[k]);
  expect_refused(step_both_ways(BATCH, false, statuses), NNCC_ERROR_ARGUMENT, "instance 2: f: input y[1] is -1");
  expect_refused(fit_both_ways(NULL, false, statuses), NNCC_ERROR_ARGUMENT, "instance 2: f: input y[1] is -1");
  expect_refused(nncc_wait(many[1]), NNCC_ERROR_FAULT, "in queued step 1; 1 of");
}
END_TEST

static int stop(const nncc_progress *progress, void *context) { return (void)progress, (void)context, 1; }

START_TEST(an_instance_follows_the_default_stream_whatever_the_first_one_uses) {
  start(AS_BLOCKS);
  use_gpu(0);
  expect_ok(nncc_set_stream(many[0], new_stream()));
  void *far = on_device(NULL, sizeof x[1]);
  EXPECT_CUDA(cuMemcpyHtoD_v2((uintptr_t)far, x[1], sizeof x[1])); // may return before the data arrives
  const void *inputs[] = {x[0], y[0], far, y[1], x[2], y[2]};
  expect_ok(nncc_call_many(many, COUNT, "f", BATCH, inputs, COUNT_OF(inputs), NULL, 0, NULL));
  for (int k = 0; k < COUNT; k++)
    expect_ok(nncc_call(alone[k], "f", BATCH, own_inputs[k], 2, OUTPUTS(NULL, NULL, NULL)));
  expect_same_variables();
}
END_TEST

START_TEST(arrays_that_are_too_large_to_pin_go_one_by_one) {
  enum { ROWS_EACH = 1100000 };
  start(AS_BLOCKS);
  float *large = NEW_ARRAY(test_arena(), float, (size_t)ROWS_EACH *WIDTH), wanted[BATCH * CLASSES];
  float *got = NEW_ARRAY(test_arena(), float, (size_t)ROWS_EACH *CLASSES);
  memcpy(large, x, sizeof x);
  const void *inputs[] = {large, NEW_ARRAY(test_arena(), int32_t, ROWS_EACH)};
  expect_ok(nncc_evaluate_many(many, 2, "f", ROWS_EACH, inputs, 2, OUTPUTS(NULL, NULL, NULL, NULL, NULL, got),
                               RUN_OPTIONS(.callback = stop, .callback_steps = 1), NULL, NULL));
  expect_ok(nncc_evaluate(alone[1], "f", BATCH, inputs, 2, OUTPUTS(NULL, NULL, wanted), NULL, NULL));
  ck_assert_mem_eq(got, wanted, sizeof wanted);
  ck_assert_int_lt(nncc_sim_get_resources().allocated_bytes, ROWS_EACH * sizeof(float)); // and are not kept
}
END_TEST

// The fixture finds leaks and violations.
START_TEST(a_failed_driver_call_is_reported) {
  start(AS_BLOCKS);
  for (int64_t call = 1;; call++) {
    nncc_model *pair[] = {many[call % COUNT], many[(call + 1) % COUNT]};
    nncc_sim_get_settings()->fail_call = call;
    nncc_status status = nncc_fit_many(pair, 2, "f", 1, own_inputs[0], 2, NULL, NULL, NULL);
    bool has_struck = nncc_sim_get_settings()->fail_call == 0;
    nncc_sim_get_settings()->fail_call = 0;
    if (!has_struck) {
      expect_ok(status);
      return;
    }
    const char *name = nncc_sim_failed_call(); // one that only cleans up may fail unnoticed
    ck_assert_msg(status != NNCC_OK || strstr(name, "Ctx") || strstr(name, "Mode") || strstr(name, "Free"),
                  "%s failed unnoticed", name);
  }
}
END_TEST

START_TEST(a_mistake_in_the_call_refuses_every_instance) {
  start(ON_CPU);
  nncc_status statuses[COUNT];
  const void *const *inputs = own_inputs[0];
  float loss = 0;
#define EXPECT_REFUSAL(text, ...) expect_refused(nncc_call_many(__VA_ARGS__, statuses), NNCC_ERROR_ARGUMENT, text)
  EXPECT_REFUSAL("models is NULL", NULL, 2, "f", 1, inputs, 2, NULL, 0);
  EXPECT_REFUSAL("count is 0", many, 0, "f", 1, inputs, 2, NULL, 0);
  EXPECT_REFUSAL("models[1] is NULL", ((nncc_model *[]){many[0], NULL}), 2, "f", 1, inputs, 2, NULL, 0);
  EXPECT_REFUSAL("models[1] is in the list twice", ((nncc_model *[]){many[0], many[0]}), 2, "f", 1, inputs, 2, NULL, 0);
  EXPECT_REFUSAL("another program", ((nncc_model *[]){many[0], close_later(create_toy(new_toy(do_nothing), 0, 1))}), 2,
                 "f", 1, inputs, 2, NULL, 0);
  EXPECT_REFUSAL("input_count must be 2, or 6 for 3 instances, not 4", many, COUNT, "f", 1, inputs, 4, NULL, 0);
  EXPECT_REFUSAL("instances 0 and 1 have the same buffer for output loss", many, 2, "f", 1, inputs, 2,
                 OUTPUTS(&loss, NULL, NULL, &loss, NULL, NULL));
  EXPECT_REFUSAL("rows is 9", many, COUNT, "f", BATCH + 1, inputs, 2, NULL, 0);
  ck_assert_int_eq(statuses[COUNT - 1], NNCC_ERROR_ARGUMENT);
  expect_same_variables();
}
END_TEST

void add_many_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, each_instance_gets_the_bits_that_it_gets_alone, 0, WAYS);
  tcase_add_loop_test(tests, a_failure_is_that_of_one_instance, 0, AS_SCALED_BLOCKS);
  tcase_add_test(tests, skipped_steps_and_stalls_are_counted_for_each_instance);
  tcase_add_loop_test(tests, callbacks_come_in_order_and_may_use_every_instance, 0, AS_SCALED_BLOCKS);
  tcase_add_test(tests, blocks_cost_the_same_however_many_they_are);
  tcase_add_loop_test(tests, buffers_may_be_on_the_gpu_and_queued_steps_come_first, 0, 2);
  tcase_add_test(tests, an_instance_follows_the_default_stream_whatever_the_first_one_uses);
  tcase_add_test(tests, arrays_that_are_too_large_to_pin_go_one_by_one);
  tcase_add_test(tests, a_failed_driver_call_is_reported);
  tcase_add_test(tests, a_mistake_in_the_call_refuses_every_instance);
}

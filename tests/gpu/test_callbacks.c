// A callback that changes the data of its run, which must have the same effect as on x86.
#include "tally.h"

enum { COUNT = 23, ARRAYS = 3 };
enum { X = 1 << 0, LABELS = 1 << 1, BIAS = 1 << 2 };

typedef struct {
  int on_device;     // which of the arrays
  bool changes_side; // at each callback
  int64_t spoils_at; // the step after which all labels but the first are out of range, or 0
  Rows host;
  const void *inputs[ARRAYS];
} Feed;

static void hand_over(Feed *feed) {
  Rows device = rows_on_device(feed->host, COUNT);
  feed->inputs[0] = feed->on_device & X ? device.x : feed->host.x;
  feed->inputs[1] = feed->on_device & LABELS ? device.labels : feed->host.labels;
  feed->inputs[2] = feed->on_device & BIAS ? device.bias : feed->host.bias;
}

static int change_data(const nncc_progress *progress, void *context) {
  Feed *feed = context;
  for (int i = 0; i < 2 * COUNT; i++)
    feed->host.x[i] += i;
  for (int i = 1; i < COUNT; i++)
    feed->host.labels[i] = progress->steps == feed->spoils_at ? 3 : (feed->host.labels[i] + 1) % 3;
  ++*feed->host.bias;
  feed->on_device ^= feed->changes_side ? X | LABELS : 0;
  hand_over(feed);
  return 0;
}

// All that a fit and an evaluation show, and a later fit, which tells what they left behind.
static const char *record(Form form, Feed feed, nncc_run_options options, nncc_status wanted) {
  nncc_model *model = create_tally(form);
  int32_t y[2 * COUNT] = {0};
  options.size = sizeof options;
  options.callback = change_data;
  options.context = &feed;
  const char *text = "";
  for (int evaluates = 0; evaluates < 2; evaluates++) {
    feed.host = sample_rows(COUNT);
    hand_over(&feed);
    nncc_status status =
        evaluates ? nncc_evaluate(model, "f", COUNT, feed.inputs, ARRAYS, OUTPUTS(y, NULL, NULL), &options, NULL)
                  : nncc_fit(model, "f", COUNT, feed.inputs, ARRAYS, &options, NULL);
    if (!evaluates)
      ck_assert_int_eq(status, wanted);
    text = arena_format(test_arena(), "%s%d %s\n", text, hash_of(model), status ? nncc_error() : "");
  }
  for (int i = 0; i < 2 * COUNT; i++)
    text = arena_format(test_arena(), "%s%d ", text, y[i]);
  expect_ok(nncc_fit(model, "f", COUNT, ROW_INPUTS(sample_rows(COUNT)), RUN_OPTIONS(.epochs = 1, .shuffle = 1), NULL));
  return arena_format(test_arena(), "%s%d", text, hash_of(model));
}

static const nncc_run_options runs[] = {
    {.epochs = 3},
    {.epochs = 3, .shuffle = 1},
    {.epochs = 3, .callback_steps = 1},
    {.epochs = 3, .shuffle = 1, .callback_steps = 4},
};

static void expect_same_effect(int index, int64_t spoils_at, nncc_status wanted) {
  static const Feed feeds[] = {
      {0}, {.on_device = X}, {.on_device = LABELS}, {.on_device = BIAS}, {.changes_side = true}};
  nncc_run_options options = runs[index / GPU_FORMS];
  const char *on_x86 = record(ON_X86, (Feed){.spoils_at = spoils_at}, options, wanted);
  if (wanted != NNCC_OK)
    expect_contains(on_x86, "f: input label[1] is 3, and must be from 0 to 2");
  for (int f = 0; f < COUNT_OF(feeds); f++) {
    Feed feed = feeds[f];
    feed.spoils_at = spoils_at;
    ck_assert_str_eq(record(index % GPU_FORMS, feed, options, wanted), on_x86);
  }
}

START_TEST(changes_reach_the_next_step) { expect_same_effect(_i, 0, NNCC_OK); }
END_TEST

START_TEST(a_label_out_of_range_is_refused_at_an_epochs_start) { expect_same_effect(_i, 6, NNCC_ERROR_ARGUMENT); }
END_TEST

START_TEST(a_label_out_of_range_is_refused_within_an_epoch) { expect_same_effect(_i, 4, NNCC_ERROR_ARGUMENT); }
END_TEST

static int go_on(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  return 0;
}

START_TEST(each_row_goes_up_once_in_an_epoch) {
  enum { MANY = 100000, ROW_BYTES = 3 * sizeof(int32_t) };
  nncc_model *models[] = {create_tally(LOOPING_KERNEL), create_tally(ON_X86)};
  Rows rows = sample_rows(MANY);
  nncc_sim_reset_counts();
  for (int m = 0; m < 2; m++)
    expect_ok(nncc_fit(models[m], "f", MANY, ROW_INPUTS(rows),
                       RUN_OPTIONS(.epochs = 1, .shuffle = _i, .callback = go_on, .callback_steps = 3000), NULL));
  ck_assert_int_lt(nncc_sim_get_counts().bytes_to_device, MANY * (ROW_BYTES + _i * sizeof(uint32_t) + 1));
  ck_assert_int_eq(hash_of(models[0]), hash_of(models[1]));
}
END_TEST

static int spoil_last_token(const nncc_progress *progress, void *tokens) {
  (void)progress;
  ((int32_t *)tokens)[2 * COUNT - 1] = 1 << 30;
  return 0;
}

// The batch is not the tokens' first dimension, and the last one is short.
START_TEST(compiled_code_refuses_the_step_that_has_the_index) {
  write_file("m.c", "#include <nncc/model.h>\n"
                    "NN_FUNCTION(f) {\n"
                    "  nn_tensor tokens = nn_input(\"tokens\", NN_I32, 2, nn_batch(4));\n"
                    "  nn_sgd(\"opt\", nn_mean(nn_embedding(\"e\", tokens, 5, 3)));\n"
                    "}\n");
  MUST_RUN(NNCC, "m.c", "-target", _i ? "nvptx" : "x86", _i == 2 ? "-O0" : "-O2");
  nncc_model *model = NULL;
  expect_ok(nncc_open("m.so", NULL, &model));
  int32_t tokens[2 * COUNT] = {0};
  const nncc_run_options *options =
      RUN_OPTIONS(.epochs = 1, .callback = spoil_last_token, .callback_steps = 3, .context = tokens);
  expect_refused(nncc_fit(close_later(model), "f", COUNT, INPUTS(tokens), options, NULL), NNCC_ERROR_ARGUMENT,
                 "f: input tokens[1][22] is 1073741824, and must be from 0 to 4");
  int64_t steps = 0;
  expect_ok(nncc_get(model, "opt.step", &steps, sizeof steps));
  ck_assert_int_eq(steps, 5);
}
END_TEST

void add_callbacks_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, changes_reach_the_next_step, 0, COUNT_OF(runs) * GPU_FORMS);
  tcase_add_loop_test(tests, a_label_out_of_range_is_refused_at_an_epochs_start, 0, COUNT_OF(runs) * GPU_FORMS);
  tcase_add_loop_test(tests, a_label_out_of_range_is_refused_within_an_epoch, 2 * GPU_FORMS,
                      COUNT_OF(runs) * GPU_FORMS);
  tcase_add_loop_test(tests, each_row_goes_up_once_in_an_epoch, 0, 2);
  tcase_add_loop_test(tests, compiled_code_refuses_the_step_that_has_the_index, 0, 3);
}

// The runtime on what nncc really writes for a GPU, beside what it writes for x86.
#include "application.h"

#include <math.h>
#include <stdlib.h>

static nncc_model *compile(const char *source, const char *target, const char *flag) {
  const char *artifact = arena_format(test_arena(), "%s.so", target);
  MUST_RUN(NNCC, source, "-target", target, flag, "-o", artifact);
  nncc_model *model = NULL;
  expect_ok(nncc_open(artifact, &(nncc_options){.size = sizeof(nncc_options), .seed = 3, .threads = 1}, &model));
  return close_later(model);
}

static const char *example(const char *name) { return arena_format(test_arena(), SOURCE_DIR "/models/%s.c", name); }

enum { GPU, X86, SIDES, MOST_ARGUMENTS = 8 };

static size_t element_bytes(nncc_type type) {
  return type == NNCC_I64 ? 8 : type == NNCC_U8 || type == NNCC_BOOL ? 1 : 4;
}

static size_t bytes_for(const nncc_tensor_info *tensor, int64_t rows) {
  size_t bytes = element_bytes(tensor->type);
  for (int d = 0; d < tensor->rank; d++)
    bytes *= tensor->per_row[d] ? rows * tensor->per_row[d] : tensor->shape[d];
  return bytes;
}

static void *sample(const nncc_tensor_info *tensor, int64_t rows) {
  static unsigned short state[3] = {1, 2, 3};
  size_t bytes = bytes_for(tensor, rows);
  void *data = arena_allocate(test_arena(), bytes);
  for (size_t i = 0; i < bytes / element_bytes(tensor->type); i++) {
    long whole = nrand48(state) % (tensor->index_limit ? tensor->index_limit : tensor->type == NNCC_U8 ? 256 : 3);
    switch (tensor->type) {
    case NNCC_F32: ((float *)data)[i] = (float)erand48(state); break;
    case NNCC_F16:
    case NNCC_BF16: ck_abort_msg("%s has 16 bits", tensor->name); break;
    case NNCC_I32: ((int32_t *)data)[i] = (int32_t)whole; break;
    case NNCC_I64: ((int64_t *)data)[i] = whole; break;
    case NNCC_U8:
    case NNCC_BOOL: ((uint8_t *)data)[i] = (uint8_t)whole; break;
    }
  }
  return data;
}

typedef struct {
  const nncc_function_info *function;
  int64_t rows;
  const void *inputs[MOST_ARGUMENTS];
  void *outputs[MOST_ARGUMENTS];
} Arguments;

static Arguments with_new_outputs(Arguments arguments) {
  for (int o = 0; o < arguments.function->output_count; o++)
    arguments.outputs[o] = arena_allocate(test_arena(), bytes_for(arguments.function->outputs[o], arguments.rows));
  return arguments;
}

static Arguments sample_arguments(const nncc_model *model, const char *function, int64_t rows) {
  Arguments arguments = {.function = nncc_find_function(model, function), .rows = rows};
  ck_assert(arguments.function->input_count <= MOST_ARGUMENTS && arguments.function->output_count <= MOST_ARGUMENTS);
  for (int i = 0; i < arguments.function->input_count; i++)
    arguments.inputs[i] = sample(arguments.function->inputs[i], rows);
  return with_new_outputs(arguments);
}

static Arguments moved_to_device(Arguments arguments) {
  const nncc_function_info *function = arguments.function;
  for (int i = 0; i < function->input_count; i++)
    arguments.inputs[i] = on_device(arguments.inputs[i], bytes_for(function->inputs[i], arguments.rows));
  for (int o = 0; o < function->output_count; o++)
    arguments.outputs[o] = on_device(NULL, bytes_for(function->outputs[o], arguments.rows));
  return arguments;
}

static nncc_status call(nncc_model *model, const Arguments *arguments) {
  const nncc_function_info *function = arguments->function;
  return nncc_call(model, function->name, arguments->rows, arguments->inputs, function->input_count, arguments->outputs,
                   function->output_count);
}

static bool is_close(double got, double wanted) { return fabs(got - wanted) <= 1e-4 * (1 + fabs(wanted)); }

static void expect_close(const nncc_tensor_info *tensor, size_t bytes, const void *got, const void *wanted) {
  if (tensor->type != NNCC_F32) {
    ck_assert_msg(memcmp(got, wanted, bytes) == 0, "%s differs", tensor->name);
    return;
  }
  const float *a = got, *b = wanted;
  for (size_t i = 0; i < bytes / sizeof *a; i++)
    if (!is_close(a[i], b[i]))
      ck_abort_msg("%s[%zu] is %g, and %g on x86", tensor->name, i, a[i], b[i]);
}

static void expect_same_variables(nncc_model *const *models) {
  const nncc_model_info *info = nncc_info(models[X86]);
  for (int v = 0; v < info->variable_count; v++) {
    const nncc_tensor_info *variable = info->variables[v];
    void *values[SIDES];
    for (int s = 0; s < SIDES; s++)
      expect_ok(nncc_get(models[s], variable->name, values[s] = arena_allocate(test_arena(), variable->bytes),
                         variable->bytes));
    expect_close(variable, variable->bytes, values[GPU], values[X86]);
  }
}

static void expect_same_call(nncc_model *const *models, Arguments wanted, bool is_on_device, nncc_status status) {
  Arguments got = is_on_device ? moved_to_device(wanted) : with_new_outputs(wanted);
  ck_assert_msg(call(models[X86], &wanted) == status, "%s", nncc_error());
  const char *message = arena_format(test_arena(), "%s", nncc_error());
  ck_assert_msg(call(models[GPU], &got) == status, "%s", nncc_error());
  ck_assert_str_eq(nncc_error(), message);
  for (int o = 0; status != NNCC_ERROR_ARGUMENT && o < wanted.function->output_count; o++) {
    size_t bytes = bytes_for(wanted.function->outputs[o], wanted.rows);
    expect_close(wanted.function->outputs[o], bytes, is_on_device ? fetched(got.outputs[o], bytes) : got.outputs[o],
                 wanted.outputs[o]);
  }
}

typedef struct {
  int64_t stop_at;
  LIST(double) numbers;
} Reports;

static int record(const nncc_progress *progress, void *context) {
  Reports *reports = context;
  double numbers[] = {progress->epoch, progress->steps, progress->rows, progress->means[0], progress->last[0]};
  for (int n = 0; n < COUNT_OF(numbers); n++)
    PUSH(test_arena(), reports->numbers, numbers[n]);
  return progress->steps == reports->stop_at;
}

// Epochs of three steps, the last of which is short. The run stops in the second.
static void expect_same_fit(nncc_model *const *models, const char *function) {
  Arguments data = sample_arguments(models[X86], function, 11);
  Reports reports[SIDES] = {{.stop_at = 4}, {.stop_at = 4}};
  for (int s = 0; s < SIDES; s++)
    expect_ok(nncc_fit(models[s], function, data.rows, data.inputs, data.function->input_count,
                       RUN_OPTIONS(.epochs = 3, .batch_size = 4, .shuffle = 1, .callback = record, .callback_steps = 2,
                                   .context = &reports[s]),
                       NULL));
  ck_assert(reports[GPU].numbers.count == 3 * 5 && reports[X86].numbers.count == 3 * 5);
  for (int n = 0; n < reports[X86].numbers.count; n++) {
    double got = reports[GPU].numbers.items[n], wanted = reports[X86].numbers.items[n];
    ck_assert_msg(is_close(got, wanted), "number %d of the reports is %g, and %g on x86", n, got, wanted);
  }
}

// Collects the output at this index.
static void expect_same_evaluation(nncc_model *const *models, const char *function, int output) {
  Arguments data = sample_arguments(models[X86], function, nncc_find_function(models[X86], function)->max_rows + 3);
  const nncc_tensor_info *tensor = data.function->outputs[output];
  void *outputs[SIDES][MOST_ARGUMENTS] = {0};
  for (int s = 0; s < SIDES; s++) {
    outputs[s][output] = with_new_outputs(data).outputs[output];
    expect_ok(nncc_evaluate(models[s], function, data.rows, data.inputs, data.function->input_count, outputs[s],
                            data.function->output_count, NULL, NULL));
  }
  expect_close(tensor, bytes_for(tensor, data.rows), outputs[GPU][output], outputs[X86][output]);
}

static const char *const small_models[] = {"mlp_small", "gan", "dqn", "ppo", "lora", "linreg", "tanh_mlp"};

START_TEST(a_small_model_trains_in_one_launch) {
  nncc_model *model = compile(example(small_models[_i]), "nvptx", "-O2");
  int64_t max_rows = nncc_find_function(model, "train_step")->max_rows;
  Arguments batch = sample_arguments(model, "train_step", max_rows), far = moved_to_device(batch);
  nncc_sim_reset_counts();
  expect_ok(call(model, &batch));
  EXPECT_COST(.kernel_launches = 1, .waits = 1);
  expect_ok(call(model, &far));
  EXPECT_COST(.kernel_launches = 1, .waits = 1);
  if (max_rows == 0)
    return;

  const nncc_progress *result = NULL;
  Arguments data = sample_arguments(model, "train_step", 3);
  int inputs = data.function->input_count;
  expect_ok(nncc_fit(model, "train_step", data.rows, data.inputs, inputs,
                     RUN_OPTIONS(.epochs = 2, .batch_size = 2, .shuffle = 1), &result));
  ck_assert_int_eq(result->steps, 4);
  EXPECT_COST(.kernel_launches = 1, .uploads = inputs + 2, .downloads = 1, .waits = 1, .allocations = 1);
}
END_TEST

START_TEST(a_large_model_replays_a_graph) {
  nncc_model *model = compile(example("mnist"), "nvptx", "-O2");
  Arguments batch = sample_arguments(model, "train_step", 3), far = moved_to_device(batch);
  nncc_sim_reset_counts();
  expect_ok(call(model, &batch)); // whose loss the device may refuse
  EXPECT_COST(.graph_launches = 1, .uploads = 1, .downloads = 1, .waits = 1);
  expect_ok(call(model, &far));
  EXPECT_COST(.graph_launches = 1, .uploads = 1, .downloads = 1, .waits = 1);
  expect_ok(nncc_fit(model, "train_step", 3, batch.inputs, 2, RUN_OPTIONS(.epochs = 1, .batch_size = 2), NULL));
  EXPECT_COST(.graph_launches = 2, .uploads = 3, .downloads = 1, .waits = 1, .allocations = 1);
}
END_TEST

START_TEST(mid_size_models_take_few_launches) {
  const char *report = MUST_RUN(NNCC, example(_i ? "mlp_big" : "mnist"), "-target", "nvptx", "-report");
  expect_contains(report, _i ? "function train_step: 6 launches" : "function train_step: 5 launches");
}
END_TEST

static const struct {
  const char *flag;
  int driver, overlapped;
} overlaps[] = {{"-mcpu=sm_90", 12030, 4}, {"-mcpu=sm_90", 12020, 0}, {"-mcpu=sm_80", 12030, 0}};

START_TEST(launches_overlap_where_the_code_and_the_driver_allow) {
  nncc_sim_get_settings()->driver_version = overlaps[_i].driver;
  nncc_model *models[] = {compile(example("mnist"), "nvptx", overlaps[_i].flag),
                          compile(example("mnist"), "x86", "-O2")};
  nncc_sim_reset_counts();
  expect_same_call(models, sample_arguments(models[X86], "train_step", 2), false, NNCC_OK);
  ck_assert_int_eq(nncc_sim_get_counts().overlapped_kernels, overlaps[_i].overlapped);
}
END_TEST

// Its kernels run all the same, as they do not wait for the verdict.
START_TEST(a_refused_full_batch_changes_nothing) {
  nncc_model *models[] = {compile(example("mnist"), "nvptx", "-O2"), compile(example("mnist"), "x86", "-O2")};
  Arguments batch = sample_arguments(models[X86], "train_step", 32);
  int32_t *labels = (int32_t *)batch.inputs[1];
  ck_assert(labels);
  labels[31] = 10;
  expect_same_call(models, batch, true, NNCC_ERROR_ARGUMENT);
  expect_same_variables(models);
  labels[31] = 9;
  expect_same_call(models, batch, true, NNCC_OK);
  expect_same_variables(models);
}
END_TEST

static const char *const classifiers[] = {"mlp_small", "mnist"}; // one kernel, and many

START_TEST(a_classifier_follows_its_x86_twin) {
  const char *source = example(classifiers[_i]);
  nncc_model *models[] = {compile(source, "nvptx", "-O2"), compile(source, "x86", "-O2")};
  const nncc_tensor_info *weight = nncc_find_variable(models[X86], "fc2.weight");
  float *values = sample(weight, 0);
  for (size_t i = 0; i < weight->bytes / sizeof *values; i++)
    values[i] = (values[i] - 0.5F) / 4;
  for (int s = 0; s < SIDES; s++)
    expect_ok(nncc_set(models[s], weight->name, values, weight->bytes));
  expect_same_variables(models);
  expect_same_call(models, sample_arguments(models[X86], "train_step", 32), false, NNCC_OK);
  expect_same_fit(models, "train_step");
  expect_same_variables(models);
  expect_same_evaluation(models, "predict", 0);
}
END_TEST

// Arguments of every awkward kind. With enough ballast, each function takes several kernels.
static const char awkward[] =
    "#include <nncc/model.h>\n"
    "static nn_tensor ballast(void) {\n"
    "  nn_tensor square = nn_state(\"ballast\", nn_full(0.001, SIDE, SIDE));\n"
    "  return nn_mean(nn_matmul(square, square));\n"
    "}\n"
    "NN_FUNCTION(mix) {\n"
    "  nn_dim rows = nn_batch(5);\n"
    "  nn_tensor x = nn_input(\"x\", NN_F32, 3, rows, 2), mask = nn_input(\"mask\", NN_BOOL, rows, 2);\n"
    "  nn_tensor label = nn_input(\"label\", NN_I64, rows), at = nn_input(\"at\", NN_I32, rows);\n"
    "  nn_tensor table = nn_input(\"table\", NN_F32, 3), logits = nn_linear(\"fc\", nn_sum(x, .dim = 0), 4);\n"
    "  nn_tensor loss = nn_add(nn_cross_entropy(logits, label), ballast());\n"
    "  nn_sgd(\"opt\", loss, .lr = 0.1);\n"
    "  nn_output(\"loss\", loss);\n"
    "  nn_output(\"masked\", nn_mul(x, nn_cast(mask, NN_F32)));\n"
    "  nn_output(\"picked\", nn_index_select(table, 0, nn_abs(at)));\n"
    "  nn_output(\"same_mask\", mask);\n"
    "}\n"
    "NN_FUNCTION(pairs) {\n"
    "  nn_dim rows = nn_batch(200);\n"
    "  nn_output(\"y\", nn_add(nn_input(\"x\", NN_F32, rows, rows), ballast()));\n"
    "}\n";

enum { MIX_LABEL = 2, MIX_AT = 3, MIX_MASKED = 1 };

START_TEST(awkward_arguments_and_bad_indices_are_as_on_x86) {
  write_file("awkward.c", awkward);
  const char *side = _i ? "-DSIDE=200" : "-DSIDE=2";
  nncc_model *models[] = {compile("awkward.c", "nvptx", side), compile("awkward.c", "x86", side)};
  for (int is_on_device = 0; is_on_device < 2; is_on_device++) {
    Arguments mix = sample_arguments(models[X86], "mix", 3 + 2 * is_on_device);
    int64_t *labels = (int64_t *)mix.inputs[MIX_LABEL];
    int32_t *at = (int32_t *)mix.inputs[MIX_AT];
    ck_assert(labels && at);
    labels[1] = 4;
    expect_same_call(models, mix, is_on_device, NNCC_ERROR_ARGUMENT);
    labels[1] = -100;
    expect_same_call(models, mix, is_on_device, NNCC_OK);
    at[2] = 3;
    expect_same_call(models, mix, is_on_device, NNCC_ERROR_FAULT);
    expect_same_call(models, sample_arguments(models[X86], "pairs", is_on_device ? 7 : 190), is_on_device, NNCC_OK);
  }
  nncc_sim_reset_counts();
  expect_same_fit(models, "mix");
  ck_assert_int_eq(nncc_sim_get_counts().graph_launches, _i ? 4 : 0);
  expect_same_evaluation(models, "mix", MIX_MASKED);
  expect_same_variables(models);
}
END_TEST

// The same source and header, with the generated functions and the shared runtime.
START_TEST(the_manuals_example_learns) {
  const char *start = strstr(read_file(SOURCE_DIR "/docs/runtime.md"), "```c\n") + strlen("```c\n");
  write_file("app.c", arena_format(test_arena(), "%.*s", (int)(strstr(start, "```") - start), start));
  MUST_RUN(NNCC, example("mlp_small"), "-target", "nvptx", "-o", "mlp_small.a");
  MUST_RUN("cc", SANITIZE_FLAG, "app.c", "-I", SOURCE_DIR "/include", "mlp_small.a",
           BUILD_DIR "/lib/libnncc_runtime.so", "-Wl,-rpath," BUILD_DIR "/lib", "-o", "app");
  expect_contains(MUST_RUN("env", "LD_LIBRARY_PATH=" BUILD_DIR "/sim", "./app"), "class 1\n");
}
END_TEST

void add_compiled_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_loop_test(tests, a_small_model_trains_in_one_launch, 0, COUNT_OF(small_models));
  tcase_add_test(tests, a_large_model_replays_a_graph);
  tcase_add_loop_test(tests, mid_size_models_take_few_launches, 0, 2);
  tcase_add_loop_test(tests, launches_overlap_where_the_code_and_the_driver_allow, 0, COUNT_OF(overlaps));
  tcase_add_test(tests, a_refused_full_batch_changes_nothing);
  tcase_add_loop_test(tests, a_classifier_follows_its_x86_twin, 0, COUNT_OF(classifiers));
  tcase_add_loop_test(tests, awkward_arguments_and_bad_indices_are_as_on_x86, 0, 2);
  tcase_add_test(tests, the_manuals_example_learns);
}

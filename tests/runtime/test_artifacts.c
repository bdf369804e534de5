// The runtime on what nncc really writes.
#include "handmade.h"
#include "support/float_modes.h"

#include <math.h>
#include <stdlib.h>

static void compile(const char *body, const char *flag) {
  write_file("model.c", arena_format(test_arena(), "#include <nncc/model.h>\n%s\n", body));
  MUST_RUN(NNCC, "model.c", flag, "-o", "model.so");
}

static nncc_model *open_model(uint64_t seed, int threads) {
  nncc_model *model = NULL;
  expect_ok(
      nncc_open("model.so", &(nncc_options){.size = sizeof(nncc_options), .seed = seed, .threads = threads}, &model));
  return model;
}

static void expect_same_variables(nncc_model *a, nncc_model *b) {
  const nncc_model_info *info = nncc_info(a);
  for (int v = 0; v < info->variable_count; v++) {
    const nncc_tensor_info *variable = info->variables[v];
    char *values = arena_allocate(test_arena(), 2 * variable->bytes);
    expect_ok(nncc_get(a, variable->name, values, variable->bytes));
    expect_ok(nncc_get(b, variable->name, values + variable->bytes, variable->bytes));
    ck_assert_msg(memcmp(values, values + variable->bytes, variable->bytes) == 0, "%s differs", variable->name);
  }
}

static float *sample(int count) {
  float *values = NEW_ARRAY(test_arena(), float, count);
  unsigned short state[3] = {1, 2, 3};
  for (int i = 0; i < count; i++)
    values[i] = (float)(2 * erand48(state) - 1);
  return values;
}

static const char regression[] = "NN_FUNCTION(train) {\n"
                                 "  nn_dim rows = nn_batch(16);\n"
                                 "  nn_tensor guess = nn_linear(\"fc\", nn_input(\"x\", NN_F32, rows, 2), 1);\n"
                                 "  nn_tensor loss = nn_mse_loss(guess, nn_input(\"y\", NN_F32, rows, 1));\n"
                                 "  nn_sgd(\"opt\", loss, .lr = 0.2);\n"
                                 "  nn_output(\"loss\", loss);\n"
                                 "}\n"
                                 "NN_FUNCTION(predict) {\n"
                                 "  nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, nn_batch(8), 2), 1));\n"
                                 "}";

START_TEST(fitting_finds_a_plane_on_either_instruction_set) {
  enum { COUNT = 101 };
  float *x = sample(2 * COUNT), y[COUNT], predicted[COUNT], weight[2];
  for (int i = 0; i < COUNT; i++)
    y[i] = 3 * x[2 * i] - 2 * x[2 * i + 1] + 1;
  compile(regression, "-mcpu=x86-64-v3,x86-64-v4");
  for (int hide = 0; hide < 2; hide++) {
    setenv("NNCC_DISABLE_CPU_FEATURES", hide ? "avx512f" : "", 1);
    nncc_model *model = open_model(0, 1);
    bool wide = !hide && HAS_X86_FEATURE("avx512vl");
    ck_assert_str_eq(nncc_info(model)->processor, wide ? "x86-64-v4" : "x86-64-v3");
    nncc_run_options options = {.size = sizeof options, .epochs = 30, .shuffle = 1};
    expect_ok(nncc_fit(model, "train", COUNT, INPUTS(x, y), &options, NULL));
    expect_ok(nncc_get(model, "fc.weight", weight, sizeof weight));
    ck_assert(fabsf(weight[0] - 3) < 1e-4F && fabsf(weight[1] + 2) < 1e-4F);
    expect_ok(nncc_evaluate(model, "predict", COUNT, INPUTS(x), OUTPUTS(predicted), NULL, NULL));
    for (int i = 0; i < COUNT; i++)
      ck_assert_float_eq_tol(predicted[i], y[i], 1e-4);
    nncc_close(model);
  }
  setenv("NNCC_DISABLE_CPU_FEATURES", "fma", 1);
  nncc_model *model = NULL;
  expect_refused(nncc_open("model.so", NULL, &model), NNCC_ERROR_UNSUPPORTED, "model.so cannot run here");
}
END_TEST

// Large enough for its products to be shared between threads.
enum { BATCH = 64, WIDTH = 200, CLASSES = 5, POINTS = 150 };
static const char classifier[] = "NN_FUNCTION(train) {\n"
                                 "  nn_dim rows = nn_batch(64);\n"
                                 "  nn_tensor x = nn_input(\"x\", NN_F32, rows, 200);\n"
                                 "  x = nn_relu(nn_linear(\"fc1\", nn_add(x, nn_randn(\"noise\", rows, 200)), 300));\n"
                                 "  nn_tensor label = nn_input(\"label\", NN_I32, rows);\n"
                                 "  nn_tensor loss = nn_cross_entropy(nn_linear(\"fc2\", x, 5), label);\n"
                                 "  nn_adam(\"opt\", loss);\n"
                                 "  nn_output(\"loss\", loss);\n"
                                 "}";

// Gives the mean loss.
static double epoch_by_hand(nncc_model *model, const float *x, const int32_t *labels, int batch) {
  double sum = 0;
  for (int first = 0; first < POINTS; first += batch) {
    int rows = POINTS - first < batch ? POINTS - first : batch;
    float loss = 0;
    expect_ok(nncc_call(model, "train", rows, INPUTS(x + first * WIDTH, labels + first), OUTPUTS(&loss)));
    sum += (double)loss * rows;
  }
  return sum / POINTS;
}

START_TEST(a_run_equals_its_steps_and_a_reset_equals_a_new_instance) {
  compile(classifier, "-O2");
  const float *x = sample(POINTS * WIDTH);
  int32_t labels[POINTS];
  for (int i = 0; i < POINTS; i++)
    labels[i] = i % CLASSES;
  for (int threads = 1; threads <= 3; threads++) {
    nncc_model *model = open_model(1, threads);
    ck_assert_int_eq(nncc_find_function(model, "train")->inputs[1]->index_limit, CLASSES);
    for (int batch = BATCH; batch > 0; batch -= 47) {
      nncc_model *twin = open_model(2, threads);
      expect_ok(nncc_reset(model, 2));
      const nncc_progress *result = NULL;
      nncc_run_options options = {.size = sizeof options, .epochs = 1, .batch_size = batch};
      expect_ok(nncc_fit(model, "train", POINTS, INPUTS(x, labels), &options, &result));
      // By hand, each batch's mean is rounded to f32.
      ck_assert_double_eq_tol(result->means[0] / epoch_by_hand(twin, x, labels, batch), 1, 0x1p-24);

      int32_t bad[POINTS] = {[POINTS - 1] = CLASSES};
      expect_refused(nncc_fit(model, "train", POINTS, INPUTS(x, bad), NULL, NULL), NNCC_ERROR_ARGUMENT,
                     "label[149] is 5");
      expect_same_variables(model, twin);
      nncc_close(twin);
    }
    nncc_close(model);
  }
}
END_TEST

START_TEST(a_computed_index_out_of_range_is_a_fault) {
  compile("NN_FUNCTION(pick) {\n"
          "  nn_tensor next = nn_add(nn_input(\"at\", NN_I32, nn_batch(4)), 1);\n"
          "  nn_output(\"y\", nn_index_select(nn_input(\"table\", NN_F32, 3), 0, next));\n"
          "}",
          "-O2");
  nncc_model *model = open_model(0, 1);
  float table[] = {10, 20, 30}, y[2];
  expect_refused(nncc_call(model, "pick", 2, INPUTS((int32_t[]){0, 2}, table), OUTPUTS(y)), NNCC_ERROR_FAULT, "pick: ");
  // The bad index is still in the staging buffer, but past the rows.
  expect_ok(nncc_call(model, "pick", 1, INPUTS((int32_t[]){1}, table), OUTPUTS(y)));
  ck_assert_float_eq(y[0], 30);
  nncc_close(model);
}
END_TEST

static const char *const linkages[][2] = {{"./mlp_small.a", BUILD_DIR "/lib/libnncc_runtime.a"},
                                          {"./mlp_small.so", BUILD_DIR "/lib/libnncc_runtime.so"}};

START_TEST(the_manuals_example_learns) {
  const char *start = strstr(read_file(SOURCE_DIR "/docs/runtime.md"), "```c\n") + strlen("```c\n");
  write_file("app.c", arena_format(test_arena(), "%.*s", (int)(strstr(start, "```") - start), start));
  MUST_RUN(NNCC, SOURCE_DIR "/models/mlp_small.c", "-o", linkages[_i][0]);
  MUST_RUN("cc", SANITIZE_FLAG, "-Wall", "-Werror", "app.c", "-I", SOURCE_DIR "/include", linkages[_i][0],
           linkages[_i][1], "-Wl,-rpath," BUILD_DIR "/lib", "-o", "app");
  const char *output = MUST_RUN("./app");
  expect_contains(output, "class 1\n");
  ck_assert_msg(!strstr(output, "epoch 30"), "it never reached its goal:\n%s", output);
}
END_TEST

void add_artifacts_tests(TCase *tests) {
  tcase_add_test(tests, fitting_finds_a_plane_on_either_instruction_set);
  tcase_add_test(tests, a_run_equals_its_steps_and_a_reset_equals_a_new_instance);
  tcase_add_test(tests, a_computed_index_out_of_range_is_a_fault);
  tcase_add_loop_test(tests, the_manuals_example_learns, 0, COUNT_OF(linkages));
}

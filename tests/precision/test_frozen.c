// -frozen: what is stored, what the application sees of it, and what products make of it.
#include "support/application.h"

#include <fenv.h>
#include <stdlib.h>

enum { BF16, F16, I8, STORAGES };
static const char *const storages[] = {"bf16", "f16", "i8"};

static int storage_at(int index) { return index / TARGETS; }
static const char *target_at(int index) { return index % TARGETS == NVPTX ? "nvptx" : "x86"; }

static nncc_model *open_with(const char *storage, const char *target) {
  const char *path = arena_format(test_arena(), "./%s.so", storage);
  MUST_RUN(NNCC, "model.c", "-frozen", storage, "-target", target, "-o", path);
  nncc_model *model = NULL;
  expect_ok(nncc_open(path, NULL, &model));
  return model;
}

static float *any_values(int64_t count) {
  float *values = NEW_ARRAY(test_arena(), float, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = (float)(draw(20001) - 10000) / (float)(3000 + draw(9000));
  return values;
}

static float *values_of(nncc_model *model, const char *name) {
  size_t bytes = nncc_find_variable(model, name)->bytes;
  float *values = NEW_ARRAY(test_arena(), float, (int64_t)(bytes / sizeof(float)));
  expect_ok(nncc_get(model, name, values, bytes));
  return values;
}

static bool have_same_bits(const void *a, const void *b, size_t bytes) { return memcmp(a, b, bytes) == 0; }

static float with_bits(float x, int bits) {
  int exponent = 0;
  float fraction = frexpf(x, &exponent);
  return ldexpf(nearbyintf(ldexpf(fraction, bits)), exponent - bits);
}

// A channel is `length` elements, `stride` apart.
static void expect_channel_rounded(int storage, const float *got, const float *given, int64_t length, int64_t stride) {
  float largest = 0;
  for (int64_t i = 0; i < length; i++)
    largest = fmaxf(largest, fabsf(given[i * stride]));
  float scale = with_bits(largest / 127, 8);
  for (int64_t i = 0; i < length; i++) {
    float x = given[i * stride];
    float wanted = storage == I8 ? nearbyintf(x / scale) * scale : with_bits(x, storage == F16 ? 11 : 8);
    if (got[i * stride] != wanted)
      ck_abort_msg("%g is stored as %g, not %g", x, got[i * stride], wanted);
  }
}

enum { IN = 37, OUT = 21, ROWS = 3 };

static const char layer[] = "NN_FUNCTION(run) {\n"
                            "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(3), 37);\n"
                            "  nn_tensor y = nn_linear(\"fc\", x, 21);\n"
                            "  nn_freeze(\"*\");\n"
                            "  nn_output(\"y\", y);\n"
                            "  nn_output(\"dx\", nn_grad(nn_sum(nn_square(y)), x));\n"
                            "}";

START_TEST(both_products_use_the_rounded_weight) {
  write_model(layer);
  nncc_model *model = open_with(storages[storage_at(_i)], target_at(_i));
  float *given = any_values((int64_t)OUT * IN), *bias = any_values(OUT), *x = any_values((int64_t)ROWS * IN);
  fesetround(FE_UPWARD);
  expect_ok(nncc_set(model, "fc.weight", given, sizeof(float[OUT][IN])));
  ck_assert_int_eq(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  expect_ok(nncc_set(model, "fc.bias", bias, sizeof(float[OUT])));
  ck_assert(have_same_bits(values_of(model, "fc.bias"), bias, sizeof(float[OUT])));
  const float *w = values_of(model, "fc.weight");
  for (int64_t o = 0; o < OUT; o++)
    expect_channel_rounded(storage_at(_i), w + o * IN, given + o * IN, IN, 1);

  float y[ROWS][OUT], dx[ROWS][IN];
  expect_ok(nncc_call(model, "run", ROWS, (const void *[]){x}, 1, (void *[]){y, dx}, 2));
  for (int r = 0; r < ROWS; r++) {
    double wanted_dx[IN] = {0};
    for (int o = 0; o < OUT; o++) {
      double sum = bias[o];
      for (int i = 0; i < IN; i++)
        sum += (double)x[r * IN + i] * w[o * IN + i];
      ck_assert_double_eq_tol(y[r][o], sum, 1e-5);
      for (int i = 0; i < IN; i++)
        wanted_dx[i] += 2 * sum * w[o * IN + i];
    }
    for (int i = 0; i < IN; i++)
      ck_assert_double_eq_tol(dx[r][i], wanted_dx[i], 2e-4);
  }
  nncc_close(model);
}
END_TEST

// Its channels are its columns, so each runs through both of the pieces in which it crosses.
START_TEST(a_large_weight_is_set_saved_loaded_and_copied_alike) {
  enum { HEIGHT = 1100, WIDTH = 500 };
  write_model("NN_FUNCTION(run) {\n"
              "  nn_output(\"y\", nn_matmul(nn_input(\"x\", NN_F32, 1100), nn_param(\"w\", nn_zeros(1100, 500))));\n"
              "  nn_freeze(\"w\");\n"
              "}");
  nncc_model *full = open_with("f32", "x86"), *model = open_with("i8", target_at(_i));
  size_t bytes = sizeof(float[HEIGHT][WIDTH]);
  float *given = any_values((int64_t)HEIGHT * WIDTH);
  given[HEIGHT * WIDTH - 1] = 50;
  expect_ok(nncc_set(full, "w", given, bytes));
  expect_ok(nncc_save(full, "full"));
  given[0] = 1000; // the next values must not keep this scale
  expect_ok(nncc_set(model, "w", given, bytes));
  expect_ok(nncc_load(model, "full", 0));
  const float *loaded = values_of(model, "w");
  given = values_of(full, "w");
  for (int column = 0; column < WIDTH; column++)
    expect_channel_rounded(I8, loaded + column, given + column, HEIGHT, WIDTH);

  expect_ok(nncc_set(model, "w", loaded, bytes));
  expect_ok(nncc_copy(model, model, NULL));
  ck_assert(have_same_bits(values_of(model, "w"), loaded, bytes));
  expect_ok(nncc_reset(model, 0));
  expect_ok(nncc_copy(model, full, NULL));
  ck_assert(have_same_bits(values_of(model, "w"), loaded, bytes));
  nncc_close(model);
  nncc_close(full);
}
END_TEST

START_TEST(a_weight_that_cannot_be_stored_is_refused_and_changes_nothing) {
  static const struct {
    int storage;
    float kept, refused;
    const char *text;
  } cases[] = {{F16, 65519, -65520, "element 700 of fc.weight is -65520, which -frozen f16 cannot store"},
               {BF16, -INFINITY, 3.4e38F, "is 3.4e+38, which -frozen bf16 cannot"},
               {I8, 3e38F, NAN, "is nan, which -frozen i8 cannot"},
               {I8, 1e-40F, -INFINITY, "is -inf, which -frozen i8 cannot"}};
  write_model(layer);
  nncc_model *full = open_with("f32", "x86"), *model = open_with(storages[cases[_i].storage], "x86");
  size_t bytes = sizeof(float[OUT][IN]);
  float *given = any_values((int64_t)OUT * IN);
  given[700] = cases[_i].kept;
  expect_ok(nncc_set(model, "fc.weight", given, bytes));
  const float *weight = values_of(model, "fc.weight"), *bias = values_of(model, "fc.bias");
  ck_assert_int_eq(isfinite(weight[700]), isfinite(given[700]));

  given = any_values((int64_t)OUT * IN);
  given[700] = cases[_i].refused;
  expect_ok(nncc_set(full, "fc.weight", given, bytes));
  expect_ok(nncc_set(full, "fc.bias", given, sizeof(float[OUT])));
  expect_ok(nncc_allow_not_finite(full, 1));
  expect_ok(nncc_save(full, "full"));
  ck_assert_int_eq(nncc_set(model, "fc.weight", given, bytes), NNCC_ERROR_ARGUMENT);
  expect_contains(nncc_error(), cases[_i].text);
  ck_assert_int_eq(nncc_copy(model, full, NULL), NNCC_ERROR_ARGUMENT);
  expect_contains(nncc_error(), cases[_i].text);
  ck_assert_int_eq(nncc_load(model, "full", 0), NNCC_ERROR_FORMAT);
  expect_contains(nncc_error(), "full: ");
  expect_contains(nncc_error(), cases[_i].text);
  ck_assert(have_same_bits(values_of(model, "fc.weight"), weight, bytes));
  ck_assert(have_same_bits(values_of(model, "fc.bias"), bias, sizeof(float[OUT])));
  nncc_close(model);
  nncc_close(full);
}
END_TEST

static void expect_file_holds(nncc_model *full, const char *path, const float *weight) {
  expect_ok(nncc_load(full, path, 0));
  ck_assert(have_same_bits(values_of(full, "fc.weight"), weight, sizeof(float[OUT][IN])));
}

START_TEST(a_save_keeps_the_originals_in_the_file_that_it_replaces) {
  write_model(layer);
  nncc_model *full = open_with("f32", "x86"), *model = open_with(storages[_i], "x86");
  float *given = any_values((int64_t)OUT * IN), *bias = any_values(OUT);
  expect_ok(nncc_set(full, "fc.weight", given, sizeof(float[OUT][IN])));
  expect_ok(nncc_save(full, "run"));
  expect_ok(nncc_load(model, "run", 0));
  expect_ok(nncc_set(model, "fc.bias", bias, sizeof(float[OUT])));
  expect_ok(nncc_save(model, "run"));
  expect_file_holds(full, "run", given);
  ck_assert(have_same_bits(values_of(full, "fc.bias"), bias, sizeof(float[OUT])));

  write_file("other", "no checkpoint");
  expect_ok(nncc_save(model, "other"));
  expect_file_holds(full, "other", values_of(model, "fc.weight"));

  given[OUT * IN - 1] += 1;
  expect_ok(nncc_set(model, "fc.weight", given, sizeof(float[OUT][IN])));
  expect_ok(nncc_save(model, "run"));
  expect_file_holds(full, "run", values_of(model, "fc.weight"));
  nncc_close(model);
  nncc_close(full);
}
END_TEST

START_TEST(originals_are_kept_under_a_new_name_too) {
  write_model(
      "NN_FUNCTION(run) { nn_param(\"a\", nn_randn(\"s\", 21, 37)); nn_param(\"b\", nn_randn(\"s\", 21, 37)); }");
  nncc_model *source = open_with("bf16", "x86");
  expect_ok(nncc_save(source, "run"));
  write_model(layer);
  nncc_model *full = open_with("f32", "x86"), *model = open_with("i8", "x86");
  nncc_load_options options = {sizeof options, NNCC_LOAD_PARTIAL, .rename = "b=fc.weight", .skip = "a"};
  expect_ok(nncc_load_files(model, (const char *[]){"run"}, 1, &options, NULL));
  expect_ok(nncc_save(model, "run"));
  expect_file_holds(full, "run", values_of(source, "b"));
  nncc_close(source);
  nncc_close(model);
  nncc_close(full);
}
END_TEST

static const char networks[] =
    "NN_FUNCTION(text) {\n"
    "  nn_tensor t = nn_input(\"t\", NN_I32, nn_batch(3));\n" // so that padded logits are smaller than any weight
    "  nn_tensor x = nn_lora_linear(\"fc\", nn_embedding(\"e\", t, 10 * SIZE, SIZE), SIZE, .rank = 2);\n"
    "  nn_sgd(\"text\", nn_cross_entropy(nn_matmul(x, nn_transpose(nn_read(\"e.weight\"), 0, 1)), t));\n"
    "}\n"
    "NN_FUNCTION(image) {\n"
    "  nn_tensor x = nn_mul(nn_input(\"x\", NN_F32, 1, SIZE, 3, 3), nn_param(\"lora_gain\", nn_ones()));\n"
    "  x = nn_conv2d(\"grouped\", nn_conv2d(\"conv\", x, SIZE, 3, .padding = 1), SIZE, 2, .groups = 2);\n"
    "  nn_sgd(\"image\", nn_mean(nn_square(nn_conv_transpose2d(\"up\", x, SIZE, 2, .stride = 2))));\n"
    "  nn_freeze(\"!*lora*\");\n"
    "}";

START_TEST(tied_weights_and_convolutions_match_the_reference) {
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  write_model(networks);
  MUST_RUN(NNCC, "model.c", "-DSIZE=6", "-frozen", storages[storage_at(_i)], "-target", target_at(_i), "-verify=1",
           "-precision", _i % 4 == 1 || _i % 4 == 2 ? "bf16" : "f32");
}
END_TEST

START_TEST(a_call_of_one_row_streams_the_weight) {
  write_model(
      "NN_FUNCTION(run) {\n"
      "  nn_tensor x = nn_linear(\"a\", nn_input(\"x\", NN_F32, nn_batch(40), 70), 150);\n"
      "  nn_output(\"y\", nn_sum(nn_matmul(x, nn_transpose(nn_reshape(nn_read(\"a.weight\"), 70, 150), 0, 1))));\n"
      "  nn_output(\"z\", nn_matmul(x, nn_read(\"a.weight\")));\n"
      "  nn_freeze(\"*\");\n"
      "}");
  expect_contains(MUST_RUN(NNCC, "model.c", "-frozen", "i8", "-emit", "schedule"), "weight streamed for one row");
  expect_contains(MUST_RUN(NNCC, "model.c", "-frozen", "i8", "-verify=4"), "run           1  ");
}
END_TEST

START_TEST(a_repeated_product_has_its_form_for_one_row_too) {
  write_model("NN_FUNCTION(run) {\n"
              "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(64), 32), h = x;\n"
              "  for (int i = 0; i < 12; i++) h = nn_tanh(nn_linear(nn_name(\"fc%d\", i), h, 32));\n"
              "  nn_output(\"dx\", nn_grad(nn_sum(h), x));\n"
              "  nn_freeze(\"*\");\n"
              "}");
  const char *schedule = MUST_RUN(NNCC, "model.c", "-frozen", "bf16", "-scratch", "64k", "-emit", "schedule");
  expect_contains(schedule, ", repeated");
  expect_contains(schedule, "weight streamed for one row");
  expect_contains(MUST_RUN(NNCC, "model.c", "-frozen", "bf16", "-scratch", "64k", "-verify=4"), "run           1  ");
}
END_TEST

START_TEST(a_loop_reads_each_layer_of_a_stack_as_it_is_stored) {
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  write_model("NN_FUNCTION(run) {\n"
              "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(2), 9), h = x;\n"
              "  nn_tensor stack = nn_param(\"w\", nn_div(nn_randn(\"start\", 3, 9, 9), 3));\n"
              "  nn_freeze(\"w\");\n"
              "  NN_LOOP(t, 3, &h) { h = nn_tanh(nn_functional_linear(h, nn_select(stack, 0, t))); }\n"
              "  nn_output(\"dx\", nn_grad(nn_sum(h), x));\n"
              "}");
  const char *schedule = MUST_RUN(NNCC, "model.c", "-frozen", "i8", "-target", target_at(_i), "-emit", "schedule");
  expect_contains(schedule, "w.scales: bf16[3, 9, 1]");
  ck_assert(!strstr(schedule, "f32[3, 9, 9]") && !strstr(schedule, "f32[9, 9]"));
  MUST_RUN(NNCC, "model.c", "-frozen", "i8", "-target", target_at(_i), "-verify=1");
}
END_TEST

static int64_t number_after(const char *text, const char *word) {
  int64_t most = 0;
  for (; (text = strstr(text, word)); text++)
    most = max_of(most, strtol(text + strlen(word), NULL, 10));
  return most;
}

START_TEST(state_and_scratch_hold_no_other_copy) {
  enum { SIZE = 256, SQUARE = SIZE * SIZE, WEIGHTS = (10 + 1 + 9 + 2 + 4) * SQUARE };
  write_model(networks);
  for (int mixed = 0; mixed < 2; mixed++) {
    const char *schedule = MUST_RUN(NNCC, "model.c", "-DSIZE=256", "-frozen", storages[storage_at(_i)], "-target",
                                    target_at(_i), "-precision", mixed ? "bf16" : "f32", "-emit", "schedule");
    const char *functions = strstr(schedule, "\nfunction ");
    ck_assert_int_lt(
        number_after(arena_format(test_arena(), "%.*s", (int)(functions - schedule), schedule), "bytes at"),
        1.05 * WEIGHTS * (storage_at(_i) == I8 ? 1 : 2));
    for (const char *line = functions; (line = strstr(line + 1, " bytes at"));) {
      const char *size = line;
      while (size[-1] != ' ')
        size--;
      ck_assert_msg(strtol(size, NULL, 10) < SQUARE, "scratch holds %.80s", size);
    }
  }
}
END_TEST

START_TEST(only_weights_that_never_change_are_rounded) {
  write_model("NN_FUNCTION(run) {\n"
              "  nn_tensor x = nn_linear(\"target\", nn_linear(\"free\", nn_input(\"x\", NN_F32, 4), 4), 4);\n"
              "  nn_output(\"y\", nn_layer_norm(\"norm\", x));\n"
              "  nn_freeze(\"target.*,norm.*\");\n"
              "}\n"
              "NN_FUNCTION(sync) { nn_assign(\"target.weight\", nn_read(\"free.weight\")); }");
  Outcome outcome = RUN(NNCC, "model.c", "-frozen", "bf16", "-emit", "schedule");
  ck_assert_ptr_null(strstr(succeeded(outcome), "bf16"));
  expect_contains(outcome.err, "-frozen bf16 has no effect");
  expect_contains(RUN(NNCC, "model.c", "-frozen", "i4").err, "it takes: f32, bf16, f16, i8");
}
END_TEST

void add_frozen_tests(TCase *tests) {
  tcase_add_loop_test(tests, both_products_use_the_rounded_weight, 0, STORAGES * TARGETS);
  tcase_add_loop_test(tests, a_large_weight_is_set_saved_loaded_and_copied_alike, 0, TARGETS);
  tcase_add_loop_test(tests, a_weight_that_cannot_be_stored_is_refused_and_changes_nothing, 0, 4);
  tcase_add_loop_test(tests, a_save_keeps_the_originals_in_the_file_that_it_replaces, 0, STORAGES);
  tcase_add_test(tests, originals_are_kept_under_a_new_name_too);
  tcase_add_loop_test(tests, tied_weights_and_convolutions_match_the_reference, 0, STORAGES * TARGETS);
  tcase_add_loop_test(tests, state_and_scratch_hold_no_other_copy, 0, STORAGES * TARGETS);
  tcase_add_test(tests, a_call_of_one_row_streams_the_weight);
  tcase_add_test(tests, a_repeated_product_has_its_form_for_one_row_too);
  tcase_add_loop_test(tests, a_loop_reads_each_layer_of_a_stack_as_it_is_stored, 0, TARGETS);
  tcase_add_test(tests, only_weights_that_never_change_are_rounded);
}

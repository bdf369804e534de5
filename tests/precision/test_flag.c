// The nncc program: -precision, and the files that it writes for 16-bit models.
#include "support/application.h"

#include <stdlib.h>

// 2053 is 2052 in f16, and 2048 in bf16.
static const char functions[] =
    "static nn_tensor through(void) { return nn_matmul(nn_input(\"x\", NN_F32, 1), nn_ones(1, 1)); }\n"
    "static void train(const char *name) { nn_sgd(name, nn_sum(nn_linear(name, nn_ones(1), 1))); }\n"
    "static int runs;\n"
    "NN_FUNCTION(silent) { nn_output(\"y\", through()); train(\"silent\"); }\n"
    "NN_FUNCTION(own) { nn_mixed_precision(NN_F16, .init_scale = 8); nn_output(\"y\", through()); train(\"own\"); }\n"
    "NN_FUNCTION(plain) { nn_mixed_precision(NN_F32); nn_output(\"y\", through()); train(\"plain\"); }\n"
    "NN_FUNCTION(late) {\n"
    "  nn_output(\"y\", nn_mul(through(), ++runs));\n"
    "  train(\"late\");\n"
    "  nn_mixed_precision(NN_BF16);\n"
    "}";

static float result_of(const char *function) {
  float y = 0;
  CALL(function, 0, &(float){2053}, &y);
  return y;
}

START_TEST(the_flag_is_for_functions_that_set_no_precision) {
  static const struct {
    const char *name;
    float result, scale;
  } precisions[] = {{"f32", 2053, 0}, {"f16", 2052, 65536}, {"bf16", 2048, 1}};
  write_model(functions);
  MUST_RUN(NNCC, "model.c", "-precision", precisions[_i].name);
  open_artifact("model.so");
  EXPECT_SAME(has_variable("silent.loss_scale") ? get_real("silent.loss_scale") : 0, precisions[_i].scale);
  EXPECT_SAME(get_real("own.loss_scale"), 8);
  ck_assert(!has_variable("plain.loss_scale") && !has_variable("late.loss_scale"));
  EXPECT_SAME(result_of("silent"), precisions[_i].result);
  EXPECT_SAME(result_of("own"), 2052);
  EXPECT_SAME(result_of("plain"), 2053);
  EXPECT_SAME(result_of("late"), 2053);
}
END_TEST

#define SMALL_MODEL(precision)                                                                                         \
  "NN_FUNCTION(train) {\n" precision "nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(9), 5);\n"                        \
  "nn_tensor y = nn_linear(\"fc2\", nn_relu(nn_linear(\"fc1\", x, 19)), 3);\n"                                         \
  "nn_sgd(\"opt\", nn_mse_loss(y, 1));\n"                                                                              \
  "nn_output(\"y\", y);\n}"

START_TEST(the_flag_gives_the_default_settings) {
  write_model(SMALL_MODEL(""));
  const char *by_flag = MUST_RUN(NNCC, "model.c", "-precision", halves[_i].name, "-emit", "graph");
  expect_contains(by_flag, "opt.loss_scale");
  write_model(SMALL_MODEL("nn_mixed_precision(TYPE); "));
  const char *by_call = MUST_RUN(NNCC, "model.c", _i ? "-DTYPE=NN_BF16" : "-DTYPE=NN_F16", "-emit", "graph");
  ck_assert(strcmp(by_flag, by_call) == 0);
}
END_TEST

START_TEST(the_headers_declarations_do_not_depend_on_the_precision) {
  write_model(SMALL_MODEL(""));
  MUST_RUN(NNCC, "model.c", "-o", "model.o");
  const char *plain = read_declarations("model.h");
  expect_contains(plain, "model_train(");
  for (int i = 0; i < HALVES; i++) {
    MUST_RUN(NNCC, "model.c", "-o", "model.o", "-precision", halves[i].name, "-target", i ? "x86" : "nvptx");
    ck_assert_str_eq(read_declarations("model.h"), plain);
  }
}
END_TEST

// Scalars, remainders and whole vectors of both types, which LLVM converts in different ways.
static const char conversions[] =
    "NN_FUNCTION(convert) {\n"
    "  nn_tensor a = nn_input(\"a\", NN_F16, nn_batch(9), 37), b = nn_input(\"b\", NN_BF16);\n"
    "  nn_output(\"c\", nn_cast(nn_transpose(nn_tanh(a), 0, 1), NN_BF16));\n"
    "  nn_output(\"d\", nn_cast(nn_exp(b), NN_F16));\n"
    "  nn_output(\"e\", nn_cast(nn_add(nn_cast(a, NN_I64), 1), NN_F16));\n"
    "}\n"
    "static void train(const char *name, nn_type type) {\n"
    "  nn_mixed_precision(type, .grad_dtype = type, .count_underflows = true);\n"
    "  nn_sgd(name, nn_mse_loss(nn_linear(name, nn_input(name, type, 3, 21), 17), 1));\n"
    "}\n"
    "NN_FUNCTION(train) { train(\"x\", NN_F16); train(\"y\", NN_BF16); }";

START_TEST(an_object_calls_no_library_to_convert) {
  write_model(conversions);
  MUST_RUN(NNCC, "model.c", "-o", "model.o", "-mcpu", _i ? AVX512 : AVX2);
  expect_contains(read_file("model.h"), "const uint16_t *a");
  expect_contains(read_file("model.h"), "// in  f16 [rows, 37]");
  expect_contains(read_file("model.h"), " uint16_t *c");
  expect_contains(read_file("model.h"), "// out bf16 [37, rows]");
  ck_assert_str_eq(MUST_RUN("nm", "--undefined-only", "--format=just-symbols", "model.o"), "");
}
END_TEST

START_TEST(verify_knows_where_a_region_rounds) {
  write_model(SMALL_MODEL(""));
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  MUST_RUN(NNCC, "model.c", "-verify=4", "-precision", halves[_i / TARGETS].name, "-target",
           _i % TARGETS == NVPTX ? "nvptx" : "x86");
}
END_TEST

void add_flag_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_flag_is_for_functions_that_set_no_precision, 0, 3);
  tcase_add_loop_test(tests, the_flag_gives_the_default_settings, 0, HALVES);
  tcase_add_test(tests, the_headers_declarations_do_not_depend_on_the_precision);
  tcase_add_loop_test(tests, an_object_calls_no_library_to_convert, 0, 2);
  tcase_add_loop_test(tests, verify_knows_where_a_region_rounds, 0, TARGETS * HALVES);
}

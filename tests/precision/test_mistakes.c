// Settings that make no sense are errors at the model's line.
#include "support/application.h"

#define F16(options) "nn_mixed_precision(NN_F16, " options ");"
#define TRAIN "nn_sgd(\"opt\", nn_sum(nn_linear(\"fc\", nn_ones(1), 1)));"

static const struct {
  const char *statements, *call, *cause;
} mistakes[] = {
    {F16(".growth_factor = 1"), "nn_mixed_precision", ".growth_factor must be finite and above 1, but is 1"},
    {F16(".growth_factor = 0"), "nn_mixed_precision", ".growth_factor must be finite and above 1, but is 0"},
    {F16(".growth_factor = 1e39"), "nn_mixed_precision", ".growth_factor must be finite"},
    {F16(".growth_factor = NAN"), "nn_mixed_precision", ".growth_factor must be finite"},
    {F16(".backoff_factor = 0"), "nn_mixed_precision", ".backoff_factor must be above 0 and below 1, but is 0"},
    {F16(".backoff_factor = 1"), "nn_mixed_precision", ".backoff_factor must be above 0 and below 1, but is 1"},
    {F16(".backoff_factor = NAN"), "nn_mixed_precision", ".backoff_factor must be above 0"},
    {F16(".growth_interval = 0"), "nn_mixed_precision", ".growth_interval must be at least 1, but is 0"},
    {F16(".init_scale = 0"), "nn_mixed_precision", ".init_scale is 0, but must be from the .min_scale of 0.0001"},
    {F16(".init_scale = 2e6"), "nn_mixed_precision", "to the .max_scale of 1e+06"},
    {F16(".init_scale = NAN"), "nn_mixed_precision", ".init_scale is nan"},
    {F16(".max_scale = 1024"), "nn_mixed_precision", ".init_scale is 65536"},
    {F16(".min_scale = 0"), "nn_mixed_precision", ".min_scale must be from 1e-30 to 1e+30, but is 0"},
    {F16(".max_scale = INFINITY"), "nn_mixed_precision", ".max_scale must be from 1e-30 to 1e+30, but is inf"},
    {F16(".min_scale = 8, .max_scale = 4"), "nn_mixed_precision",
     ".min_scale is 8, which is above the .max_scale of 4"},
    {F16(".grad_dtype = NN_I32"), "nn_mixed_precision", ".grad_dtype must be NN_F16, NN_BF16 or NN_F32, but is i32"},
    {"nn_mixed_precision(NN_BF16, .min_scale = 2);", "nn_mixed_precision", ".init_scale is 1"},
    {"nn_mixed_precision(NN_U8);", "nn_mixed_precision", "the precision must be NN_F16, NN_BF16 or NN_F32, but is u8"},
    {"nn_mixed_precision(16);", "nn_mixed_precision", "expected a type such as NN_F32, but got 16"},
    {F16("NN_AMP_AGGRESSIVE") TRAIN F16("NN_AMP_CONSERVATIVE") TRAIN, "nn_sgd",
     "the optimizer \"opt\" has one loss scaler, and had other settings for it at model.c:4"},
    {TRAIN "nn_output(\"scale\", nn_read(\"opt.loss_scale\"));", "nn_read", "\"opt.loss_scale\""},
    {"nn_state(\"opt.good_steps\", nn_zeros(1));" F16(".init_scale = 1") TRAIN, "nn_sgd", "\"opt.good_steps\""},
    {"nn_param(\"w\", nn_cast(nn_ones(1), NN_BF16));", "nn_param", "the parameter \"w\" must be f32, but is bf16"},
    {"nn_state(\"s\", nn_cast(nn_ones(1), NN_F16)); nn_assign(\"s\", nn_ones(1));", "nn_assign", "f16"},
    {"nn_constant((const float[]){1}, NN_F16, 1);", "nn_constant", "not of f16; give its bits as uint16_t"},
};

static Outcome compile_line_4(const char *statements) {
  write_model(arena_format(test_arena(), "#include <math.h>\nNN_FUNCTION(f) { nn_output(\"y\", nn_ones(1));\n%s\n}",
                           statements));
  return RUN(NNCC, "model.c", "-emit", "graph");
}

START_TEST(a_mistake_is_named_at_its_line) {
  Outcome outcome = compile_line_4(mistakes[_i].statements);
  ck_assert_msg(outcome.status == 1, "status %d: %s", outcome.status, outcome.err);
  expect_contains(outcome.err, arena_format(test_arena(), "model.c:4: error: %s: ", mistakes[_i].call));
  expect_contains(outcome.err, mistakes[_i].cause);
}
END_TEST

START_TEST(the_limits_themselves_are_allowed) {
  succeeded(compile_line_4(F16(".init_scale = 1e-4") F16(".init_scale = 1e6") F16(".growth_interval = 1") F16(
      ".init_scale = 0.1, .min_scale = 0.1, .max_scale = 0.1") F16(".min_scale = 1e-30, .max_scale = 1e30") TRAIN));
}
END_TEST

void add_mistakes_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mistake_is_named_at_its_line, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, the_limits_themselves_are_allowed);
}

// Training follows the losses that PyTorch gave, for each optimizer and its options.
#include "recording.h"

#include "support/compiled.h"

enum { STEPS = 12, MAX_ROWS = 7 };

static nn_tensor dense(nn_dim rows) {
  return nn_linear("fc2", nn_tanh(nn_linear("fc1", nn_input("x", NN_F32, rows, 3), 19)), 3);
}

static nn_tensor convolutional(nn_dim rows) {
  nn_tensor h = nn_relu(nn_conv2d("down", nn_input("x", NN_F32, rows, 2, 6, 5), 5, 3, .stride = 2, .padding = 1));
  return nn_linear("fc", nn_flatten(nn_conv_transpose2d("up", h, 2, 2, .stride = 2), .start_dim = 1), 3);
}

static nn_tensor warm_up(void) { return nn_minimum(nn_div(nn_add(nn_read("opt.step"), 1), 5), 1); }

// Between two numbers and back, in eight steps.
static nn_tensor cycle(double start, double change) {
  nn_tensor height = nn_div(nn_abs(nn_sub(nn_remainder(nn_read("opt.step"), 8), 4)), 4);
  return nn_add(nn_mul(height, change), start);
}

static void decay_by_depth(void) {
  nn_parameters all = nn_named_parameters("*");
  for (int i = 0; i < all.count; i++)
    nn_param_group("opt", all.names[i], all.names[i], .lr_scale = pow(0.5, all.count - 1 - i));
}

static void change_settings(void) {
  static const char *const names[] = {"opt.beta1", "opt.beta2", "opt.weight_decay", "opt.groups.head.beta1"};
  static const double values[] = {0.5, 0.875, 0.25, 0};
  for (int i = 0; i < COUNT_OF(names); i++)
    nn_assign(names[i], nn_where(nn_ge(nn_read("opt.step"), 4), values[i], nn_read(names[i])));
}

static void clip_each(nn_tensor loss) {
  nn_parameters all = nn_named_parameters("*");
  nn_tensor *gradients = nn_grads(loss, all, .optimizer = "opt");
  for (int i = 0; i < all.count; i++) {
    nn_tensor norm = nn_sqrt(nn_sum(nn_square(gradients[i])));
    nn_set_grad(all.names[i], nn_mul(gradients[i], nn_minimum(nn_div(0.3, nn_add(norm, 1e-6)), 1)));
  }
}

static nn_tensor gradient_penalty(void) {
  nn_parameters weights = nn_named_parameters("*.weight");
  nn_tensor *gradients =
      nn_grads(nn_mul(nn_mean(nn_sin(weights.values[0])), nn_sum(nn_square(weights.values[1]))), weights);
  return nn_div(nn_add(nn_sum(nn_square(gradients[0])), nn_sum(nn_square(gradients[1]))), 20);
}

#define CURVE(number, network, optimizer, ...)                                                                         \
  static void optimize_##number(nn_tensor loss) { optimizer; }
#include "curves.def"
#undef CURVE

typedef struct {
  nn_tensor (*network)(nn_dim rows);
  void (*optimize)(nn_tensor loss);
  const char *text;
  double losses[STEPS];
} Curve;

static const Curve curves[] = {
#define CURVE(number, network, optimizer, ...) {network, optimize_##number, #optimizer, {__VA_ARGS__}},
#include "curves.def"
};

static Program *record_training(const Curve *curve) {
  begin_function("train");
  nn_dim rows = nn_batch(MAX_ROWS);
  nn_tensor loss = nn_cross_entropy(curve->network(rows), nn_input("y", NN_I32, rows));
  curve->optimize(loss);
  nn_output("loss", loss);
  Program *program = finish();
  FOR_EACH (parameter, program->variables)
    if (parameter->role == ROLE_PARAMETER) {
      Values values = samples(parameter->name, TYPE_F32, element_count(&parameter->shape), 0);
      for (int64_t i = 0; i < values.count; i++)
        values.at[i] /= 4;
      set_variable(parameter->name, values);
    }
  return program;
}

static int64_t rows_at(int step) { return MAX_ROWS - step % 3; }

static void train(int step) {
  FOR_EACH (input, function_named("train")->inputs)
    give(input->name, samples(input->name, input->type, element_count(&input->shape) / MAX_ROWS * rows_at(step), step));
  call("train", rows_at(step));
}

static void expect_loss(const Curve *curve, int step, double loss, double tolerance) {
  expect_close(loss, curve->losses[step], tolerance, arena_format(test_arena(), "step %d of %s", step, curve->text));
}

// The tolerance is for the learning rate, which is an f32.
START_TEST(the_reference_follows_pytorch) {
  record_training(&curves[_i]);
  for (int step = 0; step < STEPS; step++) {
    train(step);
    expect_loss(&curves[_i], step, output("loss").at[0], 1e-7);
  }
}
END_TEST

START_TEST(compiled_code_follows_pytorch) {
  Program *program = record_training(&curves[_i]);
  Compiled *compiled = compiled_create(program, (Build){.cpu = "native"});
  FOR_EACH (parameter, program->variables)
    if (parameter->role == ROLE_PARAMETER)
      compiled_set(compiled, parameter, packed(variable(parameter->name), TYPE_F32));
  for (int step = 0; step < STEPS; step++) {
    train(step);
    void *const *arguments = packed_arguments();
    ck_assert_int_eq(compiled_call(compiled, function_named("train"), with_rows(rows_at(step)), arguments), 0);
    expect_loss(&curves[_i], step, *(float *)arguments[2], 1e-5);
  }
  compiled_destroy(compiled);
}
END_TEST

void add_curves_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_reference_follows_pytorch, 0, COUNT_OF(curves));
  tcase_add_loop_test(tests, compiled_code_follows_pytorch, 0, COUNT_OF(curves));
}

#include "numbers.h"

Batch declare_batch(const char *scope) {
  Batch b = {.rows = nn_batch(ALL_ROWS)};
  nn_tensor x = b.x = nn_input("x", NN_F32, b.rows, WIDTH);
  b.y = nn_input("y", NN_F32, b.rows, 1);
  b.mask = nn_input("mask", NN_F32, b.rows, 1);
  b.labels = nn_input("labels", NN_I32, b.rows);
  nn_tensor start = nn_sin(nn_reshape(nn_arange(WIDTH * CLASSES), WIDTH, CLASSES));
  nn_tensor weight = b.weight = nn_param(nn_name("%s.p", scope), nn_narrow(start, 1, 0, 1));
  b.p = nn_matmul(x, weight);
  b.error = nn_sub(b.p, b.y);
  b.logits = nn_matmul(x, nn_param(nn_name("%s.logits", scope), start));
  b.penalty = nn_mul(0.25, nn_sum(nn_square(weight)));
  return b;
}

static nn_tensor dice_by_class(Batch b) {
  nn_tensor p = nn_softmax(b.logits, 1), truth = nn_eq(nn_unsqueeze(b.labels, 1), nn_arange(CLASSES));
  nn_tensor both = nn_sum(nn_mul(p, truth), .dim = 0);
  return nn_mean(nn_div(both, nn_add(nn_sum(p, .dim = 0), nn_sum(truth, .dim = 0))));
}

static nn_tensor learnt_task_weights(Batch b) {
  nn_tensor tasks =
      nn_cat(0, nn_reshape(nn_cross_entropy(b.logits, b.labels), 1, 1), nn_reshape(nn_sum(b.error), 1, 1));
  return nn_sum(nn_mul(tasks, nn_exp(nn_narrow(b.weight, 0, 0, 2))));
}

// Half the true gradient of a square, which shows that the callback was used.
static void times_input(nn_backward b) { b.grad_inputs[0] = nn_mul(b.grad_output, b.inputs[0]); }
static nn_tensor custom_square(nn_tensor x) { return nn_custom_gradient(nn_square(x), times_input, NULL, x); }
static void of_norm(nn_backward b) { b.grad_inputs[0] = nn_mul(b.grad_output, nn_div(b.inputs[0], b.output)); }

static void of_masked_mean(nn_backward b) {
  b.grad_inputs[0] = nn_div(nn_mul(b.grad_output, b.inputs[1]), nn_sum(b.inputs[1]));
}

static nn_tensor custom_masked_mean(Batch b) {
  nn_tensor mean = nn_div(nn_sum(nn_mul(b.error, b.mask)), nn_sum(b.mask));
  return nn_custom_gradient(mean, of_masked_mean, NULL, b.error, b.mask);
}

static nn_tensor parted_again(Batch b) {
  nn_tensor both = nn_tanh(nn_cat(0, b.error, b.p));
  return nn_sum(nn_mul(nn_narrow(both, 0, 0, b.rows), nn_narrow(both, 0, b.rows, b.rows)));
}

#define NUMBER(name, accumulates, value)                                                                               \
  static nn_tensor record_##name(Batch b) { return value; }
#include "numbers.def"

const Number numbers[] = {
#define NUMBER(name, accumulates, value) {#name, accumulates, record_##name},
#include "numbers.def"
};

const int number_count = COUNT_OF(numbers);

const void *const *inputs_from(int64_t row) {
  static float x[ALL_ROWS][WIDTH], y[ALL_ROWS];
  static const float mask[ALL_ROWS] = {1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0.5F, 1, 1};
  static const int32_t labels[ALL_ROWS] = {0, -100, -100, 2, -100, -100, -100, -100, 1, 1, 0, 1, 0};
  for (int r = 0; r < ALL_ROWS; r++) {
    for (int k = 0; k < WIDTH; k++)
      x[r][k] = cosf((float)(r * r + 5 * k));
    y[r] = (float)r / 4 + sinf((float)r);
  }
  const void *inputs[] = {x[row], &y[row], &mask[row], &labels[row]};
  return (const void *const *)arena_copy(test_arena(), (const void *)inputs, sizeof inputs);
}

#include "numbers.h"

Batch declare_batch(const char *scope) {
  Batch b = {.rows = nn_batch(ALL_ROWS)};
  nn_tensor x = nn_input("x", NN_F32, b.rows, WIDTH);
  b.y = nn_input("y", NN_F32, b.rows, 1);
  b.mask = nn_input("mask", NN_F32, b.rows, 1);
  b.labels = nn_input("labels", NN_I32, b.rows);
  nn_tensor start = nn_sin(nn_reshape(nn_arange(WIDTH * CLASSES), WIDTH, CLASSES));
  nn_tensor weight = nn_param(nn_name("%s.p", scope), nn_narrow(start, 1, 0, 1));
  b.p = nn_matmul(x, weight);
  b.error = nn_sub(b.p, b.y);
  b.logits = nn_matmul(x, nn_param(nn_name("%s.logits", scope), start));
  b.penalty = nn_mul(0.25, nn_sum(nn_square(weight)));
  return b;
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

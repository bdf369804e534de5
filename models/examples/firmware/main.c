// A control loop that predicts a motor's friction at every tick, and learns from what it then measures. Half way, the
// bearing wears, and the model follows. Nothing is allocated.
#include "friction.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 4, TICKS_IN_REPORT = 2000, REPORTS = 8 };

static float between_ones(void) { return 2.0f * (float)rand() / (float)RAND_MAX - 1; }

// Stands in for the motor: dry friction, and viscous friction that falls as the oil warms.
static float measure_friction(const float x[2], float wear) {
  float speed = x[0], temperature = x[1];
  return wear * tanhf(8 * speed) + (0.4f - 0.2f * temperature) * speed + 0.01f * between_ones();
}

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    printf("firmware: %s\n", nncc_error());
    exit(1);
  }
}

int main(void) {
  static _Alignas(FRICTION_MEMORY_ALIGNMENT) char memory[FRICTION_MEMORY_BYTES];
  nncc_options options = NNCC_OPTIONS_INIT;
  options.memory = memory;
  options.memory_bytes = sizeof memory;
  nncc_model *model = NULL;
  check(nncc_create(&friction_program, &options, &model));

  float x[BATCH][2], measured[BATCH];
  for (int report = 0; report < REPORTS; report++) {
    float error = 0;
    for (int tick = 0; tick < TICKS_IN_REPORT; tick++) {
      int row = tick % BATCH;
      x[row][0] = between_ones();
      x[row][1] = between_ones();
      float predicted = 0;
      check(friction_predict(model, x[row], &predicted));
      measured[row] = measure_friction(x[row], report < REPORTS / 2 ? 0.3f : 0.7f);
      error += fabsf(predicted - measured[row]) / TICKS_IN_REPORT;
      if (row == BATCH - 1)
        check(friction_learn(model, x[0], measured));
    }
    printf("tick %d: mean error %d mNm\n", (report + 1) * TICKS_IN_REPORT, (int)(1000 * error));
  }
  return 0;
}

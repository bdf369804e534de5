// Trains 128 instances of gan.c at once on points from a ring: 16 seeds at each of 8 learning rates. It prints how far
// the generated points lie from the ring. With -target nvptx, the 128 are the blocks of one launch.
//
//     nncc ../gan.c -o gan.o
//     cc -O2 gan_sweep.c gan.o $(pkg-config --cflags --libs nncc) -lm -o gan_sweep
//     ./gan_sweep [EPOCHS]
#include "gan.h"
#include "uniform.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { RATES = 8, SEEDS = 16, GANS = RATES * SEEDS, POINTS = 4096, SAMPLED = 256, RADIUS = 2 };

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    fprintf(stderr, "gan_sweep: %s\n", nncc_error());
    exit(1);
  }
}

static float learning_rate(int index) { return 1e-5f * powf(10, index / 2.0f); }

static double distance_from_ring(float points[][2]) {
  double sum = 0;
  for (int i = 0; i < SAMPLED; i++)
    sum += fabsf(hypotf(points[i][0], points[i][1]) - RADIUS);
  return sum / SAMPLED;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  nncc_model *gans[GANS];
  for (int g = 0; g < GANS; g++) {
    nncc_options options = NNCC_OPTIONS_INIT;
    options.seed = g % SEEDS;
    check(nncc_create(&gan_program, &options, &gans[g]));
    float rate = learning_rate(g / SEEDS);
    check(nncc_set(gans[g], "d_opt.lr", &rate, sizeof rate));
    check(nncc_set(gans[g], "g_opt.lr", &rate, sizeof rate));
  }

  static float real[POINTS][2];
  for (int i = 0; i < POINTS; i++) {
    double angle = 2 * M_PI * uniform(), radius = RADIUS - 0.2 + 0.4 * uniform();
    real[i][0] = radius * cos(angle);
    real[i][1] = radius * sin(angle);
  }

  // All share the data, and each shuffles it in its own way. A rate may be too high: that GAN fails, and no other.
  nncc_run_options run = NNCC_RUN_OPTIONS_INIT;
  run.epochs = argc > 1 ? atoi(argv[1]) : 40;
  run.shuffle = 1;
  nncc_status statuses[GANS];
  nncc_fit_many(gans, GANS, "train_step", POINTS, (const void *[]){real}, 1, &run, NULL, statuses);
  for (int g = 0; g < GANS; g++)
    check(statuses[g] == NNCC_ERROR_FAULT ? NNCC_OK : statuses[g]);

  static float generated[GANS][SAMPLED][2];
  void *outputs[GANS];
  for (int g = 0; g < GANS; g++)
    outputs[g] = generated[g];
  check(nncc_call_many(gans, GANS, "sample", SAMPLED, NULL, 0, outputs, GANS, NULL));

  printf("   rate    best  median  of %d seeds\n", SEEDS);
  for (int r = 0; r < RATES; r++) {
    double distances[SEEDS];
    for (int s = 0, g = r * SEEDS; s < SEEDS; s++, g++)
      distances[s] = statuses[g] == NNCC_OK ? distance_from_ring(generated[g]) : INFINITY;
    qsort(distances, SEEDS, sizeof *distances, ascending);
    printf("%.1e  %6.3f  %6.3f\n", learning_rate(r), distances[0], distances[SEEDS / 2]);
  }
  for (int g = 0; g < GANS; g++)
    nncc_close(gans[g]);
}

// Trains gan.c on points from a ring, and draws real points (blue) and generated ones (orange) as an SVG picture.
//
//     nncc ../gan.c -o gan.o
//     cc -O2 gan_picture.c gan.o $(pkg-config --cflags --libs nncc) -lm -o gan_picture
//     ./gan_picture [SEED] > gan.svg
#include "gan.h"
#include "uniform.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 64, STEPS = 30000, SHOWN = 1000 };

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    fprintf(stderr, "gan_picture: %s\n", nncc_error());
    exit(1);
  }
}

static void sample_ring(float points[][2], int count) {
  for (int i = 0; i < count; i++) {
    double angle = 2 * M_PI * uniform(), radius = 1.8 + 0.4 * uniform();
    points[i][0] = radius * cos(angle);
    points[i][1] = radius * sin(angle);
  }
}

static void draw(const char *name, const char *colour, float points[][2], int count) {
  printf("<g id='%s' fill='%s' fill-opacity='0.6'>\n", name, colour);
  for (int i = 0; i < count; i++)
    printf("<circle cx='%.3f' cy='%.3f' r='0.025'/>\n", points[i][0], -points[i][1]); // SVG's y points down
  printf("</g>\n");
}

int main(int argc, char **argv) {
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
  seed_uniform(options.seed);
  nncc_model *model;
  check(nncc_create(&gan_program, &options, &model));

  for (int step = 0; step < STEPS; step++) {
    // The two players chase each other for as long as they can move, so they are slowed to a stop.
    float rate = 1e-3f * (STEPS - step) / STEPS;
    check(nncc_set(model, "d_opt.lr", &rate, sizeof rate));
    check(nncc_set(model, "g_opt.lr", &rate, sizeof rate));

    float batch[BATCH][2];
    sample_ring(batch, BATCH);
    check(gan_train_step(model, BATCH, batch[0], NULL, NULL));
  }

  float real[SHOWN][2], generated[SHOWN][2];
  sample_ring(real, SHOWN);
  check(gan_sample(model, SHOWN, generated[0]));
  nncc_close(model);

  printf("<svg xmlns='http://www.w3.org/2000/svg' width='600' height='600' viewBox='-3 -3 6 6'>\n");
  draw("real", "steelblue", real, SHOWN);
  draw("generated", "darkorange", generated, SHOWN);
  printf("</svg>\n");
}

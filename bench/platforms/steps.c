// A program for any platform, linked with one model whose prefix is `timed`. It takes RUNS runs of STEPS training steps
// on random batches, on THREADS threads, and prints the microseconds of a step in the fastest run. Under
// mpirun it is one of the ranks.
#include "../clock.h"
#include "../random.h"

#include <nncc/runtime.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 16, MAX_INPUTS = 8, MAX_OUTPUTS = 8 };

extern const nncc_program timed_program;

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    fprintf(stderr, "%s\n", nncc_error());
    exit(1);
  }
}

// Indices are i32, and anything else is f32 or bytes.
static void *random_input(Random *random, const nncc_tensor_info *input) {
  void *data = malloc(input->bytes);
  for (size_t i = 0; data && i < input->bytes / 4; i++)
    if (input->type == NNCC_F32)
      ((float *)data)[i] = random_uniform(random) - 0.5f;
    else
      ((uint32_t *)data)[i] =
          input->index_limit ? (uint32_t)random_below(random, input->index_limit) : random_bits(random);
  return data;
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fputs("usage: steps RUNS STEPS THREADS\n", stderr);
    return 2;
  }
  long runs = strtol(argv[1], NULL, 10), steps = strtol(argv[2], NULL, 10);
  nncc_options options = NNCC_OPTIONS_INIT;
  options.threads = strtol(argv[3], NULL, 10);
  options.communicator = NNCC_LAUNCHED;
  nncc_model *model = NULL;
  check(nncc_create(&timed_program, &options, &model));
  const nncc_function_info *step = nncc_find_function(model, "train_step");
  static const void *inputs[BATCHES][MAX_INPUTS];
  void *outputs[MAX_OUTPUTS] = {0};
  Random random = {0};
  for (int b = 0; b < BATCHES; b++)
    for (int i = 0; i < step->input_count; i++)
      inputs[b][i] = random_input(&random, step->inputs[i]);

  double best = INFINITY;
  for (long run = 0; run < runs; run++) {
    check(nncc_reset(model, 0));
    double started = seconds_now();
    for (long s = 0; s < steps; s++)
      check(nncc_call(model, step->name, step->max_rows, inputs[s % BATCHES], step->input_count, outputs,
                      step->output_count));
    best = fmin(best, seconds_now() - started);
  }
  if (nncc_info(model)->rank == 0)
    printf("%g\n", steps ? 1e6 * best / (double)steps : 0);
  nncc_close(model);
  return 0;
}

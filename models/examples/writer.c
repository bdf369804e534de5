// Trains gpt.c on the bytes of a text file, and then writes more of the kind.
//
//     nncc ../gpt.c -o gpt.o
//     cc -O2 writer.c gpt.o $(pkg-config --cflags --libs nncc) -lm -o writer
//     ./writer train book.safetensors book.txt 2000
//     ./writer continue book.safetensors "Once upon" 500 0.8
#include "gpt.h"
#include "uniform.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH = 16, CONTEXT = 64, REPORT_STEPS = 100 }; // the first two are gpt.c's

static _Noreturn void fail(const char *subject, const char *trouble) {
  fprintf(stderr, "writer: %s: %s\n", subject, trouble);
  exit(1);
}

static void check(nncc_status status) {
  if (status != NNCC_OK) {
    fprintf(stderr, "writer: %s\n", nncc_error());
    exit(1);
  }
}

static double number(const char *word) {
  char *end;
  double value = strtod(word, &end);
  if (end == word || *end || !(value >= 0 && value <= 1e9))
    fail(word, "expected a number from 0 to 1e9");
  return value;
}

static unsigned char *read_text(const char *path, size_t *length) {
  FILE *file = fopen(path, "rb");
  if (!file)
    fail(path, strerror(errno));
  unsigned char *text = NULL;
  *length = 0;
  for (size_t room = 4096; !feof(file); room *= 2) {
    unsigned char *larger = realloc(text, room);
    if (!larger)
      fail(path, strerror(errno));
    text = larger;
    *length += fread(text + *length, 1, room - *length, file);
    if (ferror(file))
      fail(path, strerror(errno));
  }
  fclose(file);
  return text;
}

// Takes a step on passages from random places, and gives its loss.
static float train_step(nncc_model *model, const unsigned char *text, size_t length) {
  int32_t x[BATCH][CONTEXT], y[BATCH][CONTEXT];
  for (int row = 0; row < BATCH; row++) {
    const unsigned char *passage = text + (size_t)(uniform() * (double)(length - CONTEXT));
    for (int t = 0; t < CONTEXT; t++) {
      x[row][t] = passage[t];
      y[row][t] = passage[t + 1];
    }
  }
  float loss;
  check(gpt_train_step(model, BATCH, x[0], y[0], &loss));
  return loss;
}

// Goes on from the checkpoint if there is one.
static void train(nncc_model *model, const char *checkpoint, const char *path, long steps) {
  size_t length;
  unsigned char *text = read_text(path, &length);
  if (length <= CONTEXT)
    fail(path, "the text must be longer than the model's context");
  if (access(checkpoint, F_OK) == 0)
    check(nncc_load(model, checkpoint, 0));
  int64_t done;
  check(nncc_get(model, "opt.step", &done, sizeof done));
  seed_uniform(done);

  for (long step = done + 1; step <= done + steps; step++) {
    float loss = train_step(model, text, length);
    if (step % REPORT_STEPS == 0 || step == done + steps) {
      check(nncc_save(model, checkpoint));
      fprintf(stderr, "step %ld: loss %.3f\n", step, loss);
    }
  }
  free(text);
}

// Prints the prompt and `count` more bytes, each drawn in view of the CONTEXT before it.
static void continue_text(nncc_model *model, const char *checkpoint, const char *prompt, long count,
                          float temperature) {
  long given = (long)strlen(prompt);
  if (given == 0)
    fail("the prompt", "it needs at least one byte");
  check(nncc_load(model, checkpoint, 0));

  int32_t window[CONTEXT] = {0}, last = -1;
  for (long at = 0; at < given + count; at++) {
    int32_t token;
    if (at < given)
      token = (unsigned char)prompt[at];
    else
      check(gpt_sample(model, window, &last, &temperature, &token));
    putchar(token);
    if (last == CONTEXT - 1)
      memmove(window, window + 1, last-- * sizeof *window);
    window[++last] = token;
  }
  putchar('\n');
}

int main(int argc, char **argv) {
  nncc_model *model;
  check(nncc_create(&gpt_program, NULL, &model));
  if (argc == 5 && strcmp(argv[1], "train") == 0)
    train(model, argv[2], argv[3], (long)number(argv[4]));
  else if (argc == 6 && strcmp(argv[1], "continue") == 0)
    continue_text(model, argv[2], argv[3], (long)number(argv[4]), (float)number(argv[5]));
  else
    fail("usage", "train CHECKPOINT TEXT_FILE STEPS, or continue CHECKPOINT PROMPT BYTES TEMPERATURE");
  nncc_close(model);
}

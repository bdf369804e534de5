// Instances, data and comparisons that the tests of checkpoints share.
#ifndef NNCC_TESTS_CHECKPOINT_COMMON_H
#define NNCC_TESTS_CHECKPOINT_COMMON_H

#include "runtime/handmade.h"

#define FIXTURES SOURCE_DIR "/tests/checkpoint/fixtures/"
#define FILE_NAME "run.safetensors"
#define RUN_OPTIONS(...) (&(nncc_run_options){.size = sizeof(nncc_run_options), __VA_ARGS__})
#define LOAD_OPTIONS(...) (&(nncc_load_options){.size = sizeof(nncc_load_options), __VA_ARGS__})

// test_files.c wraps the runtime's calls. It counts what calloc gives, and calls the hook, if any, after each pread.
extern size_t allocated_bytes;
extern void (*after_read)(size_t bytes);

// After each test, closes the instances that these functions gave it.
void add_closing_fixture(TCase *tests);
nncc_model *close_later(nncc_model *model);

nncc_model *open_model(const char *artifact, uint64_t seed);

// Compiles fixtures/learner.c, and gives the artifact's path. The actor lacks its `train`.
const char *compile_learner(const char *target);
const char *compile_actor(const char *target);

// An epoch of the learner's `train` has steps of 4, 4 and 2 rows.
enum { POINTS = 10, STEPS_PER_EPOCH = 3 };
extern const float points[POINTS][3];
extern const int32_t labels[POINTS];
nncc_status fit_learner(nncc_model *model, const nncc_run_options *options, const nncc_progress **result);
void expect_same_predictions(nncc_model *a, nncc_model *b);

// An instance, with the seed 1, of a model whose one function, "f", has this body.
nncc_model *model_of(const char *body);

// A toy with one parameter, "w", of this type and length.
nncc_model *create_vector(nncc_type type, int64_t length);

typedef struct {
  const char *data;
  size_t count;
} Bytes;

Bytes snapshot(nncc_model *model); // the whole checkpoint
Bytes read_bytes(const char *path);
void write_bytes(const char *path, Bytes bytes);
bool are_same(Bytes a, Bytes b);
bool have_same_variable(nncc_model *a, nncc_model *b, const char *name);

// A file with this header, in which ' stands for ".
Bytes make_file(const char *header, const void *data, size_t bytes);

// Writes single f32 numbers, given as "a=1 b=2", with these members in the metadata.
void write_weights(const char *path, const char *pairs, const char *metadata);

// Holds single numbers, f32 or i64, to such pairs.
void expect_values(nncc_model *model, const char *pairs);

nncc_status load_with(nncc_model *model, const nncc_load_options *options); // of FILE_NAME

#endif

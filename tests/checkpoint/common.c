#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static LIST(nncc_model *) models;

static void close_models(void) {
  FOR_EACH (model, models)
    nncc_close(model);
  models.count = 0;
}

void add_closing_fixture(TCase *tests) { tcase_add_checked_fixture(tests, NULL, close_models); }

nncc_model *close_later(nncc_model *model) {
  PUSH(test_arena(), models, model);
  return model;
}

nncc_model *open_model(const char *artifact, uint64_t seed) {
  nncc_model *model = NULL;
  expect_ok(nncc_open(artifact, &(nncc_options){.size = sizeof(nncc_options), .seed = seed, .threads = 1}, &model));
  return close_later(model);
}

static const char *compile(const char *target, const char *kind) {
  const char *artifact = arena_format(test_arena(), "%s-%s.so", kind, target);
  MUST_RUN(NNCC, FIXTURES "learner.c", "-target", target, "-D", kind, "-o", artifact);
  return artifact;
}

const char *compile_learner(const char *target) { return compile(target, "LEARNER"); }
const char *compile_actor(const char *target) { return compile(target, "ACTOR"); }

nncc_model *model_of(const char *body) {
  static int count;
  const char *artifact = arena_format(test_arena(), "model%d.so", count++);
  write_file("model.c", arena_format(test_arena(), "#include <nncc/model.h>\nNN_FUNCTION(f) { %s; }\n", body));
  MUST_RUN(NNCC, "model.c", "-O0", "-o", artifact);
  return open_model(artifact, 1);
}

const float points[POINTS][3] = {{1, 2, 3},  {-1, 0, 2}, {3, -2, 1},  {0, 1, -1}, {2, 2, 0},
                                 {-3, 1, 1}, {1, 0, 0},  {-2, -2, 3}, {4, 1, -2}, {0, -3, -1}};
const int32_t labels[POINTS] = {0, 1, 0, 1, 0, 1, 0, 1, 0, 1};

nncc_status fit_learner(nncc_model *model, const nncc_run_options *options, const nncc_progress **result) {
  return nncc_fit(model, "train", POINTS, INPUTS(points, labels), options, result);
}

void expect_same_predictions(nncc_model *a, nncc_model *b) {
  float logits[2][POINTS][2];
  expect_ok(nncc_evaluate(a, "predict", POINTS, INPUTS(points), OUTPUTS(logits[0]), NULL, NULL));
  expect_ok(nncc_evaluate(b, "predict", POINTS, INPUTS(points), OUTPUTS(logits[1]), NULL, NULL));
  for (int i = 0; i < 2 * POINTS; i++) // targets may round an f16 differently
    ck_assert_float_eq_tol(logits[0][i / 2][i % 2], logits[1][i / 2][i % 2], 0.01);
}

nncc_model *create_vector(nncc_type type, int64_t length) {
  Toy *toy = new_toy(do_nothing);
  add_variable(toy, TENSOR("w", type, length), NNCC_ABI_PARAMETER, (nncc_abi_placement){.offset = 64, .strides = {1}});
  toy->variant.state_bytes = 64 + length * (int64_t)sizeof(int64_t);
  return close_later(create_toy(toy, 0, 1));
}

Bytes snapshot(nncc_model *model) {
  void *data = NULL;
  size_t count = 0;
  expect_ok(nncc_save_memory(model, &data, &count, NULL));
  Bytes bytes = {arena_copy(test_arena(), data, count), count};
  free(data);
  return bytes;
}

Bytes read_bytes(const char *path) {
  struct stat status;
  ck_assert_msg(stat(path, &status) == 0, "there is no %s", path);
  return (Bytes){read_file(path), status.st_size};
}

void write_bytes(const char *path, Bytes bytes) {
  FILE *file = fopen(path, "w");
  ck_assert_ptr_nonnull(file);
  ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.count, file), bytes.count);
  ck_assert_int_eq(fclose(file), 0);
}

bool are_same(Bytes a, Bytes b) { return a.count == b.count && memcmp(a.data, b.data, a.count) == 0; }

static Bytes variable_of(nncc_model *model, const char *name) {
  const nncc_tensor_info *variable = nncc_find_variable(model, name);
  ck_assert_msg(variable, "%s", nncc_error());
  char *data = arena_allocate(test_arena(), variable->bytes);
  expect_ok(nncc_get(model, name, data, variable->bytes));
  return (Bytes){data, variable->bytes};
}

bool have_same_variable(nncc_model *a, nncc_model *b, const char *name) {
  return are_same(variable_of(a, name), variable_of(b, name));
}

Bytes make_file(const char *header, const void *data, size_t bytes) {
  uint64_t length = strlen(header);
  char *file = arena_allocate(test_arena(), sizeof length + length + bytes);
  char *text = mempcpy(file, &length, sizeof length);
  for (size_t i = 0; i < length; i++)
    text[i] = header[i] == '\'' ? '"' : header[i];
  memcpy(text + length, data, bytes);
  return (Bytes){file, sizeof length + length + bytes};
}

typedef struct {
  const char *name;
  float value;
} Pair;

static Pair next_pair(const char **pairs) {
  const char *start = *pairs + strspn(*pairs, " "), *equals = strchr(start, '=');
  return (Pair){arena_format(test_arena(), "%.*s", (int)(equals - start), start), strtof(equals + 1, (char **)pairs)};
}

void write_weights(const char *path, const char *pairs, const char *metadata) {
  float *values = NEW_ARRAY(test_arena(), float, strlen(pairs));
  int count = 0;
  const char *header = arena_format(test_arena(), "{'__metadata__':{%s}", metadata);
  while (*pairs) {
    Pair pair = next_pair(&pairs);
    header = arena_format(test_arena(), "%s,'%s':{'dtype':'F32','shape':[],'data_offsets':[%d,%d]}", header, pair.name,
                          4 * count, 4 * count + 4);
    values[count++] = pair.value;
  }
  write_bytes(path, make_file(arena_format(test_arena(), "%s}", header), values, count * sizeof *values));
}

void expect_values(nncc_model *model, const char *pairs) {
  while (*pairs) {
    Pair pair = next_pair(&pairs);
    Bytes bytes = variable_of(model, pair.name);
    float value = bytes.count == sizeof(float) ? *(const float *)bytes.data : (float)*(const int64_t *)bytes.data;
    ck_assert_msg(value == pair.value, "%s is %g, not %g", pair.name, value, pair.value);
  }
}

nncc_status load_with(nncc_model *model, const nncc_load_options *options) {
  return nncc_load_files(model, (const char *[]){FILE_NAME}, 1, options, NULL);
}

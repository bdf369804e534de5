#include "support/application.h"

#include "dsl/recorder.h"
#include "graph/shape.h"
#include "sim/control.h"

#include <stdlib.h>

const Half halves[HALVES] = {{NN_F16, "f16", 0x1p-10F}, {NN_BF16, "bf16", 0x1p-7F}};

nncc_model *instance;

static bool is_recording;
static Program *program;

const char *cpu_of(int index) { return index % TARGETS == NVPTX ? GPU : "native"; }

// Instances

void begin_function(const char *name) {
  if (is_recording)
    recorder_end_function();
  else
    recorder_begin();
  is_recording = true;
  recorder_begin_function(name, (Source){__FILE__, __LINE__, "NN_FUNCTION"});
}

static nncc_status reopen(const char *path) {
  nncc_close(instance);
  return nncc_open(path, NULL, &instance);
}

void open_artifact(const char *path) { expect_ok(reopen(path)); }

bool start_on(const char *cpu) {
  ck_assert_msg(!program, "a test records one program");
  recorder_end_function();
  program = recorder_finish();
  write_artifact(program, (Build){.cpu = cpu}, "recorded.so");
  nncc_status status = reopen("recorded.so");
  if (status == NNCC_ERROR_UNSUPPORTED && strcmp(cpu, AVX512) == 0) {
    skip_for_want_of(cpu);
    return false;
  }
  expect_ok(status);
  return true;
}

void start(int index) { ck_assert(start_on(cpu_of(index))); }

void write_model(const char *text) {
  write_file("model.c", arena_format(test_arena(), "#include <nncc/model.h>\n%s\n", text));
}

// Check writes to a file at each assertion, so those in long loops are made only when they fail.
void expect_ok(nncc_status status) {
  if (status != NNCC_OK || nncc_sim_violation_count() > 0)
    ck_abort_msg("status %d: %s", status, nncc_error());
}

void call(const char *function, int64_t rows, void *const *arguments) {
  const nncc_function_info *info = nncc_find_function(instance, function);
  if (!info)
    ck_abort_msg("%s", nncc_error());
  expect_ok(nncc_call(instance, function, rows, (const void *const *)arguments, info->input_count,
                      arguments + info->input_count, info->output_count));
}

// Variables

bool has_variable(const char *name) { return nncc_find_variable(instance, name) != NULL; }

static size_t bytes_of(const char *name) {
  const nncc_tensor_info *info = nncc_find_variable(instance, name);
  if (!info)
    ck_abort_msg("%s", nncc_error());
  return info->bytes;
}

void *get_variable(const char *name) {
  void *data = arena_allocate(test_arena(), bytes_of(name));
  expect_ok(nncc_get(instance, name, data, bytes_of(name)));
  return data;
}

float get_real(const char *name) { return *(float *)get_variable(name); }

int64_t get_count(const char *name) {
  int64_t count = 0;
  expect_ok(nncc_get(instance, name, &count, sizeof count));
  return count;
}

void set_variable(const char *name, const void *data) { expect_ok(nncc_set(instance, name, data, bytes_of(name))); }

void fill_variable(const char *name, float value) {
  float *values = get_variable(name);
  for (size_t i = 0; i < bytes_of(name) / sizeof(float); i++)
    values[i] = value;
  set_variable(name, values);
}

Snapshot take_snapshot(void) {
  const nncc_model_info *info = nncc_info(instance);
  void **values = NEW_ARRAY(test_arena(), void *, info->variable_count);
  for (int i = 0; i < info->variable_count; i++)
    values[i] = get_variable(info->variables[i]->name);
  return values;
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

const char *changed_since(Snapshot snapshot) {
  const nncc_model_info *info = nncc_info(instance);
  const char **names = NEW_ARRAY(test_arena(), const char *, info->variable_count), *text = "";
  size_t count = 0;
  for (int i = 0; i < info->variable_count; i++)
    if (memcmp(get_variable(info->variables[i]->name), snapshot[i], info->variables[i]->bytes) != 0)
      names[count++] = info->variables[i]->name;
  qsort(names, count, sizeof *names, by_text);
  for (size_t i = 0; i < count; i++)
    text = arena_format(test_arena(), "%s %s", text, names[i]);
  return text;
}

// Numbers

static Type type_of(Half half) { return half.type == NN_F16 ? TYPE_F16 : TYPE_BF16; }
uint16_t bits_of(Half half, float x) { return narrow_to_half(half_format(type_of(half)), x); }
float value_in(Half half, uint16_t bits) { return (float)widen_half(half_format(type_of(half)), bits); }

int draw(int bound) {
  static unsigned short state[3] = {1, 2, 3};
  return (int)(erand48(state) * bound);
}

bool is_same(double a, double b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

void expect_same(double got, double wanted, const char *what, int line) {
  if (!is_same(got, wanted))
    ck_abort_msg("line %d: %s is %a, not %a", line, what, got, wanted);
}

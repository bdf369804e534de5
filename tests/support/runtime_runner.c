// Runs code through the runtime: x86 code on real threads, and GPU code on the simulator. That fails a kernel which
// races, or which touches memory that is not its own or holds nothing.
#include "support/runner.h"

#include "reference/reference.h"
#include "sim/control.h"
#include "support/shell.h"

#include <nncc/runtime.h>

#include <stdlib.h>

struct Instance {
  nncc_model *model;
};

static void expect_success(nncc_status status) {
  if (status != NNCC_OK || nncc_sim_violation_count() > 0) {
    fprintf(stderr, "%s\n", nncc_error());
    abort(); // which prints the program
  }
}

static Instance *create(const Program *program, const char *artifact, Build build) {
  (void)program;
  Instance *instance = NEW(test_arena(), Instance);
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = (uint64_t)build.seed;
  options.threads = build.threads;
  expect_success(nncc_open(artifact, &options, &instance->model));
  return instance;
}

static void destroy(Instance *instance) { nncc_close(instance->model); }

static void get(Instance *instance, const Variable *variable, void *data) {
  if (variable->is_internal) // the runtime leaves it 0 in a single call
    memset(data, 0, dense_bytes(variable->type, &variable->shape, with_rows(0)));
  else
    expect_success(
        nncc_get(instance->model, variable->name, data, dense_bytes(variable->type, &variable->shape, with_rows(0))));
}

static void set(Instance *instance, const Variable *variable, const void *data) {
  if (!variable->is_internal)
    expect_success(
        nncc_set(instance->model, variable->name, data, dense_bytes(variable->type, &variable->shape, with_rows(0))));
}

static int call(Instance *instance, const Graph *function, Sizes sizes, void *const *arguments) {
  int inputs = function->inputs.count;
  nncc_status status =
      nncc_call_with_sizes(instance->model, function->name, sizes.rows, sizes.dynamic, function->sizes->dynamic.count,
                           (const void *const *)arguments, inputs, arguments + inputs, count_public_outputs(function));
  for (int k = 1; status == NNCC_ERROR_FAULT && k <= function->fault_messages.count; k++)
    if (strstr(nncc_error(), function->fault_messages.items[k - 1]))
      return k;
  expect_success(status);
  return 0;
}

const Runner runtime_runner = {create, destroy, get, set, call};

// Runs code through the runtime: x86 code on real threads, other platforms' under their emulators, and GPU code on the
// simulator. That fails a kernel which races, or which touches memory that is not its own or holds nothing.
#include "support/runner.h"

#include "reference/reference.h"
#include "sim/control.h"
#include "support/shell.h"

#include <stdlib.h>

static void expect_success(const Instance *instance, nncc_status status) {
  if (status != NNCC_OK || nncc_sim_violation_count() > 0) {
    fprintf(stderr, "%s\n", instance_error(instance));
    abort(); // which prints the program
  }
}

static void destroy(void *instance) { close_instance(instance); }

static void get(void *instance, const Variable *variable, void *data) {
  if (variable->is_internal) // the runtime leaves it 0 in a single call
    memset(data, 0, dense_bytes(variable->type, &variable->shape, with_rows(0)));
  else
    expect_success(instance, instance_get(instance, variable, data));
}

static void set(void *instance, const Variable *variable, const void *data) {
  if (!variable->is_internal && !variable->value)
    expect_success(instance, instance_set(instance, variable, data));
}

static int call(void *instance, const Graph *function, Sizes sizes, void *const *arguments) {
  nncc_status status = instance_call(instance, function, sizes, arguments);
  for (int k = 1; status == NNCC_ERROR_FAULT && k <= function->fault_messages.count; k++)
    if (strstr(instance_error(instance), function->fault_messages.items[k - 1]))
      return k;
  expect_success(instance, status);
  return 0;
}

const Runner runtime_runner = {destroy, get, set, call};

// The compiled step does all the scaling. The runtime only resets a scaler, and notices one that skips every step.
#include "scaler.h"

#include "core/instance.h"
#include "core/variables.h"
#include "platform/error.h"

#include <inttypes.h>
#include <string.h>

// Monitoring

static bool is_floor(const nncc_abi_scaler *scaler, float scale) {
  return !scaler->dynamic || !(scale > scaler->least_scale);
}

int64_t update_monitor(ScalerMonitor *monitor, const ScalerSnapshot *before, const ScalerSnapshot *after,
                       int64_t steps) {
  // Unsigned, since the application may have set the counter to anything.
  int64_t skipped = (int64_t)((uint64_t)after->skipped_steps - (uint64_t)before->skipped_steps);
  bool has_updated = after->updates != before->updates;
  monitor->stalled_steps =
      !has_updated && is_floor(monitor->scaler, before->scale) ? monitor->stalled_steps + steps : 0;
  monitor->has_skipped = !has_updated && (monitor->has_skipped || skipped > 0);
  monitor->has_never_updated &= !has_updated;
  monitor->scale = after->scale;
  monitor->is_at_floor = is_floor(monitor->scaler, after->scale);
  return skipped;
}

nncc_status report_stall(const nncc_abi_function *function, const ScalerMonitor *monitor, int64_t steps) {
  set_error("%s: training has stalled: optimizer \"%s\" skipped ", function->name, monitor->scaler->name);
  if (steps == 1)
    extend_error("the only step");
  else
    extend_error("%s the last %" PRId64 " steps", monitor->scaler->calls > 1 ? "every update in" : "each of", steps);
  extend_error(
      " because a gradient was not finite, and its loss scale is %s %g; look for NaN or infinity in the inputs "
      "or the parameters, values too large for 16 bits, or a learning rate that is too high",
      monitor->scaler->dynamic ? "at its floor of" : "static at", monitor->scale);
  if (monitor->scale > 1)
    extend_error("; or allow a lower scale");
  return NNCC_ERROR_STALLED;
}

// Resetting

// The scaler whose scale is this variable, or NULL. Going by variables finds each once, though functions share them.
static const nncc_abi_scaler *scaler_of(const nncc_program *program, int variable) {
  for (int f = 0; f < program->function_count; f++)
    for (int s = 0; s < program->functions[f]->scaler_count; s++)
      if (program->functions[f]->scalers[s]->scale == variable)
        return program->functions[f]->scalers[s];
  return NULL;
}

static nncc_status refuse_name(const nncc_program *program, const char *optimizer) {
  set_error("%s has no optimizer \"%s\" with a loss scaler; ", program->name, optimizer);
  int listed = 0;
  for (int v = 0; v < program->variable_count; v++) {
    const nncc_abi_scaler *scaler = scaler_of(program, v);
    if (scaler)
      extend_error("%s %s", listed++ ? "," : "it has", scaler->name);
  }
  if (listed == 0)
    extend_error("none of its losses is computed in mixed precision");
  return NNCC_ERROR_NAME;
}

static nncc_status reset_scaler(nncc_model *model, const nncc_abi_scaler *scaler) {
  const int64_t zero = 0;
  TRY(store_variable(model, scaler->scale, &scaler->initial_scale));
  TRY(store_variable(model, scaler->good_steps, &zero));
  TRY(store_variable(model, scaler->skipped_steps, &zero));
  return store_variable(model, scaler->underflows, &zero);
}

nncc_status nncc_reset_scaler(nncc_model *model, const char *optimizer) {
  REQUIRE(model);
  REQUIRE(optimizer);
  for (int v = 0; v < model->program->variable_count; v++) {
    const nncc_abi_scaler *scaler = scaler_of(model->program, v);
    if (scaler && strcmp(scaler->name, optimizer) == 0)
      return reset_scaler(model, scaler);
  }
  return refuse_name(model->program, optimizer);
}

// Reads nothing past a program's magic number and version until both are known to be ours.
#include "program.h"

#include "platform/error.h"
#include "tensor.h"

#include <inttypes.h>

static nncc_status check_tensor(const nncc_abi_tensor *tensor, const char *origin) {
  if (type_bytes((nncc_type)tensor->type) == 0 || tensor->rank < 0 || tensor->rank > NNCC_ABI_MAX_RANK)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s has a tensor \"%s\" of type %d and rank %d, which this runtime cannot hold",
                origin, tensor->name, tensor->type, tensor->rank);
  return NNCC_OK;
}

static bool is_scalar(const nncc_program *program, int32_t variable, int32_t type) {
  return variable >= 0 && variable < program->variable_count && program->variables[variable]->tensor->type == type &&
         program->variables[variable]->tensor->rank == 0;
}

static nncc_status check_scaler(const nncc_program *program, const nncc_abi_scaler *scaler, const char *origin) {
  if (!is_scalar(program, scaler->scale, NNCC_ABI_F32) || !is_scalar(program, scaler->good_steps, NNCC_ABI_I64) ||
      !is_scalar(program, scaler->skipped_steps, NNCC_ABI_I64) ||
      !is_scalar(program, scaler->underflows, NNCC_ABI_I64) || !is_scalar(program, scaler->steps, NNCC_ABI_I64))
    return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: the loss scaler of %s lacks a variable", origin, scaler->name);
  return NNCC_OK;
}

const BackendEntry *find_backend(const nncc_abi_variant *variant) {
  for (const BackendEntry *entry = backends; entry->backend; entry++)
    if (entry->backend->target == variant->target)
      return entry;
  return NULL;
}

nncc_status check_program(const nncc_program *program, const char *origin) {
  if (program->magic != NNCC_ABI_MAGIC)
    return FAIL(NNCC_ERROR_FORMAT, "%s was not made by nncc: its magic number is %#" PRIx64 ", not %#" PRIx64, origin,
                program->magic, NNCC_ABI_MAGIC);
  if (program->version != NNCC_ABI_VERSION)
    return FAIL(NNCC_ERROR_UNSUPPORTED,
                "%s has ABI version %d, and this runtime takes version %d; compile the model again, with the nncc that "
                "came with this runtime",
                origin, program->version, NNCC_ABI_VERSION);
  if (program->variant_count < 1 || program->function_count < 0 || program->seed_variable < 0 ||
      program->seed_variable >= program->variable_count)
    return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: it lacks code or a seed", origin);
  for (int v = 0; v < program->variable_count; v++)
    TRY(check_tensor(program->variables[v]->tensor, origin));
  for (int f = 0; f < program->function_count; f++) {
    const nncc_abi_function *function = program->functions[f];
    if (function->dynamic_count < 0 || function->dynamic_count > NNCC_ABI_MAX_DYNAMIC)
      return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: %s has %d sizes", origin, function->name, function->dynamic_count);
    for (int a = 0; a < function->input_count + function->output_count; a++)
      TRY(check_tensor(function->arguments[a], origin));
    for (int s = 0; s < function->scaler_count; s++)
      TRY(check_scaler(program, function->scalers[s], origin));
  }
  for (int v = 0; v < program->variant_count; v++) {
    const BackendEntry *entry = find_backend(program->variants[v]);
    if (entry && entry->backend->check)
      TRY(entry->backend->check(program, program->variants[v], origin));
  }
  return NNCC_OK;
}

static nncc_status refuse_variants(const nncc_program *program, const char *origin, int64_t device) {
  set_error("%s cannot run here", origin);
  for (int v = 0; v < program->variant_count; v++) {
    const nncc_abi_variant *variant = program->variants[v];
    const BackendEntry *entry = find_backend(variant);
    extend_error("%s its code for %s needs ", v == 0 ? ":" : ";", variant->cpu);
    if (entry)
      entry->backend->explain(program, variant, device);
    else
      extend_error("a runtime that knows target %d", variant->target);
  }
  return NNCC_ERROR_UNSUPPORTED;
}

nncc_status choose_variant(const nncc_program *program, const char *origin, int64_t device,
                           const nncc_abi_variant **chosen) {
  for (int v = 0; v < program->variant_count; v++) {
    *chosen = program->variants[v];
    const BackendEntry *entry = find_backend(*chosen);
    bool can_run = false;
    if (entry)
      TRY(entry->backend->probe(program, *chosen, device, &can_run));
    if (can_run)
      return NNCC_OK;
  }
  return refuse_variants(program, origin, device);
}

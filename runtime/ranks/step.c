// One step of all the ranks. It runs only if every rank's inputs are good, and if they agree in all that is replicated:
// their variables, their dynamic sizes and their inputs without rows.
#include "common/crc.h"
#include "common/footprint.h"
#include "core/inputs.h"
#include "cuda/gpu.h"
#include "world.h"

#include <stdio.h>
#include <string.h>

size_t staging_offset(const Plan *plan, int argument) {
  size_t offset = 0;
  for (int a = 0; a < argument; a++)
    offset += aligned_bytes(plan->arguments[a].bytes);
  return offset;
}

nncc_status set_hidden(nncc_model *model, const nncc_abi_placement *placement, const void *data, size_t bytes) {
  int64_t count = (int64_t)bytes;
  nncc_tensor_info tensor = {.name = "", .type = NNCC_U8, .rank = 1, .shape = &count, .bytes = bytes};
  Piece piece = first_piece(&tensor);
  return model->backend->set(model, &tensor, &(nncc_abi_placement){placement->offset, {1}, 0, NULL, NULL}, &piece,
                             data);
}

// Variables

static nncc_status hash_variable(nncc_model *model, int variable, char *room, uint64_t *hash) {
  FOR_EACH_PIECE (piece, model->info.variables[variable]) {
    TRY(fetch_piece(model, variable, &piece, room));
    *hash = extend_crc((uint32_t)*hash, room, piece.bytes);
  }
  return NNCC_OK;
}

static nncc_status compare_variables(nncc_model *model, World *world) {
  int count = model->info.variable_count, place = 0;
  TRY(combine_bits(world, world->ranks.is_unchecked, (size_t)count));
  nncc_status status = NNCC_OK;
  for (int v = 0; v < count; v++) {
    world->hashes[v] = 0;
    if (status == NNCC_OK && world->ranks.is_unchecked[v])
      status = hash_variable(model, v, world->piece, &world->hashes[v]);
  }
  TRY(compare_with_first(world, world->hashes, count, &place));
  if (status == NNCC_OK && place >= 0)
    return FAIL(NNCC_ERROR_RANKS,
                "the variable %s differs from rank 0's; every rank must have the same seed, load the same checkpoint "
                "and set the same values",
                model->info.variables[place]->name);
  return status;
}

// Inputs

static bool has_rule(const Plan *plan, int input) {
  for (int r = 0; r < plan->function->rule_count; r++)
    if (plan->function->rules[r]->input == input)
      return true;
  return false;
}

// An idle rank gets a row of zeros. What the host has to read, it fetches from a GPU.
static nncc_status prepare_inputs(nncc_model *model, const Plan *plan, const CallSizes *sizes,
                                  const void *const *inputs, bool is_idle) {
  World *world = world_of(model);
  for (int i = 0; i < plan->function->input_count; i++) {
    const Argument *input = &plan->arguments[i];
    char *room = world->staging + staging_offset(plan, i);
    size_t bytes = bytes_at(input, sizes);
    const void **data = &world->inputs[i];
    *data = is_idle && input->batch_dims ? memset(room, 0, bytes) : inputs[i];
    if (*data && model->variant->device && (!input->batch_dims || has_rule(plan, i)))
      TRY(fetch_from_gpu(model, data, room, bytes));
  }
  TRY(check_present(plan, world->inputs));
  TRY(check_indices(plan, world->inputs, sizes));
  return ensure_fresh_copies(model);
}

// Fills in `hashes`, for the dynamic sizes and then the inputs.
static uint32_t hash_replicated(World *world, const Plan *plan, const CallSizes *sizes) {
  uint64_t *hash = world->hashes;
  for (int s = 0; s < plan->function->dynamic_count; s++)
    *hash++ = (uint64_t)sizes->dynamic[s];
  for (int i = 0; i < plan->function->input_count; i++)
    *hash++ = plan->arguments[i].batch_dims ? 0 : extend_crc(0, world->inputs[i], bytes_at(&plan->arguments[i], sizes));
  return extend_crc(0, world->hashes, (size_t)(hash - world->hashes) * sizeof *hash);
}

static nncc_status compare_replicated(World *world, const Plan *plan) {
  const nncc_abi_function *function = plan->function;
  int place = 0, sizes = function->dynamic_count;
  TRY(compare_with_first(world, world->hashes, sizes + function->input_count, &place));
  if (place < 0)
    return NNCC_OK;
  if (place < sizes)
    return FAIL(NNCC_ERROR_RANKS, "%s: the size %s differs from rank 0's", function->name,
                function->dynamic[place]->name);
  return FAIL(NNCC_ERROR_RANKS, "%s: input %s differs from rank 0's, and must not, as it has no dimension of nn_batch",
              function->name, plan->arguments[place - sizes].tensor->name);
}

// The step

typedef struct {
  int64_t earlier_rows, rows;
  bool has_unchecked, is_replicated;
} Totals;

static Totals add_up(World *world, const Plan *plan) {
  Totals totals = {.is_replicated = true};
  for (int rank = 0; rank < world->count; rank++) {
    const Stance *stance = &world->stances[rank];
    totals.earlier_rows += rank < world->rank ? stance->number : 0;
    totals.rows += stance->number;
    totals.has_unchecked |= stance->flag;
    totals.is_replicated &= stance->hash == world->own.hash;
  }
  world->ranks.is_uneven = totals.rows < world->count * plan->function->max_rows;
  return totals;
}

static nncc_status agree_on_step(nncc_model *model, const Plan *plan, Stance stance, Totals *totals) {
  World *world = world_of(model);
  TRY(confer(world, stance));
  *totals = add_up(world, plan);
  if (plan->function->max_rows && totals->rows == 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: rows is 0 on every rank", plan->function->name);
  if (!totals->is_replicated) {
    stance.status = compare_replicated(world, plan);
    TRY(confer(world, stance));
  }
  if (totals->has_unchecked) {
    stance.status = compare_variables(model, world);
    TRY(confer(world, stance));
    memset(world->ranks.is_unchecked, false, (size_t)model->info.variable_count);
  }
  return NNCC_OK;
}

// A reset, which leaves variables unchecked, has zeroed the state's shard.
static nncc_status set_shard(nncc_model *model, nncc_abi_shard shard, bool may_be_reset) {
  World *world = world_of(model);
  if (!may_be_reset && memcmp(&shard, &world->shard, sizeof shard) == 0)
    return NNCC_OK;
  world->shard = shard;
  return set_hidden(model, model->variant->shard, &shard, sizeof shard);
}

nncc_status step_together(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                          void *const *outputs, int64_t room, nncc_status status) {
  World *world = world_of(model);
  const nncc_abi_function *function = plan->function;
  bool is_idle = function->max_rows && sizes->rows == 0;
  CallSizes own = *sizes;
  own.rows += is_idle;
  status = status == NNCC_OK ? prepare_inputs(model, plan, &own, inputs, is_idle) : status;
  Stance stance = {CALLING,
                   (int32_t)(plan - model->plans),
                   status,
                   .number = sizes->rows,
                   .flag = memchr(world->ranks.is_unchecked, true, (size_t)model->info.variable_count) != NULL,
                   .hash = status == NNCC_OK ? hash_replicated(world, plan, sizes) : 0};
  Totals totals;
  TRY(agree_on_step(model, plan, stance, &totals));

  for (int a = function->input_count; a < plan->argument_count; a++)
    world->outputs[a - function->input_count] =
        is_idle && plan->arguments[a].batch_dims ? NULL : callers_output(plan, outputs, a);
  nncc_abi_shard shard = {(int32_t)totals.earlier_rows, (int32_t)(totals.rows - own.rows),
                          (int32_t)(room - function->max_rows), is_idle};
  status = set_shard(model, shard, totals.has_unchecked);
  status = status == NNCC_OK ? model->backend->step(model, plan, &own, world->inputs, world->outputs) : status;
  if (!world->ranks.is_lost && status != NNCC_OK && status != NNCC_ERROR_FAULT) { // of this rank's GPU alone
    snprintf(world->loss, sizeof world->loss, "rank %d has left the others: %s", world->rank, nncc_error());
    world->ranks.is_lost = true;
  }
  world->ranks.is_spoilt = world->ranks.is_lost;
  return world->ranks.is_lost
             ? FAIL(status == NNCC_ERROR_DEVICE ? status : NNCC_ERROR_RANKS, "%s: %s", function->name, world->loss)
             : status;
}

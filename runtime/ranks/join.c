// Creates and closes the instances of several ranks.
#include "common/arithmetic.h"
#include "core/program.h"
#include "cpu/cpu.h"
#include "cuda/nccl.h"
#include "peers.h"
#include "platform/threads.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

static const double DEFAULT_TIMEOUT = 300; // rank 0 may be saving a large checkpoint

static nncc_status read_timeout(double given, double *timeout) {
  const char *text = given == 0 ? getenv("NNCC_TIMEOUT") : NULL;
  char *end = "";
  *timeout = text ? strtod(text, &end) : given == 0 ? DEFAULT_TIMEOUT : given;
  if (*end || !(*timeout > 0))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s must be a positive number of seconds", text ? "NNCC_TIMEOUT" : "timeout");
  return NNCC_OK;
}

static bool leave(Ranks *ranks) {
  World *world = (World *)ranks;
  bool can_talk = !ranks->is_lost && !is_finalized();
  if (can_talk && !world->departed)
    confer(world, (Stance){.act = CLOSING});
  if (ranks->is_lost)
    return false;
  if (can_talk)
    mpi.Comm_free(&world->comm);
  count_communicators(-1);
  Heap heap = world->heap;
  heap_free(&heap);
  return true;
}

// The instance has a communicator of its own, so that its messages never meet the application's.
static nncc_status create_world(Handle comm, int count, double timeout, World **created) {
  Heap heap = {0};
  World *world = NEW_ARRAY(&heap, World, 1);
  Stance *stances = NEW_ARRAY(&heap, Stance, count);
  if (!world || !stances) {
    heap_free(&heap);
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory for %d ranks", count);
  }
  *world =
      (World){.ranks = {.timeout = timeout, .runner = &ranks_runner}, .count = count, .stances = stances, .heap = heap};
  *created = world;
  count_communicators(1);
  mpi.Comm_rank(comm, &world->rank);
  Handle request = 0;
  TRY(wait_for(world, mpi.Comm_idup(comm, &world->comm, &request), &request));
  mpi.Comm_set_errhandler(world->comm, mpi.ERRORS_RETURN);
  return NNCC_OK;
}

// The ranks on a host take its GPUs in turn, unless each sees only its own; and share the cores that they have in
// common.
static void share_host(const World *world, Creation *creation) {
  int earlier = 0, sharers = 0, gpus = 0;
  for (int rank = 0; rank < world->count; rank++) {
    earlier += rank < world->rank && world->stances[rank].number == world->own.number;
    sharers += world->stances[rank].hash == world->own.hash;
  }
  if (creation->program->variants[0]->device && nncc_device_count(&gpus) == NNCC_OK && gpus > 1)
    creation->options.device += earlier;
  if (creation->options.threads == 0 && !getenv("NNCC_THREADS"))
    creation->most_threads = MIN(creation->most_threads, MAX(usable_cores() / MAX(sharers, 1), 1));
}

static nncc_status compare_programs(World *world, const Creation *creation) {
  uint64_t hash = 0;
  for (int v = 0; v < creation->program->variant_count; v++)
    hash = 31 * hash + creation->program->variants[v]->fingerprint;
  int place = 0;
  TRY(compare_with_first(world, &hash, 1, &place));
  if (place >= 0)
    return FAIL(NNCC_ERROR_RANKS,
                "%s differs from rank 0's artifact; compile the model once, and give every rank that file",
                creation->origin);
  return NNCC_OK;
}

static nncc_status find_usable_variants(const Creation *creation, uint64_t *usable) {
  const nncc_program *program = creation->program;
  TRY(choose_variant(program, creation->origin, creation->options.device, &(const nncc_abi_variant *){NULL}));
  for (int v = 0; v < program->variant_count; v++) {
    bool can_run = false;
    TRY(find_backend(program->variants[v])
            ->backend->probe(program, program->variants[v], creation->options.device, &can_run));
    *usable |= (uint64_t)can_run << v;
  }
  return NNCC_OK;
}

// All run the same code, or their sums over the weights would round differently, and they would drift apart.
static nncc_status agree_on_program(World *world, Creation *creation, nncc_status status) {
  if (status == NNCC_OK && !creation->program->variants[0]->shard)
    status = FAIL(NNCC_ERROR_UNSUPPORTED, "%s cannot run as one of %d ranks; compile it with -data-parallel",
                  creation->origin, world->count);
  TRY(confer(world, (Stance){CREATING, .status = status, .number = identify_host(), .hash = identify_cores()}));
  world->program = creation->program;
  share_host(world, creation);
  uint64_t usable = 0;
  status = compare_programs(world, creation);
  status = status == NNCC_OK ? find_usable_variants(creation, &usable) : status;
  TRY(confer(world, (Stance){CREATING, .status = status, .hash = usable}));
  for (int rank = 0; rank < world->count; rank++)
    usable &= world->stances[rank].hash;
  if (!usable)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s has no code that all the ranks can run; add their least processor to -mcpu",
                creation->origin);
  creation->variant = creation->program->variants[__builtin_ctzll(usable)];
  return NNCC_OK;
}

static nncc_status join(Creation *creation, nncc_status status) {
  Handle comm = 0;
  int count = 0;
  double timeout = 0;
  TRY(read_timeout(creation->options.timeout, &timeout));
  TRY(open_communicator(creation->options.communicator, &comm, &count));
  if (count == 1)
    return status;
  World *world = NULL;
  TRY(create_world(comm, count, timeout, &world));
  status = agree_on_program(world, creation, status);
  if (status == NNCC_OK)
    creation->ranks = &world->ranks;
  else
    leave(&world->ranks);
  return status;
}

static nncc_status allocate_for_steps(World *world, nncc_model *model) {
  size_t bytes = 0;
  for (const Plan *plan = model->plans; plan < model->plans + model->program->function_count; plan++)
    bytes = MAX(bytes, staging_offset(plan, plan->argument_count));
  int variables = model->info.variable_count;
  world->staging = heap_allocate(&world->heap, bytes);
  world->piece = heap_allocate(&world->heap, MOST_PIECE_BYTES);
  world->inputs = NEW_ARRAY(&world->heap, const void *, model->most_arguments + 1);
  world->outputs = NEW_ARRAY(&world->heap, void *, model->most_arguments + 1);
  world->hashes = NEW_ARRAY(&world->heap, uint64_t, MAX(variables, model->most_arguments + NNCC_ABI_MAX_DYNAMIC));
  world->ranks.is_unchecked = NEW_ARRAY(&world->heap, bool, variables);
  if (!world->staging || !world->piece || !world->inputs || !world->outputs || !world->hashes ||
      !world->ranks.is_unchecked)
    return out_of_memory(model->program, model->variant);
  memset(world->ranks.is_unchecked, true, (size_t)variables);
  model->info.rank = world->rank;
  model->info.ranks = world->count;
  return NNCC_OK;
}

static nncc_status adopt(Ranks *ranks, nncc_model *model, nncc_status status) {
  World *world = (World *)ranks;
  status = status == NNCC_OK ? allocate_for_steps(world, model) : status;
  bool is_on_gpu = status == NNCC_OK && model->variant->device;
  NcclId id = {0};
  status = is_on_gpu ? open_nccl(world->rank == 0 ? &id : NULL) : status;
  TRY(confer(world, (Stance){CREATING, .status = status}));
  if (!is_on_gpu) {
    cpu_of(model)->ranks = ranks;
    cpu_of(model)->threading.frame.exchange = exchange_on_cpu;
    return NNCC_OK;
  }
  memcpy(world->message, &id, sizeof id);
  TRY(broadcast(world, world->message, sizeof id, 0));
  memcpy(&id, world->message, sizeof id);
  return confer(world, (Stance){CREATING, .status = connect_gpus(model, id)});
}

static nncc_status step(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs, nncc_status status) {
  return step_together(model, plan, sizes, inputs, outputs, model->info.ranks * plan->function->max_rows, status);
}

static nncc_status decline(Ranks *ranks, nncc_status status) {
  return confer((World *)ranks, (Stance){DECLINING, .status = status});
}

const RanksPart ranks_part = {.join = join, .adopt = adopt, .step = step, .decline = decline, .leave = leave};

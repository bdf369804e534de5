// No call of MPI blocks. Each is polled, so that a rank can give up on one that has gone.
#include "world.h"

#include "common/arithmetic.h"
#include "cpu/cpu.h"
#include "peers.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BYTES_AT_ONCE = 1 << 30, MOST_ERROR_BYTES = 512 };

// Waiting

static nncc_status check_not_lost(const World *world) {
  return world->ranks.is_lost ? FAIL(NNCC_ERROR_RANKS, "%s", world->loss) : NNCC_OK;
}

static void lose(World *world, int error) {
  char text[MOST_ERROR_BYTES] = "";
  world->ranks.is_lost = true;
  if (!error) {
    snprintf(
        world->loss, sizeof world->loss,
        "rank %d waited %g s for the others, so one has died, is cut off or is very slow; NNCC_TIMEOUT sets that time",
        world->rank, world->ranks.timeout);
    return;
  }
  mpi.Error_string(error, text, &(int){0});
  snprintf(world->loss, sizeof world->loss, "rank %d has lost the others: %.*s", world->rank, (int)strcspn(text, "\n"),
           text);
}

// There may be more ranks than cores.
nncc_status wait_for(World *world, int error, Handle *request) {
  int is_done = 0;
  for (double start = read_seconds(); !error && !is_done && read_seconds() - start < world->ranks.timeout;) {
    error = mpi.Test(request, &is_done, mpi.STATUS_IGNORE);
    if (!is_done)
      yield_core();
  }
  if (error || !is_done)
    lose(world, error);
  return check_not_lost(world);
}

nncc_status broadcast(World *world, void *data, size_t bytes, int root) {
  TRY(check_not_lost(world));
  Handle request = 0;
  return wait_for(world, mpi.Ibcast(data, (int)bytes, mpi.BYTE, root, world->comm, &request), &request);
}

nncc_status combine_bits(World *world, void *data, size_t bytes) {
  TRY(check_not_lost(world));
  for (size_t done = 0; done < bytes; done += MOST_BYTES_AT_ONCE) {
    Handle request = 0;
    int count = (int)MIN(bytes - done, MOST_BYTES_AT_ONCE);
    TRY(wait_for(world,
                 mpi.Iallreduce(mpi.IN_PLACE, (char *)data + done, count, mpi.BYTE, mpi.BOR, world->comm, &request),
                 &request));
  }
  return NNCC_OK;
}

// Agreeing

static void describe_stance(const World *world, int rank) {
  static const char *const acts[] = {[CREATING] = "creates its instance", [CALLING] = "calls ",
                                     [RUNNING] = "begins a run of ",      [REPORTING] = "ends a callback of ",
                                     [DECLINING] = "declines a call",     [CLOSING] = "closes its instance"};
  const Stance *stance = &world->stances[rank];
  bool has_function = stance->act == CALLING || stance->act == RUNNING || stance->act == REPORTING;
  extend_error("rank %d %s%s", rank, acts[stance->act],
               has_function ? world->program->functions[stance->function]->name : "");
}

static nncc_status check_in_step(World *world) {
  const Stance *stances = world->stances;
  int other = 0;
  bool is_declined = false;
  for (int rank = world->count - 1; rank >= 0; rank--) {
    world->departed = stances[rank].act == CLOSING ? rank + 1 : world->departed;
    is_declined |= stances[rank].act == DECLINING;
    other = stances[rank].act != stances->act || stances[rank].function != stances->function ? rank : other;
  }
  if (is_declined && !world->departed)
    return NNCC_OK;
  if (!other || world->own.act == CLOSING) // which leaves the message of what led to it
    return NNCC_OK;
  set_error("the ranks must make the same calls, but ");
  describe_stance(world, 0);
  extend_error(" while ");
  describe_stance(world, other);
  return NNCC_ERROR_RANKS;
}

nncc_status confer(World *world, Stance stance) {
  TRY(check_not_lost(world));
  if (world->departed)
    return FAIL(NNCC_ERROR_RANKS, "rank %d has closed its instance", world->departed - 1);
  world->own = stance;
  Handle request = 0;
  TRY(wait_for(world,
               mpi.Iallgather(&world->own, sizeof stance, mpi.BYTE, world->stances, sizeof stance, mpi.BYTE,
                              world->comm, &request),
               &request));
  TRY(check_in_step(world));
  for (int rank = 0; rank < world->count && !world->departed; rank++)
    if (world->stances[rank].status != NNCC_OK) {
      snprintf(world->message, sizeof world->message, "%s", nncc_error());
      TRY(broadcast(world, world->message, sizeof world->message, rank));
      return FAIL((nncc_status)world->stances[rank].status, "on rank %d: %s", rank, world->message);
    }
  return NNCC_OK;
}

nncc_status compare_with_first(World *world, const uint64_t *values, int count, int *place) {
  *place = -1;
  for (int first = 0; first < count; first += COMPARED_AT_ONCE) {
    int part = MIN(count - first, COMPARED_AT_ONCE);
    memcpy(world->compared, values + first, part * sizeof *values);
    TRY(broadcast(world, world->compared, part * sizeof *values, 0));
    for (int i = 0; i < part && *place < 0; i++)
      *place = world->compared[i] != values[first + i] ? first + i : -1;
  }
  return NNCC_OK;
}

// The all-reduces of a step

static void await(World *world, const void *data) {
  for (Pending *pending = world->pending; pending < world->pending + world->pending_count; pending++)
    if (pending->data == data) {
      wait_for(world, 0, &pending->request);
      memmove(pending, pending + 1, (size_t)(world->pending + --world->pending_count - pending) * sizeof *pending);
      return;
    }
}

// MPI makes progress only inside its calls.
static void start(World *world, void *data, int64_t count, Handle type, Handle op) {
  Pending *pending = &world->pending[world->pending_count++];
  *pending = (Pending){data, 0};
  int error = mpi.Iallreduce(mpi.IN_PLACE, data, (int)count, type, op, world->comm, &pending->request);
  error = error ? error : mpi.Test(&pending->request, &(int){0}, mpi.STATUS_IGNORE);
  if (error)
    lose(world, error);
}

// A step cannot be left half way, so after a loss it runs on alone.
void exchange_on_cpu(const nncc_abi_frame *frame, void *data, int64_t count, int32_t type, int32_t action) {
  World *world = (World *)((const Cpu *)frame)->ranks;
  if (!world->ranks.is_lost && (action == NNCC_ABI_AWAIT || world->pending_count == MOST_PENDING))
    await(world, action == NNCC_ABI_AWAIT ? data : world->pending[0].data);
  if (!world->ranks.is_lost && action != NNCC_ABI_AWAIT)
    start(world, data, count,
          type == NNCC_ABI_F32   ? mpi.FLOAT
          : type == NNCC_ABI_I32 ? mpi.INT32_T
                                 : mpi.INT64_T,
          action == NNCC_ABI_START_SUM   ? mpi.SUM
          : action == NNCC_ABI_START_MAX ? mpi.MAX
                                         : mpi.MIN);
}

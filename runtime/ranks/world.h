// The ranks of one instance, and how they keep in step. Before anything that they do together, each says what it is
// about to do and how it has fared. So one rank's failure becomes everyone's, and nobody is left waiting.
#ifndef NNCC_RUNTIME_RANKS_WORLD_H
#define NNCC_RUNTIME_RANKS_WORLD_H

#include "core/instance.h"
#include "mpi.h"

typedef enum { CREATING, CALLING, RUNNING, REPORTING, DECLINING, CLOSING } Act;

typedef struct {
  int32_t act, function, status;
  int32_t flag;
  int64_t number;
  uint64_t hash;
} Stance;

enum { MOST_PENDING = 64, SHARED_MESSAGE_BYTES = 1024, COMPARED_AT_ONCE = 512 };

// An all-reduce that has started.
typedef struct {
  void *data;
  Handle request;
} Pending;

typedef struct {
  Ranks ranks; // first
  const nncc_program *program;
  int rank, count;
  Handle comm;
  int departed;                    // 1 more than a rank that has closed its instance, or 0
  char loss[SHARED_MESSAGE_BYTES]; // why the ranks are lost
  Pending pending[MOST_PENDING];
  int pending_count;

  // What MPI reads and writes must outlast a call that gives up on it.
  Stance own, *stances;
  char message[SHARED_MESSAGE_BYTES];
  uint64_t compared[COMPARED_AT_ONCE];

  char *staging, *piece; // for the arguments of any function, and of a variable
  const void **inputs;
  void **outputs;
  uint64_t *hashes;     // one for each variable, or argument
  nncc_abi_shard shard; // as in the state
  Heap heap;
} World;

static inline World *world_of(const nncc_model *model) { return (World *)model->ranks; }

// world.c. All that returns a status fails once the ranks are lost.

nncc_status wait_for(World *world, int error, Handle *request); // `error` is from the call that made the request
nncc_status broadcast(World *world, void *data, size_t bytes, int root);
nncc_status combine_bits(World *world, void *data, size_t bytes); // by "or"

// Fills in `stances`. Fails if they differ in the act or the function, or else as the first rank that has failed.
nncc_status confer(World *world, Stance stance);

// Gives the place of the first value that differs from rank 0's, or -1.
nncc_status compare_with_first(World *world, const uint64_t *values, int count, int *place);

// nncc_abi_frame's `exchange`.
void exchange_on_cpu(const nncc_abi_frame *frame, void *data, int64_t count, int32_t type, int32_t action);

// step.c

// One step, in which the largest batch of all the ranks together has `room` rows.
nncc_status step_together(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                          void *const *outputs, int64_t room, nncc_status status);

size_t staging_offset(const Plan *plan, int argument);
nncc_status set_hidden(nncc_model *model, const nncc_abi_placement *placement, const void *data, size_t bytes);

// fit.c

extern const struct Runner ranks_runner;

#endif

// Many instances as the blocks of one launch. All their work goes on the stream of the first, the leader, and through
// its mirrors, so that the copies and waits are as few as for one instance.
#ifndef NNCC_RUNTIME_CUDA_GROUP_H
#define NNCC_RUNTIME_CUDA_GROUP_H

#include "gpu.h"

static inline Gpu *leader_of(const Group *group) { return gpu_of(group->models[0]); }

// Only a persistent kernel leaves the rest of the grid to other instances.
static inline bool runs_as_blocks(const Group *group, int function) {
  return leader_of(group)->code.functions[function].abi->loops;
}

// Does the work with the leader's context current, after all that the active members had queued. A failure is that of
// every member that is still active.
typedef nncc_status GroupWork(Group *group, const void *context);
void work_together(Group *group, GroupWork *work, const void *context);

// Its contents are lost. The leader must be idle.
nncc_status reserve_mirror(Gpu *leader, Mirror *mirror, size_t bytes, bool is_pinned);
void free_mirror(Mirror *mirror);

// Where the buffers that the active members have on the host lie in a mirror. An input that a member shares with the
// one before it is there once.
typedef struct {
  int function;
  const CallSizes *sizes;
  Mirror *mirror;
  size_t input_bytes, output_bytes;
  size_t outputs_at; // the inputs are at the start
} Packing;

// Locates the members' buffers, and works out the sizes and each member's `offsets`.
void plan_packing(Group *group, Packing *packing);
// Copies the inputs to the pinned memory, or without that queues their uploads.
nncc_status pack_inputs(const Group *group, const Packing *packing);

size_t packed_offset(const Packing *packing, const nncc_model *model, int argument); // if it is on the host
CUdeviceptr packed_address(const Packing *packing, const nncc_model *model, int argument);

// A slot is an nncc_abi_instance and its run.
static inline size_t slot_bytes(const Plan *plan) {
  return padded(sizeof(nncc_abi_instance) + sizeof(nncc_abi_run) + plan->argument_count * sizeof(nncc_abi_port));
}

static inline nncc_abi_run *run_in_slot(char *slot) { return (nncc_abi_run *)(slot + sizeof(nncc_abi_instance)); }

// One block for each active member, whose slots are at this address in their order.
nncc_status launch_blocks(const Group *group, int function, CUdeviceptr slots);

// The back end's `step_many`.
void call_many_on_gpu(Group *group, int function, const CallSizes *sizes);

#endif

// A launch under construction, and where it finds its buffers.
#ifndef NNCC_TARGET_NVPTX_LAUNCH_H
#define NNCC_TARGET_NVPTX_LAUNCH_H

#include "codegen/deduplicate.h"
#include "codegen/target.h"
#include "target/nvptx/forms.h"

// The launches of a loop's body, from `first` up to `end`.
typedef struct {
  int first, end;
  const Node *loop;
} LaunchLoop;

typedef LIST(LaunchLoop) LaunchLoops; // by their first launch, and the outer first

// nncc_abi_sequence, before it is linked.
typedef struct {
  LIST(nncc_abi_launch) launches;
  LaunchLoops repeats;
  bool loops, may_overlap;
  int64_t cycles;
} Sequence;

typedef struct LaunchPlan LaunchPlan;
typedef struct SharedCode SharedCode;

// What all the launches of a module share.
typedef struct {
  Ir *ir;
  const Schedule *schedule;
  const Gpu *gpu;
  LLVMValueRef *tables; // by the buffer's id
  DistinctFunctions kernels;
  Map codes; // of bundles
  LIST(SharedCode *) shared_codes;
  Map launch_codes;    // their places in that list
  int kernels_written; // in launches, after sharing
} Module;

// Offsets in bytes. A routine's arguments follow its own scratch.
typedef struct {
  int64_t *arguments; // in scratch, by index
  int64_t scratch_bytes;

  // In shared memory, for a persistent routine.
  int64_t *variables;    // by index, or NONE
  int64_t shared_from;   // scratch from here on is in shared memory,
  int64_t shared_window; // at this offset
} Addresses;

typedef struct {
  const Module *module;
  Ir *ir;
  const Routine *routine;
  const Addresses *addresses;
  int threads; // in a block
  LLVMValueRef state, scratch, run, argument, rows;
} Launch;

Addresses place_arguments(Arena *arena, const Routine *routine);
Launch begin_launch(const Module *module, const Routine *routine, const Addresses *addresses, const char *name,
                    int blocks_at_once);
// Loads the run's dynamic sizes, as i32s. Those that the routine lacks are 0.
void load_dynamic_sizes(const Launch *launch, LLVMValueRef dynamic[MAX_DYNAMIC]);

LLVMValueRef argument_address(const Launch *launch, const Argument *argument);
LLVMValueRef buffer_address(const Launch *launch, const Buffer *buffer);

// In state, in scratch or in its table.
int64_t buffer_offset(const Addresses *addresses, const Buffer *buffer);

// launch_plan.c, sequence.c and persistent.c

// Routines share code, so plan them all before emitting any.
const LaunchPlan *plan_launches(Module *module, const Routine *routine, const Addresses *addresses);
Sequence emit_launches(Module *module, const LaunchPlan *plan);
Sequence emit_persistent(const Module *module, const Routine *routine, Addresses *addresses);

#endif

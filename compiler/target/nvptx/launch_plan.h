// Which launch does each part of a routine's work.
#ifndef NNCC_TARGET_NVPTX_LAUNCH_PLAN_H
#define NNCC_TARGET_NVPTX_LAUNCH_PLAN_H

#include "target/nvptx/bundles.h"

enum { MAX_BUNDLES = 64 }; // in a kernel, as LLVM's time grows faster than a function's size

typedef enum {
  FINISH_LATER,
  FINISH_BESIDE,  // the bundles, in blocks of its own
  FINISH_IN_TAIL, // after its kernels
} Finish;

// In this order. Any part may be absent.
typedef struct {
  bool starts;        // it copies the inputs in, and checks them
  BundleList bundles; // side by side: a horizontal group, or a part of a wide one
  BundleList tail;    // one after another, in the block that ends last
  Finish finish;      // where it copies the outputs out, and moves the run on

  const Kernel *call; // for cuBLASLt, in place of all those

  SharedCode *code;
  int first_word; // in its table
} LaunchWork;

struct LaunchPlan {
  const Routine *routine;
  const Addresses *addresses;
  LIST(LaunchWork) launches;
  LaunchLoops repeats;
};

int64_t count_starting_blocks(const Routine *routine); // the last of which checks the inputs
int64_t count_finishing_blocks(const Routine *routine);

// All but those that start the step.
int64_t count_working_blocks(const Routine *routine, const LaunchWork *work);

// That a multiprocessor can hold.
int count_blocks_at_once(const LaunchWork *work);

#endif

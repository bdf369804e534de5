// What the core and the back ends know of an instance that is one of several ranks. ../ranks/ has the rest.
#ifndef NNCC_RUNTIME_CORE_RANKS_H
#define NNCC_RUNTIME_CORE_RANKS_H

#include "core/sizes.h"

typedef struct {
  double timeout;     // seconds
  bool *is_unchecked; // for each variable: it was set since the ranks last compared it
  bool is_uneven;     // in this step, some rank has less than a full batch
  bool is_lost;       // a rank has failed to answer, and MPI or NCCL may still write to the instance's memory
  bool is_spoilt;     // that was in the middle of a step
  const struct Runner *runner;
} Ranks;

// An instance that is being created.
typedef struct {
  const nncc_program *program;
  const char *origin; // for messages
  nncc_options options;
  int most_threads;
  const nncc_abi_variant *variant;
  Ranks *ranks; // NULL if it is alone
} Creation;

// Each takes how this rank has fared so far, and gives a status that all the ranks share.
typedef struct {
  // With several ranks, this also chooses the variant, the GPU and the most threads.
  nncc_status (*join)(Creation *creation, nncc_status status);
  nncc_status (*adopt)(Ranks *ranks, nncc_model *model, nncc_status status); // the model may be NULL after a failure
  nncc_status (*step)(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                      void *const *outputs, nncc_status status);
  nncc_status (*decline)(Ranks *ranks, nncc_status status);
  bool (*leave)(Ranks *ranks); // false if they are lost
} RanksPart;

extern const RanksPart ranks_part;

#endif

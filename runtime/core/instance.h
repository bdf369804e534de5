// What an nncc_model holds. Apart from what depends on the size of a run, all of it is allocated at creation.
#ifndef NNCC_RUNTIME_CORE_INSTANCE_H
#define NNCC_RUNTIME_CORE_INSTANCE_H

#include "group.h"
#include "parts.h"
#include "platform/error.h"
#include "ranks.h"
#include "variables.h"

#include <inttypes.h>

// What checkpoints keep with an instance.
typedef struct {
  bool allows_not_finite;
  struct json_t *notes;                     // NULL, or an object of strings
  void (*free_notes)(struct json_t *notes); // comes with them, as only checkpoints link to Jansson
  char conflict[512];                       // the position's
  nncc_load_report report;                  // of the latest load
  Heap report_heap;
} CheckpointState;

struct nncc_model {
  nncc_abi_model_head head;
  const nncc_program *program;
  const nncc_abi_variant *variant;
  const Backend *backend;
  const struct Runner *runner;
  void *backend_data;
  Plan *plans;                      // one for each function
  int most_arguments, most_scalers; // of any of them
  int most_threads;                 // that its memory has room for
  struct Fit *fit;
  Ranks *ranks;    // NULL if it is alone
  int active_runs; // of nncc_fit and nncc_evaluate
  uint64_t seed;   // a copy of the variable
  bool has_stale_copies;
  // NULL, or for each variable whether a load that failed half way was to set it. While any was, the copies are stale.
  bool *is_unfinished;
  Member member;
  nncc_model_info info;
  int *by_name; // the indices of its variables, sorted
  bool has_tied_keys;
  CheckpointState checkpoint;
  void *library; // from nncc_open
  Heap heap;
};

static inline Member *member_of(const Group *group, int place) { return &group->models[place]->member; }

#define FOR_EACH_ACTIVE(place, group)                                                                                  \
  for (int place = 0; place < (group)->count; place++)                                                                 \
    if (member_of(group, place)->is_active)

// Must come before steps. It is put off until then so that setting many variables costs one refresh.
static inline nncc_status ensure_fresh_copies(nncc_model *model) {
  if (!model->has_stale_copies)
    return NNCC_OK;
  TRY(check_all_loaded(model));
  nncc_status status = model->backend->refresh(model);
  model->has_stale_copies = status != NNCC_OK;
  return status;
}

// Says that the host has no memory for the instance.
static inline nncc_status out_of_memory(const nncc_program *program, const nncc_abi_variant *variant) {
  return FAIL(NNCC_ERROR_RESOURCE,
              "out of memory for an instance of %s, with %" PRId64 " bytes of state and %" PRId64 " of scratch",
              program->name, variant->state_bytes, variant->scratch_bytes);
}

#endif

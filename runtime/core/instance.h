// What an nncc_model holds. Apart from what depends on the size of a run, all of it is allocated at creation.
#ifndef NNCC_RUNTIME_CORE_INSTANCE_H
#define NNCC_RUNTIME_CORE_INSTANCE_H

#include "backend.h"
#include "fit/shuffle.h"

// What checkpoints keep with an instance.
typedef struct {
  bool allows_not_finite;
  struct json_t *notes;                     // NULL, or an object of strings
  void (*free_notes)(struct json_t *notes); // comes with them, as only checkpoints link to Jansson
  char conflict[512];                       // the position's
  nncc_load_report report;                  // of the latest load
  Heap report_heap;
} Archive;

struct nncc_model {
  nncc_abi_model_head head;
  const nncc_program *program;
  const nncc_abi_variant *variant;
  const Backend *backend;
  struct Cpu *cpu; // the back end's own; the other is NULL
  struct Gpu *gpu;
  Plan *plans;                      // one for each function
  int most_arguments, most_scalers; // of any of them
  Run *fit, *evaluation;
  Run *bookmark;          // a copy of `fit` as of its last report, or what a checkpoint held
  nncc_position position; // describes that; its function is NULL if there is none
  uint64_t seed;          // a copy of the variable
  bool has_stale_copies;
  Shuffler shuffler;
  nncc_model_info info;
  int *by_name; // the indices of its variables, sorted
  Archive archive;
  void *library; // from nncc_open
  Heap heap;
};

// Must come before steps. It is put off until then so that setting many variables costs one refresh.
static inline nncc_status ensure_fresh_copies(nncc_model *model) {
  if (!model->has_stale_copies)
    return NNCC_OK;
  nncc_status status = model->backend->refresh(model);
  model->has_stale_copies = status != NNCC_OK;
  return status;
}

// Says that the host has no memory for the instance.
nncc_status out_of_memory(const nncc_program *program, const nncc_abi_variant *variant);

#endif

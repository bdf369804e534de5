// The CPU back end's part of an instance.
#ifndef NNCC_RUNTIME_CPU_CPU_H
#define NNCC_RUNTIME_CPU_CPU_H

#include "core/instance.h"
#include "fit/scaler.h"
#include "openblas.h"
#include "parallel.h"
#include "system.h"

typedef struct Cpu {
  Threading threading;       // with the frame, and in that the state and the scratch
  void **buffers;            // the frame's arguments
  int32_t fault;             // 0 between steps
  ScalerSnapshot *snapshots; // of a run's scalers, before the current step
  OpenblasScope openblas;    // has no library unless the functions call it
  Ranks *ranks;              // for the frame's `exchange`
} Cpu;

static inline Cpu *cpu_of(const nncc_model *model) { return model->backend_data; }

static inline char *variable_data(const nncc_model *model, int variable) {
  return (char *)cpu_of(model)->threading.frame.state + model->variant->placements[variable]->offset;
}

// Roughly, so that the times of calls at different sizes can be compared.
static inline double amount_of_work(const CallSizes *sizes) {
  double work = sizes->rows ? (double)sizes->rows : 1;
  for (int s = 0; s < NNCC_ABI_MAX_DYNAMIC; s++)
    work *= sizes->dynamic[s] ? (double)sizes->dynamic[s] : 1;
  return work;
}

// Runs the generated code, and gives its fault or 0. The buffers are as nncc_abi_frame asks, and the float mode is
// the step's.
static inline int32_t execute(Cpu *cpu, const Plan *plan, const CallSizes *sizes) {
  cpu->buffers[plan->argument_count] = &cpu->fault;
  nncc_abi_frame *frame = &cpu->threading.frame;
  if (frame->rows != sizes->rows) // a store would evict the cache line from the workers' cores
    frame->rows = sizes->rows;
  for (int s = 0; s < plan->function->dynamic_count; s++)
    if (frame->dynamic[s] != sizes->dynamic[s])
      frame->dynamic[s] = sizes->dynamic[s];
  if (cpu->openblas.library)
    enter_openblas(&cpu->openblas);
  if (MAX_THREADS > 1 && plan->tuner && !plan->tuner->is_serial && !cpu->threading.alone)
    run_tuned(&cpu->threading, plan->entry, plan->tuner, amount_of_work(sizes));
  else
    run_entry(&cpu->threading, plan->entry);
  if (cpu->openblas.library)
    leave_openblas(&cpu->openblas);
  int32_t fault = cpu->fault;
  cpu->fault = 0;
  return fault;
}

// The back end's `step`.
nncc_status call_on_cpu(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs);
void call_many_on_cpu(Group *group, int function, const CallSizes *sizes); // and its `step_many`

extern const Backend cpu_backend;
extern const struct Runner cpu_runner; // in fit.c, which only a build with fit/ needs

#endif

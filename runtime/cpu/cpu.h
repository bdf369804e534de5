// The x86 back end's part of an instance.
#ifndef NNCC_RUNTIME_CPU_CPU_H
#define NNCC_RUNTIME_CPU_CPU_H

#include "core/instance.h"
#include "openblas.h"
#include "pool.h"

typedef struct Cpu {
  Pool pool;         // with the frame, and in that the state and the scratch
  void **buffers;    // the frame's arguments
  int32_t fault;     // 0 between steps
  Reading *readings; // of a run's scalers, before the step in hand
  Visit openblas;    // has no library unless the functions call it
} Cpu;

static inline char *variable_data(const nncc_model *model, int variable) {
  return (char *)model->cpu->pool.frame.state + model->variant->placements[variable]->offset;
}

// Runs the generated code, and gives its fault or 0. The buffers are as nncc_abi_frame asks, and the float mode is
// the step's.
static inline int32_t execute(Cpu *cpu, const Plan *plan, int64_t rows) {
  cpu->buffers[plan->argument_count] = &cpu->fault;
  if (cpu->pool.frame.rows != rows) // a store would take the line from the workers
    cpu->pool.frame.rows = rows;
  if (cpu->openblas.library)
    enter_openblas(&cpu->openblas);
  if (plan->gauge && !plan->gauge->is_needless)
    run_gauged(&cpu->pool, plan->entry, plan->gauge);
  else
    plan->entry(&cpu->pool.frame);
  if (cpu->openblas.library)
    leave_openblas(&cpu->openblas);
  int32_t fault = cpu->fault;
  cpu->fault = 0;
  return fault;
}

// The rows of x86_backend that have files of their own.
nncc_status call_on_cpu(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs);
nncc_status take_cpu_steps(nncc_model *model, Run *run, int64_t count);

#endif

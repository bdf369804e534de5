// nncc_fit and nncc_evaluate on a GPU.
#include "cuda/buffers.h"
#include "cuda/context.h"
#include "cuda/group.h"
#include "dataset.h"
#include "group_steps.h"
#include "steps.h"

static nncc_status begin_run(nncc_model *model, Run *run) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), prepare_dataset(model, run));
}

static nncc_status take_steps(nncc_model *model, Run *run, int64_t count) {
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), take_gpu_steps(model, run, count));
}

// Where the block cannot be freed now, the next run frees it, or nncc_close does.
static void end_run(nncc_model *model, Run *run) {
  Gpu *gpu = gpu_of(model);
  CUdeviceptr *block = &dataset_of(model, run)->block;
  if (push_context(gpu) != CUDA_SUCCESS)
    return;
  // It is busy after a failure, or with steps that the last callback queued.
  if (!gpu->queue.is_busy || drain(&gpu->queue))
    free_on_device(block);
  pop_context(gpu);
}

// Instances that cannot be blocks take turns. Without a callback a turn is the whole run, so the device has to hold the
// data of only one at a time.

static void begin_runs(Group *group, RunKind kind) {
  if (runs_as_blocks(group, group->function)) {
    work_together(group, check_group_arrays, &kind);
    return;
  }
  FOR_EACH_ACTIVE (place, group) {
    Run *run = run_of(group, place, kind);
    if (run->job.options.callback)
      settle(group, place, begin_run(group->models[place], run));
  }
}

static nncc_status take_turn(nncc_model *model, Run *run) {
  if (run->job.options.callback)
    return take_steps(model, run, steps_until_report(run));
  nncc_status status = begin_run(model, run);
  if (status == NNCC_OK)
    status = take_steps(model, run, steps_until_report(run));
  end_run(model, run);
  return status;
}

static void take_steps_many(Group *group, RunKind kind) {
  if (runs_as_blocks(group, group->function)) {
    work_together(group, take_group_steps, &kind);
    return;
  }
  FOR_EACH_ACTIVE (place, group)
    settle_run(group, place, kind, take_turn(group->models[place], run_of(group, place, kind)));
}

const Runner cuda_runner = {.begin_run = begin_run,
                            .take_steps = take_steps,
                            .end_run = end_run,
                            .begin_runs = begin_runs,
                            .take_steps_many = take_steps_many};

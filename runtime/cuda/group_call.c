// One step of many instances. As blocks, they have one mirror of [inputs][slots][outputs]: one copy takes the inputs
// and the slots over, and one brings the slots and the outputs back. Otherwise each queues its step on its own stream,
// where the card can overlap them, before any is waited for.
#include "buffers.h"
#include "core/inputs.h"
#include "core/step.h"
#include "group.h"

#include <string.h>

typedef struct {
  int function;
  const CallSizes *sizes;
} GroupCall;

static const Plan *plan_at(const Group *group, int place, const GroupCall *call) {
  return &group->models[place]->plans[call->function];
}

// As blocks

static void fill_slot(char *slot, const nncc_model *model, const Packing *packing) {
  const Gpu *gpu = gpu_of(model);
  const Plan *plan = &model->plans[packing->function];

  *(nncc_abi_instance *)slot = (nncc_abi_instance){.state = gpu->state, .scratch = gpu->scratch};
  nncc_abi_run *run = run_in_slot(slot);
  *run = run_with_sizes(packing->sizes);
  run->check = has_indices_on_device(gpu, plan);
  for (int a = 0; a < plan->argument_count; a++)
    ports_of(run)[a] = (nncc_abi_port){.address = packed_address(packing, model, a)};
}

static nncc_status complete_step(const nncc_abi_run *run, const nncc_model *model, const Packing *packing) {
  Gpu *gpu = gpu_of(model);
  const Plan *plan = &model->plans[packing->function];
  if (run->status == NNCC_ABI_REFUSED) {
    TRY(check_indices_on_device(gpu, plan, packing->sizes));
    return report_refusal(plan);
  }
  for (int a = plan->function->input_count; a < plan->argument_count; a++)
    if (gpu->on_host[a])
      memcpy((void *)gpu->on_host[a], packing->mirror->pinned + packed_offset(packing, model, a),
             bytes_at(&plan->arguments[a], packing->sizes));
  return run->status ? report_fault(plan, run->status) : NNCC_OK;
}

static nncc_status step_as_blocks(Group *group, const void *context) {
  const GroupCall *call = context;
  Gpu *leader = leader_of(group);
  Mirror *mirror = &leader->group_steps;
  Packing packing = {.function = call->function, .sizes = call->sizes, .mirror = mirror};
  plan_packing(group, &packing);
  FOR_EACH_ACTIVE (place, group)
    settle(group, place,
           check_indices(plan_at(group, place, call), gpu_of(group->models[place])->on_host, call->sizes));
  size_t stride = slot_bytes(plan_at(group, 0, call)), slots = packing.input_bytes;
  packing.outputs_at = slots + count_active(group) * stride;
  size_t end = packing.outputs_at + packing.output_bytes;
  if (count_active(group) == 0)
    return NNCC_OK;

  TRY(reserve_mirror(leader, mirror, end, true));
  TRY(pack_inputs(group, &packing));
  size_t block = 0;
  FOR_EACH_ACTIVE (place, group)
    fill_slot(mirror->pinned + slots + block++ * stride, group->models[place], &packing);
  TRY(upload(&leader->queue, mirror->device, mirror->pinned, packing.outputs_at));
  TRY(launch_blocks(group, call->function, mirror->device + slots));
  TRY(download(&leader->queue, mirror->pinned + slots, mirror->device + slots, end - slots));
  TRY(finish_work(&leader->queue));

  block = 0;
  FOR_EACH_ACTIVE (place, group)
    settle(group, place,
           complete_step(run_in_slot(mirror->pinned + slots + block++ * stride), group->models[place], &packing));
  return NNCC_OK;
}

// On their own streams

static nncc_status queue_step(nncc_model *model, const Plan *plan, const CallSizes *sizes) {
  Gpu *gpu = gpu_of(model);
  bool is_async = gpu->is_async;
  gpu->queued_results = gpu->queue.results;
  gpu->queue.results = (CallResults){0};
  gpu->is_async = true;
  nncc_status status = call_on_gpu(model, plan, sizes, model->member.inputs, model->member.outputs);
  gpu->is_async = is_async;
  if (status != NNCC_OK)
    gpu->queue.results = gpu->queued_results;
  return status;
}

static nncc_status await_step(Gpu *gpu, const Plan *plan, const CallSizes *sizes) {
  nncc_status status = wait_for_calls(&gpu->queue, false);
  gpu->queue.results = gpu->queued_results;
  if (status == NNCC_ERROR_ARGUMENT) // the inputs are as the device saw them, so the host can name the element
    TRY(check_indices_on_device(gpu, plan, sizes));
  return status;
}

static nncc_status step_on_streams(Group *group, const void *context) {
  const GroupCall *call = context;
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, queue_step(group->models[place], plan_at(group, place, call), call->sizes));
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, await_step(gpu_of(group->models[place]), plan_at(group, place, call), call->sizes));
  return NNCC_OK;
}

void call_many_on_gpu(Group *group, int function, const CallSizes *sizes) {
  work_together(group, runs_as_blocks(group, function) ? step_as_blocks : step_on_streams,
                &(GroupCall){function, sizes});
}

// What steps and runs of many instances share: the leader's stream and mirrors, the packing of buffers, and the launch.
#include "group.h"

#include "buffers.h"
#include "context.h"

#include <string.h>

// Working together

// A stream of the application's may have work that fills the member's buffers, of which the queue knows nothing.
static nncc_status catch_up(Gpu *gpu, const Gpu *leader) {
  TRY(check_stream(gpu));
  bool is_own = gpu->queue.stream == gpu->own_stream, leader_is_own = leader->queue.stream == leader->own_stream;
  gpu->queue.is_busy |= gpu->queue.stream != leader->queue.stream && !(is_own && leader_is_own);
  if (is_own && !leader_is_own) // only work on its own stream follows the default one, and each step sets the run anew
    TRY(CUDA(cuMemsetD8Async, gpu->run, 0, 1, gpu->queue.stream));
  return finish_work(&gpu->queue);
}

static nncc_status work_in_context(Group *group, GroupWork *work, const void *context) {
  Gpu *leader = leader_of(group);
  TRY(finish_work(&leader->queue));
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, catch_up(gpu_of(group->models[place]), leader));
  nncc_status status = count_active(group) > 0 ? work(group, context) : NNCC_OK;
  if (status != NNCC_OK) // or a member's next call, on its own stream, might overtake what has been queued here
    drain(&leader->queue);
  return status;
}

void work_together(Group *group, GroupWork *work, const void *context) {
  nncc_status status = begin_work(leader_of(group));
  if (status == NNCC_OK)
    status = leave(leader_of(group), work_in_context(group, work, context));
  settle_active(group, status);
}

// Mirrors

void free_mirror(Mirror *mirror) {
  free_on_device(&mirror->device);
  if (mirror->pinned)
    driver.cuMemFreeHost(mirror->pinned);
  *mirror = (Mirror){0};
}

static nncc_status pin_mirror(Mirror *mirror, size_t bytes) {
  void *pinned = NULL;
  CUresult result = driver.cuMemHostAlloc(&pinned, bytes, 0);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory: the driver cannot pin %zu bytes of the host's", bytes);
  TRY(check_result("cuMemHostAlloc", result));
  mirror->pinned = pinned;
  return NNCC_OK;
}

nncc_status reserve_mirror(Gpu *leader, Mirror *mirror, size_t bytes, bool is_pinned) {
  if (bytes <= mirror->bytes)
    return NNCC_OK;
  free_mirror(mirror);
  TRY(allocate_on_device(leader, "the data of many instances; give fewer instances or rows at a time", bytes,
                         &mirror->device));
  if (is_pinned)
    TRY(pin_mirror(mirror, bytes));
  // Downloads take in the gaps between outputs, which a checker of uninitialised memory would report.
  leader->queue.is_busy = true;
  TRY(CUDA(cuMemsetD8Async, mirror->device, 0, bytes, leader->queue.stream));
  mirror->bytes = bytes;
  return NNCC_OK;
}

// Packing

static bool shares_input(const Gpu *gpu, const Gpu *before, const Plan *plan, int argument) {
  return before && argument < plan->function->input_count && gpu->on_host[argument] == before->on_host[argument];
}

// It stops at a size that no GPU has, and that can still be added to.
static size_t add_bytes(size_t used, size_t bytes) { return MIN(used + padded(bytes), SIZE_MAX / 4); }

void plan_packing(Group *group, Packing *packing) {
  const Gpu *before = NULL;
  FOR_EACH_ACTIVE (place, group) {
    nncc_model *model = group->models[place];
    Gpu *gpu = gpu_of(model);
    const Plan *plan = &model->plans[packing->function];
    settle(group, place, locate_arguments(gpu, plan, model->member.inputs, model->member.outputs));
    for (int a = 0; model->member.is_active && a < plan->argument_count; a++) {
      size_t *used = a < plan->function->input_count ? &packing->input_bytes : &packing->output_bytes;
      bool is_shared = shares_input(gpu, before, plan, a);
      gpu->offsets[a] = is_shared ? before->offsets[a] : *used;
      if (gpu->on_host[a] && !is_shared)
        *used = add_bytes(*used, bytes_at(&plan->arguments[a], packing->sizes));
    }
    before = model->member.is_active ? gpu : before;
  }
  packing->outputs_at = packing->input_bytes;
}

nncc_status pack_inputs(const Group *group, const Packing *packing) {
  const Mirror *mirror = packing->mirror;
  const Gpu *before = NULL;
  FOR_EACH_ACTIVE (place, group) {
    const Gpu *gpu = gpu_of(group->models[place]);
    const Plan *plan = &group->models[place]->plans[packing->function];
    for (int a = 0; a < plan->function->input_count; a++) {
      // The offsets differ if a member between the two has failed since they were planned.
      if (!gpu->on_host[a] || (shares_input(gpu, before, plan, a) && gpu->offsets[a] == before->offsets[a]))
        continue;
      size_t bytes = bytes_at(&plan->arguments[a], packing->sizes);
      if (mirror->pinned)
        memcpy(mirror->pinned + gpu->offsets[a], gpu->on_host[a], bytes);
      else
        TRY(upload(&leader_of(group)->queue, mirror->device + gpu->offsets[a], gpu->on_host[a], bytes));
    }
    before = gpu;
  }
  return NNCC_OK;
}

size_t packed_offset(const Packing *packing, const nncc_model *model, int argument) {
  bool is_input = argument < model->plans[packing->function].function->input_count;
  return (is_input ? 0 : packing->outputs_at) + gpu_of(model)->offsets[argument];
}

CUdeviceptr packed_address(const Packing *packing, const nncc_model *model, int argument) {
  return gpu_of(model)->on_host[argument] ? packing->mirror->device + packed_offset(packing, model, argument)
                                          : (uintptr_t)gpu_of(model)->on_device[argument];
}

// Launching

nncc_status launch_blocks(const Group *group, int function, CUdeviceptr slots) {
  Gpu *leader = leader_of(group);
  const Sequence *sequence = &leader->code.functions[function];
  const nncc_abi_launch *launch = sequence->abi->launches[0];
  int32_t stride = (int32_t)slot_bytes(&group->models[0]->plans[function]);
  int32_t unknown_rows = 0;
  void *parameters[] = {&leader->state, &leader->scratch, &slots, &stride, &unknown_rows};
  leader->queue.is_busy = true;
  nncc_status status = CUDA(cuLaunchKernel, sequence->kernels[0], count_active(group), 1, 1, launch->threads, 1, 1,
                            launch->shared_bytes, leader->queue.stream, parameters, NULL);
  if (status != NNCC_OK)
    extend_error(", launching %s", launch->kernel);
  return status;
}

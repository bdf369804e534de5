// The driver is asked about every buffer at every call: an address that was the host's may be the device's next time.
#include "buffers.h"

#include "core/inputs.h"
#include "core/tensor.h"

nncc_status allocate_on_device(const Gpu *gpu, const char *what, size_t bytes, CUdeviceptr *address) {
  CUdeviceptr allocated = 0;
  CUresult result = driver.cuMemAlloc_v2(&allocated, bytes ? bytes : padded(1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return FAIL(NNCC_ERROR_RESOURCE, "out of memory on GPU %d for %zu bytes of %s", gpu->number, bytes, what);
  TRY(check_result("cuMemAlloc_v2", result));
  *address = allocated;
  return NNCC_OK;
}

void free_on_device(CUdeviceptr *address) {
  if (*address)
    driver.cuMemFree_v2(*address);
  *address = 0;
}

nncc_status locate(const Gpu *gpu, const void *data, int *number) {
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, is_managed = 0;
  int owner = 0;
  void *values[] = {&type, &is_managed, &owner};
  TRY(CUDA(cuPointerGetAttributes, 3, attributes, values, (uintptr_t)data));
  *number = is_managed ? gpu->number : type == CU_MEMORYTYPE_DEVICE ? owner : ON_HOST;
  return NNCC_OK;
}

static nncc_status locate_argument(Gpu *gpu, const Plan *plan, int a, const void *data) {
  const nncc_tensor_info *tensor = plan->arguments[a].tensor;
  const char *function = plan->function->name, *kind = tensor->role == NNCC_ROLE_INPUT ? "input" : "output";
  int number = ON_HOST;
  if (data)
    TRY(locate(gpu, data, &number));
  gpu->on_host[a] = number == ON_HOST ? data : NULL;
  gpu->on_device[a] = number == ON_HOST ? NULL : data;
  if (number == ON_HOST)
    return NNCC_OK;
  if (number != gpu->number)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %s %s is on GPU %d, and the instance is on GPU %d", function, kind,
                tensor->name, number, gpu->number);
  if ((uintptr_t)data % type_bytes(tensor->type) != 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %s %s is on the GPU, where it must be aligned to its %zu-byte elements",
                function, kind, tensor->name, type_bytes(tensor->type));
  return NNCC_OK;
}

nncc_status locate_arguments(Gpu *gpu, const Plan *plan, const void *const *inputs, void *const *outputs) {
  int first_output = plan->function->input_count;
  for (int a = 0; a < first_output; a++)
    TRY(locate_argument(gpu, plan, a, inputs[a]));
  for (int a = first_output; a < plan->argument_count; a++)
    TRY(locate_argument(gpu, plan, a, callers_output(plan, outputs, a)));
  return NNCC_OK;
}

bool has_indices_on_device(const Gpu *gpu, const Plan *plan) {
  for (int r = 0; r < plan->function->rule_count; r++)
    if (gpu->on_device[plan->rules[r].abi->input])
      return true;
  return false;
}

static nncc_status fetch_indices(Gpu *gpu, const Plan *plan, const CallSizes *sizes, Heap *heap) {
  for (int i = 0; i < plan->function->input_count; i++) {
    const Argument *input = &plan->arguments[i];
    gpu->on_host[i] = NULL;
    if (!gpu->on_device[i] || input->tensor->index_limit == 0)
      continue;
    size_t bytes = bytes_at(input, sizes);
    void *copy = heap_allocate(heap, bytes);
    if (!copy)
      return FAIL(NNCC_ERROR_RESOURCE, "%s: out of memory for checking input %s", plan->function->name,
                  input->tensor->name);
    TRY(download(&gpu->queue, copy, (uintptr_t)gpu->on_device[i], bytes));
    TRY(finish_work(&gpu->queue));
    gpu->on_host[i] = copy;
  }
  return NNCC_OK;
}

nncc_status check_indices_on_device(Gpu *gpu, const Plan *plan, const CallSizes *sizes) {
  Heap heap = {0};
  nncc_status status = fetch_indices(gpu, plan, sizes, &heap);
  if (status == NNCC_OK)
    status = check_indices(plan, gpu->on_host, sizes);
  heap_free(&heap);
  return status;
}

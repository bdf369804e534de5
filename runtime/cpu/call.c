// Generated code sees only full-size buffers, and outputs that overlap nothing. A caller's buffer that is all this is
// passed as it is; any other goes through its staging buffer.
#include "core/inputs.h"
#include "core/step.h"
#include "core/tensor.h"
#include "cpu.h"
#include "platform/error.h"
#include "platform/float_mode.h"

#include <string.h>

typedef enum { TO_STAGING, FROM_STAGING } Direction;

// For a smaller call that is not simply the start of the largest.
__attribute__((noinline)) static void copy_corner(const Argument *argument, const CallSizes *sizes, void *to,
                                                  const void *from, Direction direction) {
  const nncc_tensor_info *tensor = argument->tensor;
  Dims shape = shape_at(argument->abi, sizes);
  Dims callers = dense_strides(tensor->rank, shape.dims), staged = dense_strides(tensor->rank, tensor->shape);
  if (direction == TO_STAGING)
    copy_box(tensor, shape.dims, to, staged.dims, from, callers.dims);
  else
    copy_box(tensor, shape.dims, to, callers.dims, from, staged.dims);
}

static void copy_argument(const Argument *argument, const CallSizes *sizes, void *to, const void *from,
                          Direction direction) {
  if (argument->batch_dims > 1 || argument->slabs > 1 || argument->abi->formulas) {
    copy_corner(argument, sizes, to, from, direction);
    return;
  }
  size_t bytes = argument->batch_dims ? sizes->rows * argument->row_bytes : argument->bytes;
  memcpy(to, from, bytes);
  if (argument->is_boolean)
    normalize_booleans(to, bytes);
}

static bool is_smaller(const Argument *argument, const CallSizes *sizes, bool has_fewer_rows) {
  return argument->abi->formulas ? bytes_at(argument, sizes) < argument->bytes : has_fewer_rows && argument->batch_dims;
}

static bool overlaps_earlier(const Plan *plan, void *const *buffers, int a, const void *data) {
  for (int earlier = 0; earlier < a; earlier++)
    if (ranges_overlap(data, plan->arguments[a].bytes, buffers[earlier], plan->arguments[earlier].bytes))
      return true;
  return false;
}

nncc_status call_on_cpu(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                        void *const *outputs) {
  const nncc_abi_function *function = plan->function;
  TRY(check_indices(plan, inputs, sizes));

  bool is_short = sizes->rows < function->max_rows;
  int first_output = function->input_count;
  void **buffers = cpu_of(model)->buffers;
  for (int a = 0; a < first_output; a++) {
    const Argument *input = &plan->arguments[a];
    buffers[a] = (void *)inputs[a];
    if (is_smaller(input, sizes, is_short) || input->is_boolean) {
      buffers[a] = input->staging;
      copy_argument(input, sizes, input->staging, inputs[a], TO_STAGING);
    }
  }
  for (int a = first_output; a < plan->argument_count; a++) {
    void *data = callers_output(plan, outputs, a);
    bool staged = !data || is_smaller(&plan->arguments[a], sizes, is_short) || overlaps_earlier(plan, buffers, a, data);
    buffers[a] = staged ? plan->arguments[a].staging : data;
  }

  FloatMode callers_mode = enter_step_mode();
  int32_t fault = execute(cpu_of(model), plan, sizes);
  set_float_mode(callers_mode);

  for (int a = first_output; a < plan->argument_count; a++) {
    void *data = callers_output(plan, outputs, a);
    if (data && data != buffers[a])
      copy_argument(&plan->arguments[a], sizes, data, buffers[a], FROM_STAGING);
  }
  return fault ? report_fault(plan, fault) : NNCC_OK;
}

typedef struct {
  int function;
  const CallSizes *sizes;
} GroupCall;

static void call_member(Group *group, int place, const void *context) {
  const GroupCall *call = context;
  nncc_model *model = group->models[place];
  settle(group, place,
         call_on_cpu(model, &model->plans[call->function], call->sizes, model->member.inputs, model->member.outputs));
}

void call_many_on_cpu(Group *group, int function, const CallSizes *sizes) {
  spread_members(group, call_member, &(GroupCall){function, sizes});
}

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

// For a short batch that is not simply the start of the full one.
__attribute__((noinline)) static void copy_corner(const nncc_tensor_info *tensor, int64_t rows, void *to,
                                                  const void *from, Direction direction) {
  Dims shape = shape_with_rows(tensor, rows);
  Dims callers = dense_strides(tensor->rank, shape.dims), staged = dense_strides(tensor->rank, tensor->shape);
  if (direction == TO_STAGING)
    copy_box(tensor, shape.dims, to, staged.dims, from, callers.dims);
  else
    copy_box(tensor, shape.dims, to, callers.dims, from, staged.dims);
}

static void copy_argument(const Argument *argument, int64_t rows, void *to, const void *from, Direction direction) {
  if (argument->batch_dims > 1 || argument->slabs > 1) {
    copy_corner(argument->tensor, rows, to, from, direction);
    return;
  }
  size_t bytes = argument->batch_dims ? rows * argument->row_bytes : argument->bytes;
  memcpy(to, from, bytes);
  if (argument->is_boolean)
    normalize_booleans(to, bytes);
}

static bool overlaps_earlier(const Plan *plan, void *const *buffers, int a, const void *data) {
  for (int earlier = 0; earlier < a; earlier++)
    if (ranges_overlap(data, plan->arguments[a].bytes, buffers[earlier], plan->arguments[earlier].bytes))
      return true;
  return false;
}

nncc_status call_on_cpu(nncc_model *model, const Plan *plan, int64_t rows, const void *const *inputs,
                        void *const *outputs) {
  const nncc_abi_function *function = plan->function;
  TRY(check_indices(plan, inputs, rows));

  bool is_short = rows < function->max_rows;
  int first_output = function->input_count;
  void **buffers = cpu_of(model)->buffers;
  for (int a = 0; a < first_output; a++) {
    const Argument *input = &plan->arguments[a];
    buffers[a] = (void *)inputs[a];
    if ((is_short && input->batch_dims) || input->is_boolean) {
      buffers[a] = input->staging;
      copy_argument(input, rows, input->staging, inputs[a], TO_STAGING);
    }
  }
  for (int a = first_output; a < plan->argument_count; a++) {
    void *data = callers_output(plan, outputs, a);
    bool staged = !data || (is_short && plan->arguments[a].batch_dims) || overlaps_earlier(plan, buffers, a, data);
    buffers[a] = staged ? plan->arguments[a].staging : data;
  }

  FloatMode callers_mode = enter_step_mode();
  int32_t fault = execute(cpu_of(model), plan, rows);
  set_float_mode(callers_mode);

  for (int a = first_output; a < plan->argument_count; a++) {
    void *data = callers_output(plan, outputs, a);
    if (data && data != buffers[a])
      copy_argument(&plan->arguments[a], rows, data, buffers[a], FROM_STAGING);
  }
  return fault ? report_fault(plan, fault) : NNCC_OK;
}

typedef struct {
  int function;
  int64_t rows;
} GroupCall;

static void call_member(Group *group, int place, const void *context) {
  const GroupCall *call = context;
  nncc_model *model = group->models[place];
  settle(group, place,
         call_on_cpu(model, &model->plans[call->function], call->rows, model->member.inputs, model->member.outputs));
}

void call_many_on_cpu(Group *group, int function, int64_t rows) {
  spread_members(group, call_member, &(GroupCall){function, rows});
}

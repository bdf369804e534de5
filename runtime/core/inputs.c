// Nearly every index rule covers a whole array of i32 labels, and passes: that takes one vectorised sweep. The slow
// walk serves the other rules, and finds the element to name in a message.
#include "inputs.h"

#include "tensor.h"

#include <inttypes.h>
#include <string.h>

nncc_status check_count(const Plan *plan, const char *kind, const void *pointers, int given, int wanted) {
  const char *name = plan->function->name;
  if (given != wanted)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s has %d %s%s, but %s_count is %d", name, wanted, kind, wanted == 1 ? "" : "s",
                kind, given);
  if (!pointers && wanted > 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %ss is NULL", name, kind);
  return NNCC_OK;
}

static bool all_i32_allowed(const nncc_abi_index_rule *rule, int64_t limit, const char *data, int64_t count) {
  int32_t highest = limit > INT32_MAX ? INT32_MAX : (int32_t)(limit - 1);
  bool ignores = rule->has_ignored && rule->ignored >= INT32_MIN && rule->ignored <= INT32_MAX;
  int32_t ignored = ignores ? (int32_t)rule->ignored : 0; // 0 is allowed anyway
  int32_t refused = 0;
  for (int64_t i = 0; i < count; i++) {
    int32_t value = 0;
    memcpy(&value, data + i * sizeof value, sizeof value);
    refused |= ((value < 0) | (value > highest)) & (value != ignored);
  }
  return !refused;
}

void describe_rule(const nncc_abi_index_rule *rule, const CallSizes *sizes) {
  if (rule->limit_formula && !sizes)
    extend_error("must be from 0 to below the call's size");
  else
    extend_error("must be from 0 to %" PRId64, limit_at(rule, sizes) - 1);
  if (rule->has_ignored)
    extend_error(", or %" PRId64, rule->ignored);
}

static nncc_status refuse_element(const Plan *plan, const IndexRule *rule, const CallSizes *sizes, const Dims *position,
                                  int64_t value) {
  const nncc_tensor_info *tensor = rule->input->tensor;
  set_error("%s: input %s", plan->function->name, tensor->name);
  for (int d = 0; d < tensor->rank; d++)
    extend_error("[%" PRId64 "]", position->dims[d]);
  extend_error(" is %" PRId64 ", and ", value);
  describe_rule(rule->abi, sizes);
  return NNCC_ERROR_ARGUMENT;
}

// Not inlined, so that the fast path does not pay for its stack frame.
__attribute__((noinline)) static nncc_status walk_box(const Plan *plan, const IndexRule *rule, const char *data,
                                                      const CallSizes *sizes, const CallSizes *room) {
  const nncc_tensor_info *tensor = rule->input->tensor;
  const nncc_abi_index_rule *abi = rule->abi;
  Dims box = shape_at(rule->input->abi, sizes), whole = shape_at(rule->input->abi, room);
  Dims strides = dense_strides(tensor->rank, whole.dims), start = {0};
  for (int d = 0; d < tensor->rank; d++)
    if (!tensor->per_row[d] && !has_formula(rule->input->abi, d)) {
      start.dims[d] = abi->start[d];
      box.dims[d] = abi->count[d];
    }
  size_t bytes = type_bytes(tensor->type);
  data += offset_of(tensor->rank, start.dims, strides.dims) * bytes;
  Dims position = {0};
  int64_t limit = limit_at(abi, sizes);
  for (int64_t left = element_count(tensor->rank, box.dims); left > 0; left--) {
    int64_t value = read_integer(tensor->type, data + offset_of(tensor->rank, position.dims, strides.dims) * bytes);
    if ((value < 0 || value >= limit) && !(abi->has_ignored && value == abi->ignored)) {
      for (int d = 0; d < tensor->rank; d++)
        position.dims[d] += start.dims[d];
      return refuse_element(plan, rule, sizes, &position, value);
    }
    next_position(tensor->rank, box.dims, position.dims);
  }
  return NNCC_OK;
}

// The inputs are shaped for the sizes `room`, and the corner at `sizes` counts.
static inline nncc_status check_corner(const Plan *plan, const void *const *inputs, const CallSizes *sizes,
                                       const CallSizes *room) {
  for (int r = 0; r < plan->function->rule_count; r++) {
    const IndexRule *rule = &plan->rules[r];
    const Argument *input = rule->input;
    const char *data = inputs[rule->abi->input];
    bool is_dense = sizes == room || (!input->abi->formulas &&
                                      (sizes->rows == room->rows || (input->batch_dims <= 1 && input->slabs <= 1)));
    if (data && (!rule->is_whole || !is_dense || input->tensor->type != NNCC_I32 ||
                 !all_i32_allowed(rule->abi, limit_at(rule->abi, sizes), data,
                                  (int64_t)(bytes_at(input, sizes) / sizeof(int32_t)))))
      TRY(walk_box(plan, rule, data, sizes, room));
  }
  return NNCC_OK;
}

nncc_status check_indices(const Plan *plan, const void *const *inputs, const CallSizes *sizes) {
  return check_corner(plan, inputs, sizes, sizes);
}

nncc_status check_batch(const Plan *plan, void *const *buffers, const CallSizes *sizes) {
  CallSizes room = largest_call(plan->function);
  return check_corner(plan, (const void *const *)buffers, sizes, &room);
}

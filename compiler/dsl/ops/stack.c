// Stacking, and joining the tensors of a C array. All end in one concatenation.
#include "dsl/compose.h"

// The tensors, and then the end mark that a variadic call has.
static const nn_tensor *list_of(nn_tensors_ array, int64_t count) {
  if (!array.items || count < 1)
    REJECT("expected an array of at least one tensor, and then their number, but got %s",
           array.items ? arena_format(recorder.arena, "%" PRId64, count) : "NULL");
  if ((uint64_t)count > array.bytes / sizeof(nn_tensor))
    REJECT("cannot take %" PRId64 " tensors from an array of %zu", count, array.bytes / sizeof(nn_tensor));
  spend(checked_size(count, "the number of tensors") * (int64_t)sizeof(nn_tensor) / (int64_t)sizeof(Node));
  nn_tensor *list = NEW_ARRAY(recorder.arena, nn_tensor, count + 1);
  for (int64_t i = 0; i < count; i++) {
    if (array.items[i].nn_function_ < 1)
      REJECT("element %" PRId64 " of the array was never given a value", i);
    list[i] = array.items[i];
  }
  list[count] = NN_NO_TENSOR_;
  return list;
}

nn_tensor nn_stack_(nn_site_ site, int64_t dim, const nn_tensor *tensors) {
  begin_call(site);
  const Node *first = node_as_is(tensors[0]);
  LIST(nn_tensor) pieces = {0};
  for (; tensors->nn_function_ != NN_ABSENT_; tensors++) {
    const Node *x = node_as_is(*tensors);
    if (!same_shape(&x->shape, &first->shape))
      REJECT("cannot stack %s and %s; tensor %d must have the shape of the first", text_of(first), text_of(x),
             pieces.count);
    PUSH(recorder.arena, pieces, nn_unsqueeze_(site, *tensors, dim));
  }
  PUSH(recorder.arena, pieces, NN_NO_TENSOR_);
  return nn_cat_(site, dim, pieces.items);
}

nn_tensor nn_cat_array_(nn_site_ site, int64_t dim, nn_tensors_ array, int64_t count) {
  begin_call(site);
  return nn_cat_(site, dim, list_of(array, count));
}

nn_tensor nn_stack_array_(nn_site_ site, int64_t dim, nn_tensors_ array, int64_t count) {
  begin_call(site);
  return nn_stack_(site, dim, list_of(array, count));
}

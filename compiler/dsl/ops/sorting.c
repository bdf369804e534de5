// Sorting. The primitive gives places, and a gather turns them into values, which also gives those their gradient.
#include "dsl/compose.h"
#include "dsl/faults.h"

static nn_sorted first_in_order(Node *x, int dim, Dim count, bool descending) {
  Node *places = build_sort(current_graph(), x, dim, count, descending);
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < x->shape.rank; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d);
  return (nn_sorted){end_call(build_gather(current_graph(), x, places, index_dim)), tensor_of(places)};
}

nn_sorted nn_sort_(nn_site_ site, nn_tensor input, nn_sort_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(options.dim, x);
  return first_in_order(x, dim, x->shape.dims[dim], options.descending);
}

nn_tensor nn_argsort_(nn_site_ site, nn_tensor input, nn_sort_options_ options) {
  return nn_sort_(site, input, options).indices;
}

nn_sorted nn_topk_(nn_site_ site, nn_tensor input, int64_t k, nn_topk_options_ options) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(options.dim, x);
  Dim size = x->shape.dims[dim];
  if (k < 1 || k > size.size)
    REJECT("k must be from 1 to %" PRId64 " for dimension %d of %s, but is %" PRId64, size.size, dim, text_of(x), k);
  if (k > least_size(size)) {
    Node *wanted = number(TYPE_I32, (double)k);
    report_fault(combine(OP_LT, build_size(current_graph(), size), wanted),
                 arena_format(recorder.arena, "k is %" PRId64 ", but in this call %s is less", k, text_of_dim(size)));
  }
  return first_in_order(x, dim, fixed_dim(k), options.largest);
}

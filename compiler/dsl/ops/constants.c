// Sizes, and tensors that the model spells out.
#include "dsl/compose.h"

nn_dim nn_batch_(nn_site_ site, int64_t max) {
  begin_call(site);
  Graph *graph = current_graph();
  checked_size(max, "the largest row count");
  if (graph->max_rows && graph->max_rows != max)
    REJECT("%s has one row count, whose maximum was already given as %" PRId64 ", not %" PRId64, graph->name,
           graph->max_rows, max);
  graph->max_rows = max;
  return public_dim(rows_dim(graph));
}

nn_dim nn_dim_mul_(nn_site_ site, nn_operand_ a, nn_operand_ b) {
  begin_call(site);
  Dim left = dim_of(a),
      right = b.kind == NN_IS_DIM_ ? dim_of(b) : fixed_dim(checked_size(integer_of(b, "the factor"), "the factor"));
  return public_dim(checked_dim(multiply_dims(left, right), "the product"));
}

static Dim term_of(nn_operand_ size) {
  if (size.kind == NN_IS_DIM_)
    return dim_of(size);
  int64_t number = integer_of(size, "a term");
  check_between((double)number, (double)-MAX_ELEMENTS, (double)MAX_ELEMENTS, "a term");
  return fixed_dim(number);
}

nn_dim nn_dim_add_(nn_site_ site, nn_operand_ a, nn_operand_ b) {
  begin_call(site);
  Dim left = term_of(a);
  return public_dim(checked_dim(add_dims(left, term_of(b)), "the sum"));
}

static Dim size_of(nn_site_ site, nn_tensor x, int64_t dim) {
  begin_call(site);
  return node_of(x)->shape.dims[dimension_of(dim, node_of(x))];
}

nn_dim nn_dim_of_(nn_site_ site, nn_tensor x, int64_t dim) { return public_dim(size_of(site, x, dim)); }

int64_t nn_size_(nn_site_ site, nn_tensor x, int64_t dim) {
  Dim size = size_of(site, x, dim);
  if (is_dynamic(size))
    REJECT("dimension %" PRId64 " of %s is known only when the function is called; use nn_dim_of", dim,
           text_of(node_of(x)));
  return size.size;
}

nn_tensor nn_full_(nn_site_ site, double value, const nn_operand_ *sizes) {
  begin_call(site);
  Shape shape = shape_of(sizes, NULL);
  return end_call(build_number(current_graph(), TYPE_F32, &shape, value));
}

nn_tensor nn_zeros_(nn_site_ site, const nn_operand_ *sizes) { return nn_full_(site, 0, sizes); }
nn_tensor nn_ones_(nn_site_ site, const nn_operand_ *sizes) { return nn_full_(site, 1, sizes); }

nn_tensor nn_arange_(nn_site_ site, nn_operand_ n) {
  begin_call(site);
  return end_call(places_along(dim_of(n)));
}

enum { TABLE_BYTES_PER_NODE = 2048 }; // so that the limit on nodes allows tables of 2 GB

static void check_element_type(nn_element_ element, Type type) {
  if (element.kind == NN_POINTERS_)
    REJECT("the data is an array of pointers, not of %s; it must be one dense array", type_name(type));
  bool is_real = element.kind == NN_REALS_;
  bool fits = element.bytes == type_bytes(type) && (is_half(type) || is_real == is_float(type));
  if (element.kind != NN_UNTYPED_ && !fits)
    REJECT("the data is an array of %d-bit %s, not of %s%s", 8 * element.bytes,
           is_real ? "floating-point numbers" : "integers", type_name(type),
           is_half(type) ? "; give its bits as uint16_t, or use nn_cast" : "");
}

// Integers that differ from the type only in having a sign mean the same, unless their top bit is set.
static void check_signs(const nn_data_ *data, Type type, int64_t count) {
  if (is_float(type) || type == TYPE_BOOL || data->element.kind != (type == TYPE_U8 ? NN_SIGNED_ : NN_UNSIGNED_))
    return;
  const int8_t *top_bytes = (const int8_t *)data->elements + type_bytes(type) - 1;
  for (int64_t i = 0; i < count; i++)
    if (top_bytes[i * type_bytes(type)] < 0)
      REJECT("element %" PRId64 " of the data is %s for %s", i,
             type == TYPE_U8 ? "negative, so too small" : "too large", type_name(type));
}

nn_tensor nn_constant_(nn_site_ site, nn_data_ data, nn_type public_type, const nn_operand_ *sizes) {
  begin_call(site);
  Type type = type_of(public_type);
  Shape shape = shape_of(sizes, NULL);
  int64_t bytes = element_count(&shape) * type_bytes(type);
  if (!data.elements)
    REJECT("the data is NULL");
  if (has_dynamic_dim(&shape))
    REJECT("the shape %s must be fixed; use nn_expand to repeat it for each row", text_of_shape(&shape));
  check_element_type(data.element, type);
  if (data.bytes < (size_t)bytes)
    REJECT("%s %s needs %" PRId64 " bytes, but the data has %zu", type_name(type), text_of_shape(&shape), bytes,
           data.bytes);
  spend(bytes / TABLE_BYTES_PER_NODE);
  check_signs(&data, type, element_count(&shape));
  Node *table = build_table(current_graph(), type == TYPE_BOOL ? TYPE_U8 : type, &shape, data.elements);
  return end_call(build_cast(current_graph(), table, type)); // any byte but 0 is true
}

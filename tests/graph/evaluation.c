#include "evaluation.h"

#include "reference/reference.h"

#include <check.h>
#include <math.h>

Node *table_of(Graph *graph, Type type, const Shape *shape, const double *values) {
  void *data = allocate_dense(graph->arena, type, shape, with_rows(0));
  for (int64_t i = 0; i < element_count(shape); i++)
    store_scalar(type, data, i, is_float(type) ? (Scalar){.real = values[i]} : (Scalar){.integer = (int64_t)values[i]});
  return build_table(graph, type, shape, data);
}

const Scalar *value_of(Graph *graph, Node *node, int64_t rows) {
  int index = add_output(graph, node)->index;
  Scalar **arguments = NEW_ARRAY(graph->arena, Scalar *, index + 1);
  arguments[index] = NEW_ARRAY(graph->arena, Scalar, element_count_at(&node->shape, with_rows(rows)));
  Reference *reference = reference_create(new_program(), 0);
  reference_call(reference, graph, with_rows(rows), arguments);
  reference_destroy(reference);
  return arguments[index];
}

void expect_elements(int line, Graph *graph, Node *node, int64_t rows, int count, const double *expected) {
  ck_assert_int_eq(element_count_at(&node->shape, with_rows(rows)), count);
  const Scalar *elements = value_of(graph, node, rows);
  for (int i = 0; i < count; i++) {
    double got = is_float(node->type) ? elements[i].real : (double)elements[i].integer;
    ck_assert_msg(got == expected[i] || (isnan(got) && isnan(expected[i])), "line %d: element %d is %.17g, not %.17g",
                  line, i, got, expected[i]);
  }
}

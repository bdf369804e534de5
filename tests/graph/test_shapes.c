// Element types, shapes, and which reshapes are views.
#include "support/graphs.h"
#include "support/shell.h"

START_TEST(shapes_count_and_print_at_the_full_batch) {
  Graph *g = new_function(new_program(), 8);
  const Shape *shape = SHAPE(g, 3, ROWS * 4, 1, ROWS);
  int64_t strides[MAX_RANK];
  row_major_strides(shape, strides);
  ck_assert_mem_eq(strides, ((int64_t[]){256, 8, 8, 1}), 4 * sizeof(int64_t));
  ck_assert_int_eq(element_count(shape), 768);
  ck_assert_int_eq(element_count(SCALAR), 1);
  ck_assert_int_eq(size_at(shape->dims[1], with_rows(5)), 20);
  ck_assert_uint_eq(wide_dims(shape), bit(0) | bit(1) | bit(3));
  ck_assert_str_eq(shape_text(g->arena, shape), "[3, rows*4, 1, rows]");
  Shape rest = shape_without(shape, bit(1) | bit(3));
  ck_assert(same_shape(&rest, SHAPE(g, 3, 1)) && has_dynamic_dim(shape) && !has_dynamic_dim(&rest));
  ck_assert(!same_shape(SHAPE(g, 8), SHAPE(g, ROWS)));
}

START_TEST(a_reshape_falls_into_runs) {
  Graph *g = new_function(new_program(), 8);
  Regrouping runs;
  ck_assert(regroup(SHAPE(g, ROWS, 4, 1, 5, 2, 3), SHAPE(g, 1, ROWS * 4, 5, 3, 2), &runs));
  ck_assert_int_eq(runs.count, 3);
  ck_assert_mem_eq(runs.from, ((Bits[]){bit(0) | bit(1), bit(3), bit(4) | bit(5)}), 3 * sizeof(Bits));
  ck_assert_mem_eq(runs.to, ((Bits[]){bit(1), bit(2), bit(3) | bit(4)}), 3 * sizeof(Bits));
  ck_assert(regroup(SCALAR, SHAPE(g, 1, 1), &runs));
  ck_assert_int_eq(runs.count, 0);
}

START_TEST(a_reshape_must_hold_at_every_row_count) {
  Graph *g = new_function(new_program(), 8);
  Regrouping runs;
  ck_assert(regroup(SHAPE(g, 3, ROWS, 4), SHAPE(g, 3, ROWS * 2, 2), &runs));
  ck_assert(!regroup(SHAPE(g, 2, 3), SHAPE(g, 7), &runs));
  ck_assert(!regroup(SHAPE(g, ROWS, 3), SHAPE(g, 24), &runs));
  ck_assert(!regroup(SHAPE(g, 3, ROWS), SHAPE(g, ROWS * 3), &runs));
  ck_assert(!regroup(SHAPE(g, ROWS, 8), SHAPE(g, 8, ROWS), &runs));
  ck_assert(!regroup(SHAPE(g, ROWS, ROWS), SHAPE(g, ROWS * 8), &runs));
}

START_TEST(a_batch_of_one_row_reshapes_freely) {
  Graph *g = new_function(new_program(), 1);
  ck_assert(regroup(SHAPE(g, 3, ROWS * 2), SHAPE(g, 6), &(Regrouping){0}));
}

START_TEST(scalars_take_the_width_of_their_type) {
  int64_t data[2] = {0};
  store_scalar(TYPE_U8, data, 1, (Scalar){.integer = 258});
  ck_assert_int_eq(data[0], 2 << 8);
  ck_assert_int_eq(load_scalar(TYPE_BOOL, data, 1).integer, 1);
  store_scalar(TYPE_I32, data, 1, (Scalar){.integer = -7});
  ck_assert_int_eq(load_scalar(TYPE_I32, data, 1).integer, -7);
  store_scalar(TYPE_I64, data, 1, (Scalar){.integer = INT64_MAX});
  ck_assert_int_eq(load_scalar(TYPE_I64, data, 1).integer, INT64_MAX);
  store_scalar(TYPE_F32, data, 0, (Scalar){.real = 0.1});
  ck_assert_double_eq(load_scalar(TYPE_F32, data, 0).real, 0.1F);
}

START_TEST(a_view_that_changes_nothing_is_its_operand) {
  Graph *g = new_function(new_program(), 8);
  Node *x = INPUT(g, ROWS, 1, 1, 3);
  ck_assert_ptr_eq(build_permute(g, x, (int8_t[]){0, 2, 1, 3}), x);
  ck_assert_ptr_eq(build_broadcast(g, x, &x->shape), x);
  ck_assert_ptr_eq(build_reshape(g, x, &x->shape), x);
  ck_assert_ptr_eq(build_slice(g, x, 3, 0, 3), x);
  ck_assert_int_eq(g->nodes.count, 1);
}

void add_shapes_tests(TCase *tests) {
  tcase_add_test(tests, shapes_count_and_print_at_the_full_batch);
  tcase_add_test(tests, a_reshape_falls_into_runs);
  tcase_add_test(tests, a_reshape_must_hold_at_every_row_count);
  tcase_add_test(tests, a_batch_of_one_row_reshapes_freely);
  tcase_add_test(tests, scalars_take_the_width_of_their_type);
  tcase_add_test(tests, a_view_that_changes_nothing_is_its_operand);
}

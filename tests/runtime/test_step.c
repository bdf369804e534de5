// Single calls: which buffers the code is given, and which calls are refused.
#include "handmade.h"
#include "support/float_modes.h"

static struct {
  int calls;
  void *arguments[2];
  int64_t rows;
  FloatMode mode;
} seen;

static void watch(const nncc_abi_frame *frame) {
  seen.calls++;
  seen.rows = frame->rows;
  seen.mode = get_float_mode();
}

// Takes x[rows, 2] to doubled[rows, 2] and total. Like real code, it touches every row, and writes before it reads.
static void double_and_sum(const nncc_abi_frame *frame) {
  watch(frame);
  memcpy(seen.arguments, frame->arguments, sizeof seen.arguments);
  int32_t *x = frame->arguments[0], *doubled = frame->arguments[1], *total = frame->arguments[2];
  memset(doubled, 0x55, 2 * MAX_ROWS * sizeof *doubled);
  *total = 0;
  for (int i = 0; i < 2 * MAX_ROWS; i++) {
    doubled[i] = (int32_t)(2U * x[i]);
    *total += i < 2 * frame->rows ? x[i] : 0;
  }
}

static Toy *doubling_toy(void) {
  Toy *toy = new_toy(double_and_sum);
  add_input(toy, TENSOR("x", NNCC_I32, ROWS, 2));
  add_output(toy, TENSOR("doubled", NNCC_I32, ROWS, 2));
  add_output(toy, TENSOR("total", NNCC_I32));
  return toy;
}

static const int32_t counting[8] = {1, 2, 3, 4, 5, 6, 7, 8}, even[8] = {2, 4, 6, 8, 10, 12, 14, 16};

START_TEST(a_full_batch_is_not_copied) {
  nncc_model *model = create_toy(doubling_toy(), 0, 1);
  int32_t doubled[8], total = 0;
  expect_ok(nncc_call(model, "f", MAX_ROWS, INPUTS(counting), OUTPUTS(doubled, &total)));
  ck_assert(seen.arguments[0] == counting && seen.arguments[1] == doubled && total == 36);
  nncc_close(model);
}
END_TEST

START_TEST(null_outputs_are_skipped) {
  nncc_model *model = create_toy(doubling_toy(), 0, 1);
  int32_t total = 0;
  expect_ok(nncc_call(model, "f", 3, INPUTS(counting), OUTPUTS(NULL, &total)));
  ck_assert_int_eq(total, 21);
  expect_ok(nncc_call(model, "f", MAX_ROWS, INPUTS(counting), OUTPUTS(NULL, NULL)));
  nncc_close(model);
}
END_TEST

START_TEST(outputs_may_overlap_inputs_and_each_other) {
  nncc_model *model = create_toy(doubling_toy(), 0, 1);
  for (int shift = -8; shift <= 8; shift++) {
    int32_t memory[24], *x = memcpy(memory + 8, counting, sizeof counting), total = 0;
    expect_ok(nncc_call(model, "f", MAX_ROWS, INPUTS(x), OUTPUTS(x + shift, &total)));
    ck_assert_mem_eq(x + shift, even, sizeof even);
    ck_assert_int_eq(total, 36);
    ck_assert((seen.arguments[1] == x + shift) == (shift == -8 || shift == 8));
  }
  int32_t shared[8];
  expect_ok(nncc_call(model, "f", MAX_ROWS, INPUTS(counting), OUTPUTS(shared, shared + 7)));
  ck_assert_mem_eq(shared, even, 7 * sizeof *even);
  ck_assert_int_eq(shared[7], 36);
  nncc_close(model);
}
END_TEST

static uint8_t staged[MAX_ROWS * 3 * 2 * MAX_ROWS];
static size_t echoed_bytes;

static void echo(const nncc_abi_frame *frame) {
  memcpy(staged, frame->arguments[0], echoed_bytes);
  memcpy(frame->arguments[1], staged, echoed_bytes);
}

static const int64_t short_shapes[][3] = {{ROWS, 3, 2},    {3, ROWS, 2},        {3, 2, ROWS}, {1, 2 * ROWS, 3},
                                          {ROWS, ROWS, 1}, {ROWS, 3, 2 * ROWS}, {2, 3, 2}};

START_TEST(a_short_batch_moves_only_its_own_rows) {
  const int64_t *sizes = short_shapes[_i];
  const nncc_abi_tensor *tensor = TENSOR("x", NNCC_U8, sizes[0], sizes[1], sizes[2]);
  const int64_t *full = tensor->shape;
  echoed_bytes = full[0] * full[1] * full[2];
  Toy *toy = new_toy(echo);
  add_input(toy, tensor);
  add_output(toy, tensor);
  nncc_model *model = create_toy(toy, 0, 1);
  for (int64_t rows = 1; rows <= MAX_ROWS; rows++) {
    int64_t n[3];
    for (int d = 0; d < 3; d++)
      n[d] = sizes[d] < 0 ? -sizes[d] * rows : sizes[d];
    int64_t count = n[0] * n[1] * n[2];
    // The input ends where its array does, for the address sanitizer.
    uint8_t array[sizeof staged], *x = array + sizeof array - count, y[sizeof staged + 1] = {0};
    for (int i = 0; i < count; i++)
      x[i] = (uint8_t)(i + rows);
    expect_ok(nncc_call(model, "f", rows, INPUTS(x), OUTPUTS(y)));
    for (int i = 0; i < count; i++)
      ck_assert_int_eq(staged[(i / n[2] / n[1] * full[1] + i / n[2] % n[1]) * full[2] + i % n[2]], x[i]);
    ck_assert_mem_eq(y, x, count);
    ck_assert_int_eq(y[count], 0);
  }
  nncc_close(model);
}
END_TEST

START_TEST(any_byte_but_zero_is_true) {
  const nncc_abi_tensor *shapes[] = {TENSOR("b", NNCC_BOOL, ROWS, 2), TENSOR("b", NNCC_BOOL, 2, ROWS)};
  echoed_bytes = 2 * MAX_ROWS;
  for (int s = 0; s < COUNT_OF(shapes); s++)
    for (int rows = 3; rows <= MAX_ROWS; rows++) {
      Toy *toy = new_toy(echo);
      add_input(toy, shapes[s]);
      add_output(toy, TENSOR("bytes", NNCC_U8, s ? 2 : ROWS, s ? ROWS : 2));
      nncc_model *model = create_toy(toy, 0, 1);
      uint8_t bytes[8];
      expect_ok(nncc_call(model, "f", rows, INPUTS((uint8_t[]){0, 1, 2, 0, 128, 255, 0, 4}), OUTPUTS(bytes)));
      ck_assert_mem_eq(bytes, "\0\1\1\0\1\1\0\1", 2 * rows);
      nncc_close(model);
    }
}
END_TEST

START_TEST(bad_calls_never_reach_the_code) {
  Toy *toy = doubling_toy();
  nncc_model *model = create_toy(toy, 0, 1);
  expect_refused(nncc_call(model, "f", 0, INPUTS(counting), OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT,
                 "f: rows is 0, and must be from 1 to 4");
  expect_refused(nncc_call(model, "f", 5, INPUTS(counting), OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT, "rows is 5");
  expect_refused(nncc_call(model, "f", -1, INPUTS(counting), OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT, "rows is -1");
  expect_refused(nncc_call(model, "f", 1, INPUTS(NULL), OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT, "input x is NULL");
  expect_refused(nncc_call(model, "f", 1, NULL, 1, OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT, "inputs is NULL");
  expect_refused(nncc_call(model, "f", 1, NOTHING, OUTPUTS(NULL, NULL)), NNCC_ERROR_ARGUMENT,
                 "f has 1 input, but input_count is 0");
  expect_refused(nncc_call(model, "f", 1, INPUTS(counting), OUTPUTS(NULL)), NNCC_ERROR_ARGUMENT,
                 "f has 2 outputs, but output_count is 1");
  expect_refused(nncc_call(model, "g", 1, NOTHING, NOTHING), NNCC_ERROR_NAME, "no function \"g\"");
  expect_refused(nncc_call(model, NULL, 1, NOTHING, NOTHING), NNCC_ERROR_ARGUMENT, "function is NULL");

  Toy *other = doubling_toy();
  other->program.name = "other";
  const nncc_abi_model_head *head = (const nncc_abi_model_head *)model;
  void *arguments[] = {(void *)counting, NULL, NULL};
  expect_refused(head->call(model, &other->program, 0, 1, arguments, NULL), NNCC_ERROR_ARGUMENT,
                 "other_f: the model is an instance of another program, toy");
  ck_assert_int_eq(seen.calls, 0);
  nncc_program relocated = toy->program;
  expect_ok(head->call(model, &relocated, 0, 1, arguments, NULL));
  ck_assert_int_eq(seen.calls, 1);
  nncc_close(model);
}
END_TEST

START_TEST(rows_mean_nothing_to_a_function_without_them) {
  Toy *toy = new_toy(watch);
  toy->function.max_rows = 0;
  nncc_model *model = create_toy(toy, 0, 1);
  expect_ok(nncc_call(model, "f", 77, NOTHING, NOTHING));
  ck_assert(seen.calls == 1 && seen.rows == 0);
  nncc_close(model);
}
END_TEST

START_TEST(a_bad_label_is_found_wherever_it_is) {
  Toy *toy = new_toy(watch);
  add_input(toy, TENSOR("label", NNCC_I32, ROWS, 7));
  add_rule(toy, 3);
  nncc_model *model = create_toy(toy, 0, 1);
  static const int32_t bad[] = {3, -1, INT32_MAX, INT32_MIN};
  char unaligned[1 + 28 * sizeof(int32_t)];
  for (int at = 0; at < 28; at++) {
    int32_t labels[28] = {2, 1};
    labels[at] = bad[at % COUNT_OF(bad)];
    memcpy(unaligned + 1, labels, sizeof labels);
    expect_refused(nncc_call(model, "f", at / 7 + 1, INPUTS(unaligned + 1), NOTHING), NNCC_ERROR_ARGUMENT,
                   arena_format(test_arena(), "f: input label[%d][%d] is %d, and must be from 0 to 2", at / 7, at % 7,
                                labels[at]));
    if (at >= 7)
      expect_ok(nncc_call(model, "f", at / 7, INPUTS(labels), NOTHING));
  }
  ck_assert_int_eq(seen.calls, 21);
  nncc_close(model);
}
END_TEST

START_TEST(one_more_value_may_be_ignored) {
  Toy *toy = new_toy(watch);
  add_input(toy, TENSOR("label", NNCC_I32, 2));
  nncc_abi_index_rule *rule = add_rule(toy, 3);
  rule->has_ignored = true;
  rule->ignored = -100;
  nncc_model *model = create_toy(toy, 0, 1);
  expect_ok(nncc_call(model, "f", 1, INPUTS((int32_t[]){-100, 2}), NOTHING));
  expect_refused(nncc_call(model, "f", 1, INPUTS((int32_t[]){-100, -99}), NOTHING), NNCC_ERROR_ARGUMENT,
                 "label[1] is -99, and must be from 0 to 2, or -100");
  nncc_close(model);

  rule->ignored = (INT64_C(1) << 32) + 5;
  model = create_toy(toy, 0, 1);
  expect_refused(nncc_call(model, "f", 1, INPUTS((int32_t[]){0, 5}), NOTHING), NNCC_ERROR_ARGUMENT, "label[1] is 5");
  nncc_close(model);
}
END_TEST

START_TEST(rules_cover_boxes_of_any_integer_type) {
  Toy *toy = new_toy(watch);
  add_input(toy, TENSOR("pair", NNCC_I64, 3, ROWS));
  nncc_abi_index_rule *last_line = add_rule(toy, 2);
  last_line->start[0] = 2;
  last_line->count[0] = 1;
  add_input(toy, TENSOR("byte", NNCC_U8));
  add_rule(toy, 200);
  nncc_model *model = create_toy(toy, 0, 1);
  int64_t pair[3][2] = {{9, 9}, {-9, 9}, {1, 0}};
  expect_ok(nncc_call(model, "f", 2, INPUTS(pair, &(uint8_t){199}), NOTHING));
  expect_refused(nncc_call(model, "f", 2, INPUTS(pair, &(uint8_t){200}), NOTHING), NNCC_ERROR_ARGUMENT, "byte is 200");
  pair[2][1] = INT64_C(1) << 32;
  expect_refused(nncc_call(model, "f", 2, INPUTS(pair, &(uint8_t){0}), NOTHING), NNCC_ERROR_ARGUMENT,
                 "pair[2][1] is 4294967296");
  nncc_close(model);
}
END_TEST

static void raise_fault(const nncc_abi_frame *frame) {
  *(int32_t *)frame->arguments[1] = *(int32_t *)frame->arguments[2] = *(int32_t *)frame->arguments[0];
}

START_TEST(a_fault_is_reported_with_the_outputs) {
  Toy *toy = new_toy(raise_fault);
  add_input(toy, TENSOR("k", NNCC_I32, ROWS));
  add_output(toy, TENSOR("copy", NNCC_I32, ROWS));
  toy->function.faults = (const char *const[]){"first", "second"};
  toy->function.fault_count = 2;
  nncc_model *model = create_toy(toy, 0, 1);
  int32_t copy = 0;
  expect_refused(nncc_call(model, "f", 1, INPUTS(&(int32_t){2}), OUTPUTS(&copy)), NNCC_ERROR_FAULT, "f: second");
  ck_assert_int_eq(copy, 2);
  expect_ok(nncc_call(model, "f", 1, INPUTS(&(int32_t){0}), OUTPUTS(&copy)));
  expect_refused(nncc_fit(model, "f", 9, INPUTS((int32_t[9]){[4] = 1}), NULL, NULL), NNCC_ERROR_FAULT,
                 "f: first, in step 2 of the run");
  expect_ok(nncc_reset(model, 0));
  nncc_close(model);
}
END_TEST

START_TEST(the_float_mode_is_the_steps_inside_and_the_callers_outside) {
  Toy *toy = new_toy(watch);
  toy->variant.initialize = watch;
  FloatMode callers = HARSH_MODE;
  set_float_mode(callers);
  nncc_model *model = create_toy(toy, 0, 1);
  ck_assert(seen.mode == FLUSHING_MODE && get_float_mode() == callers);
  seen.mode = 0;
  expect_ok(nncc_call(model, "f", 1, NOTHING, NOTHING));
  ck_assert(seen.mode == FLUSHING_MODE && get_float_mode() == callers);
  nncc_close(model);
}
END_TEST

void add_step_tests(TCase *tests) {
  tcase_add_test(tests, a_full_batch_is_not_copied);
  tcase_add_test(tests, null_outputs_are_skipped);
  tcase_add_test(tests, outputs_may_overlap_inputs_and_each_other);
  tcase_add_loop_test(tests, a_short_batch_moves_only_its_own_rows, 0, COUNT_OF(short_shapes));
  tcase_add_test(tests, any_byte_but_zero_is_true);
  tcase_add_test(tests, bad_calls_never_reach_the_code);
  tcase_add_test(tests, rows_mean_nothing_to_a_function_without_them);
  tcase_add_test(tests, a_bad_label_is_found_wherever_it_is);
  tcase_add_test(tests, one_more_value_may_be_ignored);
  tcase_add_test(tests, rules_cover_boxes_of_any_integer_type);
  tcase_add_test(tests, a_fault_is_reported_with_the_outputs);
  tcase_add_test(tests, the_float_mode_is_the_steps_inside_and_the_callers_outside);
}

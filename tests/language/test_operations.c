// Every operation's type, shape, value and first two derivatives against PyTorch's, on a short batch; its gradient
// against finite differences; and its compiled code against the reference.
#include "recording.h"

#include "dsl/call.h"
#include "reference/reference.h"
#include "support/compiled.h"

enum { ROWS = 5, MAX_ROWS = 7 };

// An input or a parameter.
typedef struct {
  const char *name, *identifier;
  nn_tensor tensor;
  bool is_parameter;
} Leaf;

static LIST(Leaf) leaves;

static nn_tensor leaf_input(const char *name, nn_tensor x) {
  if (is_float(node_of(x)->type))
    PUSH(test_arena(), leaves, (Leaf){name, name, x, false});
  return x;
}

static nn_tensor with_states(nn_recurrence result) {
  nn_tensor sum = nn_sum(nn_add(result.h, result.c), .dim = 0);
  return nn_add(result.output, nn_unsqueeze(nn_cat(1, sum, sum), 1));
}

static nn_tensor above_states(nn_recurrence result) { return nn_cat(0, result.output, nn_cat(2, result.h, result.h)); }

static nn_tensor side_by_side(nn_lstm_state state) { return nn_cat(1, state.h, state.c); }

#define IN(name, ...) nn_tensor name = leaf_input(#name, nn_input(#name, __VA_ARGS__));
#define OPERATION(number, inputs, call, ...)                                                                           \
  static nn_tensor operation_##number(nn_dim rows) {                                                                   \
    (void)rows;                                                                                                        \
    inputs return call;                                                                                                \
  }
#include "operations.def"
#undef OPERATION

typedef struct {
  nn_tensor (*record)(nn_dim rows);
  const char *text, *result;
  double value, slope, curvature;
} Operation;

static const Operation operations[] = {
#define OPERATION(number, inputs, call, ...) {operation_##number, #call, __VA_ARGS__},
#include "operations.def"
};

static const char *prefixed(const char *prefix, const Leaf *leaf) {
  return arena_format(test_arena(), "%s_%s", prefix, leaf->identifier);
}

// The sum of x times the samples of this name.
static nn_tensor weighed(const char *name, nn_tensor x) {
  nn_operand_ sizes[MAX_RANK + 1] = {0};
  for (int d = 0; d < node_of(x)->shape.rank; d++)
    sizes[d] = nn_of_dim_(nn_dim_of(x, d));
  return nn_sum(nn_mul(x, nn_input_(NN_SITE_("nn_input"), NN_PLACE_, name, NN_F32, sizes)));
}

static void add_parameter_leaves(void) {
  FOR_EACH (variable, recorder.program->variables)
    if (variable->role == ROLE_PARAMETER) {
      char *identifier = arena_format(test_arena(), "%s", variable->name);
      for (char *dot; (dot = strchr(identifier, '.'));)
        *dot = '_';
      PUSH(test_arena(), leaves, (Leaf){variable->name, identifier, nn_read(variable->name), true});
    }
}

static Program *record_with_derivatives(const Operation *operation) {
  begin_function("run");
  nn_tensor y = operation->record(nn_batch(MAX_ROWS));
  nn_output("y", y);
  add_parameter_leaves();
  nn_tensor value = weighed("upstream", y), slope = nn_zeros();
  FOR_EACH (leaf, leaves) {
    nn_tensor gradient = nn_grad(value, leaf.tensor);
    nn_output(prefixed("first", &leaf), gradient);
    slope = nn_add(slope, weighed(prefixed("along", &leaf), gradient));
  }
  FOR_EACH (leaf, leaves)
    nn_output(prefixed("second", &leaf), nn_grad(slope, leaf.tensor));
  return finish();
}

static double weigh(const char *weights, Values values) {
  double sum = 0;
  for (int64_t i = 0; i < values.count; i++)
    sum += values.at[i] * sample(weights, TYPE_F32, i);
  return sum;
}

static double derivative(const char *order) {
  double sum = 0;
  FOR_EACH (leaf, leaves)
    sum += weigh(prefixed("along", &leaf), output(prefixed(order, &leaf)));
  return sum;
}

// The weighed result, with every leaf moved this far along its direction.
static double value_at(double distance) {
  FOR_EACH (leaf, leaves) {
    Values values = samples(leaf.name, TYPE_F32, output(prefixed("first", &leaf)).count, 0);
    for (int64_t i = 0; i < values.count; i++)
      values.at[i] += distance * sample(prefixed("along", &leaf), TYPE_F32, i);
    (leaf.is_parameter ? set_variable : give)(leaf.name, values);
  }
  ck_assert_ptr_null(call("run", ROWS));
  return weigh("upstream", output("y"));
}

static const char *text_of_result(void) {
  const Argument *y = function_named("run")->outputs.items[0];
  Shape shape = y->shape;
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = fixed_dim(size_at(shape.dims[d], with_rows(ROWS)));
  return arena_format(test_arena(), "%s %s", type_name(y->type), shape_text(test_arena(), &shape));
}

static const char *about(const char *what, const Operation *operation) {
  return arena_format(test_arena(), "the %s of %s", what, operation->text);
}

START_TEST(matches_pytorch_and_finite_differences) {
  const Operation *operation = &operations[_i];
  record_with_derivatives(operation);
  ck_assert_str_eq(text_of_result(), operation->result);
  call("run", ROWS); // for the sizes of the leaves
  expect_close(value_at(0), operation->value, 1e-10, about("value", operation));
  expect_close(derivative("first"), operation->slope, 1e-10, about("slope", operation));
  expect_close(derivative("second"), operation->curvature, 1e-10, about("curvature", operation));

  double slope = derivative("first"), step = 1e-7;
  if (!strstr(operation->text, "nn_detach"))
    expect_close((value_at(step) - value_at(-step)) / (2 * step), slope, 1e-5, about("finite difference", operation));
}
END_TEST

START_TEST(compiles_to_the_same) {
  Program *program = record_with_derivatives(&operations[_i]);
  Compiled *compiled = compiled_create(program, (Build){.cpu = "native"});
  call("run", ROWS);
  expect_call_matches_reference(compiled, function_named("run"), with_rows(ROWS), packed_arguments());
  compiled_destroy(compiled);
}
END_TEST

void add_operations_tests(TCase *tests) {
  tcase_add_loop_test(tests, matches_pytorch_and_finite_differences, 0, COUNT_OF(operations));
  tcase_add_loop_test(tests, compiles_to_the_same, 0, COUNT_OF(operations));
}

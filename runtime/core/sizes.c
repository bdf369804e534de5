// Evaluates the formulas of dimensions, and solves them for the sizes that a caller's arrays show.
#include "core/sizes.h"

#include "core/instance.h"
#include "core/listing.h"
#include "platform/error.h"

#include <inttypes.h>

static nncc_status check_size_count(const nncc_abi_function *function, const int64_t *given, int count) {
  if (count == function->dynamic_count && (given || count == 0))
    return NNCC_OK;
  if (count == function->dynamic_count)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: sizes is NULL", function->name);
  set_error("%s takes %s", function->name, function->dynamic_count ? "the sizes" : "no sizes of nn_dynamic");
  for (int s = 0; s < function->dynamic_count; s++)
    extend_error("%s %s", s ? "," : "", function->dynamic[s]->name);
  extend_error(", but got %d%s", count, count ? "" : "; use nncc_call_with_sizes, or a run's options.sizes");
  return NNCC_ERROR_ARGUMENT;
}

nncc_status read_dynamic_sizes(const nncc_abi_function *function, const int64_t *given, int count, CallSizes *sizes) {
  TRY(check_size_count(function, given, count));
  for (int s = 0; s < count; s++) {
    const nncc_abi_size *size = function->dynamic[s];
    if (given[s] < size->least || given[s] > size->most)
      return FAIL(NNCC_ERROR_ARGUMENT, "%s: %s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                  function->name, size->name, given[s], size->least, size->most);
    sizes->dynamic[s] = given[s];
  }
  return NNCC_OK;
}

CallSizes largest_call(const nncc_abi_function *function) {
  CallSizes sizes = {.rows = function->max_rows};
  for (int s = 0; s < function->dynamic_count; s++)
    sizes.dynamic[s] = function->dynamic[s]->most;
  return sizes;
}

int64_t evaluate_formula(const nncc_abi_formula *formula, const CallSizes *sizes) {
  if (!formula->left)
    return formula->op == NNCC_ABI_NUMBER ? formula->value
           : formula->op == NNCC_ABI_ROWS ? sizes->rows
                                          : sizes->dynamic[formula->value];
  int64_t left = evaluate_formula(formula->left, sizes), right = evaluate_formula(formula->right, sizes);
  return formula->op == NNCC_ABI_PLUS ? left + right : formula->op == NNCC_ABI_TIMES ? left * right : left / right;
}

bool formula_follows_rows(const nncc_abi_formula *formula) {
  if (!formula->left)
    return formula->op == NNCC_ABI_ROWS;
  return formula_follows_rows(formula->left) || formula_follows_rows(formula->right);
}

int64_t limit_at(const nncc_abi_index_rule *rule, const CallSizes *sizes) {
  return rule->limit_formula ? evaluate_formula(rule->limit_formula, sizes) : rule->limit;
}

int64_t tightest_limit(const nncc_abi_function *function, int argument, const CallSizes *sizes) {
  int64_t limit = 0;
  for (int r = 0; r < function->rule_count; r++) {
    const nncc_abi_index_rule *rule = function->rules[r];
    if (rule->input == argument && (limit == 0 || limit_at(rule, sizes) < limit))
      limit = limit_at(rule, sizes);
  }
  return limit;
}

Dims shape_at(const nncc_abi_tensor *tensor, const CallSizes *sizes) {
  Dims shape = {0};
  for (int d = 0; d < tensor->rank; d++)
    shape.dims[d] = has_formula(tensor, d) ? evaluate_formula(tensor->formulas[d], sizes)
                    : tensor->per_row[d]   ? sizes->rows * tensor->per_row[d]
                                           : tensor->shape[d];
  return shape;
}

size_t bytes_at(const Argument *argument, const CallSizes *sizes) {
  if (argument->batch_dims <= 1 && !argument->abi->formulas)
    return argument->batch_dims ? argument->slabs * argument->row_bytes * sizes->rows : argument->bytes;
  return element_count(argument->abi->rank, shape_at(argument->abi, sizes).dims) * type_bytes(argument->tensor->type);
}

Slabs slabs_at(const Argument *argument, const CallSizes *sizes) {
  if (argument->batch_dims != 1 || !argument->abi->formulas)
    return (Slabs){argument->slabs, argument->row_bytes};
  CallSizes one_row = *sizes;
  one_row.rows = 1;
  int64_t slabs = element_count(argument->row_dim, shape_at(argument->abi, &one_row).dims);
  return (Slabs){slabs, bytes_at(argument, &one_row) / slabs};
}

// For bindings and tools

static nncc_status find_abi_function(const nncc_model *model, const char *name, const nncc_abi_function **function) {
  int index = 0;
  TRY(find_function(&model->info, name, &index));
  *function = model->program->functions[index];
  return NNCC_OK;
}

nncc_status nncc_argument_at(const nncc_model *model, const char *function, int argument, int64_t rows,
                             const int64_t *sizes, int size_count, int64_t *shape, int64_t *index_limit) {
  REQUIRE(model);
  REQUIRE(function);
  REQUIRE(shape);
  const nncc_abi_function *abi = NULL;
  TRY(find_abi_function(model, function, &abi));
  if (argument < 0 || argument >= abi->input_count + abi->output_count)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s has %d inputs and outputs, so there is no argument %d", function,
                abi->input_count + abi->output_count, argument);
  int least = abi->is_collective && model->ranks ? 0 : 1;
  if (abi->max_rows && (rows < least || rows > INT32_MAX))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: rows is %" PRId64 ", and must be from %d to %d", function, rows, least,
                INT32_MAX);
  CallSizes call = {.rows = rows};
  TRY(read_dynamic_sizes(abi, sizes, size_count, &call));
  Dims dims = shape_at(abi->arguments[argument], &call);
  for (int d = 0; d < abi->arguments[argument]->rank; d++)
    shape[d] = dims.dims[d];
  if (index_limit)
    *index_limit = tightest_limit(abi, argument, &call);
  return NNCC_OK;
}

enum { UNKNOWN = -1 };

static bool is_known(const nncc_abi_formula *formula, const CallSizes *sizes) {
  if (formula->left)
    return is_known(formula->left, sizes) && is_known(formula->right, sizes);
  return formula->op == NNCC_ABI_NUMBER || evaluate_formula(formula, sizes) != UNKNOWN;
}

// Undoes one operation at a time, where the other operand is known. A quotient cannot be undone.
static void solve(const nncc_abi_formula *formula, int64_t value, CallSizes *sizes) {
  if (is_known(formula, sizes) || formula->op == NNCC_ABI_OVER)
    return;
  if (!formula->left) {
    *(formula->op == NNCC_ABI_ROWS ? &sizes->rows : &sizes->dynamic[formula->value]) = value > 0 ? value : 0;
    return;
  }
  const nncc_abi_formula *known = is_known(formula->left, sizes) ? formula->left : formula->right;
  if (!is_known(known, sizes))
    return;
  int64_t other = evaluate_formula(known, sizes);
  solve(known == formula->left ? formula->right : formula->left,
        formula->op == NNCC_ABI_PLUS ? value - other
        : other                      ? value / other
                                     : 0,
        sizes);
}

static void solve_shape(const nncc_abi_tensor *input, const int64_t *shape, CallSizes *sizes) {
  for (int d = 0; shape && d < input->rank; d++)
    if (has_formula(input, d))
      solve(input->formulas[d], shape[d], sizes);
    else if (input->per_row[d] && sizes->rows == UNKNOWN)
      sizes->rows = shape[d] / input->per_row[d];
}

nncc_status nncc_infer_sizes(const nncc_model *model, const char *function, const int64_t *const *shapes,
                             int input_count, int64_t *rows, int64_t *sizes, int size_count) {
  REQUIRE(model);
  REQUIRE(function);
  REQUIRE(rows);
  const nncc_abi_function *abi = NULL;
  TRY(find_abi_function(model, function, &abi));
  TRY(check_size_count(abi, sizes, size_count));
  if (input_count != abi->input_count || (!shapes && input_count > 0))
    return FAIL(NNCC_ERROR_ARGUMENT, "%s needs a shape for each of its %d inputs", function, abi->input_count);
  CallSizes found = {.rows = *rows};
  for (int s = 0; s < size_count; s++)
    found.dynamic[s] = sizes[s];
  for (int round = 0; round <= size_count; round++) // one size may be needed to find another
    for (int i = 0; i < input_count; i++)
      solve_shape(abi->arguments[i], shapes[i], &found);
  *rows = found.rows;
  for (int s = 0; s < size_count; s++)
    sizes[s] = found.dynamic[s];
  return NNCC_OK;
}

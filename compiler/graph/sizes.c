// The normal form of a formula. Sums and products lean to the left, with their operands in the order of their ids.
//
//   a sum        has its constant last, and no factor common to all its terms:   2*n + 2      is  2 times (n + 1)
//   a product    has no fixed factor:                                            2*rows * n   is  2 times rows*n
//   a quotient   has a constant from 0 to below its divisor:                     (n - 3) / 2  is  (n + 1)/2 - 2
//
// Products are not multiplied out, so rows*(n + 1) and rows*n + rows count as different.
#include "graph/sizes.h"

#include <assert.h>
#include <inttypes.h>

static const SizeFormula *intern(SizeTable *table, SizeFormula formula) {
  FOR_EACH (known, table->formulas)
    if (known->op == formula.op && known->index == formula.index && known->most == formula.most &&
        same_dim(known->left, formula.left) && same_dim(known->right, formula.right))
      return known;
  formula.table = table;
  formula.id = table->formulas.count;
  PUSH(table->arena, table->formulas, arena_copy(table->arena, &formula, sizeof formula));
  return table->formulas.items[formula.id];
}

Dim rows_in(SizeTable *table, int64_t most) {
  return dim_of_formula(
      intern(table, (SizeFormula){.op = SIZE_ROWS, .most = most, .follows_rows = true, .name = "rows", .least = 1}));
}

Dim add_dynamic_size(SizeTable *table, const char *name, int64_t most) {
  SizeFormula size = {.op = SIZE_DYNAMIC, .most = most, .index = table->dynamic.count, .least = 1};
  size.name = arena_format(table->arena, "%s", name);
  const SizeFormula *added = intern(table, size);
  PUSH(table->arena, table->dynamic, table->formulas.items[added->id]);
  return dim_of_formula(added);
}

static int64_t compute(SizeOp op, int64_t left, int64_t right) {
  assert(op == SIZE_SUM || op == SIZE_PRODUCT || right > 0);
  return op == SIZE_SUM ? left + right : op == SIZE_PRODUCT ? left * right : left / right;
}

static Dim combine(SizeOp op, Dim left, Dim right) {
  SizeFormula formula = {.op = op, .left = left, .right = right, .most = compute(op, left.size, right.size)};
  formula.follows_rows = follows_rows(left) || follows_rows(right);
  // Nothing is a multiple of a formula that is never positive.
  return formula.most < 1 ? fixed_dim(formula.most) : dim_of_formula(intern(left.formula->table, formula));
}

// Without sizes, each given size is at its least.
static int64_t evaluate(Dim dim, const Sizes *sizes) {
  const SizeFormula *f = dim.formula;
  if (!f)
    return dim.size;
  if (f->name)
    return fixed_factor(dim) * (!sizes ? f->least : f->op == SIZE_ROWS ? sizes->rows : sizes->dynamic[f->index]);
  return fixed_factor(dim) * compute(f->op, evaluate(f->left, sizes), evaluate(f->right, sizes));
}

int64_t size_at(Dim dim, Sizes sizes) { return evaluate(dim, &sizes); }
int64_t least_size(Dim dim) { return evaluate(dim, NULL); }
int64_t greatest_size(Dim dim) {
  return follows_rows(dim) && dim.formula->table->rows_are_shared ? INT32_MAX : dim.size;
}

// A sum or a product, taken apart: how many times each formula is in it, by the formula's id.
typedef struct {
  const SizeTable *table; // NULL if all is fixed
  int count;
  int64_t *times;
  int64_t constant;
} Operands;

static Operands no_operands(Dim a, Dim b) {
  const SizeFormula *any = a.formula ? a.formula : b.formula;
  if (!any)
    return (Operands){0};
  int count = any->table->formulas.count;
  return (Operands){any->table, count, NEW_ARRAY(any->table->arena, int64_t, count), 0};
}

static Dim operand_at(const Operands *operands, int id) { return dim_of_formula(operands->table->formulas.items[id]); }

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : max_of(a, -a);
}

// Sums

static void collect_terms(Operands *sum, Dim dim, int64_t times) {
  if (!dim.formula) {
    sum->constant += dim.size * times;
  } else if (dim.formula->op == SIZE_SUM) {
    collect_terms(sum, dim.formula->left, fixed_factor(dim) * times);
    collect_terms(sum, dim.formula->right, fixed_factor(dim) * times);
  } else {
    assert(sum->times);
    sum->times[dim.formula->id] += fixed_factor(dim) * times;
  }
}

static int64_t common_factor(const Operands *sum, int64_t factor) {
  for (int id = 0; id < sum->count; id++)
    factor = greatest_common_divisor(factor, sum->times[id]);
  return factor;
}

static Dim build_sum(const Operands *sum) {
  int64_t factor = common_factor(sum, sum->constant);
  Dim total = fixed_dim(0);
  for (int id = 0; id < sum->count; id++)
    if (sum->times[id]) {
      Dim term = scale_dim(operand_at(sum, id), sum->times[id] / factor);
      total = total.formula ? combine(SIZE_SUM, total, term) : term;
    }
  if (!total.formula)
    return fixed_dim(sum->constant);
  return scale_dim(sum->constant ? combine(SIZE_SUM, total, fixed_dim(sum->constant / factor)) : total, factor);
}

Dim add_dims(Dim a, Dim b) {
  Operands sum = no_operands(a, b);
  collect_terms(&sum, a, 1);
  collect_terms(&sum, b, 1);
  return build_sum(&sum);
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

Dim floor_divide_dim(Dim dim, int64_t divisor) {
  Operands sum = no_operands(dim, dim);
  collect_terms(&sum, dim, 1);
  int64_t cancelled = common_factor(&sum, divisor), whole = floor_divide(sum.constant, divisor);
  for (int id = 0; id < sum.count; id++)
    sum.times[id] /= cancelled;
  sum.constant = (sum.constant - whole * divisor) / cancelled;
  Dim rest = build_sum(&sum);
  if (divisor > cancelled)
    rest = combine(SIZE_QUOTIENT, rest, fixed_dim(divisor / cancelled));
  return add_dims(rest, fixed_dim(whole));
}

static int64_t greatest_sum(const Operands *sum) {
  int64_t most = sum->constant;
  for (int id = 0; id < sum->count; id++)
    most += sum->times[id] * (sum->times[id] > 0 ? greatest_size : least_size)(operand_at(sum, id));
  return most;
}

// d*(n/d) lies between n - (d - 1) and n. That relates a convolution's pixels to its image.
static void bound_quotients(Operands *sum) {
  for (int id = sum->count - 1; id >= 0; id--) {
    const SizeFormula *f = sum->table->formulas.items[id];
    if (f->op != SIZE_QUOTIENT || sum->times[id] % f->right.size)
      continue;
    int64_t times = sum->times[id] / f->right.size;
    sum->times[id] = 0;
    collect_terms(sum, f->left, times);
    sum->constant += max_of(-times, 0) * (f->right.size - 1);
  }
}

int64_t greatest_excess(Dim a, Dim b) {
  Operands difference = no_operands(a, b);
  collect_terms(&difference, a, 1);
  collect_terms(&difference, b, -1);
  int64_t most = greatest_sum(&difference);
  bound_quotients(&difference);
  return min_of(most, greatest_sum(&difference));
}

// Products

static void collect_factors(Operands *product, Dim dim, int times) {
  if (dim.formula && dim.formula->op == SIZE_PRODUCT) {
    collect_factors(product, dim.formula->left, times);
    collect_factors(product, dim.formula->right, times);
  } else if (dim.formula) {
    product->times[dim.formula->id] += times;
  }
}

// It has size 0 if a factor is there a negative number of times.
static Dim build_product(const Operands *product, int64_t factor) {
  Dim total = fixed_dim(1);
  for (int id = 0; id < product->count; id++) {
    if (product->times[id] < 0)
      return fixed_dim(0);
    for (int i = 0; i < product->times[id]; i++)
      total = total.formula ? combine(SIZE_PRODUCT, total, operand_at(product, id)) : operand_at(product, id);
  }
  return scale_dim(total, factor);
}

Dim multiply_dims(Dim a, Dim b) {
  if (!a.formula || !b.formula)
    return a.formula ? scale_dim(a, b.size) : scale_dim(b, a.size);
  Operands product = no_operands(a, b);
  collect_factors(&product, a, 1);
  collect_factors(&product, b, 1);
  return build_product(&product, fixed_factor(a) * fixed_factor(b));
}

Dim missing_factor(Dim whole, Dim part) {
  if (fixed_factor(whole) % fixed_factor(part) != 0)
    return fixed_dim(0);
  Operands product = no_operands(whole, part);
  collect_factors(&product, whole, 1);
  collect_factors(&product, part, -1);
  return build_product(&product, fixed_factor(whole) / fixed_factor(part));
}

Dim per_row(Dim dim) {
  if (!follows_rows(dim))
    return fixed_dim(0);
  const SizeFormula *rows = dim.formula;
  while (rows->op != SIZE_ROWS)
    rows = follows_rows(rows->left) ? rows->left.formula : rows->right.formula;
  Dim rest = missing_factor(dim, dim_of_formula(rows));
  return follows_rows(rest) ? fixed_dim(0) : rest;
}

Dim without_unit_factors(Dim dim) {
  if (!dim.formula || dim.formula->most == 1)
    return fixed_dim(dim.size);
  if (dim.formula->op != SIZE_PRODUCT)
    return dim;
  Dim left = without_unit_factors(dim.formula->left);
  return scale_dim(multiply_dims(left, without_unit_factors(dim.formula->right)), fixed_factor(dim));
}

// The least sizes

static Bits dynamic_sizes_in(Dim dim) {
  const SizeFormula *f = dim.formula;
  return !f ? 0 : f->op == SIZE_DYNAMIC ? bit(f->index) : dynamic_sizes_in(f->left) | dynamic_sizes_in(f->right);
}

bool keep_positive(Dim dim) {
  if (least_size(dim) >= 1)
    return true;
  Bits given = dynamic_sizes_in(dim);
  if (dim.size < 1 || follows_rows(dim) || __builtin_popcount(given) != 1)
    return false;
  SizeFormula *size = dim.formula->table->dynamic.items[last_bit(given)];
  for (int64_t enough = size->most; size->least < enough;) {
    Sizes middle = {0};
    int64_t value = middle.dynamic[size->index] = (size->least + enough) / 2;
    if (size_at(dim, middle) >= 1)
      enough = value;
    else
      size->least = value + 1;
  }
  return true;
}

// Text

static const char *factor_text(Arena *arena, Dim dim) {
  bool is_bare = dim.formula->op != SIZE_SUM && dim.formula->op != SIZE_QUOTIENT;
  return is_bare ? dim_text(arena, dim) : arena_format(arena, "(%s)", dim_text(arena, dim));
}

const char *dim_text(Arena *arena, Dim dim) {
  const SizeFormula *f = dim.formula;
  if (!f)
    return arena_format(arena, "%" PRId64, dim.size);
  if (fixed_factor(dim) != 1)
    return arena_format(arena, "%s*%" PRId64, factor_text(arena, dim_of_formula(f)), fixed_factor(dim));
  switch (f->op) {
  case SIZE_ROWS:
  case SIZE_DYNAMIC: return f->name;
  case SIZE_SUM:
    return f->right.size < 0 ? arena_format(arena, "%s - %" PRId64, dim_text(arena, f->left), -f->right.size)
                             : arena_format(arena, "%s + %s", dim_text(arena, f->left), dim_text(arena, f->right));
  case SIZE_PRODUCT: return arena_format(arena, "%s*%s", factor_text(arena, f->left), factor_text(arena, f->right));
  case SIZE_QUOTIENT: return arena_format(arena, "%s/%" PRId64, factor_text(arena, f->left), f->right.size);
  }
  __builtin_unreachable();
}

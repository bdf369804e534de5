// Rounding to whole numbers, division and remainders, with PyTorch's signs:
//
//   a   b    trunc  fmod    floor  remainder
//   7   2      3      1       3       1
//  -7   2     -3     -1      -4       1
//   7  -2     -3      1      -4      -1
#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/ops/indices.h"

static Node *is_negative(Node *x) { return combine(OP_LT, x, number(x->type, 0)); }

static Node *round_down(Node *x) { return apply(OP_FLOOR, x); }
static Node *ceiling(Node *x) { return apply(OP_NEG, round_down(apply(OP_NEG, x))); }
static Node *round_to_even(Node *x) { return apply(OP_ROUND, x); }

static Node *round_toward_zero(Node *x) {
  Node *goes_up = is_negative(x), *up = ceiling(x);
  return choose(goes_up, up, round_down(x));
}

static nn_tensor rounded(nn_site_ site, nn_tensor input, Node *(*rounding)(Node *)) {
  begin_call(site);
  Node *x = node_of(input);
  if (x->type == TYPE_BOOL)
    REJECT("expected numbers, but got bool %s; use nn_cast", text_of(x));
  return end_call(is_float(x->type) ? rounding(x) : x);
}

nn_tensor nn_floor_(nn_site_ site, nn_tensor x) { return rounded(site, x, round_down); }
nn_tensor nn_ceil_(nn_site_ site, nn_tensor x) { return rounded(site, x, ceiling); }
nn_tensor nn_trunc_(nn_site_ site, nn_tensor x) { return rounded(site, x, round_toward_zero); }
nn_tensor nn_round_(nn_site_ site, nn_tensor x) { return rounded(site, x, round_to_even); }

// A division toward zero: a = quotient * b + rest.
typedef struct {
  Node *a, *b, *rest;
  Node *quotient; // only of integers
} Division;

static void check_divisor(Node *b) {
  if (b->op == OP_CONSTANT && b->as.constant.integer == 0)
    REJECT("an integer is divided by zero");
  if (may_contain(b, 0))
    report_fault(is_zero(b), "an integer is divided by zero");
}

static Division division_of(const nn_operand_ *operands) {
  Node *x[2];
  promote_operands(operands, 2, TYPE_BOOL, x);
  if (x[0]->type == TYPE_BOOL)
    REJECT("cannot divide booleans into a quotient and a remainder; use nn_cast");
  if (is_float(x[0]->type))
    return (Division){x[0], x[1], .rest = combine(OP_FMOD, x[0], x[1])};
  Node *quotient = combine(OP_QUOTIENT, x[0], x[1]);
  check_divisor(x[1]);
  return (Division){x[0], x[1], subtract(x[0], multiply(quotient, x[1])), quotient};
}

// Where the quotient is negative and not whole, so that its floor is one less.
static Node *was_rounded_up(Division d) {
  Node *rest_is_negative = is_negative(d.rest), *signs_differ = combine(OP_NE, rest_is_negative, is_negative(d.b));
  return both(signs_differ, combine(OP_NE, d.rest, number(d.rest->type, 0)));
}

// floor(a / b) would make 10 of 1 / 0.1f, which is a little less, and so disagree with the remainder. The steps are
// those of PyTorch and Python, for the same infinities and zeros.
static Node *floor_of_real_quotient(Division d) {
  Node *plain = divide(d.a, d.b), *nearly_whole = divide(subtract(d.a, d.rest), d.b);
  nearly_whole = subtract(nearly_whole, to_float(was_rounded_up(d)));
  Node *below = round_down(nearly_whole), *excess = subtract(nearly_whole, below);
  Node *whole = add(below, to_float(combine(OP_LT, real(0.5), excess))), *signed_zero = multiply(plain, real(0));
  whole = choose(is_zero(nearly_whole), signed_zero, whole);
  return round_down(choose(is_zero(d.b), plain, whole)); // for its gradient of zero
}

static Node *floor_quotient(Division d) {
  return d.quotient ? subtract(d.quotient, cast(was_rounded_up(d), d.a->type)) : floor_of_real_quotient(d);
}

nn_tensor nn_floor_divide_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  return end_call(floor_quotient(division_of(operands)));
}

nn_tensor nn_div_(nn_site_ site, const nn_operand_ *operands, nn_div_options_ options) {
  begin_call(site);
  if (!options.rounding_mode) {
    Node *x[2];
    promote_operands(operands, 2, TYPE_F32, x);
    return end_call(divide(x[0], x[1]));
  }
  if (CHOICE_OF(options.rounding_mode, ".rounding_mode", "floor", "trunc") == 0)
    return end_call(floor_quotient(division_of(operands)));
  Division d = division_of(operands);
  return end_call(d.quotient ? d.quotient : round_toward_zero(divide(d.a, d.b)));
}

nn_tensor nn_fmod_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  return end_call(division_of(operands).rest);
}

nn_tensor nn_remainder_(nn_site_ site, const nn_operand_ *operands) {
  begin_call(site);
  Division d = division_of(operands);
  Node *wraps = was_rounded_up(d);
  return end_call(choose(wraps, add(d.rest, d.b), d.rest));
}

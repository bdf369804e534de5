// Interval arithmetic shows that the usual ways of avoiding a pole do so:
//
//   x * x is in [0, inf],   x * x + 1e-5 is in [1e-5, inf],   so sqrt(x * x + 1e-5) has a finite slope.
#include "dsl/training/poles.h"

#include "dsl/compose.h"

#include <float.h>

// The least whose square is a normal f32, as the slope of a quotient needs.
#define CLEAR_OF_ZERO 0x1p-63

static const Range any = {-INFINITY, INFINITY};

static Range hull(Range a, Range b) { return (Range){fmin(a.low, b.low), fmax(a.high, b.high)}; }
static Range magnitudes(Range a) { return (Range){fmax(0, fmax(a.low, -a.high)), fmax(a.high, -a.low)}; }
static double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

static Range scaled(Range a, double factor) {
  double low = times(a.low, factor), high = times(a.high, factor);
  return (Range){fmin(low, high), fmax(low, high)};
}

static Range product_of(Range a, Range b) { return hull(scaled(a, b.low), scaled(a, b.high)); }

// x - max(x), which a softmax replaces by x - 0 where all are -infinity.
static bool is_shifted_by_maximum(const Node *x) {
  const Node *peak = x->op == OP_SUB ? before_views(x->operands[1]) : x;
  peak = peak->op == OP_SELECT ? peak->operands[2] : peak;
  if (x->op != OP_SUB || peak->op != OP_REDUCE_MAX)
    return false;
  const Node *of = peak->operands[0];
  return of == x->operands[0] || (of->op == OP_DETACH && of->operands[0] == x->operands[0]);
}

static Range range_of_sum(const Node *x, Range terms) {
  const Node *of = x->operands[0];
  if (of->op == OP_EXP && is_shifted_by_maximum(of->operands[0]))
    return (Range){1, INFINITY};
  return hull(terms, scaled(terms, (double)greatest_size(count_in_dims(&of->shape, bits_below(of->shape.rank)))));
}

static Range range_of_leaf(const Node *x) {
  if (x->op == OP_CONSTANT) {
    double value = is_float(x->type) ? x->as.constant.real : (double)x->as.constant.integer;
    return isfinite(value) ? (Range){value, value} : any;
  }
  return x->op == OP_ROWS || x->op == OP_SIZE ? (Range){1, INFINITY}
         : x->op == OP_POSITION               ? (Range){0, INFINITY}
                                              : any;
}

static Range range_of(const Node *x, const Range *ranges) {
  if (x->type == TYPE_BOOL)
    return (Range){0, 1};
  if (x->operand_count == 0 || note_of(x)->read_of)
    return range_of_leaf(x);
  Range a = ranges[x->operands[0]->id], b = ranges[x->operands[x->operand_count - 1]->id];
  switch (x->op) {
  case OP_NEG: return scaled(a, -1);
  case OP_ABS: return magnitudes(a);
  case OP_RELU: return (Range){fmax(a.low, 0), fmax(a.high, 0)};
  case OP_SQRT: return (Range){sqrt(fmax(a.low, 0)), sqrt(fmax(a.high, 0))};
  case OP_EXP: return (Range){exp(a.low), exp(a.high)};
  case OP_EXPM1: return (Range){expm1(a.low), expm1(a.high)};
  case OP_LOG: return (Range){log(fmax(a.low, 0)), log(fmax(a.high, 0))};
  case OP_LOG1P: return (Range){log1p(fmax(a.low, -1)), log1p(fmax(a.high, -1))};
  case OP_SIN:
  case OP_COS:
  case OP_TANH:
  case OP_ERF: return (Range){-1, 1};
  case OP_SIGMOID: return (Range){0, 1};
  case OP_ADD: return (Range){a.low + b.low, a.high + b.high};
  case OP_SUB: return (Range){a.low - b.high, is_shifted_by_maximum(x) ? 0 : a.high - b.low};
  case OP_MUL: return x->operands[0] == x->operands[1] ? product_of(magnitudes(a), magnitudes(a)) : product_of(a, b);
  case OP_DIV: return b.low > 0 ? product_of(a, (Range){1 / b.high, 1 / b.low}) : any;
  case OP_MIN: return (Range){fmin(a.low, b.low), fmin(a.high, b.high)};
  case OP_MAX: return (Range){fmax(a.low, b.low), fmax(a.high, b.high)};
  case OP_SELECT: return hull(ranges[x->operands[1]->id], b);
  case OP_REDUCE_SUM: return range_of_sum(x, a);
  case OP_CAST: return x->type == TYPE_F32 ? a : any;
  case OP_DETACH:
  case OP_WITH_SLOPE:
  case OP_GATHER:
  case OP_REDUCE_MAX:
  case OP_REDUCE_MIN: return a;
  default: return op_kind(x->op) == KIND_VIEW ? a : any;
  }
}

// The bounds are rounded as the values are, so 1 + 1e-9 - x may still be 0.
Range *find_ranges(Arena *arena) {
  Range *ranges = NEW_ARRAY(arena, Range, current_graph()->nodes.count);
  FOR_EACH (x, current_graph()->nodes) {
    Range range = range_of(x, ranges);
    ranges[x->id] = range.low <= range.high ? (Range){(float)range.low, (float)range.high} : any;
  }
  return ranges;
}

bool may_have_pole(const Node *x, const Range *ranges) {
  if (x->operand_count == 0)
    return false;
  Range a = ranges[x->operands[0]->id], b = ranges[x->operands[x->operand_count - 1]->id];
  switch (x->op) {
  case OP_SQRT:
  case OP_LOG: return a.low < CLEAR_OF_ZERO;
  case OP_LOG1P: return a.low <= -1;
  case OP_WITH_SLOPE: return note_of(x)->has_pole;
  case OP_DIV: return magnitudes(b).low < CLEAR_OF_ZERO;
  case OP_POW: {
    bool is_whole = b.low == b.high && b.low == trunc(b.low);
    return a.low < CLEAR_OF_ZERO && !(b.low >= 1 && (is_whole || a.low >= 0));
  }
  default: return false;
  }
}

bool may_overflow(const Node *x, const Range *ranges) { return ranges[x->id].high > FLT_MAX; }

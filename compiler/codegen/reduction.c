// The accumulators of a kernel's reductions, for one thread.
#include "codegen/arithmetic.h"
#include "codegen/elementwise.h"
#include "codegen/emitter.h"
#include "codegen/maths.h"

#include <float.h>
#include <math.h>

// The rounding error of an f32 sum grows with its length, so a longer one than this is kept in f64, between any runs.
// Without f64 it is compensated.
enum { LONG_SUM_TERMS = 1024, LONGEST_RUN = 256 };

Op combining_op(const Value *reduction) {
  Op op = reduction->node->op;
  return op == OP_REDUCE_SUM ? OP_ADD : op == OP_REDUCE_MAX ? OP_MAX : OP_MIN;
}

LLVMValueRef reduction_identity(Ir *ir, const Value *reduction) {
  Op op = combining_op(reduction);
  Type type = reduction->node->type;
  if (is_float(type))
    return ir_constant(ir, type, (Scalar){.real = op == OP_ADD ? -0.0 : op == OP_MAX ? -INFINITY : INFINITY});
  int64_t value = op == OP_ADD ? 0 : op == OP_MAX ? lowest_integer(type) : highest_integer(type);
  return ir_constant(ir, type, (Scalar){.integer = value});
}

// The axes that a reduction's operand runs over, and those of them that its result lacks.
static Bits domain_axes(const Kernel *kernel, const Value *reduction) {
  return reduction->from == LEVEL_ELEMENT && kernel->form == FORM_LOOP ? loop_axes(kernel) : outer_axes(kernel);
}

static Bits reduced_axes(const Kernel *kernel, const Value *reduction) {
  return reduction->level == LEVEL_ROW ? inner_axes(kernel) : domain_axes(kernel, reduction) & ~kernel->kept_by_totals;
}

static LLVMValueRef load_slot(Emitter *e, const Accumulator *accumulator, int way) {
  return LLVMBuildLoad2(e->ir->builder, accumulator->type, accumulator->slots[way], "");
}

static void begin_ways(Emitter *e, const Value *reduction, int ways, int64_t parts) {
  Ir *ir = e->ir;
  int lanes = has_bit(domain_axes(e->kernel, reduction), e->vector_axis) ? e->lanes : 1;
  Bits reduced = reduced_axes(e->kernel, reduction);
  int64_t terms = count_points(e->kernel, reduced) / parts / (has_bit(reduced, e->vector_axis) ? lanes : 1);
  LLVMValueRef first = reduction_identity(ir, reduction);
  bool is_long = is_float(reduction->node->type) && combining_op(reduction) == OP_ADD && terms > LONG_SUM_TERMS;
  if (is_long && !ir->intrinsics->lacks_f64)
    first = LLVMBuildFPExt(ir->builder, first, ir->f64, "");
  first = ir_splat(ir, first, lanes);
  Accumulator *accumulator = &e->accumulators[reduction->id];
  *accumulator = (Accumulator){.type = LLVMTypeOf(first), .ways = ways};
  for (int way = 0; way < ways; way++) {
    accumulator->slots[way] = ir_local(ir, accumulator->type);
    LLVMBuildStore(ir->builder, first, accumulator->slots[way]);
    if (is_long && ir->intrinsics->lacks_f64)
      accumulator->errors[way] = ir_zeroed_local(ir, accumulator->type);
    if (!is_online_sum(reduction))
      continue;
    accumulator->peaks[way] = ir_local(ir, ir_vector(ir->f32, lanes)); // finite, so that a term may be -infinity
    LLVMBuildStore(ir->builder, ir_splat(ir, LLVMConstReal(ir->f32, -FLT_MAX), lanes), accumulator->peaks[way]);
  }
}

void begin_reduction(Emitter *e, const Value *reduction, int ways, int64_t workers) {
  begin_ways(e, reduction, ways, ways * workers);
}

void begin_reductions(Emitter *e, const Value *reduction, int rows) { begin_ways(e, reduction, rows, 1); }

static LLVMValueRef widened_like(Ir *ir, LLVMValueRef x, LLVMValueRef sum) {
  return ir_element_type(x) == ir_element_type(sum) ? x : convert(ir, LLVMFPExt, x, ir_element_type(sum));
}

static void clear_slots(Emitter *e, const Value *sum) {
  const Accumulator *accumulator = &e->accumulators[sum->id];
  LLVMValueRef zero = ir_splat(e->ir, reduction_identity(e->ir, sum), ir_lanes(LLVMConstNull(accumulator->type)));
  for (int way = 0; way < accumulator->ways; way++)
    LLVMBuildStore(e->ir->builder, zero, accumulator->slots[way]);
}

bool sum_in_runs(Emitter *e, const Value *reduction, int64_t terms) {
  Accumulator *accumulator = &e->accumulators[reduction->id];
  LLVMValueRef zero = LLVMConstNull(accumulator->type);
  if (ir_element_type(zero) != e->ir->f64 || is_online_sum(reduction) || terms > LONGEST_RUN)
    return false;
  accumulator->type = ir_vector(e->ir->f32, ir_lanes(zero));
  for (int way = 0; way < accumulator->ways; way++) {
    accumulator->runs[way] = accumulator->slots[way];
    accumulator->slots[way] = ir_local(e->ir, accumulator->type);
  }
  clear_slots(e, reduction);
  return true;
}

void end_run(Emitter *e, const Value *reduction) {
  Ir *ir = e->ir;
  const Accumulator *accumulator = &e->accumulators[reduction->id];
  if (!accumulator->runs[0])
    return;
  for (int way = 0; way < accumulator->ways; way++) {
    LLVMValueRef earlier = ir_read_local(ir, accumulator->runs[way]);
    LLVMBuildStore(ir->builder, add(ir, earlier, widened_like(ir, load_slot(e, accumulator, way), earlier)),
                   accumulator->runs[way]);
  }
  clear_slots(e, reduction);
}

static void update_slot(Emitter *e, const Point *point, const Value *reduction, LLVMValueRef slot, LLVMValueRef after) {
  if (has_bit(reduced_axes(e->kernel, reduction), point->lane_axis))
    after = where_inside(e, point, after, ir_read_local(e->ir, slot));
  LLVMBuildStore(e->ir->builder, after, slot);
}

// The next sum is sum * factor + term.
typedef struct {
  LLVMValueRef factor, term;
} Update;

// Either the term is relative to the peak, or the sum becomes relative to the term. One exponential serves both.
static Update update_online(Emitter *e, const Point *point, const Value *sum, LLVMValueRef peak_slot, LLVMValueRef x) {
  Ir *ir = e->ir;
  LLVMValueRef peak = ir_read_local(ir, peak_slot), is_peak = compare_reals(ir, LLVMRealOGT, x, peak);
  LLVMValueRef ratio = emit_exp(ir, negate(ir, magnitude(ir, subtract(ir, x, peak))));
  ratio = widened_like(ir, ratio, LLVMConstNull(e->accumulators[sum->id].type));
  update_slot(e, point, sum, peak_slot, choose(ir, is_peak, x, peak));
  LLVMValueRef one = real(ratio, 1), factor = choose(ir, is_peak, ratio, one);
  return (Update){factor, choose(ir, is_peak, one, ratio)};
}

static LLVMValueRef times_factor(Ir *ir, LLVMValueRef x, Update update) {
  return update.factor ? multiply(ir, x, update.factor) : x;
}

void accumulate(Emitter *e, Point *point, const Value *reduction) {
  Ir *ir = e->ir;
  const Accumulator *accumulator = &e->accumulators[reduction->id];
  int way = point->copy % accumulator->ways;
  LLVMValueRef term = emit_value(e, point, reduction->operands[0]), before = load_slot(e, accumulator, way);
  term = ir_splat(ir, term, ir_lanes(before));
  Update update = is_online_sum(reduction) ? update_online(e, point, reduction, accumulator->peaks[way], term)
                                           : (Update){NULL, widened_like(ir, term, before)};
  LLVMValueRef error = accumulator->errors[way];
  if (error) // Kahan's summation
    update.term = add(ir, update.term, times_factor(ir, ir_read_local(ir, error), update));
  LLVMValueRef after = update.factor
                           ? multiply_add(ir, before, update.factor, update.term)
                           : emit_binary(ir, combining_op(reduction), reduction->node->type, before, update.term);
  if (error) {
    LLVMValueRef lost = error_of_sum(ir, times_factor(ir, before, update), update.term, after);
    update_slot(e, point, reduction, error,
                choose(ir, is_nan(ir, lost), real(lost, 0), lost)); // if the sum is infinite
  }
  update_slot(e, point, reduction, accumulator->slots[way], after);
}

// An online sum is made relative to the row's maximum, which the point knows by now.
static LLVMValueRef read_way(Emitter *e, const Point *point, const Value *reduction, int way) {
  Ir *ir = e->ir;
  const Accumulator *accumulator = &e->accumulators[reduction->id];
  LLVMValueRef result =
      accumulator->runs[way] ? ir_read_local(ir, accumulator->runs[way]) : load_slot(e, accumulator, way);
  if (!is_online_sum(reduction))
    return result;
  LLVMValueRef shift =
      subtract(ir, ir_read_local(ir, accumulator->peaks[way]), point->values[reduction->operands[1]->id]);
  return multiply(ir, result, widened_like(ir, emit_exp(ir, shift), result));
}

static LLVMValueRef finish_reduction(Emitter *e, const Value *reduction, LLVMValueRef result) {
  Ir *ir = e->ir;
  if (has_bit(reduced_axes(e->kernel, reduction), e->vector_axis))
    result = reduce_lanes(ir, combining_op(reduction), reduction->node->type, result);
  if (ir_element_type(result) != ir->f64)
    return result;
  return LLVMBuildFPTrunc(ir->builder, result, ir_vector(ir->f32, ir_lanes(result)), "");
}

LLVMValueRef accumulated(Emitter *e, const Point *point, const Value *reduction) {
  LLVMValueRef result = read_way(e, point, reduction, 0);
  for (int way = 1; way < e->accumulators[reduction->id].ways; way++)
    result =
        emit_binary(e->ir, combining_op(reduction), reduction->node->type, result, read_way(e, point, reduction, way));
  return finish_reduction(e, reduction, result);
}

LLVMValueRef accumulated_in(Emitter *e, const Point *point, const Value *reduction, int way) {
  return finish_reduction(e, reduction, read_way(e, point, reduction, way));
}

void begin_totals(Emitter *e, int ways, int64_t workers) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value))
      begin_reduction(e, value, value->from == LEVEL_ELEMENT ? ways : 1, workers);
}

void emit_row_element(Emitter *e, Point *point, const Passes *passes) {
  FOR_EACH (value, e->kernel->values)
    if (ends_in_this_pass(passes, value))
      accumulate(e, point, value);
  if (is_last_pass(passes))
    finish_level(e, point, LEVEL_ELEMENT);
}

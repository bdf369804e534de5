// Loops over a kernel's axes. Their bodies have constant shapes; only their bounds and masks know the call's rows.
#include "target/cpu/forms.h"

Point vector_at(Emitter *e, const Point *point, int axis, int64_t distance, int64_t left) {
  Point next = moved(e, point, axis, distance);
  next.lane_axis = axis;
  next.lanes = axis_lanes(e, axis);
  next.count = (int)min_of(left, next.lanes);
  return next;
}

int axis_lanes(const Emitter *e, int axis) { return lanes_for(e->processor, axis_size(e->kernel, axis)); }

Range range_of(Emitter *e, int axis) {
  if (axis != NONE && thread_of(e)->ranges[axis].begin)
    return thread_of(e)->ranges[axis];
  return (Range){ir_i64(e->ir, 0), size_now(e, axis == NONE ? fixed_dim(1) : e->kernel->axes[axis])};
}

// The spans are dealt out evenly.
static LLVMValueRef share_start(Emitter *e, LLVMValueRef size, int64_t step, LLVMValueRef part) {
  Ir *ir = e->ir;
  LLVMValueRef spans = index_over(ir, index_plus(ir, size, step - 1), step);
  LLVMValueRef twice = index_times(ir, LLVMBuildMul(ir->builder, spans, part, ""), 2);
  LLVMValueRef first = LLVMBuildUDiv(ir->builder, index_add(ir, twice, thread_of(e)->parts),
                                     index_times(ir, thread_of(e)->parts, 2), "");
  return index_min(ir, index_times(ir, first, step), size);
}

void take_share(Emitter *e, int64_t step) {
  int axis = tactic_of(e->kernel)->split_axis;
  if (axis == NONE)
    return;
  LLVMValueRef size = range_of(e, axis).end;
  thread_of(e)->ranges[axis].begin = share_start(e, size, step, thread_of(e)->part);
  thread_of(e)->ranges[axis].end = share_start(e, size, step, index_plus(e->ir, thread_of(e)->part, 1));
}

Block begin_block(Emitter *e, int axis) {
  Block block = {.axis = axis != NONE && tactic_of(e->kernel)->block[axis] ? axis : NONE, .whole = range_of(e, axis)};
  if (block.axis != NONE) {
    int64_t length = tactic_of(e->kernel)->block[axis];
    block.outside = thread_of(e)->ranges[axis];
    LLVMValueRef end = block.whole.end;
    if (axis == tactic_of(e->kernel)->split_axis &&
        tactic_of(e->kernel)->slice_length) // an empty slice still has its zeros to store
      end = LLVMBuildSelect(e->ir->builder, index_less(e->ir, block.whole.begin, end), end, index_plus(e->ir, end, 1),
                            "");
    block.loop = begin_loop(e->ir, block.whole.begin, end, length);
    LLVMValueRef begin = block.loop.index;
    thread_of(e)->ranges[axis] = (Range){begin, index_min(e->ir, index_plus(e->ir, begin, length), block.whole.end)};
  }
  return block;
}

void end_block(Emitter *e, const Block *block) {
  if (block->axis == NONE)
    return;
  end_loop(e->ir, &block->loop);
  thread_of(e)->ranges[block->axis] = block->outside;
}

Walk begin_walk(Emitter *e, const Point *from, int axis, int64_t step) {
  Range range = range_of(e, axis);
  return (Walk){.point = *from, .e = e, .axis = axis, .step = step, .begin = range.begin, .end = range.end};
}

static bool open_span(Walk *walk, LLVMValueRef begin, LLVMValueRef end, int64_t length) {
  walk->loop = begin_loop(walk->e->ir, begin, end, length);
  walk->length = length;
  if (walk->axis != NONE)
    walk->point.index[walk->axis] = walk->loop.index;
  return true;
}

static bool open_exact_span(Walk *walk, bool whole) {
  Ir *ir = walk->e->ir;
  LLVMValueRef boundary = index_times(ir, index_over(ir, walk->end, walk->step), walk->step);
  if (whole)
    return open_span(walk, walk->begin, boundary, walk->step);
  LLVMValueRef is_empty = LLVMBuildICmp(ir->builder, LLVMIntEQ, walk->begin, walk->end, "");
  return walk->step > 1 &&
         open_span(walk, LLVMBuildSelect(ir->builder, is_empty, walk->end, boundary, ""), walk->end, 1);
}

static bool open_whole_spans(Walk *walk, int64_t boundary) {
  Ir *ir = walk->e->ir;
  bool one_turn = boundary == walk->step && LLVMIsConstant(walk->begin); // a call has at least one row
  LLVMValueRef end = one_turn ? ir_i64(ir, boundary) : index_min(ir, walk->end, ir_i64(ir, boundary));
  return boundary > 0 && open_span(walk, walk->begin, end, walk->step);
}

static bool open_last_span(Walk *walk, int64_t boundary, int64_t size) {
  if (boundary == size)
    return false;
  Ir *ir = walk->e->ir;
  LLVMValueRef start = ir_i64(ir, boundary);
  LLVMValueRef is_ours = LLVMBuildAnd(ir->builder, LLVMBuildICmp(ir->builder, LLVMIntSLE, walk->begin, start, ""),
                                      index_less(ir, start, walk->end), "");
  Branch guard = begin_if(ir, is_ours);
  open_span(walk, start, ir_i64(ir, size), size - boundary);
  walk->loop.guard = guard;
  return true;
}

bool next_span(Walk *walk) {
  enum { WHOLE_SPANS, LAST_SPAN, FINISHED };
  int64_t size = axis_size(walk->e->kernel, walk->axis), boundary = size - size % walk->step;
  bool exact = walk->exact && walk->axis != NONE && is_batch(walk->e->kernel->axes[walk->axis]);
  if (walk->stage != WHOLE_SPANS)
    end_loop(walk->e->ir, &walk->loop);
  while (walk->stage != FINISHED) {
    bool whole = walk->stage++ == WHOLE_SPANS;
    if (exact   ? open_exact_span(walk, whole)
        : whole ? open_whole_spans(walk, boundary)
                : open_last_span(walk, boundary, size))
      return true;
  }
  return false;
}

static void sweep_innermost(Emitter *e, const Point *from, const Sweep *sweep, int axis) {
  bool has_lanes = axis != NONE && axis == sweep->lane_axis;
  int width = has_lanes ? axis_lanes(e, axis) : 1;
  Walk walk = begin_walk(e, from, axis, (int64_t)width * sweep->copies);
  walk.exact = !has_lanes; // lanes can be masked
  while (next_span(&walk)) {
    int count = (int)divide_up(walk.length, width);
    Point *points = NEW_ARRAY(e->arena, Point, count);
    for (int copy = 0; copy < count; copy++) {
      int64_t at = (int64_t)copy * width;
      points[copy] =
          has_lanes ? vector_at(e, &walk.point, axis, at, walk.length - at) : moved(e, &walk.point, axis, at);
      points[copy].copy = copy;
    }
    for (int copy = 0; copy < count; copy += MAX_WAYS)
      sweep->body(e, &points[copy], (int)min_of(count - copy, MAX_WAYS), sweep->context);
  }
}

void sweep(Emitter *e, const Point *from, Sweep over) {
  int axis = outermost_axis(e->kernel, over.axes, over.lane_axis);
  over.axes &= ~bit(axis);
  if (!over.axes) {
    sweep_innermost(e, from, &over, axis);
    return;
  }
  for (Walk walk = begin_walk(e, from, axis, 1); next_span(&walk);)
    sweep(e, &walk.point, over);
}

void emit_abreast(Emitter *e, Point *points, int count, const Value *value) {
  if (points[0].values[value->id])
    return;
  for (int i = 0; i < value->operand_count; i++)
    emit_abreast(e, points, count, value->operands[i]);
  for (int i = 0; i < count; i++)
    emit_value(e, &points[i], value);
}

void finish_abreast(Emitter *e, Point *points, int count, Level level) {
  FOR_EACH (value, e->kernel->values)
    if (is_total(value) && value->from == level)
      emit_abreast(e, points, count, value->operands[0]);
  FOR_EACH (store, e->kernel->stores)
    if (store.level == level)
      emit_abreast(e, points, count, store.value);
  for (int i = 0; i < count; i++)
    finish_level(e, &points[i], level);
}

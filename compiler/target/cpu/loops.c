// Strip mining: cuts a loop into strips of constant length, which become vectors, unrolled copies or tiles.
//
//   before:  for i in 0..100:        body(i)
//   after:   for i in 0..96 by 16:   body(i : 16)
//            remainder:              body(96 : 4)
//
// Bodies have constant shapes. Only loop bounds and lane masks depend on the sizes of a call.
#include "target/cpu/loops.h"

#include "codegen/arithmetic.h"
#include "target/cpu/cost.h"
#include "target/cpu/loop_order.h"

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
  return (Range){ir_index(e->ir, 0), size_now(e, axis == NONE ? fixed_dim(1) : e->kernel->axes[axis])};
}

LLVMValueRef count_strips(Emitter *e, int axis, int64_t step) {
  Range range = range_of(e, axis);
  return index_over(e->ir, index_plus(e->ir, subtract(e->ir, range.end, range.begin), step - 1), step);
}

// Where a chunk starts: at strips * part / parts, rounded to the nearest strip.
static LLVMValueRef chunk_start(Emitter *e, LLVMValueRef size, int64_t step, LLVMValueRef part) {
  Ir *ir = e->ir;
  LLVMValueRef strips = index_over(ir, index_plus(ir, size, step - 1), step);
  LLVMValueRef twice = index_times(ir, LLVMBuildMul(ir->builder, strips, part, ""), 2);
  LLVMValueRef first = LLVMBuildUDiv(ir->builder, index_add(ir, twice, thread_of(e)->parts),
                                     index_times(ir, thread_of(e)->parts, 2), "");
  return index_min(ir, index_times(ir, first, step), size);
}

void restrict_to_thread(Emitter *e, int64_t step) {
  int axis = config_of(e->kernel)->split_axis;
  if (axis == NONE || e->kernel->strip.axis)
    return;
  LLVMValueRef size = range_of(e, axis).end;
  thread_of(e)->ranges[axis].begin = chunk_start(e, size, step, thread_of(e)->part);
  thread_of(e)->ranges[axis].end = chunk_start(e, size, step, index_plus(e->ir, thread_of(e)->part, 1));
}

static Block begin_blocks_up_to(Emitter *e, int axis, int64_t length, LLVMValueRef end) {
  Block block = {.axis = axis, .whole = range_of(e, axis), .outside = thread_of(e)->ranges[axis]};
  block.loop = begin_loop(e->ir, block.whole.begin, end, length);
  LLVMValueRef begin = block.loop.index;
  thread_of(e)->ranges[axis] = (Range){begin, index_min(e->ir, index_plus(e->ir, begin, length), block.whole.end)};
  return block;
}

Block begin_pieces(Emitter *e, int axis, int64_t length) {
  return begin_blocks_up_to(e, axis, length, range_of(e, axis).end);
}

Block begin_block(Emitter *e, int axis) {
  const KernelConfig *config = config_of(e->kernel);
  Range whole = range_of(e, axis);
  if (axis == NONE || !config->block[axis])
    return (Block){.axis = NONE, .whole = whole};
  // An empty part of split-K still runs one block, to store its zeros.
  bool may_be_empty = axis == config->split_axis && config->split_k_length;
  return begin_blocks_up_to(e, axis, config->block[axis],
                            may_be_empty ? index_max(e->ir, whole.end, index_plus(e->ir, whole.begin, 1)) : whole.end);
}

void end_block(Emitter *e, const Block *block) {
  if (block->axis == NONE)
    return;
  end_loop(e->ir, &block->loop);
  thread_of(e)->ranges[block->axis] = block->outside;
}

StripLoop begin_strips(Emitter *e, const Point *from, int axis, int64_t step) {
  Range range = range_of(e, axis);
  return (StripLoop){.point = *from, .e = e, .axis = axis, .step = step, .begin = range.begin, .end = range.end};
}

static bool open_loop(StripLoop *strips, LLVMValueRef begin, LLVMValueRef end, int64_t length) {
  strips->loop = begin_loop(strips->e->ir, begin, end, length);
  strips->length = length;
  if (strips->axis != NONE)
    strips->point.index[strips->axis] = strips->loop.index;
  return true;
}

static bool open_exact_loop(StripLoop *strips, bool whole) {
  Ir *ir = strips->e->ir;
  LLVMValueRef boundary = index_times(ir, index_over(ir, strips->end, strips->step), strips->step);
  if (whole)
    return open_loop(strips, strips->begin, boundary, strips->step);
  LLVMValueRef is_empty = LLVMBuildICmp(ir->builder, LLVMIntEQ, strips->begin, strips->end, "");
  return strips->step > 1 &&
         open_loop(strips, LLVMBuildSelect(ir->builder, is_empty, strips->end, boundary, ""), strips->end, 1);
}

static bool open_main_loop(StripLoop *strips, int64_t boundary) {
  Ir *ir = strips->e->ir;
  bool runs_once = boundary == strips->step && LLVMIsConstant(strips->begin) && !strips->tail_step; // no size is 0
  LLVMValueRef end = runs_once
                         ? ir_index(ir, boundary)
                         : index_min(ir, index_plus(ir, strips->end, -strips->tail_reach), ir_index(ir, boundary));
  return boundary > 0 && open_loop(strips, strips->begin, end, strips->step);
}

static bool open_tail_loop(StripLoop *strips, int64_t boundary) {
  if (!strips->tail_step || boundary == 0)
    return false;
  Ir *ir = strips->e->ir;
  LLVMValueRef whole = index_over(ir, index_plus(ir, strips->end, strips->step - 1 - strips->tail_reach), strips->step);
  LLVMValueRef start = index_times(ir, whole, strips->step);
  start = LLVMBuildSelect(ir->builder, index_less(ir, start, strips->begin), strips->begin, start, "");
  return open_loop(strips, start, index_min(ir, strips->end, ir_index(ir, boundary)), strips->tail_step);
}

static bool open_remainder(StripLoop *strips, int64_t boundary, int64_t size) {
  if (boundary == size)
    return false;
  Ir *ir = strips->e->ir;
  LLVMValueRef start = ir_index(ir, boundary);
  LLVMValueRef is_ours = LLVMBuildAnd(ir->builder, LLVMBuildICmp(ir->builder, LLVMIntSLE, strips->begin, start, ""),
                                      index_less(ir, start, strips->end), "");
  Branch guard = begin_if(ir, is_ours);
  open_loop(strips, start, ir_index(ir, size), size - boundary);
  strips->loop.guard = guard;
  return true;
}

bool next_strip(StripLoop *strips) {
  enum { MAIN_LOOP, TAIL_LOOP, REMAINDER, FINISHED };
  int64_t size = axis_size(strips->e->kernel, strips->axis), boundary = size - size % strips->step;
  bool exact = strips->exact && strips->axis != NONE && is_dynamic(strips->e->kernel->axes[strips->axis]);
  if (strips->progress != MAIN_LOOP)
    end_loop(strips->e->ir, &strips->loop);
  while (strips->progress != FINISHED) {
    int part = strips->progress++;
    if (part == TAIL_LOOP   ? !exact && open_tail_loop(strips, boundary)
        : exact             ? open_exact_loop(strips, part == MAIN_LOOP)
        : part == MAIN_LOOP ? open_main_loop(strips, boundary)
                            : open_remainder(strips, boundary, size))
      return true;
  }
  return false;
}

static void emit_innermost_loop(Emitter *e, const Point *from, const LoopNest *nest, int axis) {
  bool has_lanes = axis != NONE && axis == nest->lane_axis;
  int width = has_lanes ? axis_lanes(e, axis) : 1;
  StripLoop strips = begin_strips(e, from, axis, (int64_t)width * nest->copies);
  strips.exact = !has_lanes; // lanes can be masked
  if (has_lanes && nest->copies > 1 && is_often_short(e->kernel, axis)) {
    strips.tail_step = width;
    strips.tail_reach = strips.step - width;
  }
  while (next_strip(&strips)) {
    int count = (int)divide_up(strips.length, width);
    Point *points = NEW_ARRAY(e->arena, Point, count);
    for (int copy = 0; copy < count; copy++) {
      int64_t at = (int64_t)copy * width;
      points[copy] =
          has_lanes ? vector_at(e, &strips.point, axis, at, strips.length - at) : moved(e, &strips.point, axis, at);
      points[copy].copy = copy;
    }
    for (int copy = 0; copy < count; copy += MAX_WAYS)
      nest->body(e, &points[copy], (int)min_of(count - copy, MAX_WAYS), nest->context);
  }
}

void emit_loop_nest(Emitter *e, const Point *from, LoopNest nest) {
  int axis = outermost_axis(e->kernel, nest.axes, nest.lane_axis);
  nest.axes &= ~bit(axis);
  if (!nest.axes) {
    emit_innermost_loop(e, from, &nest, axis);
    return;
  }
  for (StripLoop strips = begin_strips(e, from, axis, 1); next_strip(&strips);)
    emit_loop_nest(e, &strips.point, nest);
}

// The loop over a band's strips. Each thread has a run of the centre's lines, counted through all blocks of channels:
//
//   for each block of channels:  for first in the thread's lines of it, by strips:
//     leader(the lines of the image that the strip is the first to need);  centre(strip);  follower(strip)
//
// Where two threads' windows overlap, both compute those lines of the image, and store the same bits.
#include "codegen/arithmetic.h"
#include "target/cpu/bands.h"
#include "target/cpu/loops.h"

// The band's function has the parameters of all its kernels, in the order of KernelCall.
typedef struct {
  Ir *ir;
  const Kernel *centre;
  int axis;
  KernelCall call;
  LLVMValueRef *buffers, *literals, *sizes; // its parameters
  LLVMValueRef workspace, part, parts;
} BandLoop;

static KernelCall join_calls(Arena *arena, const KernelCall *calls, int count) {
  KernelCall joined = {.dynamic_count = calls->dynamic_count};
  LIST(int64_t) origins = {0};
  for (const KernelCall *call = calls; call < calls + count; call++) {
    for (int i = 0; i < call->buffers.count; i++) {
      PUSH(arena, joined.buffers, call->buffers.items[i]);
      PUSH(arena, origins, call->origins[i]);
    }
    FOR_EACH (literal, call->literals)
      PUSH(arena, joined.literals, literal);
    joined.has_workspace |= call->has_workspace;
  }
  joined.origins = origins.items;
  return joined;
}

static void begin_band(BandLoop *b, const char *name, int64_t workspace_bytes) {
  Ir *ir = b->ir;
  KernelCall *call = &b->call;
  call->function = begin_kernel_function(ir, name, call, false);
  b->buffers = NEW_ARRAY(ir->arena, LLVMValueRef, LLVMCountParams(call->function));
  LLVMGetParams(call->function, b->buffers);
  b->literals = b->buffers + call->buffers.count + call->has_workspace;
  b->sizes = b->literals + call->literals.count;
  b->part = call->is_parallel ? b->sizes[1 + call->dynamic_count] : ir_index(ir, 0);
  b->parts = call->is_parallel ? LLVMGetNextParam(b->part) : ir_index(ir, 1);
  LLVMValueRef offset = index_times(ir, b->part, workspace_bytes);
  if (call->has_workspace)
    b->workspace = LLVMBuildGEP2(ir->builder, ir->i8, b->buffers[call->buffers.count], &offset, 1, "");
}

void restrict_to_strip(Emitter *e, LLVMValueRef function) {
  const Kernel *kernel = e->kernel;
  LLVMValueRef strip[STRIP_PARAMETERS];
  for (unsigned i = 0; i < STRIP_PARAMETERS; i++)
    strip[i] = LLVMGetParam(function, LLVMCountParams(function) - STRIP_PARAMETERS + i);
  thread_of(e)->ranges[last_bit(kernel->strip.axis)] = (Range){strip[STRIP_FIRST_LINE], strip[STRIP_END_LINE]};
  if (!kernel->strip.channels)
    return;
  LLVMValueRef first = strip[STRIP_FIRST_CHANNEL], end = index_plus(e->ir, first, kernel->strip.channels);
  thread_of(e)->ranges[e->vector_axis] = (Range){first, index_min(e->ir, end, range_of(e, e->vector_axis).end)};
}

// Takes the next kernel's parameters.
static void call_on_lines(BandLoop *b, const KernelCall *call, Range lines, LLVMValueRef first_channel) {
  Arena *arena = b->ir->arena;
  ValueList arguments = {0};
  for (int i = 0; i < call->buffers.count; i++)
    PUSH(arena, arguments, *b->buffers++);
  if (call->has_workspace)
    PUSH(arena, arguments, b->workspace);
  for (int i = 0; i < call->literals.count; i++)
    PUSH(arena, arguments, *b->literals++);
  for (int i = 0; i <= call->dynamic_count; i++)
    PUSH(arena, arguments, b->sizes[i]);
  PUSH(arena, arguments, lines.begin);
  PUSH(arena, arguments, lines.end);
  PUSH(arena, arguments, first_channel);
  ir_call(b->ir, call->function, arguments.count, arguments.items);
}

static LLVMValueRef count_lines(const BandLoop *b) {
  return emit_size(b->ir, b->centre->axes[b->axis], b->sizes[0], b->sizes + 1);
}

static LLVMValueRef first_line_of(const BandLoop *b, LLVMValueRef part, LLVMValueRef block) {
  Ir *ir = b->ir;
  int64_t unit = strip_unit(b->centre, b->axis);
  LLVMValueRef units = index_over(ir, index_plus(ir, count_lines(b), unit - 1), unit);
  LLVMValueRef all = index_times(ir, units, count_channel_blocks(b->centre));
  LLVMValueRef first = binary(ir, LLVMUDiv, multiply(ir, part, all), b->parts);
  first = index_max(ir, subtract(ir, first, multiply(ir, block, units)), ir_index(ir, 0));
  return index_min(ir, index_times(ir, first, unit), count_lines(b));
}

// A short batch has as many more lines in a strip.
static LLVMValueRef lines_in_strip(const BandLoop *b) {
  Ir *ir = b->ir;
  LLVMValueRef lines = ir_index(ir, b->centre->strip.lines);
  FOR_EACH_BIT (axis, outer_axes(b->centre) & ~bit(b->axis)) {
    Dim size = b->centre->axes[axis];
    LLVMValueRef now = emit_size(ir, size, b->sizes[0], b->sizes + 1);
    lines = multiply(ir, lines, binary(ir, LLVMUDiv, ir_index(ir, size.size), now));
  }
  return lines;
}

// The line of the image that lies `reach` past the start of this line's window, in the window's own units. The two ends
// of the lines give those of the image, so that the leader leaves out none.
static LLVMValueRef image_line(const BandLoop *b, const DerivedAxis *window, LLVMValueRef line, int64_t reach) {
  Ir *ir = b->ir;
  LLVMValueRef zero = ir_index(ir, 0), size = ir_index(ir, axis_size(b->centre, window->axis));
  LLVMValueRef scaled = index_plus(ir, index_times(ir, line, window->kept_scale), window->offset + reach);
  LLVMValueRef inside = index_min(ir, index_over(ir, index_max(ir, scaled, zero), window->divisor), size);
  inside = choose(ir, index_less(ir, zero, line), inside, zero);
  return choose(ir, index_less(ir, line, count_lines(b)), inside, size);
}

static Range lines_of_leader(const BandLoop *b, Range strip, LLVMValueRef is_later) {
  Ir *ir = b->ir;
  const DerivedAxis *window = window_along(b->centre, b->axis);
  if (!window)
    return strip;
  int64_t span = (axis_size(b->centre, window->tap) - 1) * window->summed_scale;
  int64_t past_line_before = max_of(span, 0) - window->kept_scale + window->divisor;
  LLVMValueRef done = image_line(b, window, strip.begin, past_line_before);
  LLVMValueRef needed = index_min(ir, image_line(b, window, strip.begin, min_of(span, 0)), done);
  return (Range){choose(ir, is_later, done, needed), image_line(b, window, strip.end, past_line_before)};
}

void emit_band(Ir *ir, HorizontalGroup band, KernelCall *calls, int64_t workspace_bytes) {
  int place = band.count - 2;
  const Kernel *centre = band.items[place].kernel;
  BandLoop b = {ir, centre, last_bit(centre->strip.axis), .call = join_calls(ir->arena, calls, band.count)};
  b.call.is_parallel = config_of(centre)->split_axis != NONE;
  begin_band(&b, arena_format(ir->arena, "band.%d", band.first), workspace_bytes);
  Loop blocks = begin_loop(ir, ir_index(ir, 0), ir_index(ir, count_channel_blocks(centre)), 1);
  Range ours = {first_line_of(&b, b.part, blocks.index), first_line_of(&b, index_plus(ir, b.part, 1), blocks.index)};
  LLVMValueRef length = lines_in_strip(&b);
  LLVMValueRef rounded = index_plus(ir, index_add(ir, subtract(ir, ours.end, ours.begin), length), -1);
  Loop loop = begin_loop(ir, ir_index(ir, 0), binary(ir, LLVMUDiv, rounded, length), 1);
  Range strip = {index_add(ir, ours.begin, multiply(ir, loop.index, length)), NULL};
  strip.end = index_min(ir, index_add(ir, strip.begin, length), ours.end);
  for (int i = 0; i < band.count; i++) {
    call_on_lines(&b, &calls[i],
                  i < place ? lines_of_leader(&b, strip, index_less(ir, ours.begin, strip.begin)) : strip,
                  index_times(ir, blocks.index, centre->strip.channels));
    calls[i] = i == place ? b.call : (KernelCall){0};
  }
  end_loop(ir, &loop);
  end_loop(ir, &blocks);
  LLVMBuildRetVoid(ir->builder);
}

// Reads and advances nncc_abi_run: finds a step's rows, checks its inputs, and copies its arguments.
#include "target/nvptx/copy_in_out.h"

// The run

int64_t bytes_with_ports(Ir *ir, const Graph *graph) {
  return (int64_t)(ABI_SIZE(ir, run) + (size_t)(graph->inputs.count + graph->outputs.count) * ABI_SIZE(ir, port));
}

RunStep read_step(const Launch *launch) {
  Ir *ir = launch->ir;
  return (RunStep){.number = LOAD_RUN_FIELD(launch, ir->i32, step),
                   .row = LOAD_RUN_FIELD(launch, ir->i64, row),
                   .order = LOAD_RUN_FIELD(launch, ir->i64, order)};
}

LLVMValueRef count_rows(const Launch *launch, const RunStep *step) {
  Ir *ir = launch->ir;
  LLVMValueRef left = LLVMBuildSub(ir->builder, LOAD_RUN_FIELD(launch, ir->i64, total_rows), step->row, "");
  return ir_resize(ir, index_min(ir, LOAD_RUN_FIELD(launch, ir->i64, batch_rows), left), ir->i32);
}

static LLVMValueRef wide_times(Ir *ir, LLVMValueRef number, int64_t factor) {
  return LLVMBuildNSWMul(ir->builder, ir_resize(ir, number, ir->i64), ir_i64(ir, factor), "");
}

RunStep next_step(const Launch *launch, const RunStep *step) {
  Ir *ir = launch->ir;
  LLVMValueRef row = index_add(ir, step->row, wide_times(ir, step->rows, 1)), zero = ir_i64(ir, 0);
  LLVMValueRef order = index_add(ir, step->order, wide_times(ir, step->rows, sizeof(uint32_t)));
  LLVMValueRef goes_on = index_less(ir, row, LOAD_RUN_FIELD(launch, ir->i64, total_rows));
  return (RunStep){.number = index_plus(ir, step->number, 1),
                   .row = LLVMBuildSelect(ir->builder, goes_on, row, zero, ""),
                   .order =
                       LLVMBuildSelect(ir->builder, LLVMBuildIsNull(ir->builder, step->order, ""), zero, order, "")};
}

void write_step(const Launch *launch, const RunStep *step, LLVMValueRef status) {
  LLVMBuildStore(launch->ir->builder, step->row, RUN_FIELD(launch, row));
  LLVMBuildStore(launch->ir->builder, step->order, RUN_FIELD(launch, order));
  LLVMBuildStore(launch->ir->builder, step->number, RUN_FIELD(launch, step));
  LLVMBuildStore(launch->ir->builder, status, RUN_FIELD(launch, status));
}

LLVMValueRef read_fault(const Launch *launch) {
  const Argument *fault = launch->routine->graph->fault;
  return fault ? ir_load_field(launch->ir, launch->ir->i32, argument_address(launch, fault), 0) : ir_i32(launch->ir, 0);
}

static LLVMValueRef port_field(const Launch *launch, const Argument *argument, size_t field) {
  size_t port = ABI_SIZE(launch->ir, run) + (size_t)argument->index * ABI_SIZE(launch->ir, port);
  return ir_load_field(launch->ir, launch->ir->i64, launch->run, port + field);
}

static LLVMValueRef global_pointer(Ir *ir, LLVMValueRef address) {
  return LLVMBuildIntToPtr(ir->builder, address, LLVMPointerTypeInContext(ir->context, GLOBAL_MEMORY), "");
}

// Boxes

// `count` of a dimension's `size` elements, from `start`. The part of a dimension that varies is an extent of its own.
typedef struct {
  int64_t start, count, size;
  const SizeFormula *formula; // or NULL
} Extent;

// Part of an argument, in pieces of `bytes`.
typedef struct {
  Extent extents[2 * MAX_RANK + 1];
  int rank, bytes;
} Box;

static void add_extent(Box *box, Extent inner) {
  Extent *outer = box->rank ? &box->extents[box->rank - 1] : NULL;
  if (outer && !outer->formula && !inner.formula && inner.count == inner.size)
    *outer = (Extent){outer->start * inner.size, outer->count * inner.size, outer->size * inner.size, NULL};
  else
    box->extents[box->rank++] = inner;
}

// All of the argument, unless there is a rule. The last extent never varies.
static Box describe_box(const Argument *argument, const IndexRule *rule) {
  Box box = {.bytes = type_bytes(argument->type)};
  for (int d = 0; d < argument->shape.rank; d++) {
    Dim dim = argument->shape.dims[d];
    if (is_dynamic(dim)) {
      add_extent(&box, (Extent){0, dim.formula->most, dim.formula->most, dim.formula});
      add_extent(&box, (Extent){0, fixed_factor(dim), fixed_factor(dim), NULL});
    } else {
      add_extent(&box, (Extent){rule ? rule->start[d] : 0, rule ? rule->count[d] : dim.size, dim.size, NULL});
    }
  }
  add_extent(&box, (Extent){0, 1, 1, NULL});
  return box;
}

// A whole box, in the largest pieces that its rows allow.
static Box widen_box(Box box) {
  Extent *last = &box.extents[box.rank - 1];
  for (; box.bytes < PIECE_BYTES && last->size % 2 == 0; box.bytes *= 2)
    last->count = last->size /= 2;
  return box;
}

static int64_t count_in_box(const Box *box) {
  int64_t count = 1;
  for (int i = 0; i < box->rank; i++)
    count *= box->extents[i].count;
  return count;
}

int64_t count_pieces(const ArgumentList *arguments) {
  int64_t pieces = 0;
  FOR_EACH (argument, *arguments) {
    Box box = widen_box(describe_box(argument, NULL));
    pieces += round_up(count_in_box(&box), WARP);
  }
  return pieces;
}

// Where one of the step's rows lies among the run's.
static LLVMValueRef row_in_port(Ir *ir, const RunStep *step, LLVMValueRef row) {
  LLVMValueRef result = ir_local(ir, ir->i64);
  LLVMBuildStore(ir->builder, index_add(ir, step->row, wide_times(ir, row, 1)), result);
  Branch is_shuffled = begin_if(ir, LLVMBuildIsNotNull(ir->builder, step->order, ""));
  LLVMValueRef entry = global_pointer(ir, index_add(ir, step->order, wide_times(ir, row, sizeof(uint32_t))));
  LLVMBuildStore(ir->builder, wide_times(ir, ir_load_field(ir, ir->i32, entry, 0), 1), result);
  end_if(ir, is_shuffled);
  return ir_read_local(ir, result);
}

static LLVMValueRef size_in_step(const Launch *launch, const RunStep *step, Dim dim) {
  LLVMValueRef dynamic[MAX_DYNAMIC];
  load_dynamic_sizes(launch, dynamic);
  return emit_size(launch->ir, dim, step->rows, dynamic);
}

// Appends an extent's index to a row-major offset in the port, which has all the rows of the run.
static LLVMValueRef extend_offset(const Launch *launch, const RunStep *step, LLVMValueRef offset, Extent extent,
                                  LLVMValueRef index) {
  Ir *ir = launch->ir;
  Dim dim = {extent.size, extent.formula}, in_a_row = per_row(dim);
  LLVMValueRef size = size_in_step(launch, step, in_a_row.size ? in_a_row : dim);
  if (in_a_row.size) {
    LLVMValueRef row = row_in_port(ir, step, LLVMBuildUDiv(ir->builder, index, size, ""));
    offset = index_add(ir, LLVMBuildNSWMul(ir->builder, offset, LOAD_RUN_FIELD(launch, ir->i64, total_rows), ""), row);
    index = LLVMBuildURem(ir->builder, index, size, "");
  }
  return index_add(ir, LLVMBuildNSWMul(ir->builder, offset, wide_times(ir, size, 1), ""),
                   wide_times(ir, index_plus(ir, index, extent.start), 1));
}

// A copier's loop over the pieces of a box that are in this step.
typedef struct {
  Loop loop; // its index numbers the pieces
  Branch in_step;
  LLVMValueRef in_port; // the piece's address
} Visit;

static Loop begin_copying(Ir *ir, Copiers *copiers, int64_t pieces) {
  LLVMValueRef first = index_plus(ir, copiers->number, copiers->count - copiers->busy);
  copiers->busy = (copiers->busy + round_up(pieces, WARP)) % copiers->count;
  first = index_modulo(ir, first, copiers->count);
  if (pieces <= copiers->count)
    return (Loop){.index = first, .guard = begin_if(ir, index_below(ir, first, pieces))};
  return begin_loop(ir, first, ir_index(ir, pieces), copiers->count);
}

static Visit begin_visit(const Launch *launch, const RunStep *step, Copiers *copiers, const Box *box,
                         LLVMValueRef port) {
  Ir *ir = launch->ir;
  Visit visit = {.loop = begin_copying(ir, copiers, count_in_box(box))};
  LLVMValueRef indices[COUNT_OF(box->extents)] = {0}, number = visit.loop.index, in_step = NULL;
  for (int i = box->rank - 1; i >= 0; i--) {
    indices[i] = i ? index_modulo(ir, number, box->extents[i].count) : number;
    number = index_over(ir, number, box->extents[i].count);
    if (box->extents[i].formula)
      in_step = both(ir, in_step,
                     index_less(ir, indices[i], size_in_step(launch, step, dim_of_formula(box->extents[i].formula))));
  }
  visit.in_step = begin_if(ir, in_step);
  LLVMValueRef offset = ir_i64(ir, 0);
  for (int i = 0; i < box->rank; i++)
    offset = extend_offset(launch, step, offset, box->extents[i], indices[i]);
  visit.in_port = global_pointer(ir, index_add(ir, port, wide_times(ir, offset, box->bytes)));
  return visit;
}

static void end_visit(Ir *ir, const Visit *visit) {
  end_if(ir, visit->in_step);
  end_loop(ir, &visit->loop);
}

// Copies

static LLVMValueRef piece_address(Ir *ir, LLVMValueRef start, LLVMValueRef number, int bytes) {
  return LLVMBuildGEP2(ir->builder, piece_type(ir, bytes), start, &number, 1, "");
}

void copy_bytes(Ir *ir, Copiers *copiers, LLVMValueRef to, LLVMValueRef from, int64_t bytes) {
  Loop loop = begin_copying(ir, copiers, bytes / PIECE_BYTES);
  copy_piece(ir, piece_address(ir, to, loop.index, PIECE_BYTES), piece_address(ir, from, loop.index, PIECE_BYTES),
             PIECE_BYTES);
  end_loop(ir, &loop);
}

static void copy_box(const Launch *launch, const RunStep *step, Copiers *copiers, const Argument *argument,
                     const Box *box, LLVMValueRef port) {
  Visit visit = begin_visit(launch, step, copiers, box, port);
  LLVMValueRef in_scratch = piece_address(launch->ir, argument_address(launch, argument), visit.loop.index, box->bytes);
  bool is_input = argument->index < launch->routine->graph->inputs.count;
  copy_piece(launch->ir, is_input ? in_scratch : visit.in_port, is_input ? visit.in_port : in_scratch, box->bytes);
  end_visit(launch->ir, &visit);
}

// In wide pieces if the port is aligned for them, and else an element at a time.
static void copy_argument(const Launch *launch, const RunStep *step, Copiers *copiers, const Argument *argument,
                          LLVMValueRef port) {
  Ir *ir = launch->ir;
  Box narrow = describe_box(argument, NULL), wide = widen_box(narrow);
  LLVMValueRef is_aligned = NULL;
  if (wide.bytes > narrow.bytes) {
    is_aligned = LLVMBuildIsNull(ir->builder, LLVMBuildAnd(ir->builder, port, ir_i64(ir, wide.bytes - 1), ""), "");
    Branch misaligned = begin_if(ir, LLVMBuildNot(ir->builder, is_aligned, ""));
    Copiers same = *copiers;
    copy_box(launch, step, &same, argument, &narrow, port);
    end_if(ir, misaligned);
  }
  Branch aligned = begin_if(ir, is_aligned);
  copy_box(launch, step, copiers, argument, &wide, port);
  end_if(ir, aligned);
}

void copy_in(const Launch *launch, const RunStep *step, Copiers *copiers) {
  FOR_EACH (input, launch->routine->graph->inputs)
    copy_argument(launch, step, copiers, input, port_field(launch, input, ABI_OFFSET(launch->ir, port, address)));
}

void copy_out(const Launch *launch, const RunStep *step, Copiers *copiers) {
  Ir *ir = launch->ir;
  RunStep in_order = *step;
  in_order.order = ir_i64(ir, 0);
  FOR_EACH (output, launch->routine->graph->outputs) {
    LLVMValueRef port = port_field(launch, output, ABI_OFFSET(launch->ir, port, address));
    Branch is_wanted = begin_if(ir, LLVMBuildIsNotNull(ir->builder, port, ""));
    if (!has_dynamic_dim(&output->shape)) {
      LLVMValueRef step_bytes = port_field(launch, output, ABI_OFFSET(launch->ir, port, step_bytes));
      port = index_add(ir, port, LLVMBuildMul(ir->builder, wide_times(ir, step->number, 1), step_bytes, ""));
    }
    copy_argument(launch, &in_order, copiers, output, port);
    end_if(ir, is_wanted);
  }
}

// Index rules

static void check_rule(const Launch *launch, const RunStep *step, Copiers *copiers, const Argument *input,
                       const IndexRule *rule, LLVMValueRef verdict) {
  Ir *ir = launch->ir;
  Box box = describe_box(input, rule);
  Visit visit =
      begin_visit(launch, step, copiers, &box, port_field(launch, input, ABI_OFFSET(launch->ir, port, address)));
  LLVMValueRef value = ir_load_field(ir, ir_memory_type(ir, input->type), visit.in_port, 0);
  if (input->type == TYPE_BOOL)
    value = LLVMBuildIsNotNull(ir->builder, value, "");
  value = LLVMBuildIntCast2(ir->builder, value, ir->i64, lowest_integer(input->type) < 0, "");
  LLVMValueRef breaks =
      LLVMBuildICmp(ir->builder, LLVMIntUGE, value, wide_times(ir, size_in_step(launch, step, limit_of(rule)), 1), "");
  if (rule->has_ignored)
    breaks = both(ir, breaks, LLVMBuildICmp(ir->builder, LLVMIntNE, value, ir_i64(ir, rule->ignored), ""));
  LLVMValueRef refused = ir_i32(ir, NNCC_ABI_REFUSED);
  LLVMBuildStore(ir->builder, LLVMBuildSelect(ir->builder, breaks, refused, ir_read_local(ir, verdict), ""), verdict);
  end_visit(ir, &visit);
}

static bool has_rules(const Graph *graph) {
  FOR_EACH (input, graph->inputs)
    if (input->index_rules.count)
      return true;
  return false;
}

LLVMValueRef check_inputs(const Launch *launch, const RunStep *step) {
  Ir *ir = launch->ir;
  if (!has_rules(launch->routine->graph))
    return ir_i32(ir, 0);
  LLVMValueRef verdict = ir_zeroed_local(ir, ir->i32);
  Branch is_asked = begin_if(ir, LLVMBuildIsNotNull(ir->builder, LOAD_RUN_FIELD(launch, ir->i32, check), ""));
  Copiers block = {thread_number(ir, launch->threads), launch->threads, 0};
  FOR_EACH (input, launch->routine->graph->inputs)
    FOR_EACH (rule, input->index_rules)
      check_rule(launch, step, &block, input, &rule, verdict);
  Reduction worst = {block.number, launch->threads, {launch->threads, 1}, OP_MIN, TYPE_I32};
  LLVMBuildStore(ir->builder, reduce_over_group(ir, worst, (LLVMValueRef[]){ir_read_local(ir, verdict)}, 1), verdict);
  end_if(ir, is_asked);
  return ir_read_local(ir, verdict);
}

int64_t check_bytes(int threads) { return threads / WARP * (int64_t)sizeof(int32_t); }

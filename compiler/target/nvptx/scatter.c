// Scatters. Each element of the table has one owner, which adds or copies its terms in order, so that results repeat.
#include "codegen/guard.h"
#include "target/nvptx/forms.h"

static LLVMValueRef is_owned(const Worker *w, Point *term) {
  Ir *ir = w->e->ir;
  Store store = w->e->kernel->stores.items[0];
  LLVMValueRef index = clamp_index(w->e, store.access, emit_value(w->e, term, store.index));
  LLVMValueRef owner = index_modulo(ir, index, w->mapping->items.digits[w->mapping->items.count - 1].radix);
  return LLVMBuildICmp(ir->builder, LLVMIntEQ, owner, term->index[PICKED_AXIS], "");
}

// A thread alone

static void scatter_if_owned(const Worker *w, Point *term, void *context) {
  (void)context;
  Branch owned = begin_if(w->e->ir, is_owned(w, term));
  emit_scatter_step(w->e, term);
  end_if(w->e->ir, owned);
}

static void scatter_alone(const Worker *w, Point *column, LLVMValueRef is_real) {
  Branch real = begin_if(w->e->ir, is_real);
  for_each_term(w, column, scatter_if_owned, NULL);
  end_if(w->e->ir, real);
}

// A warp together

// A bit for each of the next terms that the warp owns. Each lane reads one index.
static LLVMValueRef find_owned(const Worker *w, const Point *columns, LLVMValueRef first) {
  Ir *ir = w->e->ir;
  const Numbering *terms = &w->mapping->terms;
  Point term = moved(w->e, columns, NONE, 0);
  LLVMValueRef owns = ir_zeroed_local(ir, LLVMInt1TypeInContext(ir->context));
  Branch exists = begin_if(ir, place(w->e, &term, terms, index_add(ir, first, w->part), round_up(terms->total, WARP)));
  LLVMBuildStore(ir->builder, is_owned(w, &term), owns);
  end_if(ir, exists);
  return poll_lanes(ir, ir_read_local(ir, owns));
}

// Each lane adds to one column.
static void add_owned(const Worker *w, const Point *columns, LLVMValueRef number) {
  Ir *ir = w->e->ir;
  int axis = w->mapping->strips[STRIP_COLUMNS].axis;
  Point term = moved(w->e, columns, NONE, 0);
  place(w->e, &term, &w->mapping->terms, number, 0);
  LLVMValueRef column = axis == NONE ? w->part : (term.index[axis] = index_add(ir, term.index[axis], w->part));
  Branch exists = begin_if(ir, index_below(ir, column, axis_size(w->e->kernel, axis)));
  emit_scatter_step(w->e, &term);
  end_if(ir, exists);
}

static void scatter_together(const Worker *w, Point *columns, LLVMValueRef is_real) {
  Ir *ir = w->e->ir;
  LLVMValueRef left = ir_local(ir, ir->i32), zero = ir_index(ir, 0);
  Branch real = begin_if(ir, is_real);
  Loop turns = begin_loop(ir, zero, ir_index(ir, w->mapping->terms.total), WARP);
  LLVMValueRef owned = find_owned(w, columns, turns.index);
  LLVMBuildStore(ir->builder, owned, left);
  Loop each = begin_loop(ir, zero, count_bits(ir, owned), 1);
  LLVMValueRef bits = ir_read_local(ir, left), less = LLVMBuildSub(ir->builder, bits, ir_i32(ir, 1), "");
  LLVMValueRef below_lowest = LLVMBuildAnd(ir->builder, less, LLVMBuildNot(ir->builder, bits, ""), "");
  LLVMBuildStore(ir->builder, LLVMBuildAnd(ir->builder, bits, less, ""), left);
  add_owned(w, columns, index_add(ir, turns.index, count_bits(ir, below_lowest)));
  end_loop(ir, &each);
  end_loop(ir, &turns);
  end_if(ir, real);
}

void emit_gpu_scatter(const Worker *w) {
  Branch is_needed = begin_if(w->e->ir, emit_guard(w->e));
  for_each_item(w, w->mapping->group.parts == WARP ? scatter_together : scatter_alone);
  end_if(w->e->ir, is_needed);
}

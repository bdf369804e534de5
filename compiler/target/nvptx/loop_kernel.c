// Maps, row kernels and scans.
#include "target/nvptx/forms.h"

static void emit_element(const Worker *w, Point *item, LLVMValueRef is_real) {
  Branch real = begin_if(w->e->ir, is_real);
  Point point = with_lanes(w->e, item, w->mapping->strips[STRIP_COLUMNS]);
  finish_level(w->e, &point, LEVEL_ELEMENT);
  end_if(w->e->ir, real);
}

static void emit_element_of_row(const Worker *w, Point *term, void *passes) {
  Point point = with_lanes(w->e, term, w->mapping->strips[STRIP_TERMS]);
  emit_row_element(w->e, &point, passes);
}

// What is computed under a condition is lost at its end, so a pass starts from the row's reductions alone.
static void emit_pass(const Worker *w, const Point *row, Passes *passes) {
  Point known = moved(w->e, row, NONE, 0);
  FOR_EACH (value, w->e->kernel->values)
    if (value->level == LEVEL_ROW && passes->ready[value->id] <= passes->current)
      emit_value(w->e, &known, value);
  for_each_term(w, &known, emit_element_of_row, passes);
}

static void emit_row(const Worker *w, Point *item, LLVMValueRef is_real) {
  Emitter *e = w->e;
  ThreadGroup group = w->mapping->group;
  Point row = with_lanes(e, item, w->mapping->strips[STRIP_COLUMNS]);
  for (Passes passes = plan_passes(e->arena, e->kernel, LEVEL_ELEMENT); passes.current < passes.count;
       passes.current++) {
    FOR_EACH (value, e->kernel->values)
      if (ends_in_this_pass(&passes, value))
        begin_reduction(e, value, 1, count_parts(w->mapping));
    Branch real = begin_if(e->ir, is_real);
    emit_pass(w, &row, &passes);
    end_if(e->ir, real);
    FOR_EACH (value, e->kernel->values)
      if (ends_in_this_pass(&passes, value))
        row.values[value->id] = finish_reduction(w, &row, group, value);
  }
  wait_before_update(w, group, LEVEL_ROW);
  Branch is_first = begin_if(e->ir, both(e->ir, is_real, index_below(e->ir, w->part, 1)));
  finish_level(e, &row, LEVEL_ROW);
  end_if(e->ir, is_first);
}

void emit_gpu_loop(const Worker *w) { for_each_item(w, w->e->kernel->inner ? emit_row : emit_element); }

// The steps must go in order, but their loads need not wait for them.
static void emit_scan_steps(Emitter *e, const Point *column, Loop turns, LLVMValueRef carried) {
  Point *steps = NEW_ARRAY(e->arena, Point, turns.step);
  for (int i = 0; i < turns.step; i++) {
    steps[i] = moved(e, column, NONE, 0);
    read_scan_operands(e, &steps[i], index_plus(e->ir, turns.index, i));
  }
  for (int i = 0; i < turns.step; i++)
    emit_scan_step(e, &steps[i], index_plus(e->ir, turns.index, i), carried);
  end_loop(e->ir, &turns);
}

static void emit_scan_column(const Worker *w, Point *column, LLVMValueRef is_real) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  int copies = w->mapping->unroll;
  Branch real = begin_if(ir, is_real);
  LLVMValueRef carried = ir_zeroed_local(ir, ir->f32), size = size_now(e, e->kernel->axes[last_bit(e->kernel->inner)]);
  LLVMValueRef whole = index_times(ir, index_over(ir, size, copies), copies);
  emit_scan_steps(e, column, begin_loop(ir, ir_index(ir, 0), whole, copies), carried);
  emit_scan_steps(e, column, begin_loop(ir, whole, size, 1), carried);
  end_if(ir, real);
}

void emit_gpu_scan(const Worker *w) { for_each_item(w, emit_scan_column); }

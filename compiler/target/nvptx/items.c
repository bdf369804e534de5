// A thread's loops over its items, and over its share of an item's terms.
#include "target/nvptx/forms.h"

LLVMValueRef place(Emitter *e, Point *point, const Numbering *numbering, LLVMValueRef number, int64_t bound) {
  Ir *ir = e->ir;
  LLVMValueRef inside = bound > numbering->total ? index_below(ir, number, numbering->total) : NULL;
  for (int i = 0; i < numbering->count; i++) {
    Digit digit = numbering->digits[i];
    Dim dim = e->kernel->axes[digit.axis];
    bool is_last = i == numbering->count - 1;
    point->index[digit.axis] = index_times(ir, is_last ? number : index_modulo(ir, number, digit.radix), digit.step);
    number = index_over(ir, number, digit.radix);
    if (is_dynamic(dim))
      inside = both(ir, inside, index_less(ir, point->index[digit.axis], size_now(e, dim)));
  }
  return inside;
}

Point with_lanes(Emitter *e, const Point *point, Strip strip) {
  Point next = moved(e, point, NONE, 0);
  if (is_vector(strip)) {
    next.lane_axis = strip.axis;
    next.lanes = next.count = strip.count;
    if (!point->index[strip.axis]) // it may be the short strip at the end of a row
      next.count = (int)min_of(strip.count, axis_size(e->kernel, strip.axis) - point->shift[strip.axis]);
  }
  return next;
}

void for_each_item(const Worker *w, ItemBody *body) {
  Ir *ir = w->e->ir;
  const Mapping *mapping = w->mapping;
  ThreadGroup group = mapping->group;
  int64_t in_block = mapping->threads / group.parts, at_once = in_block * mapping->blocks;
  LLVMValueRef mine = index_times(ir, index_over(ir, w->thread, (int64_t)group.spacing * group.parts), group.spacing);
  mine = index_add(ir, index_times(ir, w->block, in_block),
                   index_add(ir, mine, index_modulo(ir, w->thread, group.spacing)));

  Loop turns = begin_loop(ir, ir_index(ir, 0), ir_index(ir, mapping->items.total), at_once);
  Point item = origin(w->e);
  LLVMValueRef is_real =
      place(w->e, &item, &mapping->items, index_add(ir, turns.index, mine), round_up(mapping->items.total, at_once));
  body(w, &item, is_real);
  end_loop(ir, &turns);
}

LLVMValueRef split_number(const Worker *w, const Point *item) {
  return w->mapping->splits > 1 ? item->index[w->e->kernel->axis_count - 1] : ir_index(w->e->ir, 0);
}

typedef struct {
  const Worker *w;
  TermBody *body;
  void *context;
  int axis;
  int64_t step; // from one strip of this thread to its next
} Terms;

static void emit_unrolled(const Terms *terms, const Point *start, LLVMValueRef index, int copies) {
  for (int copy = 0; copy < copies; copy++) {
    Point term = moved(terms->w->e, start, terms->axis, copy * terms->step);
    if (terms->axis != NONE)
      term.index[terms->axis] = index;
    terms->body(terms->w, &term, terms->context);
  }
}

// First as many unrolled turns as every thread has whole, and then the rest. The first thread takes a short last strip.
static void sweep_strips(const Terms *terms, const Point *start, LLVMValueRef first) {
  Emitter *e = terms->w->e;
  Ir *ir = e->ir;
  int copies = terms->w->mapping->unroll;
  int64_t turn = copies * terms->step;
  LLVMValueRef size = size_now(e, e->kernel->axes[terms->axis]), whole = ir_index(ir, 0);
  bool is_exact = divides_axis(e->kernel, terms->axis, (int)turn);
  int lanes = terms->w->mapping->strips[STRIP_TERMS].count;
  int64_t whole_strips = axis_size(e->kernel, terms->axis) / lanes * lanes;
  bool has_short_strip = !divides_axis(e->kernel, terms->axis, lanes);
  if (has_short_strip)
    size = ir_index(ir, whole_strips);
  if (copies > 1 || is_exact) {
    whole = index_times(ir, index_over(ir, size, turn), turn);
    Loop loop = begin_loop(ir, ir_index(ir, 0), whole, turn);
    emit_unrolled(terms, start, index_add(ir, loop.index, first), copies);
    end_loop(ir, &loop);
  }
  if (!is_exact) {
    Loop rest = begin_loop(ir, index_add(ir, whole, first), size, terms->step);
    emit_unrolled(terms, start, rest.index, 1);
    end_loop(ir, &rest);
  }
  if (has_short_strip) {
    Branch is_first = begin_if(ir, index_below(ir, first, 1));
    Point last = moved(e, start, terms->axis, whole_strips);
    emit_unrolled(terms, &last, NULL, 1);
    end_if(ir, is_first);
  }
}

// Moves on to the first tap at which the window's division comes out whole, and returns whether that is a term.
static LLVMValueRef find_tap(Emitter *e, Point *point, const DerivedAxis *derived) {
  Ir *ir = e->ir;
  LLVMValueRef is_tap = NULL, *tap = &point->index[derived->summed];
  if (skips_taps(e->kernel, derived)) {
    LLVMValueRef kept =
        index_plus(ir, index_times(ir, index_at(e, point, derived->kept), derived->kept_scale), derived->offset);
    *tap = index_add(ir, *tap, index_modulo(ir, kept, derived->divisor));
    is_tap = index_below(ir, *tap, e->kernel->axes[derived->summed].size);
  }
  return both(ir, is_tap, derive_index(e, point, derived));
}

void for_each_term(const Worker *w, const Point *item, TermBody *body, void *context) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  const Mapping *mapping = w->mapping;
  Strip strip = mapping->strips[STRIP_TERMS];
  Terms terms = {w, body, context, strip.axis, (int64_t)strip.count * mapping->strip_parts};
  int apart = count_parts(mapping) / mapping->strip_parts;
  LLVMValueRef part = index_add(ir, index_times(ir, split_number(w, item), mapping->group.parts), w->part);
  LLVMValueRef first = apart > 1 ? index_over(ir, part, mapping->strip_parts) : ir_index(ir, 0);

  Loop others = begin_loop(ir, first, ir_index(ir, mapping->terms.total), apart);
  Point start = *item;
  LLVMValueRef exists = place(e, &start, &mapping->terms, others.index, mapping->terms.total);
  for (int i = 0; i < e->kernel->derived_count; i++)
    exists = both(ir, exists, find_tap(e, &start, &e->kernel->derived[i]));
  Branch inside = begin_if(ir, exists);
  if (strip.axis == NONE)
    emit_unrolled(&terms, &start, NULL, 1);
  else
    sweep_strips(&terms, &start, index_times(ir, index_modulo(ir, part, mapping->strip_parts), strip.count));
  end_if(ir, inside);
  end_loop(ir, &others);
}

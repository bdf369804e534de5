// Copies a round's panels from the operands into a stage. An address is the sum of a part that is worked out once, and
// a part that the round's terms add. So are the bounds checks, and a whole tile needs none:
//
//   before the loop:  from = &a[row, my_term];   bytes = row < rows ? 16 : 0
//   in each round:    cp.async(stage + my_cell, from + first_term, bytes)
//
// A panel lies as its operand does, since ldmatrix can transpose.
#include "codegen/arithmetic.h"
#include "codegen/halves.h"
#include "target/nvptx/swizzle.h"
#include "target/nvptx/tensor_cores.h"
#include "target/nvptx/tensor_product.h"

static Place place_of(const Panel *panel, Cell cell) {
  return panel->along_terms ? (Place){cell.along, cell.term} : (Place){cell.term, cell.along};
}

// ldmatrix reads 16 bytes from each of 8 lines. It cannot transpose f32, so there a warp reads 32 bytes from each of 4.
LLVMValueRef staged_cell(const Worker *w, const Panel *panel, LLVMValueRef stage, Cell mine, Cell further) {
  const Mapping *mapping = w->mapping;
  Swizzle swizzle = {.element_bytes = element_bytes(mapping),
                     .line_bytes = panel_pitch(mapping, panel) * element_bytes(mapping),
                     .piece_bytes = suits_ldmatrix(mapping, panel) ? PIECE_BYTES : 2 * PIECE_BYTES};
  LLVMValueRef address = swizzled_address(w->e->ir, swizzle, stage, place_of(panel, mine), place_of(panel, further));
  return index_plus(w->e->ir, address, panel == mapping->panels ? 0 : panel_bytes(mapping, mapping->panels));
}

static int piece_bytes(const Worker *w, const Panel *panel) { return panel->lanes * element_bytes(w->mapping); }

static LLVMValueRef or_else(Ir *ir, LLVMValueRef condition, LLVMValueRef value, LLVMValueRef otherwise) {
  return condition ? LLVMBuildSelect(ir->builder, condition, value, otherwise, "") : value;
}

// The last piece of a line may be short. cp.async fills it up with zeros.
static LLVMValueRef within_axis(const Worker *w, const Panel *panel, const Point *point, int axis, LLVMValueRef bytes) {
  Emitter *e = w->e;
  if (divides_axis(e->kernel, axis, panel->lanes))
    return bytes;
  LLVMValueRef left = subtract(e->ir, size_now(e, e->kernel->axes[axis]), index_at(e, point, axis));
  left = index_min(e->ir, left, ir_index(e->ir, panel->lanes));
  return index_min(e->ir, bytes, index_times(e->ir, left, element_bytes(w->mapping)));
}

// Planning

// Neighbouring threads take neighbouring pieces.
static Cell copied_cell(const Worker *w, const Panel *panel, LLVMValueRef number) {
  Ir *ir = w->e->ir;
  int pieces = panel_pitch(w->mapping, panel) / panel->lanes;
  LLVMValueRef line = index_over(ir, number, pieces);
  LLVMValueRef element = index_times(ir, index_modulo(ir, number, pieces), panel->lanes);
  return panel->along_terms ? (Cell){line, element} : (Cell){element, line};
}

static void move_along(Emitter *e, Point *point, int axis, LLVMValueRef mine, LLVMValueRef further) {
  point->index[axis] = index_add(e->ir, index_at(e, point, axis), mine);
  point->shift[axis] = LLVMConstIntGetSExtValue(further);
}

static Copy plan_copy(const Worker *w, const SharedPanel *shared, const Point *corner, int first) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  const Panel *panel = shared->panel;
  int pieces = panel_extent(panel) * w->mapping->depth / panel->lanes;
  Copy copy = {.panel = panel,
               .mine = copied_cell(w, panel, w->thread),
               .further = copied_cell(w, panel, ir_index(ir, first)),
               .is_needed = pieces < BLOCK_THREADS ? index_below(ir, w->thread, pieces) : NULL,
               .point = *corner,
               .bytes = ir_i32(ir, piece_bytes(w, panel))};
  if (has_whole_tiles(e->kernel, panel))
    move_along(e, &copy.point, first_axis(&panel->span), copy.mine.along, copy.further.along);
  else
    copy.exists = place_in_span(e, &copy.point, panel,
                                index_add(ir, index_add(ir, shared->start, copy.mine.along), copy.further.along));
  if (has_whole_rounds(e->kernel, w->mapping))
    move_along(e, &copy.point, first_axis(&w->mapping->terms), copy.mine.term, copy.further.term);
  if (!panel->along_terms)
    copy.bytes = within_axis(w, panel, &copy.point, first_axis(&panel->span), copy.bytes);
  Point start = origin(e);
  copy.from = or_else(ir, copy.exists, address_of(e, &copy.point, panel->access), address_of(e, &start, panel->access));
  copy.bytes = or_else(ir, copy.exists, copy.bytes, ir_i32(ir, 0));
  if (!copies_async(gpu_of(e->processor), w->mapping, panel))
    copy.local = ir_zeroed_local(ir, piece_type(ir, piece_bytes(w, panel)));
  return copy;
}

CopyList plan_copies(const Worker *w, const SharedPanel operands[2], const Tile *tile, TermRange *terms) {
  Emitter *e = w->e;
  CopyList copies = {0};
  LLVMValueRef has_tile = tile->is_real;
  for (const SharedPanel *shared = operands; shared <= operands + PANEL_COLUMNS; shared++) {
    const Panel *panel = shared->panel;
    Point corner = tile->corner;
    if (has_whole_tiles(e->kernel, panel))
      has_tile = both(e->ir, has_tile, place_in_span(e, &corner, panel, shared->start));
    for (int i = 0; i < count_fetches(w->mapping, panel); i++)
      PUSH(e->arena, copies, plan_copy(w, shared, &corner, i * BLOCK_THREADS));
  }
  terms->end = or_else(e->ir, has_tile, terms->end, terms->first);
  return copies;
}

// Rounds

// The range of terms ends with the call's rows only if they are the last digit.
static bool skips_rows(const Kernel *kernel, const Numbering *terms) {
  for (int i = 0; i < terms->count - 1; i++)
    if (is_dynamic(kernel->axes[terms->digits[i].axis]))
      return true;
  return false;
}

// Moves the point into the round, and adds to `distance` how many elements that is. Returns whether there is one.
static LLVMValueRef enter_round(const Worker *w, const Copy *copy, LLVMValueRef first_term, Point *point,
                                LLVMValueRef *distance) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  const Numbering *terms = &w->mapping->terms;
  const int64_t *strides = copy->panel->access->stride;
  bool is_whole = has_whole_rounds(e->kernel, w->mapping);
  Point round = origin(e);
  LLVMValueRef term =
      is_whole ? first_term : index_add(ir, index_add(ir, first_term, copy->mine.term), copy->further.term);
  LLVMValueRef exists = place(e, &round, terms, term, round_up(terms->total, w->mapping->depth));
  if (is_whole && !skips_rows(e->kernel, terms))
    exists = NULL;
  for (const Digit *digit = terms->digits; digit < terms->digits + terms->count; digit++) {
    LLVMValueRef *index = &point->index[digit->axis];
    *index = *index ? index_add(ir, *index, round.index[digit->axis]) : round.index[digit->axis];
    *distance = index_add(ir, *distance, index_times(ir, round.index[digit->axis], strides[digit->axis]));
  }
  FOR_EACH_BIT (i, copy->panel->windows) {
    const DerivedAxis *derived = &e->kernel->derived[i];
    exists = both(ir, exists, derive_index(e, point, derived));
    *distance = index_add(ir, *distance, index_times(ir, point->index[derived->axis], strides[derived->axis]));
  }
  return exists;
}

// A frozen weight may have fewer bits than its panel, and then passes through registers.
static void widen_piece(const Worker *w, const Copy *copy, LLVMValueRef from) {
  Ir *ir = w->e->ir;
  Type stored = copy->panel->access->buffer->type, staged = w->mapping->panel_type;
  int lanes = copy->panel->lanes;
  LLVMValueRef piece = LLVMBuildLoad2(ir->builder, ir_vector(ir_memory_type(ir, stored), lanes), from, "");
  LLVMSetAlignment(piece, (unsigned)(lanes * type_bytes(stored)));
  piece = narrow_from_bits(ir, stored, piece);
  piece = is_half(staged) ? half_to_bits(ir, staged, piece) : piece;
  LLVMBuildStore(ir->builder, LLVMBuildBitCast(ir->builder, piece, LLVMGetAllocatedType(copy->local), ""), copy->local);
}

static void begin_copy(const Worker *w, const Copy *copy, LLVMValueRef first_term, LLVMValueRef stage) {
  Ir *ir = w->e->ir;
  const Panel *panel = copy->panel;
  Point point = copy->point;
  LLVMValueRef distance = ir_index(ir, 0), exists = enter_round(w, copy, first_term, &point, &distance);
  if (!copy->local)
    distance = or_else(ir, exists, distance, ir_index(ir, 0));
  LLVMValueRef from =
      LLVMBuildGEP2(ir->builder, ir_memory_type(ir, panel->access->buffer->type), copy->from, &distance, 1, "");
  if (copy->local) {
    LLVMBuildStore(ir->builder, LLVMConstNull(LLVMGetAllocatedType(copy->local)), copy->local);
    Branch inside = begin_if(ir, both(ir, both(ir, copy->is_needed, copy->exists), exists));
    if (panel->access->buffer->type == w->mapping->panel_type)
      copy_piece(ir, copy->local, from, piece_bytes(w, panel));
    else
      widen_piece(w, copy, from);
    end_if(ir, inside);
    return;
  }
  LLVMValueRef bytes = copy->bytes;
  if (panel->along_terms)
    bytes = within_axis(w, panel, &point, first_axis(&w->mapping->terms), bytes);
  Branch needed = begin_if(ir, copy->is_needed);
  copy_async(ir, staged_cell(w, panel, stage, copy->mine, copy->further), from,
             or_else(ir, exists, bytes, ir_i32(ir, 0)), piece_bytes(w, panel));
  end_if(ir, needed);
}

void begin_copies(const Worker *w, CopyList copies, LLVMValueRef first_term, LLVMValueRef stage) {
  FOR_EACH (copy, copies)
    begin_copy(w, &copy, first_term, stage);
}

void end_copies(const Worker *w, CopyList copies, LLVMValueRef stage) {
  Ir *ir = w->e->ir;
  FOR_EACH (copy, copies)
    if (copy.local) {
      Branch needed = begin_if(ir, copy.is_needed);
      copy_piece(ir, shared_pointer(ir, staged_cell(w, copy.panel, stage, copy.mine, copy.further)), copy.local,
                 piece_bytes(w, copy.panel));
      end_if(ir, needed);
    }
}

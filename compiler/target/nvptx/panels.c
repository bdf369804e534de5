#include "target/nvptx/panels.h"

LLVMValueRef cell_address(const Worker *w, const SharedPanel *shared, Cell cell) {
  Ir *ir = w->e->ir;
  bool by_terms = has_lines_of_terms(w->mapping, shared->panel);
  LLVMValueRef line = index_times(ir, by_terms ? cell.along : cell.term, panel_pitch(w->mapping, shared->panel));
  LLVMValueRef offset = index_add(ir, line, by_terms ? cell.term : cell.along);
  return LLVMBuildGEP2(ir->builder, w->mapping->has_tensor_cores ? ir->i16 : ir->f32, shared->memory, &offset, 1, "");
}

// Neighbouring threads read neighbouring elements. If the panel is transposed on its way in, they go on to the next row
// after one sector: they then write to different banks.
static Cell fetched_cell(const Worker *w, const Panel *panel, LLVMValueRef number) {
  Ir *ir = w->e->ir;
  int64_t extent = panel_extent(panel), lanes = panel->lanes;
  if (!panel->along_terms)
    return (Cell){index_times(ir, index_modulo(ir, number, extent / lanes), lanes),
                  index_over(ir, number, extent / lanes)};
  int64_t terms = has_lines_of_terms(w->mapping, panel) ? w->mapping->depth : SECTOR_BYTES / (int)sizeof(float);
  LLVMValueRef first_term = index_times(ir, index_over(ir, number, terms / lanes * extent), terms);
  return (Cell){index_modulo(ir, index_over(ir, number, terms / lanes), extent),
                index_add(ir, index_times(ir, index_modulo(ir, number, terms / lanes), lanes), first_term)};
}

// All sizes are powers of two, so the cell of a sum of a thread's number and a multiple of the block's size is the sum
// of their cells.
static void plan_fetches(const Worker *w, SharedPanel *shared) {
  Ir *ir = w->e->ir;
  int lanes = shared->panel->lanes, count = panel_extent(shared->panel) * w->mapping->depth / lanes;
  LLVMTypeRef type =
      w->mapping->has_tensor_cores ? piece_type(ir, lanes * (int)sizeof(uint16_t)) : ir_vector(ir->f32, lanes);
  Cell mine = fetched_cell(w, shared->panel, w->thread);
  for (int first = 0; first < count; first += BLOCK_THREADS) {
    Cell further = fetched_cell(w, shared->panel, ir_index(ir, first));
    PUSH(w->e->arena, shared->fetches,
         (Fetch){{index_add(ir, mine.along, further.along), index_add(ir, mine.term, further.term)},
                 count < BLOCK_THREADS ? index_below(ir, w->thread, count) : NULL,
                 ir_local(ir, type)});
  }
}

static LLVMValueRef place_in_span(Emitter *e, Point *point, const Panel *panel, LLVMValueRef number) {
  return place(e, point, &panel->span, number, count_tiles(panel) * panel_extent(panel));
}

LLVMValueRef locate_fetch(const Worker *w, const SharedPanel *shared, const Fetch *fetch, LLVMValueRef first_term,
                          Point *point) {
  Emitter *e = w->e;
  Ir *ir = e->ir;
  const Panel *panel = shared->panel;
  const Numbering *terms = &w->mapping->terms, *along = panel->along_terms ? terms : &panel->span;
  *point = with_lanes(e, point, (Strip){along->digits[0].axis, panel->lanes, false});
  LLVMValueRef exists = place_in_span(e, point, panel, index_add(ir, shared->start, fetch->cell.along));
  LLVMValueRef term = index_add(ir, first_term, fetch->cell.term);
  exists = both(ir, exists, place(e, point, terms, term, round_up(terms->total, w->mapping->depth)));
  FOR_EACH_BIT (i, panel->windows)
    exists = both(ir, exists, derive_index(e, point, &e->kernel->derived[i]));
  return exists;
}

LLVMValueRef element_offset(Ir *ir, const Panel *panel, LLVMValueRef element) {
  LLVMValueRef runs = index_times(ir, index_over(ir, element, panel->run), (int64_t)panel->interleave * panel->run);
  return index_add(ir, runs, index_modulo(ir, element, panel->run));
}

static LLVMValueRef locate_result(const Worker *w, const Tile *tile, Point *point, LLVMValueRef row, int column) {
  Ir *ir = w->e->ir;
  LLVMValueRef elements[] = {[PANEL_ROWS] = row, [PANEL_COLUMNS] = ir_index(ir, column)}, exists = NULL;
  for (int which = PANEL_ROWS; which <= PANEL_COLUMNS; which++) {
    const Panel *panel = &w->mapping->panels[which];
    LLVMValueRef number = index_add(ir, tile->first[which], element_offset(ir, panel, elements[which]));
    exists = both(ir, exists, place_in_span(w->e, point, panel, number));
  }
  return exists;
}

// Interleaved threads, then teams of those, and then blocks, are each numbered first along the columns.
Tile begin_tile(const Worker *w, SharedPanel operands[2]) {
  Ir *ir = w->e->ir;
  const Panel *panels = w->mapping->panels;
  Tile tile = {.rows = panels[PANEL_ROWS].count,
               .columns = panels[PANEL_COLUMNS].count,
               .locate = locate_result,
               .corner = origin(w->e)};
  LLVMValueRef block = w->block, thread = w->thread, memory = shared_memory(ir);
  LLVMValueRef team = index_over(ir, thread, (int64_t)panels[PANEL_ROWS].interleave * panels[PANEL_COLUMNS].interleave);
  for (int which = PANEL_COLUMNS; which >= PANEL_ROWS; which--) {
    const Panel *panel = &panels[which];
    int teams = panel->threads / panel->interleave;
    LLVMValueRef start = index_times(ir, index_modulo(ir, block, count_tiles(panel)), panel_extent(panel));
    LLVMValueRef ours = index_times(ir, index_modulo(ir, team, teams), (int64_t)panel->interleave * panel->count);
    LLVMValueRef mine = index_add(ir, ours, index_times(ir, index_modulo(ir, thread, panel->interleave), panel->run));
    operands[which] = (SharedPanel){
        .panel = panel, .memory = memory, .start = start, .mine = w->mapping->has_tensor_cores ? ours : mine};
    plan_fetches(w, &operands[which]);
    tile.first[which] = index_add(ir, start, mine);
    block = index_over(ir, block, count_tiles(panel));
    team = index_over(ir, team, teams);
    thread = index_over(ir, thread, panel->interleave);
    memory = ir_offset_bytes(ir, memory, panel_bytes(w->mapping, panel));
  }
  tile.is_real = place(w->e, &tile.corner, &w->mapping->items, block, w->mapping->items.total);
  clear_sums(ir, &tile);
  return tile;
}

TermRange terms_of_block(const Worker *w, const Tile *tile) {
  Ir *ir = w->e->ir;
  int64_t count = count_block_terms(w->mapping);
  LLVMValueRef first = index_times(ir, split_number(w, &tile->corner), count);
  return (TermRange){first, index_min(ir, index_plus(ir, first, count), ir_index(ir, w->mapping->terms.total))};
}

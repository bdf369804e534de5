#include "target/nvptx/panels.h"

LLVMValueRef place_in_span(Emitter *e, Point *point, const Panel *panel, LLVMValueRef number) {
  return place(e, point, &panel->span, number, count_tiles(panel) * panel_extent(panel));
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

// Block swizzling: consecutive blocks go down a band of rows, and then on to the next column. Those that run at one
// time then share panels of both operands in the L2 cache. With bands of two:
//
//   0 2 4 6
//   1 3 5 7
static void find_tile(const Worker *w, LLVMValueRef number, LLVMValueRef tile[2]) {
  Ir *ir = w->e->ir;
  int64_t band = w->mapping->band, rows = count_tiles(&w->mapping->panels[PANEL_ROWS]);
  int64_t tiles = band * count_tiles(&w->mapping->panels[PANEL_COLUMNS]);
  LLVMValueRef top = index_times(ir, index_over(ir, number, tiles), band), within = index_modulo(ir, number, tiles);
  LLVMValueRef column = index_over(ir, within, band), row = index_modulo(ir, within, band);
  if (rows % band) {
    LLVMValueRef is_full = index_below(ir, top, rows - rows % band);
    column = LLVMBuildSelect(ir->builder, is_full, column, index_over(ir, within, rows % band), "");
    row = LLVMBuildSelect(ir->builder, is_full, row, index_modulo(ir, within, rows % band), "");
  }
  tile[PANEL_ROWS] = index_add(ir, top, row);
  tile[PANEL_COLUMNS] = column;
}

// Interleaved threads, and then teams of those, are each numbered first along the columns.
Tile begin_tile(const Worker *w, SharedPanel operands[2]) {
  Ir *ir = w->e->ir;
  const Panel *panels = w->mapping->panels;
  Tile tile = {.rows = panels[PANEL_ROWS].count,
               .columns = panels[PANEL_COLUMNS].count,
               .locate = locate_result,
               .corner = origin(w->e)};
  int64_t tiles = count_tiles(&panels[PANEL_ROWS]) * count_tiles(&panels[PANEL_COLUMNS]);
  LLVMValueRef thread = w->thread, memory = shared_memory(ir), numbers[2];
  find_tile(w, index_modulo(ir, w->block, tiles), numbers);
  LLVMValueRef team = index_over(ir, thread, (int64_t)panels[PANEL_ROWS].interleave * panels[PANEL_COLUMNS].interleave);
  for (int which = PANEL_COLUMNS; which >= PANEL_ROWS; which--) {
    const Panel *panel = &panels[which];
    int teams = panel->threads / panel->interleave;
    LLVMValueRef start = index_times(ir, numbers[which], panel_extent(panel));
    LLVMValueRef ours = index_times(ir, index_modulo(ir, team, teams), (int64_t)panel->interleave * panel->count);
    LLVMValueRef mine = index_add(ir, ours, index_times(ir, index_modulo(ir, thread, panel->interleave), panel->run));
    operands[which] = (SharedPanel){
        .panel = panel, .memory = memory, .start = start, .mine = w->mapping->has_tensor_cores ? ours : mine};
    tile.first[which] = index_add(ir, start, mine);
    team = index_over(ir, team, teams);
    thread = index_over(ir, thread, panel->interleave);
    memory = ir_offset_bytes(ir, memory, panel_bytes(w->mapping, panel));
  }
  tile.is_real =
      place(w->e, &tile.corner, &w->mapping->items, index_over(ir, w->block, tiles), w->mapping->items.total);
  clear_sums(ir, &tile);
  return tile;
}

TermRange terms_of_block(const Worker *w, const Tile *tile) {
  Ir *ir = w->e->ir;
  int64_t count = count_block_terms(w->mapping);
  LLVMValueRef first = index_times(ir, split_number(w, &tile->corner), count);
  const Numbering *terms = &w->mapping->terms;
  LLVMValueRef end = ir_index(ir, terms->total);
  if (terms->count) { // the last digit may end with the call's rows
    Digit last = terms->digits[terms->count - 1];
    end = index_times(ir, size_now(w->e, w->e->kernel->axes[last.axis]), terms->total / last.radix);
  }
  return (TermRange){first, index_min(ir, index_plus(ir, first, count), end)};
}

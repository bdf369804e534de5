// A tiled product with f32 multiply-adds. It is double buffered through registers: the loads of the next round's panels
// are issued before this round's are multiplied.
#include "target/nvptx/panels.h"

enum { MAX_UNROLLED_TERMS = 8, MAX_UNROLLED_PRODUCTS = 256 };

static LLVMValueRef cell_address(const Worker *w, const SharedPanel *shared, Cell cell) {
  Ir *ir = w->e->ir;
  LLVMValueRef line = index_times(ir, cell.term, panel_pitch(w->mapping, shared->panel));
  LLVMValueRef offset = index_add(ir, line, cell.along);
  return LLVMBuildGEP2(ir->builder, ir->f32, shared->memory, &offset, 1, "");
}

// Neighbouring threads read neighbouring elements. If the panel is transposed on its way in, they go on to the next row
// after one sector: they then write to different banks.
static Cell fetched_cell(const Worker *w, const Panel *panel, LLVMValueRef number) {
  Ir *ir = w->e->ir;
  int64_t extent = panel_extent(panel), lanes = panel->lanes;
  if (!panel->along_terms)
    return (Cell){index_times(ir, index_modulo(ir, number, extent / lanes), lanes),
                  index_over(ir, number, extent / lanes)};
  int64_t terms = SECTOR_BYTES / (int)sizeof(float);
  LLVMValueRef first_term = index_times(ir, index_over(ir, number, terms / lanes * extent), terms);
  return (Cell){index_modulo(ir, index_over(ir, number, terms / lanes), extent),
                index_add(ir, index_times(ir, index_modulo(ir, number, terms / lanes), lanes), first_term)};
}

// All sizes are powers of two, so the cell of a sum of a thread's number and a multiple of the block's size is the sum
// of their cells.
static void plan_fetches(const Worker *w, SharedPanel *shared) {
  Ir *ir = w->e->ir;
  int lanes = shared->panel->lanes, count = panel_extent(shared->panel) * w->mapping->depth / lanes;
  LLVMTypeRef type = ir_vector(ir->f32, lanes);
  Cell mine = fetched_cell(w, shared->panel, w->thread);
  for (int first = 0; first < count; first += BLOCK_THREADS) {
    Cell further = fetched_cell(w, shared->panel, ir_index(ir, first));
    PUSH(w->e->arena, shared->fetches,
         (Fetch){{index_add(ir, mine.along, further.along), index_add(ir, mine.term, further.term)},
                 count < BLOCK_THREADS ? index_below(ir, w->thread, count) : NULL,
                 ir_local(ir, type)});
  }
}

// The element of the operand that a fetch starts at, in the round of `first_term`. Returns whether there is one.
static LLVMValueRef locate_fetch(const Worker *w, const SharedPanel *shared, const Fetch *fetch,
                                 LLVMValueRef first_term, Point *point) {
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

static void fetch_panels(const Worker *w, const SharedPanel *operands, const Tile *tile, LLVMValueRef first_term) {
  Ir *ir = w->e->ir;
  for (const SharedPanel *shared = operands; shared <= operands + PANEL_COLUMNS; shared++)
    FOR_EACH (fetch, shared->fetches) {
      Point point = tile->corner;
      LLVMValueRef exists = both(ir, tile->is_real, locate_fetch(w, shared, &fetch, first_term, &point));
      LLVMBuildStore(ir->builder, LLVMConstNull(LLVMGetAllocatedType(fetch.local)), fetch.local);
      Branch inside = begin_if(ir, both(ir, fetch.is_needed, exists));
      LLVMBuildStore(ir->builder, emit_load(w->e, &point, shared->panel->access, NULL), fetch.local);
      end_if(ir, inside);
    }
}

static void store_panel(const Worker *w, const SharedPanel *shared) {
  Ir *ir = w->e->ir;
  int pieces = shared->panel->along_terms ? shared->panel->lanes : 1, lanes = shared->panel->lanes / pieces;
  FOR_EACH (fetch, shared->fetches) {
    Branch needed = begin_if(ir, fetch.is_needed);
    LLVMValueRef fetched = ir_read_local(ir, fetch.local);
    for (int i = 0; i < pieces; i++) {
      LLVMValueRef address = cell_address(w, shared, (Cell){fetch.cell.along, index_plus(ir, fetch.cell.term, i)});
      LLVMSetAlignment(LLVMBuildStore(ir->builder, take_lanes(ir, fetched, lanes, i, 1), address),
                       lanes * sizeof(float));
    }
    end_if(ir, needed);
  }
}

static void read_elements(const Worker *w, const SharedPanel *shared, LLVMValueRef term, LLVMValueRef *elements) {
  Ir *ir = w->e->ir;
  for (int first = 0; first < shared->panel->count; first += VECTOR_LANES) {
    Cell cell = {index_add(ir, shared->mine, element_offset(ir, shared->panel, ir_index(ir, first))), term};
    LLVMValueRef vector =
        LLVMBuildLoad2(ir->builder, ir_vector(ir->f32, VECTOR_LANES), cell_address(w, shared, cell), "");
    LLVMSetAlignment(vector, PIECE_BYTES);
    for (int lane = 0; lane < VECTOR_LANES; lane++)
      elements[first + lane] = take_lanes(ir, vector, 1, lane, 1);
  }
}

static void multiply_panels(const Worker *w, const SharedPanel *operands, const Tile *tile) {
  Ir *ir = w->e->ir;
  int share = w->mapping->depth / w->mapping->group.parts;
  int copies = (int)min_of(min_of(share, MAX_UNROLLED_TERMS), MAX_UNROLLED_PRODUCTS / (tile->rows * tile->columns));
  Loop loop = begin_loop(ir, ir_index(ir, 0), ir_index(ir, share), copies);
  for (int copy = 0; copy < copies; copy++) {
    LLVMValueRef term = index_plus(ir, index_add(ir, index_times(ir, w->part, share), loop.index), copy);
    LLVMValueRef rows[MAX_STRIP] = {0}, columns[MAX_STRIP] = {0};
    read_elements(w, &operands[PANEL_ROWS], term, rows);
    read_elements(w, &operands[PANEL_COLUMNS], term, columns);
    for (int row = 0; row < tile->rows; row++)
      for (int column = 0; column < tile->columns; column++)
        add_term(ir, tile, row, column, rows[row], columns[column]);
  }
  end_loop(ir, &loop);
}

void emit_tiled_product(const Worker *w) {
  Ir *ir = w->e->ir;
  const Mapping *mapping = w->mapping;
  SharedPanel operands[2];
  Tile tile = begin_tile(w, operands);
  plan_fetches(w, &operands[PANEL_ROWS]);
  plan_fetches(w, &operands[PANEL_COLUMNS]);
  TermRange terms = terms_of_block(w, &tile);
  fetch_panels(w, operands, &tile, terms.first);

  Loop rounds = begin_loop(ir, terms.first, terms.end, mapping->depth);
  store_panel(w, &operands[PANEL_ROWS]);
  store_panel(w, &operands[PANEL_COLUMNS]);
  wait_for_block(ir);
  LLVMValueRef next = index_plus(ir, rounds.index, mapping->depth);
  Branch has_next = begin_if(ir, index_less(ir, next, terms.end));
  fetch_panels(w, operands, &tile, next);
  end_if(ir, has_next);
  multiply_panels(w, operands, &tile);
  wait_for_block(ir);
  end_loop(ir, &rounds);
  finish_tile(w, &tile);
}

// A tiled product with f32 multiply-adds. It is double buffered through registers: the loads of the next round's panels
// are issued before this round's are multiplied.
#include "target/nvptx/panels.h"

enum { MAX_UNROLLED_TERMS = 8, MAX_UNROLLED_PRODUCTS = 256 };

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

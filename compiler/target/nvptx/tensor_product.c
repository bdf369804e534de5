// A tiled product of 16-bit operands on tensor cores, double buffered: shared memory holds the panels of two rounds.
// Each lies as its operand does, since ldmatrix can transpose. From sm_80 on, cp.async fills them without using
// registers.
#include "target/nvptx/panels.h"
#include "target/nvptx/tensor_cores.h"

// Fragments

// Sixteen elements of the span by sixteen terms, as four matrices: first along the span, and then along the terms.
static void load_fragment(const Worker *w, const SharedPanel *shared, Cell corner, LLVMValueRef *matrices) {
  Ir *ir = w->e->ir;
  bool by_terms = has_lines_of_terms(w->mapping, shared->panel);
  LLVMValueRef line = index_modulo(ir, w->thread, SIDE),
               matrix = index_modulo(ir, index_over(ir, w->thread, SIDE), MATRICES);
  Cell cell = {index_add(ir, corner.along, index_times(ir, index_modulo(ir, matrix, 2), SIDE)),
               index_add(ir, corner.term, index_times(ir, index_over(ir, matrix, 2), SIDE))};
  LLVMValueRef *across_lines = by_terms ? &cell.along : &cell.term;
  *across_lines = index_add(ir, *across_lines, line);
  load_matrices(ir, cell_address(w, shared, cell), !by_terms, matrices);
}

// Rounds

static bool is_ampere(const Worker *w) { return gpu_of(w->e->processor)->capability >= AMPERE; }

// `b` is one half of a fragment.
static void multiply_fragments(const Worker *w, const Tile *tile, int row, int column, const LLVMValueRef *a,
                               const LLVMValueRef *b) {
  LLVMValueRef sums[] = {tile->sums[row][column], tile->sums[row][column + 1], tile->sums[row + 1][column],
                         tile->sums[row + 1][column + 1]};
  multiply_on_tensor_cores(w->e->ir, gpu_of(w->e->processor), factor_type(w->e->kernel), a,
                           (LLVMValueRef[]){b[0], b[2]}, sums);
}

static void multiply_panels(const Worker *w, const SharedPanel *operands, const Tile *tile) {
  Ir *ir = w->e->ir;
  int share = w->mapping->depth / w->mapping->group.parts;
  for (int first = 0; first < share; first += FRAGMENT_TERMS) {
    LLVMValueRef term = index_plus(ir, index_times(ir, w->part, share), first),
                 fragments[2][MAX_STRIP / 2][MATRICES] = {0};
    for (int which = PANEL_ROWS; which <= PANEL_COLUMNS; which++)
      for (int i = 0; i < operands[which].panel->count / operands[which].panel->run / 2; i++)
        load_fragment(w, &operands[which], (Cell){index_plus(ir, operands[which].mine, 2L * SIDE * i), term},
                      fragments[which][i]);
    for (int row = 0; row < tile->rows; row += 2)
      for (int column = 0; column < tile->columns; column += 2)
        multiply_fragments(w, tile, row, column, fragments[PANEL_ROWS][row / 2],
                           &fragments[PANEL_COLUMNS][column / 4][column / 2 % 2]);
  }
}

static int fetch_bytes(const SharedPanel *shared) { return shared->panel->lanes * (int)sizeof(uint16_t); }
static bool is_async(const Worker *w, const SharedPanel *shared) {
  return is_ampere(w) && fetch_bytes(shared) >= LEAST_ASYNC_BYTES;
}

static void begin_fetch(const Worker *w, const SharedPanel *shared, const Fetch *fetch, const Tile *tile,
                        LLVMValueRef first_term) {
  Ir *ir = w->e->ir;
  const Access *access = shared->panel->access;
  Point point = tile->corner, first = origin(w->e);
  LLVMValueRef exists = both(ir, tile->is_real, locate_fetch(w, shared, fetch, first_term, &point));
  LLVMValueRef from = address_of(w->e, &point, access), bytes = ir_i32(ir, fetch_bytes(shared));
  if (is_async(w, shared)) {
    from = exists ? LLVMBuildSelect(ir->builder, exists, from, address_of(w->e, &first, access), "") : from;
    bytes = exists ? LLVMBuildSelect(ir->builder, exists, bytes, ir_i32(ir, 0), "") : bytes;
    Branch needed = begin_if(ir, fetch->is_needed);
    copy_async(ir, cell_address(w, shared, fetch->cell), from, bytes, fetch_bytes(shared));
    end_if(ir, needed);
    return;
  }
  LLVMBuildStore(ir->builder, LLVMConstNull(LLVMGetAllocatedType(fetch->local)), fetch->local);
  Branch inside = begin_if(ir, both(ir, fetch->is_needed, exists));
  copy_piece(ir, fetch->local, from, fetch_bytes(shared));
  end_if(ir, inside);
}

static void begin_fetches(const Worker *w, const SharedPanel *operands, const Tile *tile, LLVMValueRef first_term) {
  for (const SharedPanel *shared = operands; shared <= operands + PANEL_COLUMNS; shared++)
    FOR_EACH (fetch, shared->fetches)
      begin_fetch(w, shared, &fetch, tile, first_term);
}

// After this, the whole block sees the panels, and has finished with the other two.
static void end_fetches(const Worker *w, const SharedPanel *operands) {
  Ir *ir = w->e->ir;
  for (const SharedPanel *shared = operands; shared <= operands + PANEL_COLUMNS; shared++)
    for (int i = 0; !is_async(w, shared) && i < shared->fetches.count; i++) {
      const Fetch *fetch = &shared->fetches.items[i];
      Branch needed = begin_if(ir, fetch->is_needed);
      copy_piece(ir, cell_address(w, shared, fetch->cell), fetch->local, fetch_bytes(shared));
      end_if(ir, needed);
    }
  if (is_ampere(w))
    wait_for_copies(ir);
  wait_for_block(ir);
}

// Even and odd rounds use the two halves of the double buffer.
static void choose_half(const Worker *w, const SharedPanel *operands, LLVMValueRef first_term, SharedPanel *half) {
  Ir *ir = w->e->ir;
  LLVMValueRef is_odd = index_modulo(ir, index_over(ir, first_term, w->mapping->depth), 2);
  LLVMValueRef offset = index_times(ir, is_odd, round_bytes(w->mapping));
  for (int which = PANEL_ROWS; which <= PANEL_COLUMNS; which++) {
    half[which] = operands[which];
    half[which].memory = LLVMBuildGEP2(ir->builder, ir->i8, operands[which].memory, &offset, 1, "");
  }
}

void emit_tensor_product(const Worker *w) {
  Ir *ir = w->e->ir;
  const Mapping *mapping = w->mapping;
  SharedPanel operands[2], current[2], next[2];
  Tile tile = begin_tile(w, operands);
  TermRange terms = terms_of_block(w, &tile);
  choose_half(w, operands, terms.first, next);
  begin_fetches(w, next, &tile, terms.first);
  end_fetches(w, next);

  Loop rounds = begin_loop(ir, terms.first, terms.end, mapping->depth);
  LLVMValueRef next_term = index_plus(ir, rounds.index, mapping->depth);
  choose_half(w, operands, rounds.index, current);
  choose_half(w, operands, next_term, next);
  Branch has_next = begin_if(ir, index_less(ir, next_term, terms.end));
  begin_fetches(w, next, &tile, next_term);
  end_if(ir, has_next);
  multiply_panels(w, current, &tile);
  end_fetches(w, next);
  end_loop(ir, &rounds);
  finish_tile(w, &tile);
}

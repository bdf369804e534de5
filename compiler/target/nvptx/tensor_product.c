// A tiled product on tensor cores, as a multistage pipeline. Shared memory is a ring of stages, each with the panels of
// one round. With three:
//
//   copy rounds 0 and 1;   wait for round 0
//   for each round r:      begin to copy r + 2;   multiply r;   wait for r + 1, and for the block
//
// From sm_80 on, cp.async fills the stages without using registers. A warp with registers to spare also loads each
// step's fragments during the step before, even across the wait.
#include "target/nvptx/tensor_product.h"

#include "codegen/arithmetic.h"
#include "target/nvptx/tensor_cores.h"

// Fragments

enum { MAX_FRAGMENTS = 4 }; // of a warp, on each side

// A fragment is 16 elements of the span by the terms of one step, as four matrices.
typedef struct {
  LLVMValueRef matrices[2][MAX_FRAGMENTS][MATRICES];
} Fragments;

static int count_fragments(const Panel *panel) { return panel->count * panel->interleave / (2 * SIDE); }

// mma takes a's matrices first along the span. It takes b's first along the terms, and wants those in neighbouring
// registers.
static Cell matrix_corner(const Worker *w, int which, LLVMValueRef matrix) {
  Ir *ir = w->e->ir;
  LLVMValueRef halves[] = {index_modulo(ir, matrix, 2), index_over(ir, matrix, 2)};
  return (Cell){index_times(ir, halves[which == PANEL_COLUMNS], SIDE),
                index_times(ir, halves[which == PANEL_ROWS], step_terms(w->mapping) / 2)};
}

static Cell add_cells(Ir *ir, Cell a, Cell b) {
  return (Cell){index_add(ir, a.along, b.along), index_add(ir, a.term, b.term)};
}

static void load_fragment(const Worker *w, const SharedPanel *shared, LLVMValueRef stage, Cell further,
                          LLVMValueRef *matrices) {
  Ir *ir = w->e->ir;
  const Panel *panel = shared->panel;
  int which = (int)(panel - w->mapping->panels);
  LLVMValueRef lane = index_modulo(ir, w->thread, WARP);
  Cell mine = {shared->mine, index_times(ir, w->part, w->mapping->depth / w->mapping->group.parts)};
  if (suits_ldmatrix(w->mapping, panel)) {
    mine = add_cells(ir, mine, matrix_corner(w, which, index_over(ir, lane, SIDE)));
    LLVMValueRef *line = panel->along_terms ? &mine.along : &mine.term;
    *line = index_add(ir, *line, index_modulo(ir, lane, SIDE));
    load_matrices(ir, staged_cell(w, panel, stage, mine, further), !panel->along_terms, matrices);
    return;
  }
  mine = add_cells(ir, mine, (Cell){index_over(ir, lane, WARP / SIDE), index_modulo(ir, lane, WARP / SIDE)});
  for (int i = 0; i < MATRICES; i++) {
    LLVMValueRef address =
        staged_cell(w, panel, stage, mine, add_cells(ir, further, matrix_corner(w, which, ir_index(ir, i))));
    matrices[i] = LLVMBuildLoad2(ir->builder, ir->i32, shared_pointer(ir, address), "");
  }
}

#define FOR_EACH_FRAGMENT(which, i, mapping)                                                                           \
  for (int which = PANEL_ROWS; (which) <= PANEL_COLUMNS; (which)++)                                                    \
    for (int i = 0; (i) < count_fragments(&(mapping)->panels[which]); (i)++)

// The pipeline

typedef struct {
  const Worker *w;
  SharedPanel operands[2];
  Tile tile;
  TermRange terms;
  CopyList copies;
  LLVMValueRef ring;    // the address of the first stage
  Fragments fragments;  // locals
  LLVMValueRef reading; // a local: the stage of this round
  LLVMValueRef writing; // a local: that of the round before, which the copies of this one overwrite
} Pipeline;

static void load_step(const Pipeline *p, int step) {
  const Worker *w = p->w;
  Ir *ir = w->e->ir;
  LLVMValueRef stage = ir_read_local(ir, p->reading), matrices[MATRICES];
  FOR_EACH_FRAGMENT(which, i, w->mapping) {
    Cell further = {ir_index(ir, 2L * SIDE * i), ir_index(ir, (int64_t)step * step_terms(w->mapping))};
    load_fragment(w, &p->operands[which], stage, further, matrices);
    for (int m = 0; m < MATRICES; m++)
      LLVMBuildStore(ir->builder, matrices[m], p->fragments.matrices[which][i][m]);
  }
}

static Fragments take_fragments(const Pipeline *p) {
  Ir *ir = p->w->e->ir;
  Fragments taken = {0};
  FOR_EACH_FRAGMENT(which, i, p->w->mapping)
  for (int m = 0; m < MATRICES; m++) {
    LLVMValueRef bits = ir_read_local(ir, p->fragments.matrices[which][i][m]);
    taken.matrices[which][i][m] = p->w->mapping->panel_type == TYPE_F32 ? round_to_tf32(ir, from_bits(ir, bits)) : bits;
  }
  return taken;
}

static void multiply_fragments(const Pipeline *p, const Fragments *fragments) {
  const Emitter *e = p->w->e;
  const Tile *tile = &p->tile;
  for (int row = 0; row < tile->rows; row += 2)
    for (int column = 0; column < tile->columns; column += 2) {
      LLVMValueRef sums[] = {tile->sums[row][column], tile->sums[row][column + 1], tile->sums[row + 1][column],
                             tile->sums[row + 1][column + 1]};
      multiply_on_tensor_cores(e->ir, gpu_of(e->processor), p->w->mapping->panel_type,
                               fragments->matrices[PANEL_ROWS][row / 2],
                               &fragments->matrices[PANEL_COLUMNS][column / 4][column % 4], sums);
    }
}

static bool has_async_copies(const Pipeline *p) { return gpu_of(p->w->e->processor)->capability >= AMPERE; }

// Every round has a group of copies, even past the last term, so that the waits can count them.
static void begin_round(const Pipeline *p, LLVMValueRef first_term, LLVMValueRef stage) {
  Ir *ir = p->w->e->ir;
  Branch has_terms = begin_if(ir, index_less(ir, first_term, p->terms.end));
  begin_copies(p->w, p->copies, first_term, stage);
  end_if(ir, has_terms);
  if (has_async_copies(p))
    commit_copies(ir);
}

// After this the whole block sees the next round's panels, and has finished with this one's.
static void wait_for_round(const Pipeline *p) {
  if (has_async_copies(p))
    wait_for_older_copies(p->w->e->ir, p->w->mapping->stages - 2);
  wait_for_block(p->w->e->ir);
}

static LLVMValueRef stage_at(const Pipeline *p, int number) {
  return index_plus(p->w->e->ir, p->ring, number * round_bytes(p->w->mapping));
}

static void fill_pipeline(const Pipeline *p) {
  Ir *ir = p->w->e->ir;
  const Mapping *mapping = p->w->mapping;
  Loop early = begin_loop(ir, ir_index(ir, 0), ir_index(ir, mapping->stages - 1), 1);
  LLVMValueRef stage = index_add(ir, p->ring, index_times(ir, early.index, round_bytes(mapping)));
  begin_round(p, index_add(ir, p->terms.first, index_times(ir, early.index, mapping->depth)), stage);
  end_copies(p->w, p->copies, stage);
  end_loop(ir, &early);
  wait_for_round(p);
  LLVMBuildStore(ir->builder, p->ring, p->reading);
  LLVMBuildStore(ir->builder, stage_at(p, mapping->stages - 1), p->writing);
}

// The last round stays at its stage, so that loading ahead reads nothing that was never written.
static void end_round(const Pipeline *p, LLVMValueRef first_term) {
  Ir *ir = p->w->e->ir;
  const Mapping *mapping = p->w->mapping;
  end_copies(p->w, p->copies, ir_read_local(ir, p->writing));
  wait_for_round(p);
  LLVMValueRef stage = ir_read_local(ir, p->reading);
  LLVMValueRef next = choose(ir, compare_integers(ir, LLVMIntEQ, stage, stage_at(p, mapping->stages - 1)), p->ring,
                             index_plus(ir, stage, round_bytes(mapping)));
  if (mapping->needs_all_registers)
    next = choose(ir, index_less(ir, index_plus(ir, first_term, mapping->depth), p->terms.end), next, stage);
  LLVMBuildStore(ir->builder, stage, p->writing);
  LLVMBuildStore(ir->builder, next, p->reading);
}

static void run_rounds(const Pipeline *p) {
  Ir *ir = p->w->e->ir;
  const Mapping *mapping = p->w->mapping;
  bool loads_ahead = mapping->needs_all_registers;
  int steps = count_steps_in_round(mapping);
  if (loads_ahead)
    load_step(p, 0);
  Loop rounds = begin_loop(ir, p->terms.first, p->terms.end, mapping->depth);
  begin_round(p, index_plus(ir, rounds.index, (mapping->stages - 1L) * mapping->depth), ir_read_local(ir, p->writing));
  for (int step = 0; step < steps; step++) {
    if (!loads_ahead)
      load_step(p, step);
    Fragments fragments = take_fragments(p);
    if (loads_ahead && step == steps - 1)
      end_round(p, rounds.index);
    if (loads_ahead)
      load_step(p, (step + 1) % steps);
    multiply_fragments(p, &fragments);
  }
  if (!loads_ahead)
    end_round(p, rounds.index);
  end_loop(ir, &rounds);
}

// A short batch can leave a part of split-K without terms. Any other block without terms has no results either.
static bool may_have_empty_parts(const Worker *w) {
  const Numbering *terms = &w->mapping->terms;
  return w->mapping->splits > 1 && is_dynamic(w->e->kernel->axes[terms->digits[terms->count - 1].axis]);
}

void emit_tensor_product(const Worker *w) {
  Ir *ir = w->e->ir;
  Pipeline p = {.w = w,
                .ring = shared_address(ir, shared_memory(ir)),
                .reading = ir_local(ir, ir->i32),
                .writing = ir_local(ir, ir->i32)};
  FOR_EACH_FRAGMENT(which, i, w->mapping)
  for (int m = 0; m < MATRICES; m++)
    p.fragments.matrices[which][i][m] = ir_local(ir, ir->i32);
  p.tile = begin_tile(w, p.operands);
  p.terms = terms_of_block(w, &p.tile);
  p.copies = plan_copies(w, p.operands, &p.tile, &p.terms);
  Branch has_terms = begin_if(ir, index_less(ir, p.terms.first, p.terms.end));
  fill_pipeline(&p);
  run_rounds(&p);
  bool stores_zeros = may_have_empty_parts(w);
  if (!stores_zeros)
    finish_tensor_tile(w, p.operands, &p.tile);
  end_if(ir, has_terms);
  if (stores_zeros)
    finish_tensor_tile(w, p.operands, &p.tile);
}

// A product whose threads read their operands where these lie: in shared memory already, or too few to be worth moving.
#include "target/nvptx/forms.h"

typedef struct {
  Tile tile;
  LLVMValueRef clamped[STRIP_COUNT][MAX_STRIP]; // the indices of elements that may lie past the end of their axis
} Direct;

static bool may_overhang(const Emitter *e, Strip strip) {
  return strip.interleaved &&
         (is_dynamic(e->kernel->axes[strip.axis]) || !divides_axis(e->kernel, strip.axis, strip.count));
}

// An element past the end repeats the last one, and is dropped.
static void clamp_strip(Emitter *e, Direct *direct, int which, Strip strip) {
  for (int i = 1; may_overhang(e, strip) && i < strip.count; i++) {
    LLVMValueRef index = index_plus(e->ir, direct->tile.corner.index[strip.axis], i * distance_in(e->kernel, strip));
    direct->clamped[which][i] =
        index_min(e->ir, index, index_plus(e->ir, size_now(e, e->kernel->axes[strip.axis]), -1));
  }
}

typedef LLVMValueRef Loaded[VECTOR_LANES][VECTOR_LANES][VECTOR_LANES];

// `at` has the place in each strip.
static LLVMValueRef load_operand(const Worker *w, const Direct *direct, const Point *term, int side, const int *at,
                                 Loaded loaded) {
  Emitter *e = w->e;
  const Access *access = e->kernel->anchor->operands[side]->access;
  int along = vector_strip(e->kernel, w->mapping, access), key[STRIP_COUNT] = {0};
  Point point = *term;
  for (int which = 0; which < STRIP_COUNT; which++) {
    Strip strip = w->mapping->strips[which];
    if (which == along || !at[which] || !access->stride[strip.axis])
      continue;
    key[which] = at[which];
    if (direct->clamped[which][at[which]])
      point.index[strip.axis] = direct->clamped[which][at[which]];
    else
      point.shift[strip.axis] += at[which] * distance_in(e->kernel, strip);
  }
  LLVMValueRef *value = &loaded[key[0]][key[1]][key[2]];
  if (!*value) {
    point = along == NONE ? point : with_lanes(e, &point, w->mapping->strips[along]);
    *value = emit_load(e, &point, access, NULL);
  }
  return along == NONE ? *value : take_lanes(e->ir, *value, 1, at[along], 1);
}

static void add_terms(const Worker *w, Point *term, void *context) {
  const Direct *direct = context;
  Loaded loaded[2] = {0};
  for (int step = 0; step < w->mapping->strips[STRIP_TERMS].count; step++)
    for (int row = 0; row < direct->tile.rows; row++)
      for (int column = 0; column < direct->tile.columns; column++) {
        int at[] = {[STRIP_TERMS] = step, [STRIP_ROWS] = row, [STRIP_COLUMNS] = column};
        LLVMValueRef left = load_operand(w, direct, term, LEFT, at, loaded[LEFT]);
        add_term(w->e->ir, &direct->tile, row, column, left, load_operand(w, direct, term, RIGHT, at, loaded[RIGHT]));
      }
}

static LLVMValueRef move_in_strip(Emitter *e, Point *point, Strip strip, LLVMValueRef places) {
  if (LLVMIsNull(places))
    return NULL;
  LLVMValueRef *index = &point->index[strip.axis];
  *index = index_add(e->ir, *index, index_times(e->ir, places, distance_in(e->kernel, strip)));
  return may_overhang(e, strip) ? index_less(e->ir, *index, size_now(e, e->kernel->axes[strip.axis])) : NULL;
}

static LLVMValueRef locate(const Worker *w, const Tile *tile, Point *point, LLVMValueRef row, int column) {
  (void)tile;
  LLVMValueRef has_row = move_in_strip(w->e, point, w->mapping->strips[STRIP_ROWS], row);
  return both(w->e->ir, has_row,
              move_in_strip(w->e, point, w->mapping->strips[STRIP_COLUMNS], ir_index(w->e->ir, column)));
}

static void emit_tile(const Worker *w, Point *corner, LLVMValueRef is_real) {
  const Strip *strips = w->mapping->strips;
  Direct direct = {.tile = {.rows = strips[STRIP_ROWS].count,
                            .columns = strips[STRIP_COLUMNS].count,
                            .locate = locate,
                            .corner = *corner,
                            .is_real = is_real}};
  clear_sums(w->e->ir, &direct.tile);
  Branch real = begin_if(w->e->ir, is_real);
  clamp_strip(w->e, &direct, STRIP_ROWS, strips[STRIP_ROWS]);
  clamp_strip(w->e, &direct, STRIP_COLUMNS, strips[STRIP_COLUMNS]);
  for_each_term(w, corner, add_terms, &direct);
  end_if(w->e->ir, real);
  finish_tile(w, &direct.tile);
}

void emit_direct_product(const Worker *w) { for_each_item(w, emit_tile); }

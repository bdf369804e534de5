// The CPU emitters of the kernel forms, and the loops and shuffles that they share.
#ifndef NNCC_TARGET_CPU_FORMS_H
#define NNCC_TARGET_CPU_FORMS_H

#include "codegen/emitter.h"
#include "target/cpu/tactics.h"

typedef struct {
  LLVMValueRef begin, end;
} Range;

// The thread that runs the code being emitted.
typedef struct {
  LLVMValueRef part, parts; // which of how many it is; NULL if there is just one
  LLVMValueRef workspace;   // its own memory
  Range ranges[MAX_AXES];   // the part of each axis that loops now keep to; NULLs for all of it
} Thread;

static inline Thread *thread_of(const Emitter *e) { return e->state; }

// walk.c

int axis_lanes(const Emitter *e, int axis);

// Further along an axis, with lanes along it, of which `left` or all are inside it.
Point vector_at(Emitter *e, const Point *point, int axis, int64_t distance, int64_t left);

Range range_of(Emitter *e, int axis);

// Narrows the split axis, if there is one, to this thread's share: a multiple of `step`.
void take_share(Emitter *e, int64_t step);

// A loop over the tactic's blocks of an axis. Inside it, the axis is narrowed to one block.
typedef struct {
  int axis;             // NONE if there is a single block
  Range whole, outside; // the axis before it was narrowed, and as the emitter had that
  Loop loop;
} Block;

Block begin_block(Emitter *e, int axis);
void end_block(Emitter *e, const Block *block);

// Cuts an axis's range into spans, and runs the C loop's body for each length of span that code is needed for:
//   for (Walk walk = begin_walk(...); next_span(&walk);) emit(&walk.point, walk.length);
// On the batch, the last span may reach past the call's rows, though never past the full batch.
typedef struct {
  Point point;
  int64_t length;
  Emitter *e;
  int axis, stage;
  int64_t step;
  bool exact; // set this to get spans of one at the batch's end instead
  LLVMValueRef begin, end;
  Loop loop;
} Walk;

Walk begin_walk(Emitter *e, const Point *from, int axis, int64_t step);
bool next_span(Walk *walk);

// Runs `body` at each point of some axes, those with the longest strides outermost.
typedef struct {
  Bits axes;
  int lane_axis;                                                     // goes innermost, if it is among them
  int copies;                                                        // of the innermost loop's body
  void (*body)(Emitter *e, Point *points, int count, void *context); // takes up to MAX_WAYS copies at a time
  void *context;
} Sweep;

void sweep(Emitter *e, const Point *from, Sweep over);

// Computes a value at several points, an operation at a time. The processor then finds independent instructions side by
// side, where one long chain after another would fill its queues with instructions that only wait.
void emit_abreast(Emitter *e, Point *points, int count, const Value *value);
void finish_abreast(Emitter *e, Point *points, int count, Level level);

// shuffles.c

// Transposes `count` vectors of `count` lanes in place.
void transpose_vectors(Ir *ir, LLVMValueRef *vectors, int count);

// Lane i of the result is the sum of vectors[i]. There are as many vectors as each has lanes.
LLVMValueRef sum_each(Ir *ir, LLVMValueRef *vectors, int count);

LLVMValueRef interleave(Ir *ir, LLVMValueRef *vectors, int count);

// pairs.c

// In each 32-bit lane, the bf16 at the point and the next along the plan's paired axis.
LLVMValueRef load_pair(Emitter *e, const Point *point, const Access *access);

// panels.c

// Fills the panel of that side with the current block.
void pack_panel(Emitter *e, int side, const Point *start);

// Where the panel keeps the tile that starts at `corner`.
LLVMValueRef packed_tile(Emitter *e, const Panel *panel, const Point *corner);

// From here on, the panel's access reaches the tile that starts at `corner`.
void aim_at_tile(Emitter *e, const Panel *panel, const Point *corner);

// lookahead.c

enum { MAX_STREAMS = 6 };

typedef struct {
  const Buffer *buffer;
  LLVMValueRef start;
  int64_t bytes;
} Stream;

// A run is the terms of one tile at one tap or pixel.
typedef enum { AT_EACH_RUN, AT_EACH_TERM } Pace;

// The stretches of memory that a product's next stage will be the first to touch.
typedef struct {
  int count;
  Stream streams[MAX_STREAMS];
  Pace pace;
  int64_t portions;   // that a stage asks for
  LLVMValueRef asked; // a local that counts them
} Lookahead;

// Each is for the start of a stage, and gives no streams if the kernel has no such stages. `axis` is that of the
// innermost loop around the tiles.
Lookahead look_past_pixel(Emitter *e, const Point *start, int axis);
Lookahead look_past_block(Emitter *e);
Lookahead look_past_column(Emitter *e, const Point *corner, const Panel *panel);

// Asks for the next portion of each stream, if this is the pace.
void look_ahead(Emitter *e, const Lookahead *ahead, Pace pace);

bool is_looked_ahead(const Lookahead *ahead, const Buffer *buffer);

// prefetch.c

typedef enum { INTO_L2 = 2, INTO_L1 = 3 } Locality;

void prefetch(Ir *ir, LLVMValueRef address, int64_t bytes_ahead, Locality locality);

// Anything smaller is likely to be in cache.
bool is_far(const Emitter *e, const Access *access);

// What the epilogue will read and write for this tile, unless the stage before has asked for it.
void prefetch_for_epilogue(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead);

// Where a tile's rows lie side by side in an operand: what the next tiles will read at this term.
void prefetch_across_rows(Emitter *e, const Point *term);

// epilogue.c

// The sums of one tile.
typedef struct {
  Point corner;
  int rows, columns;
  int64_t length; // along the vector axis
  LLVMValueRef vectors[MAX_TILE_ROWS][MAX_TILE_COLUMNS];
} Results;

// Which block of a product's sum this is. Both are NULL if there is only one.
typedef struct {
  LLVMValueRef is_first, is_last;
} Turn;

// A tile whose epilogue waits for the next tile's sum. The values are locals.
typedef struct {
  int columns;
  int64_t length;
  LLVMValueRef vectors, rows, first_row, first_column;
} Backlog;

Point result_at(Emitter *e, const Point *corner, int row, int column, int64_t length);
void finish_results(Emitter *e, Results *results, Turn turn);

Backlog begin_backlog(Emitter *e);
void finish_backlog_row(Emitter *e, const Backlog *backlog, const Point *start, LLVMValueRef row);
void defer_results(Emitter *e, const Backlog *backlog, Results *results);
void end_backlog(Emitter *e, const Backlog *backlog, const Point *start);

// tile.c

// Sums a tile of `rows` by `length` results over the current block. Meanwhile it works off the backlog, if there is
// one.
Results sum_tile(Emitter *e, const Point *corner, int rows, int64_t length, const Lookahead *ahead,
                 const Backlog *backlog);

// transpose_kernel.c

// Up to a square of elements: `across` of them are contiguous in the source, and `down` in the destination.
typedef struct {
  const Access *from, *to;
  int across_axis, down_axis, across, down;
  Point corner;
  LLVMValueRef lines[MAX_LANES]; // the destination's vectors
} Square;

void transpose_square(Emitter *e, Square *square);

// The forms

void finish_totals(Emitter *e, Point *point);
void emit_loop_kernel(Emitter *e);
void emit_scan_kernel(Emitter *e);
void emit_scatter_kernel(Emitter *e);
void emit_product_kernel(Emitter *e);
void emit_transpose_kernel(Emitter *e);

#endif

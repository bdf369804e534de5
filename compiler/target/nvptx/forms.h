// The nvptx emitters of the kernel forms, and the loops and reductions that they share.
//
// Every thread that takes part reaches every shuffle and barrier. The rest happens under conditions, of which NULL
// is true. No thread reads memory that holds nothing, such as rows past those of the call.
#ifndef NNCC_TARGET_NVPTX_FORMS_H
#define NNCC_TARGET_NVPTX_FORMS_H

#include "codegen/emitter.h"
#include "target/nvptx/machine.h"
#include "target/nvptx/mapping.h"

// One thread of a kernel.
typedef struct {
  Emitter *e;
  const Mapping *mapping;
  LLVMValueRef thread, block; // counted among those that take part
  LLVMValueRef part;          // its place in its thread group
} Worker;

// reductions.c

typedef struct {
  LLVMValueRef thread;
  int threads; // that take part
  ThreadGroup group;
  Op op;
  Type type;
} Reduction;

// Thread t of the group gets the result for values[t % count]. The values may be vectors, and are overwritten.
LLVMValueRef reduce_over_group(Ir *ir, Reduction reduction, LLVMValueRef *values, int count);

// Every thread of the group gets the result of what they all accumulated.
LLVMValueRef finish_reduction(const Worker *w, const Point *point, ThreadGroup group, const Value *value);

// Before a store at this level overwrites what another thread of the group may still have to read.
void wait_before_update(const Worker *w, ThreadGroup group, Level level);

void begin_block_totals(const Worker *w);
void finish_block_totals(const Worker *w);

// items.c

// Sets the indices that the number stands for, and returns whether they are inside their axes in this call. The number
// is known to be below `bound`.
LLVMValueRef place(Emitter *e, Point *point, const Numbering *numbering, LLVMValueRef number, int64_t bound);

// With a lane for each element of the strip, if they are neighbours.
Point with_lanes(Emitter *e, const Point *point, Strip strip);

typedef void ItemBody(const Worker *w, Point *item, LLVMValueRef is_real);
void for_each_item(const Worker *w, ItemBody *body);

// Which split-K part this item is.
LLVMValueRef split_number(const Worker *w, const Point *item);

// For this thread's share of the terms. A point is the first of a strip.
typedef void TermBody(const Worker *w, Point *term, void *context);
void for_each_term(const Worker *w, const Point *item, TermBody *body, void *context);

// tile.c

// The sums of one thread's elements of a product.
typedef struct Tile Tile;
struct Tile {
  int rows, columns;
  LLVMValueRef sums[MAX_STRIP][2 * MAX_STRIP];

  // Moves the point, which starts as `corner`, to an element, and returns whether there is one.
  LLVMValueRef (*locate)(const Worker *w, const Tile *tile, Point *point, LLVMValueRef row, int column);
  Point corner;
  LLVMValueRef is_real;  // whether there is anything at the corner
  LLVMValueRef first[2]; // in a tiled product, the corner's place in each panel's span
};

void clear_sums(Ir *ir, Tile *tile);
void add_term(Ir *ir, const Tile *tile, int row, int column, LLVMValueRef left, LLVMValueRef right);

LLVMValueRef read_sums(Ir *ir, const Tile *tile, int row, int column, int lanes);

// One vector of results. Its point knows the sums.
typedef struct {
  Point point;
  LLVMValueRef exists;
} Result;

void run_epilogue(Emitter *e, Result *results, int count);

// Adds up the thread group's sums, and runs the epilogue.
void finish_tile(const Worker *w, const Tile *tile);

// kernel.c

// `thread` counts from the first that takes part, and may be past the last.
void emit_gpu_kernel(Emitter *e, int block_threads, LLVMValueRef thread, LLVMValueRef block);

// The forms

void emit_gpu_loop(const Worker *w);
void emit_gpu_scan(const Worker *w);
void emit_gpu_scatter(const Worker *w);
void emit_gpu_sort(const Worker *w);
void emit_gpu_attention(const Worker *w);
void emit_direct_product(const Worker *w);
void emit_tiled_product(const Worker *w);
void emit_tensor_product(const Worker *w);

#endif

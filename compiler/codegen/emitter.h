// What every target's kernel emitter builds on: a kernel's values, reductions and stores at one point of its loops.
// The target decides what the loops are.
#ifndef NNCC_CODEGEN_EMITTER_H
#define NNCC_CODEGEN_EMITTER_H

#include "codegen/control.h"
#include "schedule/passes.h"

enum {
  MAX_LANES = 16,        // elements in the widest vector of any target
  MAX_WAYS = 4,          // independent accumulators of one reduction
  MAX_ADDED_BUFFERS = 2, // that a target may add to an emitter's list, such as a packed copy of each operand
};

// The running results of a reduction. Each way is an independent accumulator, to hide latency.
typedef struct {
  LLVMValueRef slots[MAX_WAYS];
  LLVMValueRef peaks[MAX_WAYS];  // of an online sum: what each slot is relative to
  LLVMValueRef runs[MAX_WAYS];   // of a long sum in runs: the f64 sum of those that have ended
  LLVMValueRef errors[MAX_WAYS]; // of a long sum without f64: what rounding has taken from each slot
  LLVMTypeRef type;
  int ways;
} Accumulator;

// A constant that would keep a kernel from being deduplicated: a random value's stream, or its draw number. A target
// may pass it as an argument.
typedef struct {
  const Value *owner;
  LLVMValueRef constant;
  LLVMValueRef value; // the constant, unless the target passes it in
} Literal;

typedef LIST(Literal) LiteralList;

struct Emitter {
  Ir *ir;
  Arena *arena; // lasts as long as the emitter
  const Processor *processor;
  const Kernel *kernel;
  BufferList buffers;     // those in memory that the kernel touches
  int64_t *origins;       // for each, in bytes: the first offset used, so that kernels on different slices deduplicate
  LLVMValueRef *pointers; // to each origin; the target sets these, and the call's sizes
  LLVMValueRef *counts;   // what each holds, if it is the index of a loop over steps
  LLVMValueRef rows, dynamic[MAX_DYNAMIC];
  LiteralList literals;
  int vector_axis, lanes;                      // of its results
  const Value *guard;                          // a boolean that is known to be true, or NULL
  LLVMValueRef (*may_store_state)(Emitter *e); // emits the condition for a store to the state; may be NULL
  Accumulator *accumulators;                   // by the value's id
  void *state;                                 // the target's own
};

Emitter create_emitter(Ir *ir, const Processor *processor, const Kernel *kernel);
void destroy_emitter(Emitter *e);

// One vector's place in the loops.
typedef struct {
  LLVMValueRef index[MAX_AXES]; // NULL for 0
  int64_t shift[MAX_AXES];      // added to the index; kept apart so that it becomes a displacement
  int lane_axis;                // or NONE
  int lanes, count;             // the vector's width, and how many of its lanes lie inside the full-batch axis
  int copy;                     // which of an unrolled loop's bodies this is
  LLVMValueRef *values;         // by the value's id: those known here
} Point;

// point.c

Point origin(Emitter *e);

// Further along an axis, which may be NONE. The new point knows the values that the old one does.
Point moved(Emitter *e, const Point *point, int axis, int64_t distance);

LLVMValueRef index_at(Emitter *e, const Point *point, int axis);
LLVMValueRef size_now(Emitter *e, Dim dim);
LLVMValueRef emit_size(Ir *ir, Dim dim, LLVMValueRef rows, const LLVMValueRef *dynamic); // outside a kernel

// Whether the axis has such an index in this call. It may be negative.
LLVMValueRef is_within(Emitter *e, LLVMValueRef index, int axis);

// Sets a derived axis's index, and returns whether there is such an element.
LLVMValueRef derive_index(Emitter *e, Point *point, const DerivedAxis *derived);

// `value` in the lanes that are inside the lane axis in this call, and `otherwise` in the rest.
LLVMValueRef where_inside(Emitter *e, const Point *point, LLVMValueRef value, LLVMValueRef otherwise);

LLVMValueRef emit_value(Emitter *e, Point *point, const Value *value);

// Makes the stores of this level. The second first adds to the totals that gather from it.
void store_level(Emitter *e, Point *point, Level level);
void finish_level(Emitter *e, Point *point, Level level);

// One step of a scan, whose last result is in the local `carried`. `iteration` counts from 0. Its operands may be read
// early.
void read_scan_operands(Emitter *e, Point *point, LLVMValueRef iteration);
void emit_scan_step(Emitter *e, Point *point, LLVMValueRef iteration, LLVMValueRef carried);

// tables.c

// Adds the buffer's data to the module. The second does so only if `tables`, which goes by the buffer's id, lacks it.
LLVMValueRef table_global(Ir *ir, const Buffer *buffer, unsigned address_space);
LLVMValueRef table_address(Ir *ir, LLVMValueRef *tables, const Buffer *buffer, unsigned address_space);

// access.c

LLVMValueRef *pointer_to(Emitter *e, const Buffer *buffer);

// Comes first in a kernel, once its pointers are set.
void read_counters(Emitter *e);
LLVMValueRef address_of(Emitter *e, const Point *point, const Access *access);

// The index of a gather or scatter, brought inside its table.
LLVMValueRef clamp_index(Emitter *e, const Access *access, LLVMValueRef index);

// Whether vectors that start at multiples of `lanes` along the axis are contiguous and aligned.
bool is_aligned_along(const Kernel *kernel, const Access *access, int axis, int lanes);

// A scalar, if it is the same in every lane. `picked` is the index of a gather or scatter, or NULL.
LLVMValueRef emit_load(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked);
LLVMValueRef load_as_stored(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked); // not converted
void emit_store(Emitter *e, const Point *point, const Access *access, LLVMValueRef picked, LLVMValueRef value);
void emit_scatter_step(Emitter *e, Point *point);

// reduction.c

Op combining_op(const Value *reduction);
LLVMValueRef reduction_identity(Ir *ir, const Value *reduction);

// `workers` share the terms, each with an accumulator of its own.
void begin_reduction(Emitter *e, const Value *reduction, int ways, int64_t workers);
void begin_reductions(Emitter *e, const Value *reduction, int rows); // a way for each row
void accumulate(Emitter *e, Point *point, const Value *reduction);

// A long sum is kept in f64. Cut into runs of that many terms, which may be short enough for f32, it needs f64 only
// between them. The first call follows the beginning of the reduction, and returns whether there are to be runs.
bool sum_in_runs(Emitter *e, const Value *reduction, int64_t terms);
void end_run(Emitter *e, const Value *reduction);

LLVMValueRef accumulated(Emitter *e, const Point *point, const Value *reduction);
LLVMValueRef accumulated_in(Emitter *e, const Point *point, const Value *reduction,
                            int way); // if each way has had a row of its own

void begin_totals(Emitter *e, int ways, int64_t workers);

// Each pass over a row computes its elements anew.
void emit_row_element(Emitter *e, Point *point, const Passes *passes);

// lanes.c

LLVMValueRef shuffle_lanes(Ir *ir, LLVMValueRef a, LLVMValueRef b, const int *sources, int lanes);

// The lanes first, first + step, ..., and zero for those past the vector's end.
LLVMValueRef take_lanes(Ir *ir, LLVMValueRef vector, int lanes, int first, int step);
LLVMValueRef lane_numbers(LLVMTypeRef type, int lanes, int64_t step);
LLVMValueRef reduce_lanes(Ir *ir, Op op, Type type, LLVMValueRef vector);

// The widest shuffle is an interleaving of four vectors.
enum { MAX_SHUFFLE = 4 * MAX_LANES };

#endif

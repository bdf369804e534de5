// Element types and shapes. Every size is known for the largest call; some shrink with the sizes that a call gives.
#ifndef NNCC_GRAPH_SHAPE_H
#define NNCC_GRAPH_SHAPE_H

#include "common/halves.h"
#include "graph/sizes.h"

enum { MAX_RANK = 8, NONE = -1 };
#define MAX_ELEMENTS INT64_C(0x7fffffff) // so that a position is an i32

typedef enum { TYPE_F32, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_BOOL, TYPE_F16, TYPE_BF16, TYPE_I8 } Type;

// One element: `real` for a floating type, else `integer`.
typedef union {
  double real;
  int64_t integer;
} Scalar;

static inline bool is_half(Type type) { return type == TYPE_F16 || type == TYPE_BF16; }
static inline HalfFormat half_format(Type type) { return type == TYPE_F16 ? HALF_F16 : HALF_BF16; }

// The narrow types only store values. Such a value may stand wherever an f32 does, and only a cast rounds. TYPE_I8
// holds the whole numbers of a quantized weight, from -127 to 127; no model has a tensor of it.
static inline bool is_narrow(Type type) { return is_half(type) || type == TYPE_I8; }
static inline bool is_float(Type type) { return type == TYPE_F32 || is_narrow(type); }
static inline Type arithmetic_type(Type type) { return is_narrow(type) ? TYPE_F32 : type; }

int type_bytes(Type type);
const char *type_name(Type type);
int64_t lowest_integer(Type type);
int64_t highest_integer(Type type);

// Element `index` of dense data of that type.
Scalar load_scalar(Type type, const void *data, int64_t index);
void store_scalar(Type type, void *data, int64_t index, Scalar value);
Scalar as_stored(Type type, Scalar value); // rounded, or wrapped around

typedef struct {
  int rank;
  Dim dims[MAX_RANK];
} Shape;

bool same_shape(const Shape *a, const Shape *b);
bool has_dynamic_dim(const Shape *shape);
bool has_rows(const Shape *shape);
int64_t element_count(const Shape *shape); // in the largest call
Dim count_in_dims(const Shape *shape, Bits dims);
void row_major_strides(const Shape *shape, int64_t strides[MAX_RANK]);
Shape shape_without(const Shape *shape, Bits dims);

// The dimensions whose size is above 1.
Bits wide_dims(const Shape *shape);

// "[rows, 17]"
const char *shape_text(Arena *arena, const Shape *shape);

// A reshape falls into runs of wide dimensions that hold the same elements before and after.
typedef struct {
  int count;
  Bits from[MAX_RANK], to[MAX_RANK];
} Regrouping;

// False if the element counts differ in any call.
bool find_runs(const Shape *from, const Shape *to, Regrouping *runs);

// Whether no element of a run moves in memory. A dynamic dimension leaves a gap after it, so it has to be the first.
bool stays_in_place(const Shape *from, Bits from_run, const Shape *to, Bits to_run);

// Whether there are runs, and all of them stay in place.
bool regroup(const Shape *from, const Shape *to, Regrouping *runs);

#endif

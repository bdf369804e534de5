#include "graph/shape.h"

#include "common/quantize.h"

#include <string.h>

static const struct {
  const char *name;
  int bytes;
  int64_t lowest, highest;
} types[] = {[TYPE_F32] = {"f32", 4, 0, 0},
             [TYPE_I32] = {"i32", 4, INT32_MIN, INT32_MAX},
             [TYPE_I64] = {"i64", 8, INT64_MIN, INT64_MAX},
             [TYPE_U8] = {"u8", 1, 0, UINT8_MAX},
             [TYPE_BOOL] = {"bool", 1, 0, 1},
             [TYPE_F16] = {"f16", 2, 0, 0},
             [TYPE_BF16] = {"bf16", 2, 0, 0},
             [TYPE_I8] = {"i8", 1, 0, 0}};

int type_bytes(Type type) { return types[type].bytes; }
const char *type_name(Type type) { return types[type].name; }
int64_t lowest_integer(Type type) { return types[type].lowest; }
int64_t highest_integer(Type type) { return types[type].highest; }

typedef union {
  float f32;
  int32_t i32;
  int64_t i64;
  uint8_t u8;
  int8_t i8;
  uint16_t half;
} Element;

Scalar load_scalar(Type type, const void *data, int64_t index) {
  Element element = {.i64 = 0};
  memcpy(&element, (const char *)data + index * type_bytes(type), (size_t)type_bytes(type));
  switch (type) {
  case TYPE_F32: return (Scalar){.real = element.f32};
  case TYPE_I32: return (Scalar){.integer = element.i32};
  case TYPE_I64: return (Scalar){.integer = element.i64};
  case TYPE_U8: return (Scalar){.integer = element.u8};
  case TYPE_BOOL: return (Scalar){.integer = element.u8 != 0};
  case TYPE_F16:
  case TYPE_BF16: return (Scalar){.real = widen_half(half_format(type), element.half)};
  case TYPE_I8: return (Scalar){.real = element.i8};
  }
  __builtin_unreachable();
}

void store_scalar(Type type, void *data, int64_t index, Scalar value) {
  Element element;
  switch (type) {
  case TYPE_F32: element.f32 = (float)value.real; break;
  case TYPE_I32: element.i32 = (int32_t)value.integer; break;
  case TYPE_I64: element.i64 = value.integer; break;
  case TYPE_U8: element.u8 = (uint8_t)value.integer; break;
  case TYPE_BOOL: element.u8 = value.integer != 0; break;
  case TYPE_F16:
  case TYPE_BF16: element.half = narrow_to_half(half_format(type), (float)value.real); break;
  case TYPE_I8: element.i8 = round_to_i8((float)value.real); break;
  }
  memcpy((char *)data + index * type_bytes(type), &element, (size_t)type_bytes(type));
}

Scalar as_stored(Type type, Scalar value) {
  Element element = {.i64 = 0};
  store_scalar(type, &element, 0, value);
  return load_scalar(type, &element, 0);
}

bool same_shape(const Shape *a, const Shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(Dim)) == 0;
}

bool has_dynamic_dim(const Shape *shape) {
  for (int d = 0; d < shape->rank; d++)
    if (is_dynamic(shape->dims[d]))
      return true;
  return false;
}

bool has_rows(const Shape *shape) {
  for (int d = 0; d < shape->rank; d++)
    if (follows_rows(shape->dims[d]))
      return true;
  return false;
}

Dim count_in_dims(const Shape *shape, Bits dims) {
  Dim count = fixed_dim(1);
  FOR_EACH_BIT (d, dims)
    count = multiply_dims(count, shape->dims[d]);
  return count;
}

int64_t element_count(const Shape *shape) {
  int64_t count = 1;
  for (int d = 0; d < shape->rank; d++)
    count *= shape->dims[d].size;
  return count;
}

void row_major_strides(const Shape *shape, int64_t strides[MAX_RANK]) {
  int64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    strides[d] = stride;
    stride *= shape->dims[d].size;
  }
}

Shape shape_without(const Shape *shape, Bits dims) {
  Shape rest = {0};
  FOR_EACH_BIT (d, bits_below(shape->rank) & ~dims)
    rest.dims[rest.rank++] = shape->dims[d];
  return rest;
}

Bits wide_dims(const Shape *shape) {
  Bits wide = 0;
  for (int d = 0; d < shape->rank; d++)
    if (shape->dims[d].size > 1)
      wide |= bit(d);
  return wide;
}

const char *shape_text(Arena *arena, const Shape *shape) {
  const char *text = "";
  for (int d = 0; d < shape->rank; d++)
    text = arena_format(arena, "%s%s%s", text, d ? ", " : "", dim_text(arena, shape->dims[d]));
  return arena_format(arena, "[%s]", text);
}

// One side of a reshape, being cut into runs.
typedef struct {
  const Shape *shape;
  Bits left, run;
  Dim elements;
} Side;

static bool extend_run(Side *side) {
  if (!side->left)
    return false;
  int d = __builtin_ctz(side->left);
  side->left &= ~bit(d);
  side->run |= bit(d);
  side->elements = multiply_dims(side->elements, without_unit_factors(side->shape->dims[d]));
  return true;
}

bool find_runs(const Shape *from, const Shape *to, Regrouping *runs) {
  Side a = {.left = wide_dims(from)}, b = {.left = wide_dims(to)};
  for (runs->count = 0; a.left || b.left; runs->count++) {
    a = (Side){.shape = from, .left = a.left, .elements = fixed_dim(1)};
    b = (Side){.shape = to, .left = b.left, .elements = fixed_dim(1)};
    do {
      if (!extend_run(a.elements.size <= b.elements.size ? &a : &b))
        return false;
    } while (!same_dim(a.elements, b.elements));
    runs->from[runs->count] = a.run;
    runs->to[runs->count] = b.run;
  }
  return true;
}

static bool has_gaps(const Shape *shape, Bits run) {
  FOR_EACH_BIT (d, run & (run - 1))
    if (is_dynamic(without_unit_factors(shape->dims[d])))
      return true;
  return false;
}

bool stays_in_place(const Shape *from, Bits from_run, const Shape *to, Bits to_run) {
  return !has_gaps(from, from_run) && !has_gaps(to, to_run);
}

bool regroup(const Shape *from, const Shape *to, Regrouping *runs) {
  bool stays = find_runs(from, to, runs);
  for (int run = 0; stays && run < runs->count; run++)
    stays = stays_in_place(from, runs->from[run], to, runs->to[run]);
  return stays;
}

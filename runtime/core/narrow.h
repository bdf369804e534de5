// Converts a box of f32 weights to and from the fewer bits that -frozen stores. `storage` is an NNCC_ABI_AS_ constant.
// Both sides are dense, and the f32 side need not be aligned.
#ifndef NNCC_RUNTIME_CORE_NARROW_H
#define NNCC_RUNTIME_CORE_NARROW_H

#include "tensor.h"

typedef struct {
  int storage, rank;
  Dims shape;
  // In 8 bits: the bfloat16 scale of the box's first element, and the strides to those of the others.
  uint16_t *scales;
  Dims scale_strides;
} NarrowBox;

const char *storage_name(int storage);

// The index of the first value that is beyond the storage's range, or else `count`. In 16 bits, NaN and the infinities
// are not.
size_t find_unstorable(int storage, const void *values, size_t count);

// Makes each scale large enough for its channel's values in the box. Scales start at 0.
void raise_scales(const NarrowBox *box, const void *values) PRIVATE_SYMBOL(raise_scales);

void narrow_values(const NarrowBox *box, void *stored, const void *values) PRIVATE_SYMBOL(narrow_values);
void widen_values(const NarrowBox *box, void *values, const void *stored) PRIVATE_SYMBOL(widen_values);

#endif

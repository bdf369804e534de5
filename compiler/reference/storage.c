// Rounds the first value of a weight that -frozen stores in fewer bits.
#include "common/quantize.h"
#include "reference/tensor.h"

#include <math.h>
#include <stdlib.h>

static void quantize_channels(const Variable *weight, Scalar *elements, int64_t count) {
  int64_t sizes[MAX_RANK] = {0}, strides[MAX_RANK] = {0}, channel_count = 1;
  for (int d = 0; d < weight->shape.rank; d++) {
    sizes[d] = weight->shape.dims[d].size;
    strides[d] = has_bit(weight->channels, d) ? channel_count : 0;
    channel_count *= has_bit(weight->channels, d) ? sizes[d] : 1;
  }
  int64_t *channel_of = list_offsets(weight->shape.rank, sizes, strides);
  float *largest = allocate_zeroed(channel_count, sizeof(float));
  for (int64_t i = 0; i < count; i++)
    if (isnan(elements[i].real) || fabs(elements[i].real) > largest[channel_of[i]])
      largest[channel_of[i]] = (float)fabs(elements[i].real);
  for (int64_t i = 0; i < count; i++) {
    float scale = channel_scale(largest[channel_of[i]]);
    elements[i].real = (double)quantize((float)elements[i].real, scale) * scale;
  }
  free(largest);
  free(channel_of);
}

void round_to_storage(const Variable *variable, Scalar *elements) {
  int64_t count = element_count(&variable->shape);
  if (variable->storage == TYPE_I8)
    quantize_channels(variable, elements, count);
  for (int64_t i = 0; is_half(variable->storage) && i < count; i++)
    elements[i] = as_stored(variable->storage, elements[i]);
}

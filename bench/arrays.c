// Sizes arrays from the runtime's description of a tensor, and refuses those that the machine cannot hold.
#include "arrays.h"

#include "common/halves.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { CACHE_LINE = 64 };

// In floating point, where a huge request cannot wrap round to a small one.
static double elements_in(const nncc_tensor_info *tensor, int64_t rows) {
  double count = 1;
  for (int dim = 0; dim < tensor->rank; dim++)
    count *= tensor->per_row[dim] ? (double)tensor->per_row[dim] * (double)rows : (double)tensor->shape[dim];
  return count;
}

int64_t element_count(const nncc_tensor_info *tensor, int64_t rows) { return (int64_t)elements_in(tensor, rows); }

static double bytes_in(const nncc_tensor_info *tensor, int64_t rows) {
  static const int element_bytes[] = {
      [NNCC_F32] = 4, [NNCC_I32] = 4, [NNCC_I64] = 8, [NNCC_U8] = 1, [NNCC_BOOL] = 1, [NNCC_F16] = 2, [NNCC_BF16] = 2};
  return elements_in(tensor, rows) * element_bytes[tensor->type];
}

size_t byte_count(const nncc_tensor_info *tensor, int64_t rows) { return (size_t)bytes_in(tensor, rows); }

bool allocate_arrays(Arrays *arrays, const nncc_tensor_info *const *tensors, int count, int64_t rows) {
  double total = 0;
  for (int k = 0; k < count; k++)
    total += bytes_in(tensors[k], rows);
  // Linux grants more than it has, and then kills the process that uses it.
  bool fits = total < (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  *arrays = (Arrays){0, calloc((size_t)count + 1, sizeof(void *))};
  while (fits && arrays->items && arrays->count < count) {
    size_t bytes = byte_count(tensors[arrays->count], rows);
    fits = posix_memalign(&arrays->items[arrays->count], CACHE_LINE, bytes + 1) == 0;
    if (fits)
      memset(arrays->items[arrays->count++], 0, bytes);
  }
  return (fits && arrays->items) || FAIL("not enough memory for %" PRId64 " rows (%.1f GB)", rows, total / 1e9);
}

void free_arrays(Arrays *arrays) {
  for (int k = 0; k < arrays->count; k++)
    free(arrays->items[k]);
  free(arrays->items);
  *arrays = (Arrays){0};
}

// Clamped, so that rounding gives neither a subnormal nor 1.
static uint16_t random_fraction(HalfFormat format, Random *random) {
  return narrow_to_half(format, fminf(fmaxf(random_uniform(random), 0x1p-14f), 1 - 0x1p-8f));
}

// Floats lie in (0, 1), where logarithms, roots and probabilities are all defined. Integers that index nothing directly
// are 0 or 1, which keeps most indices computed from them in range.
static void fill_input(Random *random, const nncc_tensor_info *input, int64_t rows, void *data) {
  int64_t limit = MIN(input->index_limit, INT32_MAX), count = element_count(input, rows);
  for (int64_t k = 0; k < count; k++)
    switch (input->type) {
    case NNCC_F32: ((float *)data)[k] = random_uniform(random); break;
    case NNCC_F16: ((uint16_t *)data)[k] = random_fraction(HALF_F16, random); break;
    case NNCC_BF16: ((uint16_t *)data)[k] = random_fraction(HALF_BF16, random); break;
    case NNCC_I32: ((int32_t *)data)[k] = (int32_t)random_below(random, limit ? limit : 2); break;
    case NNCC_I64: ((int64_t *)data)[k] = random_below(random, limit ? limit : 2); break;
    case NNCC_U8: ((uint8_t *)data)[k] = (uint8_t)random_below(random, limit ? MIN(limit, 256) : 256); break;
    case NNCC_BOOL: ((uint8_t *)data)[k] = (uint8_t)random_below(random, limit ? MIN(limit, 2) : 2); break;
    }
}

void fill_inputs(Arrays inputs, const nncc_function_info *function, int64_t rows, Random *random) {
  for (int k = 0; k < inputs.count; k++)
    fill_input(random, function->inputs[k], rows, inputs.items[k]);
}

double product_flops(const nncc_function_info *function, int64_t rows) {
  return (double)function->flops * (function->max_rows ? (double)rows / (double)function->max_rows : 1);
}

// What each primitive makes of whole tensors. Most are one loop over a list of offsets.
#include "graph/scatter.h"
#include "reference/reference.h"
#include "reference/tensor.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void evaluate_elementwise(const Node *node, const Tensor *operands, Tensor *result) {
  for (int64_t i = 0; i < result->count; i++) {
    Scalar elements[3] = {0};
    for (int k = 0; k < node->operand_count; k++)
      elements[k] = operands[k].elements[i];
    result->elements[i] = reference_elementwise(node, elements);
  }
}

static void read_strided(const Scalar *first, const int64_t *strides, Tensor *result) {
  int64_t *offsets = list_offsets(result->rank, result->sizes, strides);
  for (int64_t i = 0; i < result->count; i++)
    result->elements[i] = first[offsets[i]];
  free(offsets);
}

static void evaluate_arrange(const Node *node, const Tensor *x, Tensor *result) {
  int64_t strides[MAX_RANK] = {0};
  for (int d = 0; d < result->rank; d++)
    if (node->as.source_dim[d] != NONE)
      strides[d] = x->strides[node->as.source_dim[d]];
  read_strided(x->elements, strides, result);
}

static void evaluate_slice(const Node *node, const Tensor *x, Tensor *result) {
  read_strided(x->elements + node->as.slice.start * x->strides[node->as.slice.dim], x->strides, result);
}

static void evaluate_reduction(const Node *node, Op combine, const Tensor *x, Tensor *result) {
  int64_t strides[MAX_RANK] = {0};
  for (int d = 0, kept = 0; d < x->rank; d++)
    if (!has_bit(node->as.reduced, d))
      strides[d] = result->strides[kept++];
  int64_t *offsets = list_offsets(x->rank, x->sizes, strides);
  for (int64_t i = 0, started = 0; i < x->count; i++) {
    Scalar *total = &result->elements[offsets[i]];
    bool is_first = offsets[i] == started; // results are first reached in their own order
    *total = is_first ? x->elements[i] : apply_binary(combine, node->type, *total, x->elements[i]);
    started += is_first;
  }
  free(offsets);
}

static void evaluate_concat(const Node *node, const Tensor *pieces, Tensor *result) {
  int dim = node->as.concat_dim;
  Scalar *first = result->elements;
  for (const Tensor *piece = pieces; piece < pieces + node->operand_count; piece++) {
    int64_t *offsets = list_offsets(piece->rank, piece->sizes, result->strides);
    for (int64_t i = 0; i < piece->count; i++)
      first[offsets[i]] = piece->elements[i];
    first += piece->sizes[dim] * result->strides[dim];
    free(offsets);
  }
}

// Where in the table each element of the index leads.
static int64_t *list_picks(const Node *node, const Tensor *table, const Tensor *index) {
  int picked = picked_dim(node);
  int64_t strides[MAX_RANK] = {0};
  FOR_EACH_BIT (d, bits_below(table->rank) & ~bit(picked))
    strides[node->as.index_dim[d]] = table->strides[d];
  int64_t *offsets = list_offsets(index->rank, index->sizes, strides);
  for (int64_t i = 0; i < index->count; i++)
    offsets[i] += max_of(0, min_of(index->elements[i].integer, table->sizes[picked] - 1)) * table->strides[picked];
  return offsets;
}

static void evaluate_gather(const Node *node, const Tensor *table, const Tensor *index, Tensor *result) {
  int64_t *picks = list_picks(node, table, index);
  for (int64_t i = 0; i < index->count; i++)
    result->elements[i] = table->elements[picks[i]];
  free(picks);
}

static void evaluate_scatter(const Node *node, const Tensor *operands, Tensor *table) {
  const Tensor *values = &operands[SCATTER_VALUES];
  memcpy(table->elements, operands[SCATTER_TABLE].elements, (size_t)table->count * sizeof(Scalar));
  int64_t *picks = list_picks(node, table, &operands[SCATTER_INDEX]);
  for (int64_t i = 0; operands[SCATTER_CONDITION].elements->integer && i < values->count; i++) {
    Scalar *place = &table->elements[picks[i]], value = values->elements[i];
    *place = node->op == OP_SCATTER_ADD ? apply_binary(OP_ADD, node->type, *place, value) : value;
  }
  free(picks);
}

typedef struct {
  const Node *sort;
  Scalar value;
  int64_t place;
} Ranked;

static int compare_values(Type type, Scalar a, Scalar b) {
  if (!is_float(type))
    return (a.integer > b.integer) - (a.integer < b.integer);
  if (isnan(a.real) || isnan(b.real))
    return (isnan(a.real) != 0) - (isnan(b.real) != 0);
  return (a.real > b.real) - (a.real < b.real);
}

static int compare_ranked(const void *left, const void *right) {
  const Ranked *a = left, *b = right;
  int order = compare_values(a->sort->operands[0]->type, a->value, b->value);
  return order ? (a->sort->as.sort.descending ? -order : order) : (a->place > b->place) - (a->place < b->place);
}

static void evaluate_sort(const Node *node, const Tensor *x, Tensor *result) {
  int dim = node->as.sort.dim;
  int64_t size = x->sizes[dim], count = result->sizes[dim], step = x->strides[dim];
  Ranked *line = allocate_zeroed(size, sizeof(Ranked));
  for (int64_t number = 0; number < x->count / size; number++) {
    int64_t outer = number / step, inner = number % step;
    for (int64_t i = 0; i < size; i++)
      line[i] = (Ranked){node, x->elements[(outer * size + i) * step + inner], i};
    qsort(line, (size_t)size, sizeof(Ranked), compare_ranked);
    for (int64_t i = 0; i < min_of(count, size); i++)
      result->elements[(outer * count + i) * step + inner].integer = line[i].place;
  }
  free(line);
}

static void evaluate_scan(bool reverse, const Scalar *a, const Scalar *b, Tensor *result) {
  Scalar *y = result->elements;
  int64_t row = result->strides[0];
  for (int64_t done = 0; done < result->count; done++) {
    int64_t i = reverse ? result->count - 1 - done : done;
    y[i].real = done < row ? b[i].real : b[i].real + a[i].real * y[reverse ? i + row : i - row].real;
  }
}

void evaluate(const Node *node, const Tensor *operands, Tensor *result) {
  switch (node->op) {
  case OP_ARRANGE: evaluate_arrange(node, operands, result); break;
  case OP_SLICE: evaluate_slice(node, operands, result); break;
  case OP_RESHAPE:
    assert(!node->as.keeps_gaps); // only simplification makes those
    memcpy(result->elements, operands->elements, (size_t)result->count * sizeof(Scalar));
    break;
  case OP_REDUCE_SUM: evaluate_reduction(node, OP_ADD, operands, result); break;
  case OP_REDUCE_MAX: evaluate_reduction(node, OP_MAX, operands, result); break;
  case OP_REDUCE_MIN: evaluate_reduction(node, OP_MIN, operands, result); break;
  case OP_PRODUCT: evaluate_product(&node->as.product, operands, result); break;
  case OP_CONCAT: evaluate_concat(node, operands, result); break;
  case OP_GATHER: evaluate_gather(node, &operands[0], &operands[1], result); break;
  case OP_SCATTER_ADD:
  case OP_SCATTER_COPY: evaluate_scatter(node, operands, result); break;
  case OP_SORT: evaluate_sort(node, operands, result); break;
  case OP_SCAN: evaluate_scan(node->as.reverse, operands[0].elements, operands[1].elements, result); break;
  case OP_ATTENTION:
  case OP_ATTENTION_GRADIENT: evaluate_attention(node, operands, result, NULL); break;
  default: evaluate_elementwise(node, operands, result); break;
  }
}

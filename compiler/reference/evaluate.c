// What each primitive makes of whole tensors. Most are one loop over a list of offsets.
#include "reference/reference.h"
#include "reference/tensor.h"

#include <assert.h>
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

static void evaluate_scatter_add(const Node *node, const Tensor *values, const Tensor *index, Tensor *table) {
  int64_t *picks = list_picks(node, table, index);
  for (int64_t i = 0; i < index->count; i++)
    table->elements[picks[i]].real += values->elements[i].real;
  free(picks);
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
  case OP_SCATTER_ADD: evaluate_scatter_add(node, &operands[0], &operands[1], result); break;
  case OP_SCAN: evaluate_scan(node->as.reverse, operands[0].elements, operands[1].elements, result); break;
  case OP_ATTENTION:
  case OP_ATTENTION_GRADIENT: evaluate_attention(node, operands, result, NULL); break;
  default: evaluate_elementwise(node, operands, result); break;
  }
}

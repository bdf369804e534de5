// Attention and its gradient by their formulas, with the whole matrix of scores. The gradient takes no statistics from
// its operands but the delta.
#include "graph/attention.h"

#include "reference/tensor.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
  int rows, columns;
  double *at;
} Matrix;

// The work on one matrix of the stack.
typedef struct {
  const Node *node;
  const Tensor *operands;
  int64_t number;
  Noise *noise; // or NULL
  Arena *arena;
} Head;

static int64_t size_of(Matrix m) { return (int64_t)m.rows * m.columns; }

static Matrix new_matrix(const Head *h, int64_t rows, int64_t columns) {
  return (Matrix){(int)rows, (int)columns, NEW_ARRAY(h->arena, double, rows *columns)};
}

static Matrix read_matrix(const Head *h, int operand) {
  const Tensor *x = &h->operands[operand];
  Matrix m = new_matrix(h, x->sizes[x->rank - 2], x->sizes[x->rank - 1]);
  for (int64_t i = 0; i < size_of(m); i++)
    m.at[i] = x->elements[h->number * size_of(m) + i].real;
  return m;
}

// Of the mask or the factors, which may be broadcast.
static Scalar element_for(const Head *h, int operand, int64_t query, int64_t key) {
  const Tensor *x = &h->operands[operand];
  int64_t offset = 0, number = h->number;
  for (int d = x->rank - 3; d >= 0; number /= h->operands[QUERY].sizes[d--])
    offset += number % h->operands[QUERY].sizes[d] % x->sizes[d] * x->strides[d];
  return x->elements[offset + query % x->sizes[x->rank - 2] * x->strides[x->rank - 2] + key % x->sizes[x->rank - 1]];
}

typedef enum { AS_THEY_ARE, LEFT_TRANSPOSED, RIGHT_TRANSPOSED } Transposition;

static Matrix multiply_exactly(const Head *h, Matrix a, Matrix b, Transposition how) {
  Matrix c = new_matrix(h, how == LEFT_TRANSPOSED ? a.columns : a.rows, how == RIGHT_TRANSPOSED ? b.rows : b.columns);
  cblas_dgemm(CblasRowMajor, how == LEFT_TRANSPOSED ? CblasTrans : CblasNoTrans,
              how == RIGHT_TRANSPOSED ? CblasTrans : CblasNoTrans, c.rows, c.columns,
              how == LEFT_TRANSPOSED ? a.rows : a.columns, 1, a.at, a.columns, b.at, b.columns, 0, c.at, c.columns);
  return c;
}

static Matrix magnitudes(const Head *h, Matrix m) {
  Matrix result = new_matrix(h, m.rows, m.columns);
  for (int64_t i = 0; i < size_of(m); i++)
    result.at[i] = fabs(m.at[i]);
  return result;
}

static Matrix multiply(const Head *h, Matrix a, Matrix b, Transposition how) {
  Matrix c = multiply_exactly(h, a, b, how);
  if (h->noise) {
    Matrix bounds = multiply_exactly(h, magnitudes(h, a), magnitudes(h, b), how);
    for (int64_t i = 0; i < size_of(c); i++)
      c.at[i] = disturb_sum(h->noise, c.at[i], bounds.at[i], how == LEFT_TRANSPOSED ? a.rows : a.columns);
  }
  return c;
}

// Compiled code may round these to the node's precision, and at any scale; so exact ones are not rounded at all.
static Matrix as_factors(const Head *h, Matrix m) {
  for (int64_t i = 0; h->noise && i < size_of(m); i++)
    m.at[i] = disturb_factor(h->noise, m.at[i], h->node->as.attention.precision);
  return m;
}

static Matrix find_scores(const Head *h) {
  const Attention *attention = &h->node->as.attention;
  Matrix scores = multiply(h, read_matrix(h, QUERY), read_matrix(h, KEY), RIGHT_TRANSPOSED);
  bool is_boolean = h->node->operands[MASK]->type == TYPE_BOOL;
  for (int query = 0; query < scores.rows; query++)
    for (int key = 0; key < scores.columns; key++) {
      double *score = &scores.at[(int64_t)query * scores.columns + key];
      Scalar mask = element_for(h, MASK, query, key);
      bool is_hidden = (is_boolean && !mask.integer) || (attention->is_causal && key > query);
      *score = is_hidden ? -INFINITY : *score * attention->scale + (is_boolean ? 0 : mask.real);
      if (h->noise)
        *score = disturb_sum(h->noise, *score, 0, 1);
    }
  return scores;
}

// Turns scores into weights, and gives the peak or the inverse sum of each row.
static Matrix apply_softmax(const Head *h, Matrix scores, int part) {
  Matrix statistics = new_matrix(h, scores.rows, 1);
  for (int query = 0; query < scores.rows; query++) {
    double *row = scores.at + (int64_t)query * scores.columns, peak = -INFINITY, sum = 0;
    for (int key = 0; key < scores.columns; key++)
      peak = fmax(peak, row[key]);
    peak = peak == -INFINITY ? 0 : peak;
    for (int key = 0; key < scores.columns; key++)
      sum += row[key] = exp(row[key] - peak);
    double inverse = sum == 0 ? 0 : 1 / (h->noise ? disturb_sum(h->noise, sum, sum, scores.columns) : sum);
    for (int key = 0; key < scores.columns; key++)
      row[key] *= inverse;
    statistics.at[query] = part == PART_PEAK ? peak : inverse;
  }
  return statistics;
}

static Matrix with_dropout(const Head *h, Matrix m) {
  for (int query = 0; query < m.rows; query++)
    for (int key = 0; key < m.columns; key++)
      m.at[(int64_t)query * m.columns + key] *= element_for(h, FACTORS, query, key).real;
  return m;
}

// Of query key^T, before it is scaled.
static Matrix products_gradient(const Head *h, Matrix weights) {
  Matrix gradient = with_dropout(h, multiply(h, read_matrix(h, UPSTREAM), read_matrix(h, VALUE), RIGHT_TRANSPOSED));
  const Scalar *deltas = h->operands[DELTA].elements + h->number * weights.rows;
  for (int64_t i = 0; i < size_of(weights); i++)
    gradient.at[i] = weights.at[i] * (gradient.at[i] - deltas[i / weights.columns].real) * h->node->as.attention.scale;
  return as_factors(h, gradient);
}

static Matrix compute_part(const Head *h) {
  int part = h->node->as.attention.part;
  Matrix weights = find_scores(h), statistics = apply_softmax(h, weights, part);
  if (h->node->op == OP_ATTENTION && part != PART_OUTPUT)
    return statistics;
  if (h->node->op == OP_ATTENTION)
    return multiply(h, as_factors(h, with_dropout(h, weights)), read_matrix(h, VALUE), AS_THEY_ARE);
  if (part == VALUE)
    return multiply(h, as_factors(h, with_dropout(h, weights)), read_matrix(h, UPSTREAM), LEFT_TRANSPOSED);
  Matrix gradient = products_gradient(h, weights);
  return multiply(h, gradient, read_matrix(h, part == QUERY ? KEY : QUERY),
                  part == QUERY ? AS_THEY_ARE : LEFT_TRANSPOSED);
}

void evaluate_attention(const Node *node, const Tensor *operands, Tensor *result, Noise *noise) {
  openblas_set_num_threads(1);
  Head head = {.node = node, .operands = operands, .noise = noise};
  for (int64_t done = 0; done < result->count; head.number++) {
    head.arena = arena_create();
    Matrix part = compute_part(&head);
    for (int64_t i = 0; i < size_of(part); i++)
      result->elements[done++].real = part.at[i];
    arena_destroy(head.arena);
  }
}

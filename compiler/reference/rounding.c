// Imitates f32 arithmetic: each result that f32 code would round gets a random error, a few times the usual one. How
// far that moves a function's results shows how much they depend on rounding.
#include "graph/random.h"
#include "graph/scatter.h"
#include "reference/tensor.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Relative to a result's size. Rounding to nearest is off by at most 2^-24.
#define ROUNDED_ERROR 0x1p-22
#define APPROXIMATED_ERROR 0x1p-20
#define SUM_ERROR 0x1p-23
#define BF16_ERROR 0x1p-8
#define F16_ERROR 0x1p-11
#define TF32_ERROR 0x1p-11
#define F16_SUBNORMAL_ERROR 0x1p-25 // not relative

// A running sum's errors mostly cancel, and grow with the root of its length. But terms that repeat are rounded the
// same way each time, so this share of the error grows with the length itself.
#define DRIFT (1.0 / 16)

// This trial only rounds, which makes the ties that f32 makes, such as among the tanh of large numbers.
enum { PLAIN_TRIAL = 4 };

// In [-1, 1).
static double noise(uint64_t key, uint64_t element) {
  return (double)(int64_t)mix_bits(key + element * RANDOM_GAMMA) * 0x1p-63;
}

static double to_f32(double value) { return fabs(value) < FLT_MIN ? copysign(0, value) : (double)(float)value; }

static bool is_sum(Op op) { return op == OP_REDUCE_SUM || op == OP_PRODUCT || op == OP_SCATTER_ADD || op == OP_SCAN; }

static bool is_approximated(Op op) {
  return op_kind(op) == KIND_ELEMENTWISE && op_cost(op) > op_cost(OP_SQRT) && op != OP_FMOD;
}

// About how many terms make the longest of the sums.
static double count_terms(const Node *node, const Tensor *operands, const Tensor *result) {
  if (node->op == OP_SCAN)
    return (double)result->sizes[0];
  double ratio = (double)operands[0].count / (double)result->count;
  if (node->op == OP_SCATTER_ADD) // every index may pick the same place
    return ratio * (double)result->sizes[picked_dim(node)];
  return node->op == OP_PRODUCT ? sqrt(ratio * (double)operands[1].count) : ratio;
}

// What the sum would be if no terms cancelled.
static Tensor sum_magnitudes(const Node *node, const Tensor *operands, const Tensor *result) {
  Tensor terms[SCATTER_CONDITION + 1], sum = *result;
  for (int k = 0; k < node->operand_count; k++) {
    terms[k] = operands[k];
    terms[k].elements = allocate_zeroed(terms[k].count, sizeof(Scalar));
    for (int64_t i = 0; i < terms[k].count; i++) {
      Scalar x = operands[k].elements[i];
      terms[k].elements[i] = is_float(node->operands[k]->type) ? (Scalar){.real = fabs(x.real)} : x;
    }
  }
  sum.elements = allocate_zeroed(sum.count, sizeof(Scalar));
  evaluate(node, terms, &sum);
  for (int k = 0; k < node->operand_count; k++)
    free(terms[k].elements);
  return sum;
}

static double with_sum_error(double sum, double magnitude, double terms, double share) {
  double error = SUM_ERROR * (magnitude + (sqrt(terms) + DRIFT * terms) * fabs(sum));
  return isfinite(error) ? to_f32(sum + error * share) : sum;
}

double disturb_sum(Noise *source, double sum, double magnitude, double terms) {
  return with_sum_error(sum, magnitude, terms, noise(source->key, source->count++));
}

double disturb_factor(Noise *source, double x, Type precision) {
  double error = fabs(x) * (precision == TYPE_BF16  ? BF16_ERROR
                            : precision == TYPE_F16 ? F16_ERROR
                                                    : APPROXIMATED_ERROR);
  if (precision == TYPE_F16 && x != 0)
    error = fmax(error, F16_SUBNORMAL_ERROR);
  return isfinite(error) ? to_f32(x + error * noise(source->key, source->count++)) : x;
}

// Equal sums may or may not be added in the same order, so the trials take turns at giving them the same error.
static void disturb_sums(const Node *node, const Tensor *operands, Tensor *result, uint64_t key, bool alike) {
  Tensor magnitudes = sum_magnitudes(node, operands, result);
  double terms = count_terms(node, operands, result);
  for (int64_t i = 0; i < result->count; i++) {
    Scalar *sum = &result->elements[i];
    double share = noise(key, (uint64_t)(alike ? sum->integer : i));
    sum->real = with_sum_error(sum->real, magnitudes.elements[i].real, terms, share);
  }
  free(magnitudes.elements);
}

// The error depends on the value, not on its place, so that equal elements stay equal.
static void disturb_elements(Op op, Tensor *result, uint64_t key) {
  bool approximated = is_approximated(op) && op != OP_UNIFORM && op != OP_FINE_UNIFORM;
  double least_size = op == OP_NORMAL; // near a zero of its cosine, the error is that of the angle
  for (Scalar *x = result->elements; x < result->elements + result->count; x++) {
    double error = 0;
    if (approximated)
      error = APPROXIMATED_ERROR * (least_size + fabs(x->real));
    else if (x->real != (double)(float)x->real)
      error = ROUNDED_ERROR * fabs(x->real);
    if (isfinite(error))
      x->real = to_f32(error == 0 ? x->real : x->real + error * noise(key, (uint64_t)x->integer));
  }
}

// To nearest, with ties away from zero.
static double to_tf32(double x) {
  enum { BITS = 11 };
  int exponent = 0;
  double fraction = frexp(x, &exponent);
  return to_f32(ldexp(round(ldexp(fraction, BITS)), exponent - BITS));
}

// The product anew, from factors that are rounded to TF32. Compiled code may have rounded a slightly different factor
// the other way, so all but the plain trial move each first.
static void multiply_in_tf32(const Node *node, const Tensor *operands, Tensor *result, uint64_t key, bool is_plain) {
  Tensor factors[2];
  for (int k = LEFT; k <= RIGHT; k++) {
    factors[k] = operands[k];
    factors[k].elements = allocate_zeroed(factors[k].count, sizeof(Scalar));
    for (int64_t i = 0; i < factors[k].count; i++) {
      Scalar x = operands[k].elements[i];
      double share = is_plain || x.real == to_tf32(x.real) ? 0 : noise(key, (uint64_t)x.integer);
      factors[k].elements[i].real = to_tf32(x.real * (1 + TF32_ERROR * share));
    }
  }
  memset(result->elements, 0, (size_t)result->count * sizeof(Scalar));
  evaluate(node, factors, result);
  free(factors[LEFT].elements);
  free(factors[RIGHT].elements);
}

void imitate_rounding(const Node *node, const Tensor *operands, Tensor *result, int trial) {
  if (node->type != TYPE_F32 || op_kind(node->op) == KIND_VIEW)
    return;
  uint64_t key = mix_bits((uint64_t)trial << 32 | (uint64_t)node->id);
  if (node->op == OP_PRODUCT && node->as.product.allows_tf32)
    multiply_in_tf32(node, operands, result, key, trial == PLAIN_TRIAL);
  if (trial == PLAIN_TRIAL)
    for (int64_t i = 0; i < result->count; i++)
      result->elements[i].real = to_f32(result->elements[i].real);
  else if (is_attention(node->op))
    evaluate_attention(node, operands, result, &(Noise){.key = key});
  else if (is_sum(node->op))
    disturb_sums(node, operands, result, key, trial % 2);
  else
    disturb_elements(node->op, result, key);
}

// Attention: two products with a masked softmax between them.
#include "dsl/precision.h"
#include "dsl/products.h"
#include "dsl/random.h"

#include <math.h>

static Node *sequence_of(nn_operand_ operand, const char *what) {
  Node *x = checked_float(node_of_tensor_operand(operand));
  if (x->shape.rank < 2)
    REJECT("the %s must be [..., length, width], but is %s", what, text_of(x));
  return x;
}

static Dim length_of(const Node *x) { return x->shape.dims[x->shape.rank - 2]; }

static Node *transposed(Node *x) {
  int8_t source_dim[MAX_RANK] = {0};
  int last = x->shape.rank - 1;
  for (int d = 0; d <= last; d++)
    source_dim[d] = (int8_t)(d == last ? d - 1 : d == last - 1 ? last : d);
  return build_permute(current_graph(), x, source_dim);
}

// Softmax magnifies the rounding of a large score, so in a 16-bit region only the gradient is rounded.
static Node *scores_of(Node *query, Node *key, double factor) {
  if (factor == (double)NN_ABSENT_)
    factor = 1 / sqrt((double)feature_dim(query).size);
  if (!isfinite((float)factor))
    REJECT(".scale must be finite, but is %g", factor);
  Node *products = matrix_product(query, transposed(key));
  return scale(with_differential(products, as_activation(products)), factor);
}

// Query i sees keys 0 to i.
static Node *causal_mask(const Node *scores) {
  Shape square = shape_without(&scores->shape, bits_below(scores->shape.rank - 2));
  Node *query = build_index_along(current_graph(), &square, 0);
  return combine(OP_LE, build_index_along(current_graph(), &square, 1), query);
}

static Node *masked(Node *scores, Node *mask) {
  if (mask->type != TYPE_BOOL && !is_float(mask->type))
    REJECT(".attn_mask must be bool or f32, but is %s %s; use nn_cast", type_name(mask->type), text_of(mask));
  if (!broadcasts_to(&mask->shape, &scores->shape))
    REJECT(".attn_mask, %s, must broadcast to the shape of the scores, %s", text_of(mask), text_of(scores));
  return mask->type == TYPE_BOOL ? choose(mask, scores, real(-INFINITY)) : add(scores, mask);
}

nn_tensor nn_scaled_dot_product_attention_(nn_site_ site, const nn_operand_ *operands, nn_attention_options_ options) {
  begin_call(site);
  Node *query = sequence_of(operands[0], "query"), *key = sequence_of(operands[1], "key");
  Node *value = sequence_of(operands[2], "value"), *given_mask = optional_node_of(options.attn_mask);
  if (!same_dim(last_dim(query), last_dim(key)))
    REJECT("the query %s and the key %s must have one width", text_of(query), text_of(key));
  if (!same_dim(length_of(key), length_of(value)))
    REJECT("the key %s and the value %s must have one length", text_of(key), text_of(value));
  if (given_mask && options.is_causal)
    REJECT("give .attn_mask or .is_causal, but not both");
  check_between(options.dropout_p, 0, 1, ".dropout_p");
  if (options.dropout_p > 0 && !options.stream)
    REJECT(".dropout_p needs the name of a .stream to draw from");

  Node *scores = scores_of(query, key, options.scale), *mask = options.is_causal ? causal_mask(scores) : given_mask;
  Node *weights = softmax(mask ? masked(scores, mask) : scores, bit(scores->shape.rank - 1), given_mask != NULL);
  return end_call(as_activation(matrix_product(dropout(options.stream, weights, options.dropout_p), value)));
}

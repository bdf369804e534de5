// Attention: two products with a masked softmax between them.
#include "dsl/layers/attention.h"

#include "dsl/ops/products.h"
#include "dsl/ops/random.h"
#include "dsl/precision.h"

#include <math.h>

static Node *sequence_of(nn_operand_ operand, const char *what) {
  Node *x = checked_float(node_of_tensor_operand(operand));
  if (x->shape.rank < 2)
    REJECT("the %s must be [..., length, width], but is %s", what, text_of(x));
  return x;
}

static Node *transposed(Node *x) {
  int8_t source_dim[MAX_RANK] = {0};
  int last = x->shape.rank - 1;
  for (int d = 0; d <= last; d++)
    source_dim[d] = (int8_t)(d == last ? d - 1 : d == last - 1 ? last : d);
  return build_permute(current_graph(), x, source_dim);
}

static double checked_scale(double factor, Node *query) {
  if (factor == (double)NN_ABSENT_)
    factor = 1 / sqrt((double)feature_dim(query).size);
  if (!isfinite((float)factor))
    REJECT(".scale must be finite, but is %g", factor);
  return factor;
}

Shape shape_of_scores(const Attention *attention) {
  Shape shape = common_stack(attention->query, attention->key);
  shape.dims[shape.rank++] = length_of(attention->query);
  shape.dims[shape.rank++] = length_of(attention->key);
  return shape;
}

static void check_mask(const Node *mask, Shape scores) {
  if (mask->type != TYPE_BOOL && !is_float(mask->type))
    REJECT(".attn_mask must be bool or f32, but is %s %s; use nn_cast", type_name(mask->type), text_of(mask));
  if (!broadcasts_to(&mask->shape, &scores))
    REJECT(".attn_mask, %s, must broadcast to the shape of the scores, %s", text_of(mask), text_of_shape(&scores));
}

// Query i sees keys 0 to i.
static Node *causal_mask(const Node *scores, int64_t first_query) {
  Shape square = shape_without(&scores->shape, bits_below(scores->shape.rank - 2));
  Node *query = add(build_index_along(current_graph(), &square, 0), number(TYPE_I32, (double)first_query));
  return combine(OP_LE, build_index_along(current_graph(), &square, 1), query);
}

// Softmax magnifies the rounding of a large score, so in a 16-bit region only the gradient is rounded.
static Node *masked_scores(const Attention *attention) {
  Node *products = matrix_product(attention->query, transposed(attention->key));
  Node *scores = scale(with_differential(products, as_activation(products)), attention->scale);
  Node *mask = attention->is_causal ? causal_mask(scores, attention->first_query) : attention->mask;
  if (!mask)
    return scores;
  return mask->type == TYPE_BOOL ? choose(mask, scores, real(-INFINITY)) : add(scores, mask);
}

Node *attention_weights(const Attention *attention) {
  Node *scores = masked_scores(attention);
  return softmax(scores, bit(scores->shape.rank - 1), attention->mask != NULL);
}

static Node *attend_at_once(const Attention *attention) {
  Node *weights = dropout(attention->stream, attention_weights(attention), attention->dropout_p);
  return matrix_product(weights, attention->value);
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

  Attention attention = {.query = query,
                         .key = key,
                         .value = value,
                         .mask = given_mask,
                         .is_causal = options.is_causal,
                         .scale = checked_scale(options.scale, query),
                         .dropout_p = options.dropout_p,
                         .stream = options.stream};
  if (given_mask)
    check_mask(given_mask, shape_of_scores(&attention));
  return end_call(as_activation(suits_blocks(&attention) ? attend_in_blocks(attention) : attend_at_once(&attention)));
}

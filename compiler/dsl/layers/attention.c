// Attention: the primitive of graph/attention.h, or for short sequences two products with a masked softmax between
// them.
#include "graph/attention.h"

#include "dsl/compose.h"
#include "dsl/ops/products.h"
#include "dsl/ops/random.h"
#include "dsl/precision.h"

#include <math.h>

enum {
  MIN_FUSED_LENGTH = 32,    // with fewer queries or keys, the scores take no more memory than the operands do
  MAX_FUSED_WIDTH = 256,    // a GPU's tile of such rows fills its shared memory
  MAX_SHARED_PER_SCORE = 2, // the composed form stores about three numbers for each score
};

typedef struct {
  Node *query, *key, *value; // [..., length, width]
  Node *mask;                // or NULL
  bool is_causal;
  double scale;
  Setting dropout_p;
  const char *stream;
} AttentionCall;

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

static Shape scores_shape(const AttentionCall *call) {
  Shape shape = common_stack(call->query, call->key);
  shape.dims[shape.rank++] = length_of(call->query);
  shape.dims[shape.rank++] = length_of(call->key);
  return shape;
}

static void check_mask(const Node *mask, Shape scores) {
  if (mask->type != TYPE_BOOL && !is_float(mask->type))
    REJECT(".attn_mask must be bool or f32, but is %s %s; use nn_cast", type_name(mask->type), text_of(mask));
  if (!broadcasts_to(&mask->shape, &scores))
    REJECT(".attn_mask, %s, must broadcast to the shape of the scores, %s", text_of(mask), text_of_shape(&scores));
}

// Query i sees keys 0 to i.
static Node *causal_mask(const Node *scores) {
  Shape square = shape_without(&scores->shape, bits_below(scores->shape.rank - 2));
  Node *query = build_index_along(current_graph(), &square, 0);
  return combine(OP_LE, build_index_along(current_graph(), &square, 1), query);
}

// Softmax magnifies the rounding of a large score, so in a 16-bit region only the gradient is rounded.
static Node *masked_scores(const AttentionCall *call) {
  Node *products = matrix_product(call->query, transposed(call->key));
  Node *scores = scale(with_differential(products, as_activation(products)), call->scale);
  Node *mask = call->is_causal ? causal_mask(scores) : call->mask;
  if (!mask)
    return scores;
  return mask->type == TYPE_BOOL ? choose(mask, scores, real(-INFINITY)) : add(scores, mask);
}

static Node *attend_composed(const AttentionCall *call) {
  Node *scores = masked_scores(call), *weights = softmax(scores, bit(scores->shape.rank - 1), call->mask != NULL);
  return matrix_product(dropout(call->stream, weights, call->dropout_p), call->value);
}

static bool has_fusible_rows(const Node *x) { return !is_dynamic(width_of(x)) && width_of(x).size <= MAX_FUSED_WIDTH; }

static Shape stack_of(const AttentionCall *call) {
  Shape of_scores = common_stack(call->query, call->key), of_values = common_stack(call->query, call->value);
  return broadcast_shapes(&of_scores, &of_values);
}

// The primitive gives a shared operand a gradient for each matrix of the stack. With few queries and wide keys, those
// are larger than the scores that it saves.
static bool is_cheap_to_share(const AttentionCall *call, const Node *x) {
  Shape stack = stack_of(call), scores = scores_shape(call);
  double count = unchecked_element_count(&stack) * (double)length_of(x).size * (double)width_of(x).size;
  double limit = fmin(MAX_SHARED_PER_SCORE * unchecked_element_count(&scores), (double)MAX_ELEMENTS);
  return count == unchecked_element_count(&x->shape) || count <= limit;
}

static bool suits_primitive(const AttentionCall *call) {
  return length_of(call->query).size >= MIN_FUSED_LENGTH && length_of(call->key).size >= MIN_FUSED_LENGTH &&
         has_fusible_rows(call->query) && has_fusible_rows(call->value) && is_cheap_to_share(call, call->query) &&
         is_cheap_to_share(call, call->key) && is_cheap_to_share(call, call->value);
}

// With ones before its own dimensions.
static Node *with_rank(Node *x, int rank) {
  Shape shape = {.rank = rank};
  for (int d = 0, own = x->shape.rank - rank; d < rank; d++, own++)
    shape.dims[d] = own < 0 ? fixed_dim(1) : x->shape.dims[own];
  return build_broadcast(current_graph(), x, &shape);
}

// Heads that share a key are a broadcast of it, which takes no memory.
static Node *over_stack(Node *x, Shape stack) {
  stack.dims[stack.rank++] = length_of(x);
  stack.dims[stack.rank++] = width_of(x);
  return build_broadcast(current_graph(), as_factor(x), &stack);
}

static Node *attend_fused(const AttentionCall *call) {
  Shape scores = scores_shape(call), stack = stack_of(call);
  Node *in[ATTENTION_OPERANDS];
  in[QUERY] = over_stack(call->query, stack);
  in[KEY] = over_stack(call->key, stack);
  in[VALUE] = over_stack(call->value, stack);
  in[MASK] = with_rank(call->mask ? call->mask : number(TYPE_BOOL, 1), stack.rank + 2);
  if (call->dropout_p.value)
    check_element_count(&scores); // each draw has a position
  in[FACTORS] = with_rank(call->dropout_p.value ? dropout_factors(call->stream, &scores, call->dropout_p) : real(1),
                          stack.rank + 2);
  Attention attention = {.scale = call->scale, .precision = in[QUERY]->type, .is_causal = call->is_causal};
  Node *output = build_attention(current_graph(), OP_ATTENTION, in, attention, PART_OUTPUT);
  check_element_count(&output->shape);
  return output;
}

static Node *attend(const AttentionCall *call) {
  if (call->mask)
    check_mask(call->mask, scores_shape(call));
  return suits_primitive(call) ? attend_fused(call) : attend_composed(call);
}

// Grouped-query attention. The query's heads are split into groups, along which keys and values broadcast:
//
//   query [..., 8, length, width] -> [..., 2, 4, length, width]
//   key   [..., 2, length, width] -> [..., 2, 1, length, width]

static int heads_dim(const Node *x) { return x->shape.rank - 3; }

static int64_t count_heads(const Node *x, const char *what) {
  if (heads_dim(x) < 0 || is_dynamic(x->shape.dims[heads_dim(x)]))
    REJECT("with .enable_gqa the %s must be [..., heads, length, width], with a fixed number of heads, but is %s", what,
           text_of(x));
  return x->shape.dims[heads_dim(x)].size;
}

static Shape grouped_shape(const Node *x, int64_t groups, int64_t members) {
  return split_dim(&x->shape, heads_dim(x), groups, members);
}

static Shape with_heads(const Node *x, int64_t heads) {
  Shape shape = x->shape;
  shape.dims[heads_dim(x)] = fixed_dim(heads);
  check_element_count(&shape);
  return shape;
}

// Only if keys and values differ in their number of heads is either repeated.
static Node *one_for_each_group(Node *x, int64_t groups) {
  int64_t heads = x->shape.dims[heads_dim(x)].size;
  if (heads > 1 && heads < groups) {
    Shape merged = with_heads(x, groups), repeated = grouped_shape(x, heads, groups / heads);
    x = reshape(build_spread(current_graph(), x, &repeated, bit(heads_dim(x) + 1)), &merged);
  }
  Shape shape = grouped_shape(x, heads > 1 ? groups : 1, 1);
  return reshape(x, &shape);
}

static Node *in_groups(Node *x, int64_t groups) {
  int64_t heads = x->shape.dims[heads_dim(x)].size;
  Shape shape = heads > 1 ? grouped_shape(x, groups, heads / groups) : grouped_shape(x, 1, 1);
  return reshape(x, &shape);
}

// The scores' shape is that of the same call with a head of keys for each query's.
static void check_grouped_shapes(AttentionCall call, int64_t heads) {
  Node key = {.shape = call.key->shape}, value = {.shape = call.value->shape};
  key.shape.dims[heads_dim(&key)] = value.shape.dims[heads_dim(&value)] = fixed_dim(heads);
  call.key = &key, call.value = &value;
  stack_of(&call);
  if (call.mask)
    check_mask(call.mask, scores_shape(&call));
}

static Node *attend_in_groups(AttentionCall call) {
  int64_t heads = count_heads(call.query, "query"), of_keys = count_heads(call.key, "key");
  int64_t of_values = count_heads(call.value, "value"), groups = of_keys;
  if (heads % of_keys != 0 || heads % of_values != 0)
    REJECT("the heads of the key %s and of the value %s must each divide the %" PRId64 " of the query",
           text_of(call.key), text_of(call.value), heads);
  if ((of_keys == heads || of_keys == 1) && (of_values == heads || of_values == 1))
    return attend(&call);
  check_grouped_shapes(call, heads);
  while (groups % of_values != 0)
    groups += of_keys;
  call.query = in_groups(call.query, groups);
  call.key = one_for_each_group(call.key, groups);
  call.value = one_for_each_group(call.value, groups);
  if (call.mask && heads_dim(call.mask) >= 0)
    call.mask = in_groups(call.mask, groups);
  Node *output = attend(&call);
  Shape merged = shape_without(&output->shape, bit(heads_dim(output)));
  merged.dims[merged.rank - 3] = fixed_dim(heads);
  return reshape(output, &merged);
}

nn_tensor nn_scaled_dot_product_attention_(nn_site_ site, const nn_operand_ *operands, nn_attention_options_ options) {
  begin_call(site);
  Node *query = sequence_of(operands[0], "query"), *key = sequence_of(operands[1], "key");
  Node *value = sequence_of(operands[2], "value"), *given_mask = optional_node_of(options.attn_mask);
  if (!same_dim(width_of(query), width_of(key)))
    REJECT("the query %s and the key %s must have one width", text_of(query), text_of(key));
  if (!same_dim(length_of(key), length_of(value)))
    REJECT("the key %s and the value %s must have one length", text_of(key), text_of(value));
  if (given_mask && options.is_causal)
    REJECT("give .attn_mask or .is_causal, but not both");
  check_dropout_rate(options.dropout_p, ".dropout_p");
  if (options.dropout_p.nn_number_ != 0 && !options.stream)
    REJECT(".dropout_p needs the name of a .stream to draw from");

  AttentionCall call = {.query = query,
                        .key = key,
                        .value = value,
                        .mask = given_mask,
                        .is_causal = options.is_causal,
                        .scale = checked_scale(options.scale, query),
                        .dropout_p = dropout_rate(options.stream, options.dropout_p, ".dropout_p"),
                        .stream = options.stream};
  return end_call(as_activation(options.enable_gqa ? attend_in_groups(call) : attend(&call)));
}

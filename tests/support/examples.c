#include "support/examples.h"

#include "autodiff/autodiff.h"
#include "graph/attention.h"
#include "graph/loops.h"
#include "support/graphs.h"

enum { MAX_ROWS = 11, WIDTH = 37 };

static Node *matrix(Graph *graph) { return INPUT(graph, ROWS, WIDTH); }
static Node *positive(Graph *graph, Node *x) { return with_number(graph, OP_ADD, x, 2.5); }

static Node *unary(Graph *graph, Op op) { return build_unary(graph, op, matrix(graph)); }
static Node *unary_of_positive(Graph *graph, Op op) { return build_unary(graph, op, positive(graph, matrix(graph))); }

static Node *binary(Graph *graph, Op op) {
  Node *a = matrix(graph);
  return build_binary(graph, op, a, matrix(graph));
}

static Node *quotient(Graph *graph, Op op) {
  Node *a = matrix(graph);
  return build_binary(graph, op, a, positive(graph, matrix(graph)));
}

static Node *modulo(Graph *graph, Op op) {
  Node *a = with_number(graph, OP_MUL, matrix(graph), 4);
  return build_binary(graph, op, a, positive(graph, matrix(graph)));
}

static Node *times_rounded(Graph *graph, Op op) {
  Node *x = matrix(graph);
  return build_binary(graph, OP_MUL, x, build_unary(graph, op, x));
}

static Node *integer_quotient(Graph *graph, Op op) {
  Node *x = matrix(graph), *a = build_cast(graph, with_number(graph, OP_MUL, x, 8), TYPE_I32);
  Node *b = build_cast(graph, x, TYPE_I32); // 0 and -1 among others
  return build_binary(graph, OP_MUL, x, build_cast(graph, build_binary(graph, op, a, b), TYPE_F32));
}

static Node *quotient_by_broadcast(Graph *graph, Op op) {
  Node *a = matrix(graph), *b = positive(graph, INPUT(graph, ROWS, 1));
  return with_number(graph, op, build_binary(graph, op, a, build_broadcast(graph, b, &a->shape)), 3);
}

static Node *power(Graph *graph, Op op) {
  Node *base = with_number(graph, OP_MUL, with_number(graph, OP_ADD, matrix(graph), 5), 0.2);
  return build_binary(graph, op, base, matrix(graph));
}

static Node *whole_power(Graph *graph, Op op) { return with_number(graph, op, matrix(graph), 3); }

static Node *choice(Graph *graph, Op comparison) {
  Node *a = matrix(graph), *b = matrix(graph);
  Node *condition = build_binary(graph, comparison, a, build_binary(graph, OP_MAX, a, b)); // often equal
  return build_ternary(graph, OP_SELECT, condition, a, b);
}

static Node *ternary(Graph *graph, Op op) {
  Node *a = matrix(graph), *b = matrix(graph);
  return build_ternary(graph, op, a, b, matrix(graph));
}

static Node *given_slope(Graph *graph, Op op) {
  Node *x = matrix(graph), *value = build_unary(graph, OP_SIN, build_unary(graph, OP_DETACH, x));
  Node *direct = build_binary(graph, OP_ADD, value, matrix(graph));
  return build_ternary(graph, op, direct, x, build_unary(graph, OP_COS, x));
}

static Node *scaled_by(Graph *graph, Node *factor) {
  Node *x = matrix(graph);
  return build_binary(graph, OP_MUL, x, build_broadcast(graph, build_cast(graph, factor, TYPE_F32), &x->shape));
}

static Node *random_scale(Graph *graph, Op op) {
  Node *seed = add_input(graph, TYPE_I64, SCALAR), *draws = add_input(graph, TYPE_I64, SCALAR);
  return scaled_by(graph, build_random(graph, op, seed, draws, SHAPE(graph, ROWS, WIDTH), 0x0123456789abcdef, 2));
}

static Node *leaves(Graph *graph, Op op) {
  float table[WIDTH];
  for (int i = 0; i < WIDTH; i++)
    table[i] = 0.03F / (float)(i + 1);
  Node *size = build_broadcast(graph, build_rows(graph), SHAPE(graph, WIDTH, ROWS));
  Node *counts =
      build_permute(graph, build_binary(graph, op, build_position(graph, &size->shape), size), (int8_t[]){1, 0});
  Node *factor = build_broadcast(graph, build_table(graph, TYPE_F32, SHAPE(graph, WIDTH), table), &counts->shape);
  return scaled_by(graph, build_binary(graph, OP_MUL, factor, build_cast(graph, counts, TYPE_F32)));
}

static Node *block(Graph *graph) { return INPUT(graph, 5, ROWS, 19); }

static Node *reduced_inside(Graph *graph, Op op) { return build_reduce(graph, op, block(graph), bit(2)); }
static Node *reduced_over_rows(Graph *graph, Op op) { return build_reduce(graph, op, block(graph), bit(1)); }
static Node *reduced_around(Graph *graph, Op op) { return build_reduce(graph, op, block(graph), bit(0) | bit(2)); }
static Node *reduced_wholly(Graph *graph, Op op) { return build_reduce(graph, op, block(graph), bits_below(3)); }

static Node *permuted(Graph *graph) { return build_permute(graph, block(graph), (int8_t[]){2, 0, 1}); }

static Node *arranged(Graph *graph) {
  return build_arrange(graph, INPUT(graph, 19, 1, 3), SHAPE(graph, 3, ROWS, 1, 19, 2),
                       (int8_t[]){2, NONE, NONE, 0, NONE});
}

static Node *sliced(Graph *graph) {
  return build_slice(graph, build_slice(graph, build_slice(graph, block(graph), 2, 1, 17), 0, 0, 4), 0, 1, 3);
}

static Node *reshaped(Graph *graph) {
  Node *x = build_permute(graph, INPUT(graph, 6, ROWS, 7), (int8_t[]){1, 2, 0});
  return build_reshape(graph, x, SHAPE(graph, ROWS * 2, 21));
}

static Node *joined(Graph *graph) {
  Node *a = INPUT(graph, ROWS, 3), *b = INPUT(graph, ROWS, 17);
  return build_concat(graph, 1, 3, (Node *[]){a, b, a});
}

static Node *stacked(Graph *graph) {
  Node *a = block(graph);
  return build_concat(graph, 0, 2, (Node *[]){a, INPUT(graph, 1, ROWS, 19)});
}

static Node *product_of(Graph *graph, const char *formula, const Shape *left_shape, const Shape *right_shape) {
  Node *left = add_input(graph, TYPE_F32, left_shape);
  return einsum(graph, formula, left, add_input(graph, TYPE_F32, right_shape));
}

static Node *linear(Graph *g) { return product_of(g, "ik,jk->ij", SHAPE(g, ROWS, 23), SHAPE(g, 53, 23)); }
static Node *batched(Graph *g) { return product_of(g, "aik,akj->iaj", SHAPE(g, ROWS, 5, 7), SHAPE(g, ROWS, 7, 18)); }
static Node *pairwise(Graph *g) { return product_of(g, "ik,jk->ij", SHAPE(g, ROWS, 9), SHAPE(g, ROWS, 9)); }
static Node *outer(Graph *g) { return product_of(g, "i,j->ji", SHAPE(g, 19), SHAPE(g, ROWS)); }
static Node *dot(Graph *g) { return product_of(g, "ij,ji->", SHAPE(g, ROWS, 19), SHAPE(g, 19, ROWS)); }

static Node *convolve(Graph *graph, Product product, const Shape *image, const Shape *filter, const Shape *result) {
  Node *x = add_input(graph, TYPE_F32, image);
  return build_product(graph, x, add_input(graph, TYPE_F32, filter), result, &product);
}

static Node *convolution(Graph *g) {
  Window windows[] = {{LABEL('h'), LABEL('i'), LABEL('k'), .stride = 2, .dilation = 1, .padding = 1},
                      {LABEL('g'), LABEL('j'), LABEL('l'), .stride = 1, .dilation = 2, .padding = 3}};
  return convolve(g, parse_product("nchg,ockl->noij", 2, windows), SHAPE(g, ROWS, 3, 8, 5), SHAPE(g, 17, 3, 3, 2),
                  SHAPE(g, ROWS, 17, 4, 9));
}

static Node *grouped_transposed_convolution(Graph *g) {
  Window window = {LABEL('h'), LABEL('i'), LABEL('k'), .stride = 3, .dilation = 2, .padding = 1};
  return convolve(g, parse_product("ngci,gcok->ngoh", 1, &window), SHAPE(g, ROWS, 2, 5, 7), SHAPE(g, 2, 5, 3, 2),
                  SHAPE(g, ROWS, 2, 3, 21));
}

// Indices are in [-9, 9], so some repeat and some are clamped.
static Node *picked_in_rows(Graph *graph) {
  Node *table = INPUT(graph, ROWS, 7);
  return build_gather(graph, table, add_input(graph, TYPE_I32, SHAPE(graph, ROWS, 19)), (int8_t[]){0, NONE});
}

static Node *picked_rows(Graph *graph) {
  Node *table = matrix(graph), *index = add_input(graph, TYPE_I32, SHAPE(graph, 3, 2, 1));
  return build_gather(graph, table, build_broadcast(graph, index, SHAPE(graph, 3, 2, WIDTH)), (int8_t[]){NONE, 2});
}

static Node *scattered(Graph *graph) {
  Node *values = matrix(graph), *index = add_input(graph, TYPE_I32, &values->shape);
  return build_scatter_add(graph, values, index, SHAPE(graph, WIDTH, 6), (int8_t[]){1, NONE});
}

static Node *written(Graph *graph, Op op) {
  Node *table = INPUT(graph, ROWS, 7), *values = INPUT(graph, ROWS, 19);
  return build_scatter(graph, op, table, add_input(graph, TYPE_I32, &values->shape), values, (int8_t[]){0, NONE});
}

static Node *largest_in_rows(Graph *graph) {
  Node *x = INPUT(graph, ROWS, 7);
  return build_gather(graph, x, build_sort(graph, x, 1, fixed_dim(3), true), (int8_t[]){0, NONE});
}

static Node *scan_of(Graph *graph, const Shape *shape, bool reverse) {
  Node *a = with_number(graph, OP_MUL, add_input(graph, TYPE_F32, shape), 0.5);
  return build_scan(graph, a, add_input(graph, TYPE_F32, shape), reverse);
}

static Node *scan_over_rows(Graph *graph) { return scan_of(graph, SHAPE(graph, ROWS, 19), false); }
static Node *scan_back_over_rows(Graph *graph) { return scan_of(graph, SHAPE(graph, ROWS), true); }
static Node *scan_back_in_rows(Graph *graph) { return scan_of(graph, SHAPE(graph, 6, ROWS, 3), true); }

// h = sin(h * w + x[t]), with every h and the last one.
static Node *loop_of_count(Graph *graph, const Shape *sequence, bool reverse) {
  Shape shape = element_shape(sequence);
  Node *x = add_input(graph, TYPE_F32, sequence), *w = add_input(graph, TYPE_F32, &shape);
  Node *loop = build_loop(graph, sequence->dims[0], reverse, NULL);
  Node *h = build_carry(graph, add_input(graph, TYPE_F32, &shape), loop), *element = build_element(graph, x, loop);
  Node *next =
      build_unary(graph, OP_SIN, build_ternary(graph, OP_FMA, with_number(graph, OP_MUL, h, 0.25), w, element));
  Node *end = build_end_loop(graph, loop, 1, &h, &next), *history = build_stack(graph, next, end);
  return build_binary(graph, OP_ADD, history, build_broadcast(graph, build_final(graph, h, end), sequence));
}

static Node *loop_in_rows(Graph *graph) { return loop_of_count(graph, SHAPE(graph, 3, ROWS, 19), false); }
static Node *loop_back_over_rows(Graph *graph) { return loop_of_count(graph, SHAPE(graph, ROWS, 3), true); }

// The rows are a stack of short sequences, with a learnt mask; or else one sequence, under a causal mask.
static Node *attention_of(Graph *graph, bool is_causal) {
  Node *in[ATTENTION_OPERANDS];
  for (int i = QUERY; i <= VALUE; i++) {
    int64_t width = i == VALUE ? 2 : 3;
    in[i] = is_causal ? INPUT(graph, 1, ROWS, width) : INPUT(graph, ROWS, i == QUERY ? 2 : 3, width);
  }
  in[MASK] = is_causal ? build_number(graph, TYPE_BOOL, SHAPE(graph, 1, 1, 1), 1) : INPUT(graph, 1, 2, 3);
  in[FACTORS] = is_causal ? build_number(graph, TYPE_F32, SHAPE(graph, 1, 1, 1), 1) : INPUT(graph, ROWS, 1, 3);
  Attention attention = {.scale = 0.5, .precision = TYPE_F32, .is_causal = is_causal};
  return build_attention(graph, OP_ATTENTION, in, attention, PART_OUTPUT);
}

static Node *attention_in_rows(Graph *graph) { return attention_of(graph, false); }
static Node *attention_over_rows(Graph *graph) { return attention_of(graph, true); }

static const struct {
  Node *(*build)(Graph *, Op);
  Op op;
} with_op[] = {
    {unary, OP_NEG},
    {unary, OP_ABS},
    {unary, OP_RELU},
    {unary, OP_EXP},
    {unary, OP_EXPM1},
    {times_rounded, OP_FLOOR},
    {times_rounded, OP_ROUND},
    {unary, OP_SIN},
    {unary, OP_COS},
    {unary, OP_TANH},
    {unary, OP_ERF},
    {unary, OP_SIGMOID},
    {unary, OP_COPY},
    {unary_of_positive, OP_SQRT},
    {unary_of_positive, OP_LOG},
    {unary_of_positive, OP_LOG1P},
    {binary, OP_ADD},
    {binary, OP_SUB},
    {binary, OP_MUL},
    {binary, OP_RESCALE},
    {binary, OP_MIN},
    {binary, OP_MAX},
    {quotient, OP_DIV},
    {quotient, OP_ATAN2},
    {modulo, OP_FMOD},
    {integer_quotient, OP_QUOTIENT},
    {quotient_by_broadcast, OP_DIV},
    {power, OP_POW},
    {whole_power, OP_POW},
    {choice, OP_EQ},
    {choice, OP_NE},
    {choice, OP_LT},
    {choice, OP_LE},
    {ternary, OP_FMA},
    {given_slope, OP_WITH_SLOPE},
    {random_scale, OP_UNIFORM},
    {random_scale, OP_FINE_UNIFORM},
    {random_scale, OP_NORMAL},
    {leaves, OP_SUB},
    {reduced_inside, OP_REDUCE_SUM},
    {reduced_over_rows, OP_REDUCE_SUM},
    {reduced_around, OP_REDUCE_SUM},
    {reduced_wholly, OP_REDUCE_SUM},
    {reduced_inside, OP_REDUCE_MAX},
    {reduced_wholly, OP_REDUCE_MAX},
    {reduced_over_rows, OP_REDUCE_MIN},
    {reduced_around, OP_REDUCE_MIN},
    {written, OP_SCATTER_ADD},
    {written, OP_SCATTER_COPY},
};

// As a sequence of any length is flattened, and shifted by one.
static Node *merged_and_narrowed(Graph *graph) {
  Dim length = add_dynamic_size(graph->sizes, "length", 9), shorter = add_dims(length, fixed_dim(-1));
  keep_positive(shorter);
  Node *x = add_input(graph, TYPE_F32, &(Shape){3, {length, rows_dim(graph), fixed_dim(3)}});
  Shape flat = {2, {multiply_dims(shorter, rows_dim(graph)), fixed_dim(3)}};
  x = build_unary(graph, OP_SIN, build_reshape(graph, build_narrow(graph, x, 0, 1, shorter), &flat));
  return build_binary(graph, OP_DIV, x,
                      build_broadcast(graph, build_cast(graph, build_size(graph, length), TYPE_F32), &flat));
}

static Node *(*const others[])(Graph *) = {
    merged_and_narrowed,
    permuted,
    arranged,
    sliced,
    reshaped,
    joined,
    stacked,
    linear,
    batched,
    pairwise,
    outer,
    dot,
    convolution,
    grouped_transposed_convolution,
    picked_in_rows,
    picked_rows,
    scattered,
    largest_in_rows,
    scan_over_rows,
    scan_back_over_rows,
    scan_back_in_rows,
    loop_in_rows,
    loop_back_over_rows,
    attention_in_rows,
    attention_over_rows,
};

const int example_count = COUNT_OF(with_op) + COUNT_OF(others);

Example add_example(Program *program, int index) {
  Graph *graph = new_function(program, MAX_ROWS);
  Example example = {.graph = graph};
  example.result = index < COUNT_OF(with_op) ? with_op[index].build(graph, with_op[index].op)
                                             : others[index - COUNT_OF(with_op)](graph);
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_INPUT && is_float(node->type))
      PUSH(graph->arena, example.inputs, node);
  return example;
}

Derivative differentiate_example(const Example *example, int count, Node *const *values) {
  Graph *graph = example->graph;
  Derivative derivative = {.score = build_number(graph, TYPE_F32, SCALAR, 0)};
  for (int i = 0; i < count; i++) {
    Node *moved = build_binary(graph, OP_ADD, values[i], add_input(graph, TYPE_F32, &values[i]->shape));
    Node *term = sum_of_all(graph, with_number(graph, OP_MUL, build_binary(graph, OP_MUL, moved, moved), 0.125));
    derivative.score = build_binary(graph, OP_ADD, derivative.score, term);
  }
  FOR_EACH (input, example->inputs)
    PUSH(graph->arena, derivative.gradients, input);
  differentiate(graph, derivative.score, example->inputs.count, example->inputs.items, derivative.gradients.items);
  return derivative;
}

// nn_rnn, nn_gru and nn_lstm: for each layer and direction, a loop around a cell.
//
// A row that has reached its length keeps its state, as in PyTorch's packed sequences. Going backward, it thus starts
// at its own last step.
#include "dsl/faults.h"
#include "dsl/layers/cells.h"
#include "dsl/loops.h"
#include "dsl/ops/random.h"

enum { MAX_LAYERS = 1000 };

typedef struct {
  Cell cell;
  int time_dim, directions;
  Shape state;     // of one layer in one direction
  CellState first; // of them all; NULL for zeros
  Node *is_within; // shaped like the input, but for a last size of 1; NULL without .lengths
  NodeList h, c;   // the last states so far
} Recurrence;

static Shape shape_of_states(const Recurrence *r, int64_t count) {
  Shape shape = {.rank = r->state.rank + 1, .dims = {fixed_dim(count)}};
  for (int d = 0; d < r->state.rank; d++)
    shape.dims[d + 1] = r->state.dims[d];
  return shape;
}

static Node *given_states(const Recurrence *r, nn_tensor option, const char *what, int64_t layers) {
  Node *states = optional_node_of(option);
  Shape wanted = shape_of_states(r, layers * r->directions);
  if (states && !same_shape(&checked_float(states)->shape, &wanted))
    REJECT("%s must be %s, with a state for each layer and direction, but is %s", what, text_of_shape(&wanted),
           text_of(states));
  return states;
}

static Node *steps_within(const Recurrence *r, const Node *x, Node *lengths) {
  Shape rows = r->state, shape = x->shape;
  rows.rank--;
  if (is_float(lengths->type) || lengths->type == TYPE_BOOL || !same_shape(&lengths->shape, &rows))
    REJECT(".lengths must be integers %s, but is %s %s", text_of_shape(&rows), type_name(lengths->type),
           text_of(lengths));
  lengths = cast(lengths, TYPE_I64);
  Node *steps = cast(build_size(current_graph(), shape.dims[r->time_dim]), TYPE_I64);
  Node *is_negative = combine(OP_LT, lengths, number(TYPE_I64, 0));
  report_fault(either(is_negative, combine(OP_LT, steps, lengths)), "a length is negative, or more than the steps");
  shape.dims[shape.rank - 1] = fixed_dim(1);
  lengths = build_spread(current_graph(), cast(lengths, TYPE_I32), &shape, bit(r->time_dim) | bit(shape.rank - 1));
  return combine(OP_LT, build_index_along(current_graph(), &shape, r->time_dim), lengths);
}

static Node *zero_padding(const Recurrence *r, Node *x) { return r->is_within ? choose(r->is_within, x, real(0)) : x; }

static Node *first_state(const Recurrence *r, Node *given) {
  if (!given)
    return build_number(current_graph(), TYPE_F32, &r->state, 0);
  return reshape(build_slice(current_graph(), given, 0, r->h.count, 1), &r->state);
}

static Node *last_state(const Recurrence *r, Node *carry, Node *end) {
  Shape shape = shape_of_states(r, 1);
  return reshape(build_final(current_graph(), carry, end), &shape);
}

static Node *run_direction(Recurrence *r, Node *x, bool reverse) {
  OpenLoop loop = open_loop(x->shape.dims[r->time_dim], reverse);
  CellState state = {.h = add_carry(&loop, first_state(r, r->first.h))};
  state.c = r->cell.kind == CELL_LSTM ? add_carry(&loop, first_state(r, r->first.c)) : NULL;
  CellState next = step_cell(&r->cell, element_along(x, r->time_dim, loop.index), state);
  if (r->is_within) {
    Node *goes_on = element_along(r->is_within, r->time_dim, loop.index);
    next.h = choose(goes_on, next.h, state.h);
    next.c = state.c ? choose(goes_on, next.c, state.c) : NULL;
  }
  Node *end = close_loop(&loop, (Node *[]){next.h, next.c});
  PUSH(recorder.arena, r->h, last_state(r, state.h, end));
  if (state.c)
    PUSH(recorder.arena, r->c, last_state(r, state.c, end));
  return history_of(next.h, end, r->time_dim);
}

static Node *run_layer(Recurrence *r, Node *x, int layer) {
  Node *outputs[2];
  for (int reverse = 0; reverse < r->directions; reverse++) {
    r->cell.suffix = arena_format(recorder.arena, "_l%d%s", layer, reverse ? "_reverse" : "");
    outputs[reverse] = run_direction(r, x, reverse);
  }
  return build_concat(current_graph(), x->shape.rank - 1, r->directions, outputs);
}

static nn_tensor join_states(const NodeList *states) {
  return states->count ? tensor_of(build_concat(current_graph(), 0, states->count, states->items)) : NN_NO_TENSOR_;
}

static nn_recurrence run_layers(CellKind kind, const char *name, nn_tensor input, int64_t width,
                                const nn_recurrent_options_ *options) {
  Node *x = node_of(input);
  feature_dim(x);
  if (x->shape.rank != 2 && x->shape.rank != 3)
    REJECT("expected [steps, batch, features], [batch, steps, features] with .batch_first, or [steps, features], but "
           "got %s",
           text_of(x));
  check_text(name, "name");
  check_between((double)options->num_layers, 1, MAX_LAYERS, ".num_layers");
  check_dropout_rate(options->dropout, ".dropout");
  Recurrence r = {.cell = {kind, name, .width = checked_size(width, "the width"), .has_bias = options->bias},
                  .time_dim = x->shape.rank == 3 && options->batch_first,
                  .directions = options->bidirectional ? 2 : 1};
  r.state = shape_without(&x->shape, bit(r.time_dim));
  r.state.dims[r.state.rank - 1] = fixed_dim(width);
  r.first.h = given_states(&r, options->h, ".h", options->num_layers);
  r.first.c = given_states(&r, options->c, ".c", options->num_layers);
  if (r.first.c && kind != CELL_LSTM)
    REJECT("%s has no .c", kind == CELL_GRU ? "a GRU" : "an RNN");
  if (options->nonlinearity && (kind == CELL_GRU || kind == CELL_LSTM))
    REJECT(".nonlinearity is only for nn_rnn");
  Node *lengths = optional_node_of(options->lengths);
  r.is_within = lengths ? steps_within(&r, x, lengths) : NULL;

  bool drops = options->training && options->num_layers > 1;
  Setting rate = drops ? dropout_rate(name, options->dropout, ".dropout") : (Setting){0};

  x = zero_padding(&r, x); // it may hold anything, and a NaN there would spoil the weights' gradients
  for (int layer = 0; layer < options->num_layers; layer++)
    x = run_layer(&r, layer > 0 ? dropout(name, x, rate) : x, layer);
  nn_recurrence result = {.output = tensor_of(zero_padding(&r, x))};
  result.h = join_states(&r.h);
  result.c = join_states(&r.c);
  return result;
}

nn_recurrence nn_rnn_(nn_site_ site, const char *name, nn_tensor x, int64_t width, nn_recurrent_options_ options) {
  begin_call(site);
  return run_layers(kind_of_rnn(options.nonlinearity), name, x, width, &options);
}

nn_recurrence nn_gru_(nn_site_ site, const char *name, nn_tensor x, int64_t width, nn_recurrent_options_ options) {
  begin_call(site);
  return run_layers(CELL_GRU, name, x, width, &options);
}

nn_recurrence nn_lstm_(nn_site_ site, const char *name, nn_tensor x, int64_t width, nn_recurrent_options_ options) {
  begin_call(site);
  return run_layers(CELL_LSTM, name, x, width, &options);
}

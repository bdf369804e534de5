// Loops, whose bodies are steps like any other, and the layers that are built on them.
#include "model.h"

enum { MAX_DEPTH = 2, LONGEST_LOOP = 40, CARRIED = 2 };

static bool may_loop(const Model *m, nn_tensor x, Dim count) {
  return m->loop_depth < MAX_DEPTH && rank_of(x) < RANK_LIMIT && count.size <= LONGEST_LOOP;
}

// A step may change the shape, which a carried value must keep.
static nn_tensor transform(Model *m, nn_tensor x) {
  ModelStep *step = one_in(m->g, 8) ? loop_step : one_in(m->g, 2) ? any_operation(m->g) : any_layer(m->g);
  nn_tensor y = step(m, x);
  PUSH(recorder.arena, m->values, y);
  if (rank_of(x) && !is_dynamic(last_dim_of(x)) && last_dim_of(x).size <= LONGEST_LOOP && one_in(m->g, 3))
    x = nn_linear(new_name(m), x, last_dim_of(x).size);
  return same_shape(shape_at(y), shape_at(x)) ? nn_add(y, nn_mul(x, 0.25)) : nn_add(x, nn_mean(nn_sin(y)));
}

// Gives a value that is not carried.
static nn_tensor body(Model *m, nn_tensor t, nn_tensor element, nn_tensor carried[CARRIED]) {
  PUSH(recorder.arena, m->values, carried[1]);
  PUSH(recorder.arena, m->values, element);
  nn_tensor mixed = transform(m, nn_add(nn_mul(carried[0], 0.5), element));
  if (one_in(m->g, 5))
    mixed = nn_add(mixed, nn_cos(nn_cast(t, NN_F32)));
  if (one_in(m->g, 6))
    mixed = nn_sub(mixed, nn_grad(nn_sum(nn_mul(nn_cos(carried[0]), element)), carried[0]));
  nn_tensor before = carried[0];
  carried[0] = one_in(m->g, 6) ? carried[1] : nn_tanh(mixed);
  carried[1] = ONE_OF(m->g, nn_tensor, before, element, carried[1], nn_add(nn_mul(carried[1], 0.5), nn_sin(mixed)));
  if (rank_of(before) && one_in(m->g, 4)) { // a write that can go in place, though the old value may be read too
    int64_t size = least_size(shape_at(before)->dims[0]);
    nn_tensor at = nn_reshape(nn_remainder(t, size), 1), values = nn_index_select(nn_sin(mixed), 0, at);
    carried[0] = one_in(m->g, 2) ? nn_index_copy(before, 0, at, values) : nn_index_add(before, 0, at, values);
  }
  return mixed;
}

// nncc runs a body twice, and both runs must make the same choices.
static nn_tensor repeatable_body(Model *m, const Model *start, Sampler choices, nn_tensor t, nn_tensor element,
                                 nn_tensor carried[CARRIED]) {
  *m = *start;
  m->g->sampler = choices;
  m->loop_depth++;
  nn_tensor value = body(m, t, element, carried);
  m->loop_depth--;
  m->values.count = start->values.count;
  return value;
}

static nn_tensor any_result(Model *m, const nn_tensor carried[CARRIED], nn_tensor value, int dim) {
  if (one_in(m->g, 3))
    return nn_add(carried[0], carried[1]);
  nn_tensor history = nn_history(ONE_OF(m->g, nn_tensor, carried[0], carried[1], value), dim);
  return one_in(m->g, 2) ? history : nn_add(history, nn_unsqueeze(carried[1], dim));
}

nn_tensor loop_step(Model *m, nn_tensor x) {
  int dim = below(m->g, rank_of(x) + 1);
  bool has_sequence = dim < rank_of(x);
  Dim count = has_sequence ? shape_at(x)->dims[dim] : fixed_dim(1 + below(m->g, 4));
  Shape shape = has_sequence ? shape_without(shape_at(x), bit(dim)) : *shape_at(x),
        stacked = with_dim(&shape, dim, count);
  if (!may_loop(m, x, count) || !fits(m->g, &stacked))
    return x;
  nn_tensor carried[CARRIED] = {tensor_like(m, &shape), WITH_SHAPE(nn_zeros, &shape)}, value = x;
  bool reverse = one_in(m->g, 3);
  Model start = *m;
  Sampler choices = m->g->sampler;
  NN_LOOP_("NN_LOOP", t, public_dim(count), reverse, &carried[0], &carried[1])
  value = repeatable_body(m, &start, choices, t, has_sequence ? nn_select(x, dim, t) : x, carried);
  return nn_add(any_result(m, carried, value, dim), nn_mean(x)); // the loop may pass over x
}

nn_tensor selection_step(Model *m, nn_tensor x) {
  if (rank_of(x) < 2)
    return x;
  int dim = below(m->g, rank_of(x));
  if (one_in(m->g, 2))
    return nn_select(x, dim, -below(m->g, 2));
  return nn_select(x, dim, new_indices(m, &(Shape){0}, least_size(shape_at(x)->dims[dim])));
}

nn_tensor sequence_layer_step(Model *m, nn_tensor x) {
  int rank = rank_of(x);
  bool batch_first = one_in(m->g, 2), bidirectional = one_in(m->g, 3), bias = !one_in(m->g, 4);
  int time_dim = rank == 3 && batch_first;
  if (rank < 2 || rank > 3 || is_dynamic(last_dim_of(x)) || !may_loop(m, x, shape_at(x)->dims[time_dim]))
    return x;
  int64_t width = min_of(any_fixed_dim(m->g).size, LONGEST_LOOP), layers = 1 + one_in(m->g, 3);
  Shape gates = *shape_at(x), state = shape_without(&gates, bit(time_dim));
  gates.dims[rank - 1] = state.dims[rank - 2] = fixed_dim(width);
  Shape rows = shape_without(&state, bit(rank - 2)),
        states = with_dim(&state, 0, fixed_dim(layers * (1 + bidirectional)));
  if (!fits(m->g, &gates))
    return x;
  nn_tensor h = one_in(m->g, 2) ? tensor_like(m, &states) : NN_NO_TENSOR_;
  nn_tensor lengths = one_in(m->g, 3) ? new_indices(m, &rows, least_size(gates.dims[time_dim]) + 1) : NN_NO_TENSOR_;
  double dropout = one_in(m->g, 3) ? 0.25 : 0;
  const char *name = new_name(m);
  bool is_lstm = one_in(m->g, 2), is_plain = one_in(m->g, 3);
#define OPTIONS                                                                                                        \
  .num_layers = layers, .bias = bias, .batch_first = batch_first, .bidirectional = bidirectional, .dropout = dropout,  \
  .h = h, .lengths = lengths
  nn_recurrence result = is_lstm    ? nn_lstm(name, x, width, OPTIONS)
                         : is_plain ? nn_rnn(name, x, width, OPTIONS)
                                    : nn_gru(name, x, width, OPTIONS);
  return one_in(m->g, 3) ? ONE_OF(m->g, nn_tensor, result.h, is_lstm ? result.c : result.h) : result.output;
}

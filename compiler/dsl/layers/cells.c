#include "dsl/layers/cells.h"

#include "dsl/ops/products.h"
#include "dsl/precision.h"

enum { RESET, UPDATE, CANDIDATE, GRU_GATES };
enum { INPUT, FORGET, CELL, OUTPUT, LSTM_GATES };

CellKind kind_of_rnn(const char *nonlinearity) {
  return CHOICE_OF(nonlinearity, ".nonlinearity", "tanh", "relu") ? CELL_RELU : CELL_TANH;
}

static Slot *parameter(const Cell *cell, const char *kind, const char *source, const Shape *shape) {
  return random_parameter(cell->name, arena_format(recorder.arena, "%s_%s%s", kind, source, cell->suffix), shape,
                          cell->width);
}

// What the input, "ih", or the state, "hh", gives to all the gates.
static Node *drive(const Cell *cell, Node *x, const char *source) {
  static const int counts[] = {[CELL_TANH] = 1, [CELL_RELU] = 1, [CELL_GRU] = GRU_GATES, [CELL_LSTM] = LSTM_GATES};
  Dim gates = fixed_dim(counts[cell->kind] * cell->width);
  Node *y = project(x, parameter(cell, "weight", source, &(Shape){2, {gates, last_dim(x)}}));
  if (cell->has_bias)
    y = add(y, read_slot(parameter(cell, "bias", source, &(Shape){1, {gates}})));
  return as_activation(y);
}

static Node *gate(const Cell *cell, Node *gates, int number) {
  return build_slice(current_graph(), gates, gates->shape.rank - 1, number * cell->width, cell->width);
}

static Node *gru_gate(const Cell *cell, Node *of_input, Node *of_state, int number) {
  Node *input_part = gate(cell, of_input, number);
  return apply(OP_SIGMOID, add(input_part, gate(cell, of_state, number)));
}

static Node *step_gru(const Cell *cell, Node *of_input, Node *of_state, Node *h) {
  Node *reset = gru_gate(cell, of_input, of_state, RESET), *update = gru_gate(cell, of_input, of_state, UPDATE);
  Node *recalled = multiply(reset, gate(cell, of_state, CANDIDATE));
  Node *candidate = apply(OP_TANH, add(gate(cell, of_input, CANDIDATE), recalled));
  return add(candidate, multiply(update, subtract(h, candidate)));
}

static CellState step_lstm(const Cell *cell, Node *gates, Node *c) {
  Node *admitted = apply(OP_SIGMOID, gate(cell, gates, INPUT)), *kept = apply(OP_SIGMOID, gate(cell, gates, FORGET));
  Node *shown = apply(OP_SIGMOID, gate(cell, gates, OUTPUT));
  Node *learnt = multiply(admitted, apply(OP_TANH, gate(cell, gates, CELL)));
  c = add(multiply(kept, c), learnt);
  return (CellState){multiply(shown, apply(OP_TANH, c)), c};
}

CellState step_cell(const Cell *cell, Node *x, CellState state) {
  Node *of_input = drive(cell, x, "ih"), *of_state = drive(cell, state.h, "hh");
  if (cell->kind == CELL_GRU)
    return (CellState){.h = step_gru(cell, of_input, of_state, state.h)};
  if (cell->kind == CELL_LSTM)
    return step_lstm(cell, add(of_input, of_state), state.c);
  return (CellState){.h = apply(cell->kind == CELL_TANH ? OP_TANH : OP_RELU, add(of_input, of_state))};
}

static CellState call_cell(CellKind kind, const char *name, const nn_operand_ *operands, bool has_bias) {
  Node *x = node_of_tensor_operand(operands[0]), *h = node_of_tensor_operand(operands[1]);
  feature_dim(x);
  Cell cell = {kind, name, "", feature_dim(h).size, has_bias};
  Shape of_x = shape_without(&x->shape, bit(x->shape.rank - 1)),
        of_h = shape_without(&h->shape, bit(h->shape.rank - 1));
  if (!same_shape(&of_x, &of_h))
    REJECT("the input %s and the state %s must agree in all but the last dimension", text_of(x), text_of(h));
  Node *c = kind == CELL_LSTM ? checked_float(node_of_tensor_operand(operands[2])) : NULL;
  if (c && !same_shape(&c->shape, &h->shape))
    REJECT("h and c must have one shape, but are %s and %s", text_of(h), text_of(c));
  return step_cell(&cell, x, (CellState){h, c});
}

nn_tensor nn_rnn_cell_(nn_site_ site, const char *name, const nn_operand_ *operands, nn_rnn_cell_options_ options) {
  begin_call(site);
  return end_call_as_is(call_cell(kind_of_rnn(options.nonlinearity), name, operands, options.bias).h);
}

nn_tensor nn_gru_cell_(nn_site_ site, const char *name, const nn_operand_ *operands, nn_cell_options_ options) {
  begin_call(site);
  return end_call_as_is(call_cell(CELL_GRU, name, operands, options.bias).h);
}

nn_lstm_state nn_lstm_cell_(nn_site_ site, const char *name, const nn_operand_ *operands, nn_cell_options_ options) {
  begin_call(site);
  CellState state = call_cell(CELL_LSTM, name, operands, options.bias);
  return (nn_lstm_state){.h = tensor_of(state.h), .c = tensor_of(state.c)};
}

// One step of a GRU or an LSTM. As in PyTorch, a weight holds the matrices of all the gates, one below another.
#include "dsl/ops/products.h"
#include "dsl/precision.h"

enum { RESET, UPDATE, CANDIDATE, GRU_GATES };
enum { INPUT, FORGET, CELL, OUTPUT, LSTM_GATES };

typedef struct {
  const char *name;
  Node *x, *h;
  int64_t width;
  int gate_count;
  bool has_bias;
} Cell;

static Cell cell_of(const char *name, const nn_operand_ *operands, int gate_count, bool has_bias) {
  Node *x = node_of_tensor_operand(operands[0]), *h = node_of_tensor_operand(operands[1]);
  feature_dim(x);
  int64_t width = feature_dim(h).size;
  Shape of_x = shape_without(&x->shape, bit(x->shape.rank - 1)),
        of_h = shape_without(&h->shape, bit(h->shape.rank - 1));
  if (!same_shape(&of_x, &of_h))
    REJECT("the input %s and the state %s must agree in all but the last dimension", text_of(x), text_of(h));
  return (Cell){name, x, h, width, gate_count, has_bias};
}

// What the input or the state gives to all the gates.
static Node *drive(const Cell *cell, Node *x, const char *weight, const char *bias) {
  Dim gates = fixed_dim(cell->gate_count * cell->width);
  Node *y = project(x, random_parameter(cell->name, weight, &(Shape){2, {gates, last_dim(x)}}, cell->width));
  if (cell->has_bias)
    y = add(y, read_slot(random_parameter(cell->name, bias, &(Shape){1, {gates}}, cell->width)));
  return as_activation(y);
}

static Node *gate(const Cell *cell, Node *gates, int number) {
  return build_slice(current_graph(), gates, gates->shape.rank - 1, number * cell->width, cell->width);
}

static Node *gru_gate(const Cell *cell, Node *of_input, Node *of_state, int number) {
  Node *input_part = gate(cell, of_input, number);
  return apply(OP_SIGMOID, add(input_part, gate(cell, of_state, number)));
}

nn_tensor nn_gru_cell_(nn_site_ site, const char *name, const nn_operand_ *operands, nn_cell_options_ options) {
  begin_call(site);
  Cell cell = cell_of(name, operands, GRU_GATES, options.bias);
  Node *of_input = drive(&cell, cell.x, "weight_ih", "bias_ih"),
       *of_state = drive(&cell, cell.h, "weight_hh", "bias_hh");
  Node *reset = gru_gate(&cell, of_input, of_state, RESET), *update = gru_gate(&cell, of_input, of_state, UPDATE);
  Node *recalled = multiply(reset, gate(&cell, of_state, CANDIDATE));
  Node *candidate = apply(OP_TANH, add(gate(&cell, of_input, CANDIDATE), recalled));
  return end_call_as_is(add(candidate, multiply(update, subtract(cell.h, candidate))));
}

nn_lstm_state nn_lstm_cell_(nn_site_ site, const char *name, const nn_operand_ *operands, nn_cell_options_ options) {
  begin_call(site);
  Cell cell = cell_of(name, operands, LSTM_GATES, options.bias);
  Node *c = checked_float(node_of_tensor_operand(operands[2]));
  if (!same_shape(&c->shape, &cell.h->shape))
    REJECT("h and c must have one shape, but are %s and %s", text_of(cell.h), text_of(c));
  Node *of_input = drive(&cell, cell.x, "weight_ih", "bias_ih");
  Node *gates = add(of_input, drive(&cell, cell.h, "weight_hh", "bias_hh"));
  Node *admitted = apply(OP_SIGMOID, gate(&cell, gates, INPUT)), *kept = apply(OP_SIGMOID, gate(&cell, gates, FORGET));
  Node *shown = apply(OP_SIGMOID, gate(&cell, gates, OUTPUT));
  Node *learnt = multiply(admitted, apply(OP_TANH, gate(&cell, gates, CELL)));
  c = add(multiply(kept, c), learnt);
  return (nn_lstm_state){.h = tensor_of(multiply(shown, apply(OP_TANH, c))), .c = tensor_of(c)};
}

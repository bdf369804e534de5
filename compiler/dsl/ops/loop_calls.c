// NN_LOOP, nn_select and nn_history.
//
// C cannot tell us that a body assigns a variable. One that the model forgot to list would start every iteration from
// its first value, with no sign of the mistake. So the body runs twice. The first run is a rehearsal whose nodes are
// thrown away, and any tensor of it that turns up in the second has been handed on without being listed.
#include "dsl/compose.h"
#include "dsl/loops.h"
#include "dsl/ops/indices.h"
#include "dsl/rehearsal.h"

enum { MAX_LOOP_DEPTH = 8 }; // each level doubles the recording

// One NN_LOOP, from its start to its end.
struct LoopStatement {
  LoopStatement *outer;
  int depth;
  nn_site_ site;
  Dim count;
  bool reverse;
  LIST(nn_tensor *) variables;
  NodeList initial;
  int runs; // of the body, so far
  OpenLoop loop;
  int outer_body;
  int draws_before, messages_before;
};

nn_tensor nn_begin_loop_(nn_site_ site, nn_operand_ count, bool reverse, nn_tensor *const *variables) {
  begin_call(site);
  FunctionRecord *function = &recorder.function;
  LoopStatement *statement = NEW(recorder.arena, LoopStatement);
  *statement = (LoopStatement){.outer = function->statement,
                               .depth = function->statement ? function->statement->depth + 1 : 1,
                               .site = site,
                               .count = dim_of(count),
                               .reverse = reverse,
                               .outer_body = function->body,
                               .draws_before = function->draws.count,
                               .messages_before = current_graph()->fault_messages.count};
  if (statement->depth > MAX_LOOP_DEPTH)
    REJECT("loops are nested more than %d deep", MAX_LOOP_DEPTH);
  for (; *variables; variables++) {
    FOR_EACH (listed, statement->variables)
      if (listed == *variables)
        REJECT("a variable is listed twice");
    PUSH(recorder.arena, statement->variables, *variables);
    PUSH(recorder.arena, statement->initial, node_as_is(**variables));
  }
  function->statement = statement;
  return NN_NO_TENSOR_;
}

static void begin_body(LoopStatement *statement, nn_tensor *index) {
  FunctionRecord *function = &recorder.function;
  PUSH(recorder.arena, function->bodies, (LoopBody){.source = recorder.call, .is_open = true});
  function->body = function->bodies.count;
  statement->loop = open_loop(statement->count, statement->reverse);
  *index = tensor_of(statement->loop.index);
  for (int i = 0; i < statement->variables.count; i++)
    *statement->variables.items[i] = tensor_of(add_carry(&statement->loop, statement->initial.items[i]));
}

static Node *next_value(const LoopStatement *statement, int place) {
  Node *value = node_as_is(*statement->variables.items[place]);
  const Node *initial = statement->initial.items[place];
  if (value->type != initial->type || !same_shape(&value->shape, &initial->shape))
    REJECT("carried variable %d starts as %s %s, but the body makes it %s %s", place + 1, type_name(initial->type),
           text_of(initial), type_name(value->type), text_of(value));
  return value;
}

static Node *end_body(LoopStatement *statement) {
  FunctionRecord *function = &recorder.function;
  Node **values = NEW_ARRAY(recorder.arena, Node *, statement->variables.count);
  for (int i = 0; i < statement->variables.count; i++)
    values[i] = next_value(statement, i);
  function->bodies.items[function->body - 1].is_open = false;
  function->body = statement->outer_body;
  return close_loop(&statement->loop, values);
}

static void end_rehearsal(LoopStatement *statement) {
  FunctionRecord *function = &recorder.function;
  int body = function->body;
  end_body(statement);
  for (; body <= function->bodies.count; body++) // with those of inner loops
    function->bodies.items[body - 1] = (LoopBody){.source = recorder.call};
  function->fault = statement->loop.fault_before;
  function->draws.count = statement->draws_before;
  current_graph()->fault_messages.count = statement->messages_before;
}

static void end_statement(LoopStatement *statement) {
  FunctionRecord *function = &recorder.function;
  int body = function->body;
  Node *end = end_body(statement);
  function->bodies.items[body - 1].end = end;
  for (int i = 0; i < statement->variables.count; i++)
    *statement->variables.items[i] = tensor_of(build_final(current_graph(), statement->loop.carries.items[i], end));
  function->statement = statement->outer;
  end_second_run();
}

bool nn_continue_loop_(nn_tensor *index) {
  LoopStatement *statement = recorder.function.statement;
  begin_call(statement->site);
  if (statement->runs == 2) {
    end_statement(statement);
    *index = NN_NO_TENSOR_;
    return false;
  }
  if (statement->runs++ == 0) {
    begin_rehearsal();
  } else {
    end_rehearsal(statement);
    begin_second_run();
  }
  begin_body(statement, index);
  return true;
}

void nn_leave_loop_(const nn_tensor *index) {
  if (index->nn_function_ == NN_ABSENT_)
    return;
  begin_call(recorder.function.statement->site);
  REJECT("the body was left by break, return or goto; every iteration runs, so keep a finished value with nn_where");
}

// nn_history

static Node *value_given_to(const Node *carry, const Node *end) {
  int i = 1;
  while (end->operands[i]->operands[1] != carry)
    i++;
  return end->operands[i]->operands[0];
}

nn_tensor nn_history_(nn_site_ site, nn_tensor tensor, int64_t dim) {
  begin_call(site);
  const LoopBody *body = body_of(tensor);
  Node *end = body ? body->end : NULL, *x = end ? tensor.nn_node_ : node_as_is(tensor);
  if (!end && x->op != OP_FINAL)
    REJECT("this tensor is not from a loop that has ended; give a carried variable, or a tensor that the body made");
  if (!end) {
    end = x->operands[1];
    x = value_given_to(x->operands[0], end);
  }
  if (!encloses(outer_loop(loop_of(end)), recorder.function.loop))
    REJECT("this tensor is from the inner loop at %s; take its history inside the loop around that, first",
           text_of_source(end->source));
  return end_call_as_is(history_of(x, end, dimension_among(dim, x->shape.rank + 1, &x->shape)));
}

// nn_select

// Such an element is read in place, and its gradient is stacked.
static bool is_sequence_of(Node *x, int dim, const Node *index) {
  if (index->op != OP_LOOP || !same_dim(x->shape.dims[dim], index->as.loop.count))
    return false;
  Arena *arena = arena_create();
  bool is_invariant = x->id < index->id || encloses(find_loops(arena, current_graph()).loop[x->id], outer_loop(index));
  arena_destroy(arena);
  return is_invariant;
}

// As in PyTorch, a negative number counts from the end.
static Node *constant_index(int64_t given, Dim size) {
  if (given < -size.size || given >= size.size)
    REJECT("index %" PRId64 " is out of range for a dimension of size %s", given, text_of_dim(size));
  Node *index = number(TYPE_I32, (double)given);
  return given < 0 ? add(build_size(current_graph(), size), index) : index;
}

nn_tensor nn_select_(nn_site_ site, nn_tensor input, int64_t along, nn_operand_ given) {
  begin_call(site);
  Node *x = node_of(input);
  int dim = dimension_of(along, x);
  Dim size = x->shape.dims[dim];
  Shape shape = shape_without(&x->shape, bit(dim));
  bool is_tensor = given.kind == NN_IS_TENSOR_;
  Node *index = is_tensor ? node_of(given.tensor) : constant_index(integer_of(given, "the index"), size);
  if (index->shape.rank > 0)
    REJECT("the index must be a scalar, but is %s; nn_index_select takes several", text_of(index));
  if (is_sequence_of(x, dim, index))
    return end_call(element_along(x, dim, index));
  if (!is_tensor && !is_dynamic(size))
    return end_call(reshape(build_slice(current_graph(), x, dim, (given.integer + size.size) % size.size, 1), &shape));
  index = reshape(guard_index(index, size, NULL), &(Shape){1, {fixed_dim(1)}});
  return end_call(reshape(take(x, dim, index), &shape));
}

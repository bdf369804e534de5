#include "dsl/call.h"

#include "dsl/rehearsal.h"

#include <math.h>
#include <string.h>

enum { MAX_NODES = 1000000 };

Recorder recorder;

const char *text_of_source(Source source) { return arena_format(recorder.arena, "%s:%d", source.file, source.line); }

void spend(int64_t nodes) {
  recorder.spent += nodes;
  if (recorder.spent + (current_graph() ? current_graph()->nodes.count : 0) > MAX_NODES)
    REJECT("the model has outgrown the limit of %d operations; does a loop never end?", MAX_NODES);
}

void begin_call(nn_site_ site) {
  recorder.call = (Source){site.file, site.line, site.call};
  if (!current_graph())
    REJECT("called outside an NN_FUNCTION");
  current_graph()->source = recorder.call;
  recorder.function.first_node = current_graph()->nodes.count;
  recorder.function.float_types[0] = recorder.function.float_types[1] = 0;
  spend(0);
  rehearse_call();
}

nn_tensor tensor_of(Node *node) {
  return (nn_tensor){.nn_mark_ = NN_TENSOR_MARK_,
                     .nn_node_ = node,
                     .nn_function_ = recorder.function.serial,
                     .nn_body_ = recorder.function.body};
}

const LoopBody *body_of(nn_tensor x) {
  return x.nn_function_ == recorder.function.serial && x.nn_body_ ? &recorder.function.bodies.items[x.nn_body_ - 1]
                                                                  : NULL;
}

static void check_in_scope(const LoopBody *body) {
  if (!body || body->is_open)
    return;
  if (!body->end)
    REJECT("this tensor comes from an earlier iteration of the loop at %s; to carry a variable, list its address there",
           text_of_source(body->source));
  REJECT("this tensor was made inside the loop at %s; for its last value, list the variable's address there, and for "
         "all its values, use nn_history",
         text_of_source(body->source));
}

nn_tensor end_call_as_is(Node *result) {
  if (result->id >= recorder.function.first_node || !is_float(result->type))
    return tensor_of(result);
  Node *view = graph_add(current_graph(), OP_ARRANGE, result->type, &result->shape, 1, &result);
  for (int d = 0; d < view->shape.rank; d++)
    view->as.source_dim[d] = (int8_t)(has_bit(wide_dims(&view->shape), d) ? d : NONE);
  return tensor_of(view);
}

nn_tensor end_call(Node *result) {
  const Bits *seen = recorder.function.float_types;
  Bits types = seen[1] ? seen[1] : seen[0];
  if (is_float(result->type) && (types == bit(TYPE_F16) || types == bit(TYPE_BF16)))
    result = build_cast(current_graph(), result, (Type)last_bit(types));
  return end_call_as_is(result);
}

Node *node_of(nn_tensor x) {
  Node *node = node_as_is(x);
  if (is_float(node->type))
    recorder.function.float_types[node->shape.rank > 0] |= bit(node->type);
  return build_cast(current_graph(), node, arithmetic_type(node->type));
}

Node *node_as_is(nn_tensor x) {
  bool is_tensor = x.nn_mark_ == NN_TENSOR_MARK_;
  if (!is_tensor && isnormal(x.nn_number_) && x.nn_number_ != (double)NN_ABSENT_)
    REJECT("expected a tensor, but got the number %g", x.nn_number_);
  if (is_tensor && x.nn_function_ == recorder.function.serial) {
    check_in_scope(body_of(x));
    if (note_of(x.nn_node_)->is_hypothetical)
      REJECT("this tensor depends on the grad_output of a custom gradient, and is valid only in its callback");
    rehearse_tensor(x.nn_node_);
    return x.nn_node_;
  }
  if (is_tensor && x.nn_function_ > 0 && x.nn_function_ < recorder.function.serial)
    REJECT("this tensor was made in another function than %s; functions share only variables, by name",
           current_graph()->name);
  REJECT("this tensor was never given a value");
}

Node *optional_node_of(nn_tensor option) { return option.nn_number_ == (double)NN_ABSENT_ ? NULL : node_of(option); }

// The preprocessor takes nn_add(x, ) for a list of one.
void check_operand(nn_operand_ x) {
  if (x.kind == NN_IS_END_)
    REJECT("an argument is missing");
  if (x.kind == NN_IS_INTEGER_ || x.kind == NN_IS_REAL_)
    rehearse_bytes(&x.integer, sizeof(x.integer));
}

Node *node_of_tensor_operand(nn_operand_ x) {
  check_operand(x);
  if (x.kind != NN_IS_TENSOR_)
    REJECT("expected a tensor, but got %s", x.kind == NN_IS_DIM_ ? "an nn_dim" : "a number");
  return node_of(x.tensor);
}

NodeNote *note_of(const Node *node) {
  while (recorder.function.notes.count <= node->id)
    PUSH(recorder.arena, recorder.function.notes, (NodeNote){0});
  return &recorder.function.notes.items[node->id];
}

Type type_of(nn_type type) {
  switch (type) {
  case NN_F32: return TYPE_F32;
  case NN_I32: return TYPE_I32;
  case NN_I64: return TYPE_I64;
  case NN_U8: return TYPE_U8;
  case NN_BOOL: return TYPE_BOOL;
  case NN_F16: return TYPE_F16;
  case NN_BF16: return TYPE_BF16;
  }
  REJECT("expected a type such as NN_F32, but got %d", (int)type);
}

int64_t integer_of(nn_operand_ x, const char *what) {
  check_operand(x);
  if (x.kind == NN_IS_REAL_)
    REJECT("%s must be an integer, but is the floating-point number %g", what, x.real);
  if (x.kind != NN_IS_INTEGER_)
    REJECT("%s must be an integer, but is %s", what, x.kind == NN_IS_DIM_ ? "an nn_dim" : "a tensor");
  return x.integer;
}

int64_t checked_size(int64_t size, const char *what) {
  if (size < 1 || size > MAX_ELEMENTS)
    REJECT("%s must be from 1 to %" PRId64 ", but is %" PRId64, what, MAX_ELEMENTS, size);
  return size;
}

Dim checked_dim(Dim dim, const char *what) {
  checked_size(dim.size, what);
  if (!keep_positive(dim))
    REJECT("%s, %s, would be below 1 in the smallest call; declare the smaller size with nn_batch or nn_dynamic, and "
           "get the larger one with nn_dim_add",
           what, text_of_dim(dim));
  return dim;
}

Dim dim_of(nn_operand_ size) {
  if (size.kind != NN_IS_DIM_)
    return fixed_dim(checked_size(integer_of(size, "a size"), "a size"));
  nn_dim dim = size.dim;
  if (dim.nn_function_ < 1 || dim.nn_function_ > recorder.function.serial)
    REJECT("this nn_dim was never given a value");
  if (!dim.nn_formula_)
    return fixed_dim(dim.nn_size_);
  if (dim.nn_function_ != recorder.function.serial)
    REJECT("this nn_dim is the row count or a size of another function than %s; call nn_batch or nn_dynamic in each",
           current_graph()->name);
  return (Dim){dim.nn_size_, current_graph()->sizes->formulas.items[dim.nn_formula_ - 1]};
}

nn_dim public_dim(Dim dim) {
  return (nn_dim){dim.size, dim.formula ? dim.formula->id + 1 : 0, recorder.function.serial};
}

void check_rank(int rank) {
  if (rank > MAX_RANK)
    REJECT("a tensor can have at most %d dimensions", MAX_RANK);
}

double unchecked_element_count(const Shape *shape) {
  double count = 1;
  for (int d = 0; d < shape->rank; d++)
    count *= (double)shape->dims[d].size;
  return count;
}

void check_element_count(const Shape *shape) {
  double count = unchecked_element_count(shape);
  if (count > MAX_ELEMENTS)
    REJECT("%s would have %.0f elements; the limit is %" PRId64, text_of_shape(shape), count, MAX_ELEMENTS);
}

Shape shape_of(const nn_operand_ *sizes, Bits *left_open) {
  Shape shape = {0};
  for (; sizes->kind != NN_IS_END_; sizes++) {
    check_rank(shape.rank + 1);
    bool open = left_open && sizes->kind == NN_IS_INTEGER_ && sizes->integer == -1;
    if (open)
      *left_open |= bit(shape.rank);
    shape.dims[shape.rank++] = open ? fixed_dim(1) : dim_of(*sizes);
  }
  check_element_count(&shape);
  return shape;
}

int dimension_among(int64_t dim, int rank, const Shape *shown) {
  if (dim < -rank || dim >= rank)
    REJECT("dimension %" PRId64 " is out of range for %s", dim, text_of_shape(shown));
  return (int)(dim < 0 ? dim + rank : dim);
}

int dimension_of(int64_t dim, const Node *x) { return dimension_among(dim, x->shape.rank, &x->shape); }

int count_numbers(const nn_numbers_ *numbers, const char *option) {
  if (!numbers->listed)
    return 1;
  for (int i = 1; i < COUNT_OF(numbers->values); i++)
    if (numbers->values[i] == NN_ABSENT_)
      return i;
  REJECT("%s has more than %d numbers", option, MAX_RANK);
}

// For the calls in which an option without its name is most often something else.
static const struct {
  const char *calls, *advice;
} usual_mistakes[] = {
    {"nn_conv1d nn_conv2d nn_conv3d nn_conv_transpose1d nn_conv_transpose2d nn_conv_transpose3d ",
     "it takes the output's channels and the kernel, but not the input's channels, and then options as in .stride = 2"},
    {"nn_linear nn_lora_linear ", "give only the output's width, as the input has its own"},
    {"nn_layer_norm nn_rms_norm nn_group_norm nn_batch_norm ", "a norm takes its width from the input"},
    {"nn_rnn_cell nn_gru_cell nn_lstm_cell ", "a cell takes its widths from x and h"},
    {"nn_rnn nn_gru nn_lstm ",
     "give only the state's width, as the input has its own, and then options as in .num_layers = 2"},
    {"nn_sum nn_prod nn_mean nn_amax nn_amin nn_var nn_std nn_any nn_all nn_logsumexp ",
     "write .keepdim = true, or .dims = NN_DIMS(0, 1) for several"},
    {"nn_squeeze ", "write .dims = NN_DIMS(0, 1) for several"},
    {"nn_max_pool1d nn_max_pool2d nn_max_pool3d nn_avg_pool1d nn_avg_pool2d nn_avg_pool3d ",
     "only the stride may go without, so write .padding = 1, or NN_DIMS(2, 1) for a pair"},
    {"nn_interpolate ", "write .size = NN_DIMS(32, 48), or .scale_factor = 2"},
};

void nn_check_named_(nn_site_ site, int64_t excess, const nn_numbers_ *unnamed) {
  if (excess == NN_ABSENT_ && !has_numbers(unnamed))
    return;
  begin_call(site);
  for (int i = 0; i < COUNT_OF(usual_mistakes); i++)
    if (strstr(usual_mistakes[i].calls, arena_format(recorder.arena, "%s ", site.call)))
      REJECT("an option lacks its name; %s", usual_mistakes[i].advice);
  REJECT("an option lacks its name; write each as .name = value");
}

// As in PyTorch, a scalar answers to dimension 0.
static int dimension_or_scalar(int64_t dim, const Node *x) {
  return dimension_among(dim, (int)max_of(x->shape.rank, 1), &x->shape);
}

Bits dimensions_of(int64_t dim, const nn_numbers_ *dims, const Node *x) {
  Bits all = bits_below(x->shape.rank), named = 0;
  if (!dims || !has_numbers(dims))
    return dim == NN_ABSENT_ ? all : all & bit(dimension_or_scalar(dim, x));
  if (dim != NN_ABSENT_)
    REJECT("give .dim or .dims, but not both");
  for (int i = 0; i < count_numbers(dims, ".dims"); i++) {
    int d = dimension_or_scalar(dims->values[i], x);
    if (has_bit(named, d))
      REJECT("dimension %d of %s is named twice", d, text_of(x));
    named |= bit(d);
  }
  return all & named;
}

Node *checked_float(Node *x) {
  if (!is_float(x->type))
    REJECT("expected f32, but got %s %s; use nn_cast", type_name(x->type), text_of(x));
  return x;
}

Node *checked_features(Node *x) {
  if (checked_float(x)->shape.rank == 0)
    REJECT("expected at least one dimension, but got a scalar");
  return x;
}

void check_text(const char *text, const char *what) {
  if (!text || !*text)
    REJECT("the %s is %s", what, text ? "empty" : "NULL");
  rehearse_bytes(text, strlen(text));
}

int choice_of(const char *text, const char *option, const char *const *names) {
  check_text(text, arena_format(recorder.arena, "option %s", option));
  for (int i = 0; names[i]; i++)
    if (strcmp(text, names[i]) == 0)
      return i;
  const char *list = names[0];
  for (int i = 1; names[i]; i++)
    list = arena_format(recorder.arena, "%s\"%s \"%s", list, names[i + 1] ? "," : " or", names[i]);
  REJECT("%s must be \"%s\", but is \"%s\"", option, list, text);
}

void check_between(double value, double low, double high, const char *what) {
  if (!(value >= low && value <= high))
    REJECT("%s must be from %g to %g, but is %g", what, low, high, value);
}

void check_not_negative(double value, const char *what) {
  if (!(value >= 0 && isfinite((float)value)))
    REJECT("%s must be finite and not negative, but is %g", what, value);
}

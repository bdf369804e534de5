// A random model is a run of layers and operations, a loss and its optimizers, and perhaps the same run for inference.
#include "model.h"
#include "dynamic_sizes.h"

static NameList *calls_made;

nn_site_ listed_site(nn_site_ site) {
  PUSH(recorder.arena, *calls_made, site.call);
  return site;
}

// Operands

const nn_operand_ *sizes_of(const Shape *shape) {
  nn_operand_ *sizes = NEW_ARRAY(recorder.arena, nn_operand_, shape->rank + 1);
  for (int d = 0; d < shape->rank; d++) {
    Dim dim = shape->dims[d];
    sizes[d] = is_dynamic(dim) ? nn_of_dim_(public_dim(dim)) : nn_of_integer_(dim.size);
  }
  return sizes;
}

const char *new_name(Model *m) { return nn_name("%s.v%d", m->scope, m->names++); }

nn_tensor new_input(Model *m, nn_type type, const Shape *shape) {
  if (m->loop_depth) // a body can declare no input
    return nn_cast(WITH_SHAPE(nn_rand, shape, "inputs"), type);
  return WITH_SHAPE(nn_input, shape, NN_PLACE_, nn_name("in%d", m->names++), type);
}

nn_tensor new_indices(Model *m, const Shape *shape, int64_t limit) {
  if (!one_in(m->g, 5))
    return new_input(m, ONE_OF(m->g, nn_type, NN_I32, NN_I32, NN_I64, NN_U8), shape);
  nn_tensor any = nn_cast(nn_mul(new_input(m, NN_F32, shape), limit), NN_I32);
  return one_in(m->g, 4) ? any : nn_clamp(any, 0, limit - 1); // the first reports a fault
}

static nn_tensor new_constant(Model *m, const Shape *shape) {
  if (has_dynamic_dim(shape) || element_count(shape) > 100 || one_in(m->g, 2))
    return one_in(m->g, 2) ? WITH_SHAPE(nn_ones, shape) : WITH_SHAPE(nn_full, shape, -0.75);
  float *data = NEW_ARRAY(recorder.arena, float, element_count(shape));
  for (int64_t i = 0; i < element_count(shape); i++)
    data[i] = (float)sample_between(&m->g->sampler, -1, 1);
  return WITH_SHAPE(nn_constant, shape, NN_DATA_(data), NN_F32);
}

static nn_tensor new_leaf(Model *m, const Shape *shape) {
  int kind = below(m->g, 12);
  if (kind == 0)
    return new_constant(m, shape);
  if (kind == 1)
    return one_in(m->g, 2) ? WITH_SHAPE(nn_randn, shape, "noise") : WITH_SHAPE(nn_rand, shape, "noise");
  if (kind == 2)
    return nn_div(new_input(m, NN_U8, shape), 255);
  if (kind == 3)
    return nn_cast(new_input(m, ONE_OF(m->g, nn_type, NN_F16, NN_BF16), shape), NN_F32);
  if (kind < 10 && !has_dynamic_dim(shape))
    return nn_param(new_name(m), WITH_SHAPE(nn_randn, shape, "start"));
  return new_input(m, NN_F32, shape);
}

nn_tensor tensor_like(Model *m, const Shape *shape) {
  for (int tries = 0; tries < 4 && m->values.count > 1; tries++) {
    nn_tensor earlier = m->values.items[below(m->g, m->values.count - 1)];
    if (same_shape(shape_at(earlier), shape))
      return earlier;
  }
  return new_leaf(m, shape);
}

nn_tensor partner_of(Model *m, nn_tensor x) {
  Shape shape = *shape_at(x);
  if (one_in(m->g, 2)) {
    FOR_EACH_BIT (d, below(m->g, bit(shape.rank)))
      shape.dims[d] = fixed_dim(1);
    shape = shape_without(&shape, bits_below(below(m->g, shape.rank + 1)));
  }
  return tensor_like(m, &shape);
}

// Functions

static nn_type public_type(Type type) { return type == TYPE_F16 ? NN_F16 : type == TYPE_BF16 ? NN_BF16 : NN_F32; }

// A scale that overflows now and then, and that grows at once when it does not.
static void set_precision(Generator *g) {
  if (!is_half(g->half))
    return;
  double scale = ONE_OF(g, double, 1, 256, 65536);
  bool dynamic = one_in(g, 2), counts = one_in(g, 4);
  nn_type gradients = public_type(one_in(g, 4) ? g->half : TYPE_F32);
  nn_mixed_precision(public_type(g->half), .init_scale = scale, .dynamic = dynamic, .growth_interval = 2,
                     .grad_dtype = gradients, .count_underflows = counts);
}

static nn_tensor grow(Model *m, nn_tensor x, int steps) {
  while (steps > 0) {
    ModelStep *step = one_in(m->g, is_large(m->g) ? 4 : 2) ? any_operation(m->g) : any_layer(m->g);
    if (one_in(m->g, 8))
      step = ONE_OF(m->g, ModelStep *, loop_step, loop_step, loop_step, selection_step, sequence_layer_step);
    nn_tensor y = step(m, x);
    if (node_as_is(y) != node_as_is(x)) {
      x = one_in(m->g, 5) ? activation_step(m, y) : y;
      PUSH(recorder.arena, m->values, x);
      steps--;
    }
  }
  return x;
}

static nn_tensor embedded_tokens(Model *m, const Shape *shape) {
  Shape tokens = shape_without(shape, bit(shape->rank - 1));
  int64_t width = shape->dims[tokens.rank].size;
  int64_t count = min_of(any_fixed_dim(m->g).size, divide_up(m->g->element_limit, width));
  nn_tensor ids = new_indices(m, &tokens, count);
  const char *name = new_name(m);
  return nn_embedding(name, ids, count, width, .padding_idx = one_in(m->g, 3) ? -1 : NN_ABSENT_);
}

// So that the loss depends on a parameter of the scope, whatever came before.
static nn_tensor with_parameter(Model *m, nn_tensor x) {
  if (rank_of(x) && !is_dynamic(last_dim_of(x)) && one_in(m->g, 2))
    return nn_linear(new_name(m), x, m->g->palette[0]);
  const char *name = new_name(m);
  nn_tie(nn_name("%s_tied", name), name);
  return nn_mul(x, nn_param(name, nn_ones()));
}

static nn_tensor forward(Model *m, int scopes) {
  Generator *g = m->g;
  set_precision(g);
  declare_dynamic_sizes(g);
  Shape shape = any_batch_of_examples(g);
  m->scope = "part0";
  nn_tensor x = shape.rank < 4 && !is_dynamic(shape.dims[shape.rank - 1]) && one_in(g, 6)
                    ? embedded_tokens(m, &shape)
                    : new_input(m, NN_F32, &shape);
  PUSH(recorder.arena, m->values, x);
  for (int scope = 0; scope < scopes; scope++) {
    m->scope = nn_name("part%d", scope);
    x = with_parameter(m, grow(m, x, 1 + below(g, scopes > 1 || is_large(g) ? 2 : 4)));
  }
  return x;
}

// nn_grad refuses a view that the scalar does not use, so the scalar gets a term that has no gradient.
static nn_tensor gradient_by_any_value(Model *m, nn_tensor scalar) {
  nn_tensor x = m->values.items[below(m->g, m->values.count)];
  return nn_grad(nn_add(scalar, nn_detach(nn_sum(x))), x);
}

// As in a Wasserstein GAN: training differentiates a gradient.
static nn_tensor gradient_penalty(Model *m, nn_tensor y) {
  nn_tensor slope = gradient_by_any_value(m, nn_mean(nn_sin(y)));
  return nn_sum(nn_square(slope));
}

static Model begin_function(Generator *g, const char *name, int64_t rows, bool training) {
  recorder_begin_function(name, (Source){__FILE__, __LINE__, "NN_FUNCTION"});
  g->graph = current_graph();
  if (rows)
    nn_batch(rows);
  return (Model){.g = g, .training = training};
}

static void add_training(Generator *g, int64_t rows, int scopes) {
  Model model = begin_function(g, "train_step", rows, true), *m = &model;
  nn_tensor y = forward(m, scopes), loss = loss_of(m, y);
  if (one_in(g, is_large(g) ? 12 : 6))
    loss = nn_add(loss, gradient_penalty(m, y));
  nn_output("loss", loss);
  if (one_in(g, 3))
    nn_output("value", m->values.items[below(g, m->values.count)]);
  if (one_in(g, 4))
    nn_output("slope", gradient_by_any_value(m, loss));
  train(m, loss, scopes);
  if (one_in(g, 8))
    train_embedding(m, y);
  recorder_end_function();
}

static void add_inference(Generator *g, int64_t rows, int scopes) {
  Model model = begin_function(g, "predict", rows, false);
  nn_tensor y = forward(&model, scopes);
  nn_output("y", y);
  if (rank_of(y) && one_in(g, 2)) {
    nn_output("sample", nn_categorical("sampling", y));
    nn_output("coins", nn_bernoulli("sampling", nn_sigmoid(y)));
  }
  recorder_end_function();
}

Program *random_model(Generator *g, NameList *calls) {
  calls_made = calls;
  int64_t rows = one_in(g, 12) ? 0 : any_row_limit(g);
  int scopes = one_in(g, 8) ? 2 : 1;
  Sampler start = g->sampler;
  recorder_begin();
  add_training(g, rows, scopes);
  if (one_in(g, 4)) {
    g->sampler = start; // the same choices make the same layers
    add_inference(g, rows, scopes);
  }
  return recorder_finish();
}

// The parts of the generator of models. A model's values are f32, and mostly about as large as its inputs.
#ifndef NNCC_TESTS_RANDOM_MODEL_H
#define NNCC_TESTS_RANDOM_MODEL_H

#include "dsl/call.h"
#include "generator.h"

// Every call of the language passes its site, and so is listed.
nn_site_ listed_site(nn_site_ site);
#undef NN_SITE_
#define NN_SITE_(name) listed_site((nn_site_){__FILE__, __LINE__, name})

typedef struct {
  Generator *g;
  bool training;
  const char *scope; // of new variables
  int names;         // given out in this function
  int loop_depth;
  LIST(nn_tensor) values;
} Model;

// Each builds on `x`, and gives it back if it does not apply.
typedef nn_tensor ModelStep(Model *m, nn_tensor x);

ModelStep *any_operation(Generator *g);
ModelStep *any_layer(Generator *g);
ModelStep activation_step, loss_of;
ModelStep model_write_step, cache_step, model_sort_step;
ModelStep loop_step, selection_step, sequence_layer_step;
ModelStep rounding_step, einsum_step, stack_step, pad_step, composite_step;
ModelStep functional_linear_step, functional_norm_step, rotary_step, grouped_attention_step;

// Optimizers for the loss, which depends on parameters in each of so many scopes.
void train(Model *m, nn_tensor loss, int scopes);

void train_embedding(Model *m, nn_tensor x);

// For an option: the number, or now and then a tensor that grows towards it from call to call.
nn_tensor any_setting(Generator *g, double value);

// These go before an optimizer with that name and those .params.
void add_groups(Generator *g, const char *optimizer, const char *params, bool has_betas);
void give_gradients(Generator *g, const char *optimizer, const char *params, nn_tensor loss);

static inline const Shape *shape_at(nn_tensor x) { return &node_as_is(x)->shape; }
static inline int rank_of(nn_tensor x) { return shape_at(x)->rank; }
static inline Dim last_dim_of(nn_tensor x) { return shape_at(x)->dims[rank_of(x) - 1]; }

// The sizes, as the language's calls take them.
const nn_operand_ *sizes_of(const Shape *shape);
#define WITH_SHAPE(call, shape, ...) NN_CALL_(call, __VA_ARGS__ __VA_OPT__(, ) sizes_of(shape))

const char *new_name(Model *m);
nn_tensor new_input(Model *m, nn_type type, const Shape *shape);

// Integers below the limit: an input, or now and then computed.
nn_tensor new_indices(Model *m, const Shape *shape, int64_t limit);

// An earlier value of that shape, or a new leaf.
nn_tensor tensor_like(Model *m, const Shape *shape);

// For a layer that takes tensors: such a value, perhaps computed; and such a vector, or no tensor.
nn_tensor any_weight(Model *m, const Shape *shape);
nn_tensor optional_weight(Model *m, Dim size);

// The same, but it may only broadcast to the shape of `x`.
nn_tensor partner_of(Model *m, nn_tensor x);

#endif

// The model language. A model is ordinary C that nncc runs once, to record the graph that it then compiles.
//
// A call is PyTorch's of the same name, with its argument order, defaults, layouts, initialisation and gradients.
// Options follow the required arguments, by name: nn_mean(x, .dim = 1, .keepdim = true). Each macro shows its
// options' defaults. docs/language.md is the manual. Names that end in an underscore are not for use in a model.
#ifndef NNCC_MODEL_H
#define NNCC_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An immutable value. It belongs to the function, and the loop, that made it. As a union that starts with a number, it
// lets an option such as .weight_decay take either.
typedef union {
  double nn_number_;
  struct {
    double nn_mark_;
    void *nn_node_;
    int64_t nn_function_, nn_body_;
  };
} nn_tensor;

// A size that may depend on those that a call gives.
typedef struct {
  int64_t nn_size_, nn_formula_, nn_function_;
} nn_dim;

// What an LSTM cell carries from one step to the next.
typedef struct {
  nn_tensor h, c;
} nn_lstm_state;

// What nn_named_parameters gives.
typedef struct {
  int count;
  const char *const *names;
  const nn_tensor *values;
} nn_parameters;

// What nn_sort and nn_topk give: the elements in order, and the i32 place that each had.
typedef struct {
  nn_tensor values, indices;
} nn_sorted;

// What a recurrent layer gives: the last layer's h at every step, and each layer's last state. Only an LSTM has a c.
typedef struct {
  nn_tensor output, h, c;
} nn_recurrence;

// What the callback of nn_custom_gradient is given. It sets grad_inputs[i] for each input that has a gradient.
typedef struct {
  nn_tensor output, grad_output;
  const nn_tensor *inputs;
  nn_tensor *grad_inputs;
  const void *context;
} nn_backward;

// The values are negative, so that a size is never taken for one of them.
typedef enum { NN_F32 = -100, NN_F16, NN_BF16, NN_I32, NN_I64, NN_U8, NN_BOOL } nn_type;
typedef enum { NN_MEAN = -200, NN_SUM, NN_NONE, NN_BATCHMEAN } nn_reduction;

#include "model_detail.h"

// Several numbers as one option: .dims = NN_DIMS(0, 2, 3), .stride = NN_DIMS(2, 1)
#define NN_DIMS(...) ((nn_numbers_){{__VA_ARGS__, NN_ABSENT_}, true})

// Functions. A shape is a list of integers and nn_dims; a scalar's is empty.

#define NN_FUNCTION(name) NN_FUNCTION_(#name, __COUNTER__)
#define nn_input(name, type, ...) NN_CALL_(nn_input, NN_PLACE_, name, type, NN_LIST_(__VA_ARGS__))
#define nn_output(name, x) NN_CALL_(nn_output, NN_PLACE_, name, x)

// Sizes

#define nn_batch(max) NN_CALL_(nn_batch, max) // an nn_dim that each call gives, from 1 to max
#define nn_dynamic(name, max) NN_CALL_(nn_dynamic, NN_PLACE_, name, max) // a further one, such as a length
#define nn_dim_mul(a, b) NN_CALL_(nn_dim_mul, NN_OPERAND_(a), NN_OPERAND_(b))
#define nn_dim_add(a, b) NN_CALL_(nn_dim_add, NN_OPERAND_(a), NN_OPERAND_(b)) // a number may be negative
#define nn_dim_of(x, dim) NN_CALL_(nn_dim_of, x, dim)
#define nn_size(x, dim) NN_CALL_(nn_size, x, dim) // an int64_t; an error if it varies

// Variables. Repeating a name shares the variable. In a glob, * crosses dots, commas separate and ! excludes.

#define nn_param(name, initial) NN_CALL_(nn_param, name, initial)
#define nn_state(name, initial) NN_CALL_(nn_state, name, initial)
#define nn_read(name) NN_CALL_(nn_read, name)
#define nn_assign(name, x) NN_CALL_(nn_assign, name, NN_OPERAND_(x))
#define nn_freeze(glob) NN_CALL_(nn_freeze, glob)
#define nn_tie(key, name) NN_CALL_(nn_tie, key, name) // a further key for a variable, as tied weights have
#define nn_ema(scope, of_scope, rate) NN_CALL_(nn_ema, scope, of_scope, rate)
#define nn_optional(glob) NN_CALL_(nn_optional, glob)       // variables that a loaded file may lack
#define nn_ignore_keys(glob) NN_CALL_(nn_ignore_keys, glob) // keys of a loaded file that may name no variable

// Formats a name, as printf does.
#define nn_name(...) NN_CALL_(nn_name, NN_CHECK_SCALARS_(__VA_ARGS__), __VA_ARGS__)

// The parameters so far that match, in the order of their definitions. With .trainable, only those that are not frozen.
#define nn_named_parameters(glob, ...)                                                                                 \
  NN_CALL_WITH_(nn_named_parameters, (glob), parameters, (.trainable = false), NN_ALL_NAMED_(__VA_ARGS__))

// Constants and random numbers. They are f32, but for nn_arange, nn_categorical and nn_constant.

#define nn_zeros(...) NN_CALL_(nn_zeros, NN_LIST_(__VA_ARGS__))
#define nn_ones(...) NN_CALL_(nn_ones, NN_LIST_(__VA_ARGS__))
#define nn_full(value, ...) NN_CALL_(nn_full, value, NN_LIST_(__VA_ARGS__))
#define nn_eye(...) NN_CALL_(nn_eye, NN_LIST_(__VA_ARGS__)) // the rows, and the columns if they differ
#define nn_arange(n) NN_CALL_(nn_arange, NN_OPERAND_(n))
#define nn_constant(data, type, ...) NN_CALL_(nn_constant, NN_DATA_(data), type, NN_LIST_(__VA_ARGS__))
#define nn_randn(stream, ...) NN_CALL_(nn_randn, stream, NN_LIST_(__VA_ARGS__))
#define nn_rand(stream, ...) NN_CALL_(nn_rand, stream, NN_LIST_(__VA_ARGS__))
#define nn_bernoulli(stream, p) NN_CALL_(nn_bernoulli, stream, p) // 1 with each element's probability, or 0
#define nn_categorical(stream, logits) NN_CALL_(nn_categorical, stream, logits) // i32, from the last dimension
#define nn_dropout(stream, x, p, ...)                                                                                  \
  NN_CALL_WITH_(nn_dropout, (stream, x, NN_OPERAND_(p)), dropout, (.training = true), NN_IN_ORDER_(__VA_ARGS__))

// Elementwise. Where there are several operands they broadcast, and a C number or an nn_dim may stand for one.

#define nn_add(a, b) NN_CALL_(nn_add, NN_LIST_(a, b))
#define nn_sub(a, b) NN_CALL_(nn_sub, NN_LIST_(a, b))
#define nn_mul(a, b) NN_CALL_(nn_mul, NN_LIST_(a, b))
#define nn_pow(a, b) NN_CALL_(nn_pow, NN_LIST_(a, b))
#define nn_atan2(y, x) NN_CALL_(nn_atan2, NN_LIST_(y, x))
#define nn_hypot(a, b) NN_CALL_(nn_hypot, NN_LIST_(a, b))
#define nn_logaddexp(a, b) NN_CALL_(nn_logaddexp, NN_LIST_(a, b))
#define nn_lerp(start, end, weight) NN_CALL_(nn_lerp, NN_LIST_(start, end, weight))
#define nn_minimum(a, b) NN_CALL_(nn_minimum, NN_LIST_(a, b))
#define nn_maximum(a, b) NN_CALL_(nn_maximum, NN_LIST_(a, b))
#define nn_eq(a, b) NN_CALL_(nn_eq, NN_LIST_(a, b))
#define nn_ne(a, b) NN_CALL_(nn_ne, NN_LIST_(a, b))
#define nn_lt(a, b) NN_CALL_(nn_lt, NN_LIST_(a, b))
#define nn_le(a, b) NN_CALL_(nn_le, NN_LIST_(a, b))
#define nn_gt(a, b) NN_CALL_(nn_gt, NN_LIST_(a, b))
#define nn_ge(a, b) NN_CALL_(nn_ge, NN_LIST_(a, b))
#define nn_clamp(x, low, high) NN_CALL_(nn_clamp, NN_LIST_(x, low, high))
#define nn_where(condition, a, b) NN_CALL_(nn_where, NN_LIST_(condition, a, b))
#define nn_masked_fill(x, mask, value) NN_CALL_(nn_masked_fill, NN_LIST_(x, mask, value)) // it keeps the type of x

#define nn_logical_and(a, b) NN_CALL_(nn_logical_and, NN_LIST_(a, b))
#define nn_logical_or(a, b) NN_CALL_(nn_logical_or, NN_LIST_(a, b))
#define nn_logical_xor(a, b) NN_CALL_(nn_logical_xor, NN_LIST_(a, b))
#define nn_logical_not(x) NN_CALL_(nn_logical_not, x)

// .rounding_mode may be "floor" or "trunc", which keep integers. A remainder has the sign of b, and fmod that of a.
#define nn_div(a, b, ...)                                                                                              \
  NN_CALL_WITH_(nn_div, (NN_LIST_(a, b)), div, (.rounding_mode = NULL), NN_IN_ORDER_(__VA_ARGS__))
#define nn_floor_divide(a, b) NN_CALL_(nn_floor_divide, NN_LIST_(a, b))
#define nn_remainder(a, b) NN_CALL_(nn_remainder, NN_LIST_(a, b))
#define nn_fmod(a, b) NN_CALL_(nn_fmod, NN_LIST_(a, b))

#define nn_floor(x) NN_CALL_(nn_floor, x)
#define nn_ceil(x) NN_CALL_(nn_ceil, x)
#define nn_trunc(x) NN_CALL_(nn_trunc, x)
#define nn_round(x) NN_CALL_(nn_round, x) // a tie goes to the even number

#define nn_neg(x) NN_CALL_(nn_neg, x)
#define nn_abs(x) NN_CALL_(nn_abs, x)
#define nn_sign(x) NN_CALL_(nn_sign, x)
#define nn_reciprocal(x) NN_CALL_(nn_reciprocal, x)
#define nn_square(x) NN_CALL_(nn_square, x)
#define nn_sqrt(x) NN_CALL_(nn_sqrt, x)
#define nn_rsqrt(x) NN_CALL_(nn_rsqrt, x)
#define nn_exp(x) NN_CALL_(nn_exp, x)
#define nn_exp2(x) NN_CALL_(nn_exp2, x)
#define nn_expm1(x) NN_CALL_(nn_expm1, x)
#define nn_log(x) NN_CALL_(nn_log, x)
#define nn_log2(x) NN_CALL_(nn_log2, x)
#define nn_log10(x) NN_CALL_(nn_log10, x)
#define nn_log1p(x) NN_CALL_(nn_log1p, x)
#define nn_sin(x) NN_CALL_(nn_sin, x)
#define nn_cos(x) NN_CALL_(nn_cos, x)
#define nn_tan(x) NN_CALL_(nn_tan, x)
#define nn_asin(x) NN_CALL_(nn_asin, x)
#define nn_acos(x) NN_CALL_(nn_acos, x)
#define nn_atan(x) NN_CALL_(nn_atan, x)
#define nn_sinh(x) NN_CALL_(nn_sinh, x)
#define nn_cosh(x) NN_CALL_(nn_cosh, x)
#define nn_asinh(x) NN_CALL_(nn_asinh, x)
#define nn_acosh(x) NN_CALL_(nn_acosh, x)
#define nn_atanh(x) NN_CALL_(nn_atanh, x)
#define nn_erf(x) NN_CALL_(nn_erf, x)
#define nn_erfc(x) NN_CALL_(nn_erfc, x)
#define nn_lgamma(x) NN_CALL_(nn_lgamma, x)
#define nn_digamma(x) NN_CALL_(nn_digamma, x)
#define nn_isnan(x) NN_CALL_(nn_isnan, x)
#define nn_isinf(x) NN_CALL_(nn_isinf, x)
#define nn_isfinite(x) NN_CALL_(nn_isfinite, x)
#define nn_cast(x, type) NN_CALL_(nn_cast, x, type)

#define nn_tanh(x) NN_CALL_(nn_tanh, x)
#define nn_sigmoid(x) NN_CALL_(nn_sigmoid, x)
#define nn_relu(x) NN_CALL_(nn_relu, x)
#define nn_leaky_relu(x, slope) NN_CALL_(nn_leaky_relu, x, slope)
#define nn_silu(x) NN_CALL_(nn_silu, x)
#define nn_mish(x) NN_CALL_(nn_mish, x)
#define nn_selu(x) NN_CALL_(nn_selu, x)
#define nn_relu6(x) NN_CALL_(nn_relu6, x)
#define nn_hardswish(x) NN_CALL_(nn_hardswish, x)
#define nn_hardsigmoid(x) NN_CALL_(nn_hardsigmoid, x)
#define nn_logsigmoid(x) NN_CALL_(nn_logsigmoid, x)
#define nn_softsign(x) NN_CALL_(nn_softsign, x)
#define nn_hardtanh(x, min, max) NN_CALL_(nn_hardtanh, x, min, max)
#define nn_elu(x, ...) NN_CALL_WITH_(nn_elu, (x), elu, (.alpha = 1), NN_IN_ORDER_(__VA_ARGS__))
#define nn_celu(x, ...) NN_CALL_WITH_(nn_celu, (x), elu, (.alpha = 1), NN_IN_ORDER_(__VA_ARGS__))
#define nn_glu(x, ...) NN_CALL_WITH_(nn_glu, (x), glu, (.dim = -1), NN_IN_ORDER_(__VA_ARGS__))
#define nn_softplus(x, ...)                                                                                            \
  NN_CALL_WITH_(nn_softplus, (x), softplus, (.beta = 1, .threshold = 20), NN_IN_ORDER_(__VA_ARGS__))
// .approximate may also be "tanh".
#define nn_gelu(x, ...) NN_CALL_WITH_(nn_gelu, (x), gelu, (.approximate = "none"), NN_IN_ORDER_(__VA_ARGS__))

// Reductions, over .dim, over .dims or else over everything; with .keepdim

#define nn_sum(x, ...) NN_CALL_WITH_(nn_sum, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_prod(x, ...) NN_CALL_WITH_(nn_prod, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_mean(x, ...) NN_CALL_WITH_(nn_mean, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_amax(x, ...) NN_CALL_WITH_(nn_amax, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_amin(x, ...) NN_CALL_WITH_(nn_amin, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_any(x, ...) NN_CALL_WITH_(nn_any, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_all(x, ...) NN_CALL_WITH_(nn_all, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_logsumexp(x, ...) NN_CALL_WITH_(nn_logsumexp, (x), reduce, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_argmin(x, ...) NN_CALL_WITH_(nn_argmin, (x), argmax, (.dim = NN_ABSENT_), NN_IN_ORDER_(__VA_ARGS__))
#define nn_argmax(x, ...) NN_CALL_WITH_(nn_argmax, (x), argmax, (.dim = NN_ABSENT_), NN_IN_ORDER_(__VA_ARGS__))
#define nn_var(x, ...)                                                                                                 \
  NN_CALL_WITH_(nn_var, (x), variance, (NN_NO_DIMS_, .correction = 1), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_std(x, ...)                                                                                                 \
  NN_CALL_WITH_(nn_std, (x), variance, (NN_NO_DIMS_, .correction = 1), NN_ONE_UNNAMED_(__VA_ARGS__))

// An nn_sorted, with the first extreme along the dimension. That element gets all of the gradient.
#define nn_max(x, dim, ...) NN_CALL_WITH_(nn_max, (x, dim), extreme, (.keepdim = false), NN_ALL_NAMED_(__VA_ARGS__))
#define nn_min(x, dim, ...) NN_CALL_WITH_(nn_min, (x, dim), extreme, (.keepdim = false), NN_ALL_NAMED_(__VA_ARGS__))

// The order is any number, or an infinity. nn_normalize divides x by its norm, or by .eps if that is larger.
#define nn_vector_norm(x, ...)                                                                                         \
  NN_CALL_WITH_(nn_vector_norm, (x), vector_norm, (.ord = 2, NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_normalize(x, ...)                                                                                           \
  NN_CALL_WITH_(nn_normalize, (x), normalize, (.p = 2, NN_NO_DIMS_, .eps = 1e-12), NN_IN_ORDER_(__VA_ARGS__))

#define nn_cumsum(x, dim) NN_CALL_(nn_cumsum, x, dim)   // i64 for integers and booleans
#define nn_cumprod(x, dim) NN_CALL_(nn_cumprod, x, dim) // the same
#define nn_softmax(x, dim) NN_CALL_(nn_softmax, x, dim)
#define nn_log_softmax(x, dim) NN_CALL_(nn_log_softmax, x, dim)

// y[t] = b[t] + a[t] * y[t - 1], along the first dimension
#define nn_linear_scan(a, b, ...)                                                                                      \
  NN_CALL_WITH_(nn_linear_scan, (NN_LIST_(a, b)), scan, (.reverse = false), NN_IN_ORDER_(__VA_ARGS__))

// Sorting is stable, and NaN counts as the largest value. nn_sort and nn_topk give an nn_sorted.

#define nn_sort(x, ...) NN_CALL_WITH_(nn_sort, (x), sort, (.dim = -1, .descending = false), NN_IN_ORDER_(__VA_ARGS__))
#define nn_argsort(x, ...)                                                                                             \
  NN_CALL_WITH_(nn_argsort, (x), sort, (.dim = -1, .descending = false), NN_IN_ORDER_(__VA_ARGS__))
#define nn_topk(x, k, ...) NN_CALL_WITH_(nn_topk, (x, k), topk, (.dim = -1, .largest = true), NN_IN_ORDER_(__VA_ARGS__))

// Loops, whose code does not grow with the count. The index `t` is an i32 scalar. The variables whose addresses follow
// the count are carried: each iteration finds in them what the one before left, and so does the code after the loop.
//
//   NN_LOOP(t, steps, &h) { h = nn_gru_cell("gru", nn_select(x, 1, t), h); }
//   nn_tensor every_h = nn_history(h, 1);

#define NN_LOOP(t, count, ...) NN_LOOP_("NN_LOOP", t, count, false, __VA_ARGS__)
#define NN_REVERSE_LOOP(t, count, ...) NN_LOOP_("NN_REVERSE_LOOP", t, count, true, __VA_ARGS__) // t runs down to 0

// After a loop: the values that its iterations gave to x, in the order of t, along a new dimension.
#define nn_history(x, dim) NN_CALL_(nn_history, x, dim)

// Shapes

#define nn_reshape(x, ...) NN_CALL_(nn_reshape, x, NN_LIST_(__VA_ARGS__)) // one size may be -1
#define nn_expand(x, ...) NN_CALL_(nn_expand, x, NN_LIST_(__VA_ARGS__))   // -1 keeps a size
#define nn_permute(x, ...) NN_CALL_(nn_permute, x, NN_LIST_(__VA_ARGS__))
#define nn_transpose(x, dim0, dim1) NN_CALL_(nn_transpose, x, dim0, dim1)
#define nn_narrow(x, dim, start, length) NN_CALL_(nn_narrow, x, dim, NN_LIST_(start, length))
#define nn_select(x, dim, index) NN_CALL_(nn_select, x, dim, NN_OPERAND_(index)) // a number or a scalar tensor
#define nn_squeeze(x, ...) NN_CALL_WITH_(nn_squeeze, (x), squeeze, (NN_NO_DIMS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_unsqueeze(x, dim) NN_CALL_(nn_unsqueeze, x, dim)
#define nn_flatten(x, ...)                                                                                             \
  NN_CALL_WITH_(nn_flatten, (x), flatten, (.start_dim = 0, .end_dim = -1), NN_IN_ORDER_(__VA_ARGS__))
#define nn_gather(x, dim, index) NN_CALL_(nn_gather, NN_LIST_(x, index), dim)
#define nn_index_select(x, dim, index) NN_CALL_(nn_index_select, NN_LIST_(x, index), dim)
#define nn_cat(dim, ...) NN_CALL_(nn_cat, dim, (const nn_tensor[]){__VA_ARGS__, NN_NO_TENSOR_})
#define nn_stack(dim, ...) NN_CALL_(nn_stack, dim, (const nn_tensor[]){__VA_ARGS__, NN_NO_TENSOR_})
#define nn_cat_array(dim, tensors, count) NN_CALL_(nn_cat_array, dim, nn_tensors_at_(tensors), count)
#define nn_stack_array(dim, tensors, count) NN_CALL_(nn_stack_array, dim, nn_tensors_at_(tensors), count)

// x[start:end:step] along a dimension. A bound is a number or an nn_dim, and INT64_MAX is the end.
#define nn_slice(x, dim, start, end, ...)                                                                              \
  NN_CALL_WITH_(nn_slice, (x, dim, NN_LIST_(start, end)), slice, (.step = 1), NN_IN_ORDER_(__VA_ARGS__))

// The dimensions and the shifts are each a number, or NN_DIMS. A count is a number or an nn_dim.
#define nn_flip(x, dims) NN_CALL_(nn_flip, x, NN_NUMBERS_(dims))
#define nn_roll(x, shifts, dims) NN_CALL_(nn_roll, x, NN_NUMBERS_(shifts), NN_NUMBERS_(dims))
#define nn_repeat(x, ...) NN_CALL_(nn_repeat, x, NN_LIST_(__VA_ARGS__))
#define nn_repeat_interleave(x, repeats, dim) NN_CALL_(nn_repeat_interleave, x, NN_OPERAND_(repeats), dim)

// Each gives its result along a new last dimension. As Tensor.unfold does, nn_unfold cuts one dimension into windows.
#define nn_unfold(x, dim, size, step) NN_CALL_(nn_unfold, x, dim, size, step)
#define nn_diagonal(x, ...)                                                                                            \
  NN_CALL_WITH_(nn_diagonal, (x), diagonal, (.offset = 0, .dim1 = 0, .dim2 = 1), NN_IN_ORDER_(__VA_ARGS__))

#define nn_tril(x, ...) NN_CALL_WITH_(nn_tril, (x), triangle, (.diagonal = 0), NN_IN_ORDER_(__VA_ARGS__))
#define nn_triu(x, ...) NN_CALL_WITH_(nn_triu, (x), triangle, (.diagonal = 0), NN_IN_ORDER_(__VA_ARGS__))
#define nn_one_hot(x, classes) NN_CALL_(nn_one_hot, x, NN_OPERAND_(classes)) // i64

// The amounts are pairs, from the last dimension backward: NN_DIMS(left, right, top, bottom). A negative one cuts.
// .mode may also be "reflect", "replicate" or "circular".
#define nn_pad(x, amounts, ...)                                                                                        \
  NN_CALL_WITH_(nn_pad, (x, amounts), pad, (.mode = "constant", .value = 0), NN_IN_ORDER_(__VA_ARGS__))

// Writes give x with a part changed. The source may be a number. Of repeated indices in a copy, the last wins.

#define nn_index_copy(x, dim, index, source) NN_CALL_(nn_index_copy, NN_LIST_(x, index, source), dim)
#define nn_index_add(x, dim, index, source, ...)                                                                       \
  NN_CALL_WITH_(nn_index_add, (NN_LIST_(x, index, source), dim), index_add, (.alpha = 1), NN_ALL_NAMED_(__VA_ARGS__))
#define nn_scatter(x, dim, index, source) NN_CALL_(nn_scatter, NN_LIST_(x, index, source), dim)
#define nn_scatter_add(x, dim, index, source) NN_CALL_(nn_scatter_add, NN_LIST_(x, index, source), dim)

// Products and layers. Layer "fc" owns the parameters "fc.weight" and "fc.bias".

#define nn_matmul(a, b) NN_CALL_(nn_matmul, NN_LIST_(a, b))
#define nn_einsum(equation, ...) NN_CALL_(nn_einsum, equation, (const nn_tensor[]){__VA_ARGS__, NN_NO_TENSOR_})
#define nn_linear(name, x, out, ...)                                                                                   \
  NN_CALL_WITH_(nn_linear, (name, x, out), linear, (.nn_width_ = NN_ABSENT_, .bias = true),                            \
                NN_ONE_UNNAMED_(__VA_ARGS__))

// A frozen linear layer, plus alpha / rank times a trained product of that rank. Alpha defaults to the rank.
#define nn_lora_linear(name, x, out, ...)                                                                              \
  NN_CALL_WITH_(nn_lora_linear, (name, x, out), lora, (.rank = 8, .alpha = NN_ABSENT_, .bias = true),                  \
                NN_ALL_NAMED_(__VA_ARGS__))

// The kernel, .stride, .padding, .output_padding and .dilation are each a number, or one for each dimension, as in
// NN_DIMS(height, width).
#define nn_conv1d(name, x, channels, kernel, ...)                                                                      \
  NN_CALL_WITH_(nn_conv1d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),                       \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_conv2d(name, x, channels, kernel, ...)                                                                      \
  NN_CALL_WITH_(nn_conv2d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),                       \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_conv3d(name, x, channels, kernel, ...)                                                                      \
  NN_CALL_WITH_(nn_conv3d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),                       \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_conv_transpose1d(name, x, channels, kernel, ...)                                                            \
  NN_CALL_WITH_(nn_conv_transpose1d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),             \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_conv_transpose2d(name, x, channels, kernel, ...)                                                            \
  NN_CALL_WITH_(nn_conv_transpose2d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),             \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_conv_transpose3d(name, x, channels, kernel, ...)                                                            \
  NN_CALL_WITH_(nn_conv_transpose3d, (name, x, channels), conv, (.nn_kernel_ = kernel, NN_CONV_DEFAULTS_),             \
                NN_ALL_NAMED_(__VA_ARGS__))
#define NN_CONV_DEFAULTS_ NN_WINDOW_DEFAULTS_, .bias = true
#define NN_WINDOW_DEFAULTS_ .stride = 1, .padding = 0, .output_padding = 0, .dilation = 1, .groups = 1

// A pool's .stride defaults to its kernel.
#define nn_max_pool1d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_max_pool1d, (x), max_pool, (.nn_kernel_ = kernel, NN_MAX_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_max_pool2d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_max_pool2d, (x), max_pool, (.nn_kernel_ = kernel, NN_MAX_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_max_pool3d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_max_pool3d, (x), max_pool, (.nn_kernel_ = kernel, NN_MAX_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_avg_pool1d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_avg_pool1d, (x), avg_pool, (.nn_kernel_ = kernel, NN_AVG_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_avg_pool2d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_avg_pool2d, (x), avg_pool, (.nn_kernel_ = kernel, NN_AVG_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_avg_pool3d(x, kernel, ...)                                                                                  \
  NN_CALL_WITH_(nn_avg_pool3d, (x), avg_pool, (.nn_kernel_ = kernel, NN_AVG_POOL_DEFAULTS_),                           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define NN_MAX_POOL_DEFAULTS_ .stride = NN_ABSENT_, .padding = 0, .dilation = 1, .ceil_mode = false
#define NN_AVG_POOL_DEFAULTS_ .stride = NN_ABSENT_, .padding = 0, .ceil_mode = false, .count_include_pad = true

// The output's size is a number, or one for each dimension.
#define nn_adaptive_avg_pool1d(x, size) NN_CALL_(nn_adaptive_avg_pool1d, x, NN_NUMBERS_(size))
#define nn_adaptive_avg_pool2d(x, size) NN_CALL_(nn_adaptive_avg_pool2d, x, NN_NUMBERS_(size))
#define nn_adaptive_avg_pool3d(x, size) NN_CALL_(nn_adaptive_avg_pool3d, x, NN_NUMBERS_(size))
#define nn_adaptive_max_pool1d(x, size) NN_CALL_(nn_adaptive_max_pool1d, x, NN_NUMBERS_(size))
#define nn_adaptive_max_pool2d(x, size) NN_CALL_(nn_adaptive_max_pool2d, x, NN_NUMBERS_(size))
#define nn_adaptive_max_pool3d(x, size) NN_CALL_(nn_adaptive_max_pool3d, x, NN_NUMBERS_(size))

// Resizes the dimensions after the batch and the channels, to .size or by .scale_factor. .mode may also be
// "nearest-exact", or with .align_corners: "linear" for one of them, "bilinear" or "bicubic" for two, and "trilinear".
#define nn_interpolate(x, ...)                                                                                         \
  NN_CALL_WITH_(nn_interpolate, (x), interpolate, (.size = NN_ABSENT_, .scale_factor = NN_ABSENT_, .mode = "nearest"), \
                NN_ONE_UNNAMED_(__VA_ARGS__))

// Reads an image or a volume at the grid's places, (x, y) or (x, y, z) from -1 to 1. .mode may also be "nearest" or
// "bicubic", and .padding_mode "border" or "reflection".
#define nn_grid_sample(x, grid, ...)                                                                                   \
  NN_CALL_WITH_(nn_grid_sample, (NN_LIST_(x, grid)), grid_sample,                                                      \
                (.mode = "bilinear", .padding_mode = "zeros", .align_corners = false), NN_IN_ORDER_(__VA_ARGS__))

// From [channels * factor * factor, height, width] to [channels, height * factor, width * factor], and back.
#define nn_pixel_shuffle(x, factor) NN_CALL_(nn_pixel_shuffle, x, factor)
#define nn_pixel_unshuffle(x, factor) NN_CALL_(nn_pixel_unshuffle, x, factor)

#define nn_embedding(name, ids, count, width, ...)                                                                     \
  NN_CALL_WITH_(nn_embedding, (name, ids, count, width), embedding, (.padding_idx = NN_ABSENT_),                       \
                NN_ONE_UNNAMED_(__VA_ARGS__))

// The layer owns "weight": one slope, or one for each channel.
#define nn_prelu(name, x, ...)                                                                                         \
  NN_CALL_WITH_(nn_prelu, (name, x), prelu, (.num_parameters = 1, .init = 0.25), NN_IN_ORDER_(__VA_ARGS__))

// These two normalise the last dimension, or as many of the last as .normalized_shape has sizes.
#define nn_layer_norm(name, x, ...)                                                                                    \
  NN_CALL_WITH_(nn_layer_norm, (name, x), layer_norm, (NN_NORM_DEFAULTS_, .eps = 1e-5, .bias = true),                  \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_rms_norm(name, x, ...)                                                                                      \
  NN_CALL_WITH_(nn_rms_norm, (name, x), rms_norm, (NN_NORM_DEFAULTS_, .eps = 0x1p-23), NN_ALL_NAMED_(__VA_ARGS__))
#define NN_NORM_DEFAULTS_ .normalized_shape = NN_ABSENT_, .elementwise_affine = true

// Normalises each group of an example's channels.
#define nn_group_norm(name, x, groups, ...)                                                                            \
  NN_CALL_WITH_(nn_group_norm, (name, x, groups), group_norm, (.eps = 1e-5, .affine = true), NN_ALL_NAMED_(__VA_ARGS__))

// .training must be given. The layer also owns running_mean, running_var and num_batches_tracked.
#define nn_batch_norm(name, x, ...)                                                                                    \
  NN_CALL_WITH_(nn_batch_norm, (name, x), batch_norm, (NN_BATCH_NORM_DEFAULTS_), NN_ALL_NAMED_(__VA_ARGS__))
#define NN_BATCH_NORM_DEFAULTS_                                                                                        \
  .training = NN_ABSENT_, .eps = 1e-5, .momentum = 0.1, .affine = true, .track_running_stats = true

// .attn_mask is true where a key may be seen, or is added to the scores. .scale defaults to 1 / sqrt(q's width).
// A .dropout_p draws from .stream. With .enable_gqa, groups of query heads share a head of keys and values.
#define nn_scaled_dot_product_attention(q, k, v, ...)                                                                  \
  NN_CALL_WITH_(nn_scaled_dot_product_attention, (NN_LIST_(q, k, v)), attention, (NN_ATTENTION_DEFAULTS_),             \
                NN_IN_ORDER_(__VA_ARGS__))
#define NN_ATTENTION_DEFAULTS_ .attn_mask = NN_NO_TENSOR_, .dropout_p = 0, .is_causal = false, .scale = NN_ABSENT_

// Turns each pair of x's features by its position times its frequency. The positions broadcast to x's shape without the
// features. Of the first .rotary_dim features, pair i is (i, i + half), or if .interleaved (2i, 2i + 1). Its frequency
// is .base ^ (-i / half), with a base of 10000 by default, or else .inv_freq[i].
#define nn_rotary_embedding(x, positions, ...)                                                                         \
  NN_CALL_WITH_(nn_rotary_embedding, (NN_LIST_(x, positions)), rotary, (NN_ROTARY_DEFAULTS_),                          \
                NN_ALL_NAMED_(__VA_ARGS__))
#define NN_ROTARY_DEFAULTS_                                                                                            \
  .base = NN_ABSENT_, .interleaved = false, .rotary_dim = NN_ABSENT_, .inv_freq = NN_NO_TENSOR_

// One step, as wide as h. A cell owns weight_ih, weight_hh, bias_ih and bias_hh. nn_lstm_cell gives an nn_lstm_state.
// .nonlinearity may also be "relu".
#define nn_rnn_cell(name, x, h, ...)                                                                                   \
  NN_CALL_WITH_(nn_rnn_cell, (name, NN_LIST_(x, h)), rnn_cell, (.bias = true, .nonlinearity = "tanh"),                 \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_gru_cell(name, x, h, ...)                                                                                   \
  NN_CALL_WITH_(nn_gru_cell, (name, NN_LIST_(x, h)), cell, (.bias = true), NN_ALL_NAMED_(__VA_ARGS__))
#define nn_lstm_cell(name, x, h, c, ...)                                                                               \
  NN_CALL_WITH_(nn_lstm_cell, (name, NN_LIST_(x, h, c)), cell, (.bias = true), NN_ALL_NAMED_(__VA_ARGS__))

// Whole sequences: x is [steps, batch, features], or has the batch first. .h and .c are the first states, and .lengths
// has each row's number of steps. They give an nn_recurrence.
#define nn_rnn(name, x, width, ...)                                                                                    \
  NN_CALL_WITH_(nn_rnn, (name, x, width), recurrent, (NN_RECURRENT_DEFAULTS_, .nonlinearity = "tanh"),                 \
                NN_ALL_NAMED_(__VA_ARGS__))
#define nn_gru(name, x, width, ...)                                                                                    \
  NN_CALL_WITH_(nn_gru, (name, x, width), recurrent, (NN_RECURRENT_DEFAULTS_), NN_ALL_NAMED_(__VA_ARGS__))
#define nn_lstm(name, x, width, ...)                                                                                   \
  NN_CALL_WITH_(nn_lstm, (name, x, width), recurrent, (NN_RECURRENT_DEFAULTS_), NN_ALL_NAMED_(__VA_ARGS__))
#define NN_RECURRENT_DEFAULTS_                                                                                         \
  .num_layers = 1, .bias = true, .batch_first = false, .dropout = 0, .training = true, .bidirectional = false,         \
  .h = NN_NO_TENSOR_, .c = NN_NO_TENSOR_, .lengths = NN_NO_TENSOR_

// The same layers with tensors for weights, as in torch.nn.functional. They own no variables. An optional weight or
// bias may follow without its name.

#define nn_functional_linear(x, weight, ...)                                                                           \
  NN_CALL_WITH_(nn_functional_linear, (NN_LIST_(x, weight)), functional_linear, (.bias = NN_NO_TENSOR_),               \
                NN_IN_ORDER_(__VA_ARGS__))
#define nn_functional_prelu(x, weight) NN_CALL_(nn_functional_prelu, NN_LIST_(x, weight))
#define nn_functional_embedding(ids, weight, ...)                                                                      \
  NN_CALL_WITH_(nn_functional_embedding, (NN_LIST_(ids, weight)), functional_embedding, (.padding_idx = NN_ABSENT_),   \
                NN_ONE_UNNAMED_(__VA_ARGS__))

#define nn_functional_conv1d(x, weight, ...)                                                                           \
  NN_CALL_WITH_(nn_functional_conv1d, (NN_LIST_(x, weight)), functional_conv,                                          \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_functional_conv2d(x, weight, ...)                                                                           \
  NN_CALL_WITH_(nn_functional_conv2d, (NN_LIST_(x, weight)), functional_conv,                                          \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_functional_conv3d(x, weight, ...)                                                                           \
  NN_CALL_WITH_(nn_functional_conv3d, (NN_LIST_(x, weight)), functional_conv,                                          \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_functional_conv_transpose1d(x, weight, ...)                                                                 \
  NN_CALL_WITH_(nn_functional_conv_transpose1d, (NN_LIST_(x, weight)), functional_conv,                                \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_functional_conv_transpose2d(x, weight, ...)                                                                 \
  NN_CALL_WITH_(nn_functional_conv_transpose2d, (NN_LIST_(x, weight)), functional_conv,                                \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_functional_conv_transpose3d(x, weight, ...)                                                                 \
  NN_CALL_WITH_(nn_functional_conv_transpose3d, (NN_LIST_(x, weight)), functional_conv,                                \
                (.bias = NN_NO_TENSOR_, NN_WINDOW_DEFAULTS_), NN_ONE_UNNAMED_(__VA_ARGS__))

// .normalized_shape defaults to the shape of the weight or the bias, or else to the last dimension.
#define nn_functional_layer_norm(x, ...)                                                                               \
  NN_CALL_WITH_(nn_functional_layer_norm, (x), functional_layer_norm,                                                  \
                (NN_NO_AFFINE_, .eps = 1e-5, .normalized_shape = NN_ABSENT_), NN_IN_ORDER_(__VA_ARGS__))
#define nn_functional_rms_norm(x, ...)                                                                                 \
  NN_CALL_WITH_(nn_functional_rms_norm, (x), functional_rms_norm,                                                      \
                (.weight = NN_NO_TENSOR_, .eps = 0x1p-23, .normalized_shape = NN_ABSENT_), NN_IN_ORDER_(__VA_ARGS__))
#define nn_functional_group_norm(x, groups, ...)                                                                       \
  NN_CALL_WITH_(nn_functional_group_norm, (x, groups), functional_group_norm, (NN_NO_AFFINE_, .eps = 1e-5),            \
                NN_IN_ORDER_(__VA_ARGS__))

// In training the running statistics are optional. They must then come from nn_state or nn_read, and are updated.
#define nn_functional_batch_norm(x, ...)                                                                               \
  NN_CALL_WITH_(nn_functional_batch_norm, (x), functional_batch_norm,                                                  \
                (.running_mean = NN_NO_TENSOR_, .running_var = NN_NO_TENSOR_, NN_NO_AFFINE_, .training = false,        \
                 .momentum = 0.1, .eps = 1e-5),                                                                        \
                NN_IN_ORDER_(__VA_ARGS__))
#define NN_NO_AFFINE_ .weight = NN_NO_TENSOR_, .bias = NN_NO_TENSOR_

// Losses, with .reduction = NN_MEAN, NN_SUM or NN_NONE. A target may be a number.

#define nn_mse_loss(x, target, ...)                                                                                    \
  NN_CALL_WITH_(nn_mse_loss, (NN_LIST_(x, target)), loss, (.reduction = NN_MEAN), NN_IN_ORDER_(__VA_ARGS__))
#define nn_l1_loss(x, target, ...)                                                                                     \
  NN_CALL_WITH_(nn_l1_loss, (NN_LIST_(x, target)), loss, (.reduction = NN_MEAN), NN_IN_ORDER_(__VA_ARGS__))
#define nn_huber_loss(x, target, ...)                                                                                  \
  NN_CALL_WITH_(nn_huber_loss, (NN_LIST_(x, target)), huber, (.reduction = NN_MEAN, .delta = 1),                       \
                NN_IN_ORDER_(__VA_ARGS__))
#define nn_smooth_l1_loss(x, target, ...)                                                                              \
  NN_CALL_WITH_(nn_smooth_l1_loss, (NN_LIST_(x, target)), smooth_l1, (.reduction = NN_MEAN, .beta = 1),                \
                NN_IN_ORDER_(__VA_ARGS__))
#define nn_binary_cross_entropy(probabilities, target, ...)                                                            \
  NN_CALL_WITH_(nn_binary_cross_entropy, (NN_LIST_(probabilities, target)), weighted_loss,                             \
                (.weight = NN_NO_TENSOR_, .reduction = NN_MEAN), NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_bce_with_logits(logits, target, ...)                                                                        \
  NN_CALL_WITH_(nn_bce_with_logits, (NN_LIST_(logits, target)), bce,                                                   \
                (.weight = NN_NO_TENSOR_, .reduction = NN_MEAN, .pos_weight = NN_NO_TENSOR_),                          \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_cross_entropy(logits, target, ...)                                                                          \
  NN_CALL_WITH_(nn_cross_entropy, (NN_LIST_(logits, target)), cross_entropy,                                           \
                (.weight = NN_NO_TENSOR_, .ignore_index = -100, .reduction = NN_MEAN, .label_smoothing = 0),           \
                NN_ONE_UNNAMED_(__VA_ARGS__))
#define nn_nll_loss(log_probabilities, target, ...)                                                                    \
  NN_CALL_WITH_(nn_nll_loss, (NN_LIST_(log_probabilities, target)), nll,                                               \
                (.weight = NN_NO_TENSOR_, .ignore_index = -100, .reduction = NN_MEAN), NN_ONE_UNNAMED_(__VA_ARGS__))

// .reduction may also be NN_BATCHMEAN, the sum over the size of the first dimension, which is the divergence proper.
#define nn_kl_div(log_probabilities, target, ...)                                                                      \
  NN_CALL_WITH_(nn_kl_div, (NN_LIST_(log_probabilities, target)), kl_div, (.reduction = NN_MEAN, .log_target = false), \
                NN_IN_ORDER_(__VA_ARGS__))

// Gradients

#define nn_grad(scalar, x) NN_CALL_(nn_grad, NN_LIST_(scalar, x))
#define nn_detach(x) NN_CALL_(nn_detach, x)

// An array with a gradient for each of an nn_parameters, from one backward pass. If they are meant for an optimizer,
// name it as .optimizer, so that the pass has its loss scale.
#define nn_grads(scalar, parameters, ...)                                                                              \
  NN_CALL_WITH_(nn_grads, (scalar, parameters), grads, (.optimizer = NULL), NN_ALL_NAMED_(__VA_ARGS__))

// The next optimizer that trains the parameter takes this in place of the gradient of its loss.
#define nn_set_grad(name, gradient) NN_CALL_(nn_set_grad, name, gradient)

// The value, with the gradient that `void backward(nn_backward)` builds for the inputs, which come last. The callback
// runs once, before this call returns, so the context may be a local variable; or NULL.
#define nn_custom_gradient(value, backward, context, ...)                                                              \
  NN_CALL_(nn_custom_gradient, value, backward, context, (const nn_tensor[]){__VA_ARGS__, NN_NO_TENSOR_})

// Optimizers differentiate the loss and update the parameters. Optimizer "opt" owns "opt.lr", "opt.step" and its
// moments. Each takes .lr (by default 1e-3, and 1e-2 for RMSprop), .weight_decay, .maximize, and:
//   .params     a glob; by default, every parameter that a gradient reaches
//   .clip_norm  a bound on the norm of all the gradients together
//   .lr_scale   a number or a scalar tensor that multiplies the learning rate
//   .no_decay   a glob of the parameters that weight decay leaves alone
//   .accumulate update once in so many calls, as one call on all their rows would
// .lr, .weight_decay, .momentum, .beta1, .beta2 and .alpha are each a scalar tensor, or a number that becomes a
// variable such as "opt.beta1".

#define nn_sgd(name, loss, ...)                                                                                        \
  NN_OPTIMIZER_(nn_sgd, name, loss, sgd, (.momentum = 0, .dampening = 0, .nesterov = false), __VA_ARGS__)
#define nn_adam(name, loss, ...)                                                                                       \
  NN_OPTIMIZER_(nn_adam, name, loss, adam, (.beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8, .amsgrad = false), __VA_ARGS__)
#define nn_adamw(name, loss, ...)                                                                                      \
  NN_OPTIMIZER_(nn_adamw, name, loss, adam,                                                                            \
                (.beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8, .weight_decay = 0.01, .amsgrad = false), __VA_ARGS__)
// For embeddings: only the rows that were looked up change. It has no .weight_decay or .accumulate.
#define nn_sparse_adam(name, loss, ...)                                                                                \
  NN_OPTIMIZER_(nn_sparse_adam, name, loss, sparse_adam, (.beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8), __VA_ARGS__)
#define nn_rmsprop(name, loss, ...)                                                                                    \
  NN_OPTIMIZER_(nn_rmsprop, name, loss, rmsprop, (.alpha = 0.99, .eps = 1e-8, .momentum = 0, .centered = false),       \
                __VA_ARGS__)

// Gives the parameters that match options of their own: any of the optimizer's but .params, .clip_norm, .no_decay and
// .accumulate. It goes before the optimizer. The variables of group "head" are "opt.groups.head.lr" and so on.
#define nn_param_group(optimizer, name, glob, ...)                                                                     \
  NN_CALL_WITH_(nn_param_group, (optimizer, name, glob), group, (NN_GROUP_DEFAULTS_), NN_ALL_NAMED_(__VA_ARGS__))

// Schedules: factors for .lr_scale, from a count of steps such as nn_read("opt.step").

// (step + 1) / steps, and then 1
#define nn_warmup(step, steps) NN_CALL_(nn_warmup, step, steps)

// 1 up to step 0, half a cosine down to .end_factor at `steps`, and that from then on
#define nn_cosine_decay(step, steps, ...)                                                                              \
  NN_CALL_WITH_(nn_cosine_decay, (step, steps), cosine_decay, (.end_factor = 0), NN_ALL_NAMED_(__VA_ARGS__))

// Mixed precision. From here on, products and convolutions take operands of this type and accumulate in f32, and each
// optimizer whose loss depends on them scales it. .init_scale is 65536 for NN_F16 and 1 for NN_BF16, and only NN_F16
// is .dynamic, unless they are given. A preset goes first among the options.

#define nn_mixed_precision(type, ...)                                                                                  \
  NN_CALL_WITH_(nn_mixed_precision, (type), precision, (NN_PRECISION_DEFAULTS_), NN_ALL_NAMED_(__VA_ARGS__))
#define NN_PRECISION_DEFAULTS_                                                                                         \
  .init_scale = NN_ABSENT_, .growth_factor = 2, .backoff_factor = 0.5, .growth_interval = 2000, .dynamic = NN_ABSENT_, \
  .min_scale = 1e-4, .max_scale = 1e6, .grad_dtype = NN_F32, .count_underflows = false

#define NN_AMP_CONSERVATIVE                                                                                            \
  .init_scale = 4096, .growth_factor = 1.5, .backoff_factor = 0.75, .growth_interval = 5000, .dynamic = true
#define NN_AMP_AGGRESSIVE                                                                                              \
  .init_scale = 131072, .growth_factor = 2.5, .backoff_factor = 0.25, .growth_interval = 1000, .dynamic = true

#endif

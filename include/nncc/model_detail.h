// What the macros of <nncc/model.h> expand to. None of it is public: any of it may change in any release.
//
// A macro expands each argument once, so that nested calls grow in proportion to their text, and passes its own
// file, line and name to the function of that name with an underscore added.
#ifndef NNCC_MODEL_DETAIL_H
#define NNCC_MODEL_DETAIL_H

#ifndef NNCC_MODEL_H
#error "include <nncc/model.h> instead"
#endif

typedef struct {
  const char *file;
  int line;
  const char *call;
} nn_site_;

#define NN_SITE_(name) ((nn_site_){__FILE__, __LINE__, name})
#define NN_CALL_(name, ...) name##_(NN_SITE_(#name), __VA_ARGS__)

// A struct among printf's arguments is no error to C, but one in an array of bool is.
// clang-format off
#define NN_CHECK_SCALARS_(...)                                                                                         \
  (__extension__({                                                                                                     \
    _Pragma("GCC diagnostic push")                                                                                     \
    _Pragma("GCC diagnostic ignored \"-Waddress\"")                                                                    \
    size_t nn_bytes_ = sizeof((bool[]){0, __VA_ARGS__});                                                               \
    _Pragma("GCC diagnostic pop")                                                                                      \
    nn_bytes_;                                                                                                         \
  }))
// clang-format on

// Where a call stands in the source, whatever the order in which C runs it.
typedef struct {
  const char *unit;
  int counter;
} nn_place_;

#define NN_PLACE_ ((nn_place_){__BASE_FILE__, __COUNTER__})

#define NN_FUNCTION_(name, counter) NN_NUMBERED_FUNCTION_(name, counter)
#define NN_NUMBERED_FUNCTION_(name, counter)                                                                           \
  static void nn_function_##counter(void);                                                                             \
  __attribute__((constructor)) static void nn_announce_##counter(void) {                                               \
    nn_announce_(NN_SITE_("NN_FUNCTION"), NN_PLACE_, name, nn_function_##counter);                                     \
  }                                                                                                                    \
  static void nn_function_##counter(void)

#define NN_LOOP_(call, t, count, reverse, ...)                                                                         \
  for (__attribute__((cleanup(nn_leave_loop_))) nn_tensor t = nn_begin_loop_(                                          \
           NN_SITE_(call), NN_OPERAND_(count), reverse, (nn_tensor *const[]){__VA_ARGS__ __VA_OPT__(, ) NULL});        \
       nn_continue_loop_(&(t));)

// Operands: a tensor, an nn_dim or a C number

typedef struct {
  enum { NN_IS_END_, NN_IS_TENSOR_, NN_IS_DIM_, NN_IS_INTEGER_, NN_IS_REAL_ } kind;
  union {
    nn_tensor tensor;
    nn_dim dim;
    int64_t integer;
    double real;
  };
} nn_operand_;

static inline nn_operand_ nn_of_tensor_(nn_tensor x) { return (nn_operand_){.kind = NN_IS_TENSOR_, .tensor = x}; }
static inline nn_operand_ nn_of_dim_(nn_dim x) { return (nn_operand_){.kind = NN_IS_DIM_, .dim = x}; }
static inline nn_operand_ nn_of_integer_(int64_t x) { return (nn_operand_){.kind = NN_IS_INTEGER_, .integer = x}; }
static inline nn_operand_ nn_of_real_(double x) { return (nn_operand_){.kind = NN_IS_REAL_, .real = x}; }

#define NN_OPERAND_(x)                                                                                                 \
  (__extension__({                                                                                                     \
    __auto_type nn_value_ = (x);                                                                                       \
    _Generic(nn_value_,                                                                                                \
        nn_tensor: nn_of_tensor_,                                                                                      \
        nn_dim: nn_of_dim_,                                                                                            \
        float: nn_of_real_,                                                                                            \
        double: nn_of_real_,                                                                                           \
        long double: nn_of_real_,                                                                                      \
        default: nn_of_integer_)(nn_value_);                                                                           \
  }))

// A list ends in NN_IS_END_. gcc and clang both fill an array from left to right, though they differ on arguments.
// Nine items are one more than any call accepts, which is enough for it to report the excess.
#define NN_LIST_(...) ((const nn_operand_[]){__VA_OPT__(NN_ITEM1_(__VA_ARGS__)){.kind = NN_IS_END_}})
#define NN_ITEM1_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM2_(__VA_ARGS__))
#define NN_ITEM2_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM3_(__VA_ARGS__))
#define NN_ITEM3_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM4_(__VA_ARGS__))
#define NN_ITEM4_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM5_(__VA_ARGS__))
#define NN_ITEM5_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM6_(__VA_ARGS__))
#define NN_ITEM6_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM7_(__VA_ARGS__))
#define NN_ITEM7_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM8_(__VA_ARGS__))
#define NN_ITEM8_(x, ...) NN_OPERAND_(x), __VA_OPT__(NN_ITEM9_(__VA_ARGS__))
#define NN_ITEM9_(x, ...) NN_OPERAND_(x),

// A C array, with what the C compiler knows of it. Only the first use of the argument is evaluated.
typedef struct {
  enum { NN_UNTYPED_, NN_UNSIGNED_, NN_SIGNED_, NN_REALS_, NN_POINTERS_ } kind;
  int bytes;
} nn_element_;

typedef struct {
  const void *elements;
  size_t bytes; // SIZE_MAX if unknown
  nn_element_ element;
} nn_data_;

#if __has_builtin(__builtin_dynamic_object_size)
#define NN_OBJECT_SIZE_ __builtin_dynamic_object_size
#else
#define NN_OBJECT_SIZE_ __builtin_object_size
#endif

// A C compiler follows a pointer to its object only when it optimises, so nncc has it do so.
__attribute__((always_inline)) static inline nn_data_ nn_data_at_(const void *elements, nn_element_ element) {
  return (nn_data_){elements, NN_OBJECT_SIZE_(elements, 0), element};
}

typedef struct {
  const nn_tensor *items;
  size_t bytes; // SIZE_MAX if unknown
} nn_tensors_;

__attribute__((always_inline)) static inline nn_tensors_ nn_tensors_at_(const nn_tensor *items) {
  return (nn_tensors_){items, NN_OBJECT_SIZE_(items, 0)};
}

// From a pointer to an array, one to its element. Any other pointer keeps its type.
#define NN_INNER_(pointer)                                                                                             \
  __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(*(pointer)), __typeof__((void)0, *(pointer))),         \
                        (pointer), *(pointer))

// The kind goes by __builtin_classify_type: 1 to 4 are integers, 5 is a pointer, and 8 is a floating-point number.
// clang-format off
#define NN_ELEMENT_OF_(data)                                                                                           \
  (__extension__({                                                                                                     \
    __typeof__((void)0, (data)) nn_given_ = {0};                                                                       \
    (void)sizeof(nn_data_at_(nn_given_, (nn_element_){0})); /* the first error, if it is no pointer */                 \
    __auto_type nn_1_ = _Generic(nn_given_, void *: (nn_data_ *)0, const void *: (nn_data_ *)0, default: nn_given_);   \
    __typeof__((void)0, NN_INNER_(NN_INNER_(nn_1_))) nn_3_ = 0;                                                        \
    __typeof__((void)0, NN_INNER_(NN_INNER_(nn_3_))) nn_5_ = 0;                                                        \
    __typeof__((void)0, NN_INNER_(NN_INNER_(NN_INNER_(nn_5_)))) nn_8_ = 0;                                             \
    enum { nn_class_ = __builtin_classify_type(*nn_8_) };                                                              \
    (nn_element_){nn_class_ == 8 ? NN_REALS_ : nn_class_ == 5 ? NN_POINTERS_ : nn_class_ > 4 ? NN_UNTYPED_ :           \
                  _Generic(*nn_8_, signed char: NN_SIGNED_, short: NN_SIGNED_, int: NN_SIGNED_, long: NN_SIGNED_,      \
                           long long: NN_SIGNED_, default: NN_UNSIGNED_),                                              \
                  (int)sizeof(*nn_8_)};                                                                                \
  }))
// clang-format on
#define NN_DATA_(data) nn_data_at_(data, NN_ELEMENT_OF_(data))

// Options: a struct in which the caller's designators override the defaults. C gives a value without a name to the
// member after the one that was set last, so a designator of ours before each option steers it: to the first option
// where that may go without its name, and otherwise to nn_unnamed_, which is an error.

#define NN_ABSENT_ INT64_MIN
#define NN_NO_DIMS_ .dim = NN_ABSENT_, .dims = NN_ABSENT_

// A number initializes the first member of an nn_tensor alone. A real tensor has this mark there.
#define NN_TENSOR_MARK_ (-0x1p62)
#define NN_NO_TENSOR_ ((nn_tensor){.nn_mark_ = NN_ABSENT_, .nn_function_ = NN_ABSENT_})

// True or false. A bool would take any pointer as true, and so the string "false". No other member has this type, so
// a message of the C compiler tells that a flag was wanted.
typedef unsigned long long nn_flag_;

// A plain number initializes the first value alone. After NN_DIMS, `listed` is set and NN_ABSENT_ ends the values.
typedef struct {
  int64_t values[9];
  bool listed;
} nn_numbers_;

static inline nn_numbers_ nn_of_numbers_(nn_numbers_ x) { return x; }
static inline nn_numbers_ nn_of_number_(int64_t x) { return (nn_numbers_){{x}, false}; }

// The same for an argument that is no option.
#define NN_NUMBERS_(x)                                                                                                 \
  (__extension__({                                                                                                     \
    __auto_type nn_value_ = (x);                                                                                       \
    _Generic(nn_value_, nn_numbers_: nn_of_numbers_, default: nn_of_number_)(nn_value_);                               \
  }))

#ifdef __clang__
#define NN_ALLOW_OVERRIDES_ _Pragma("GCC diagnostic ignored \"-Winitializer-overrides\"")
#else
#define NN_ALLOW_OVERRIDES_                                                                                            \
  _Pragma("GCC diagnostic ignored \"-Woverride-init\"")                                                                \
      _Pragma("GCC diagnostic ignored \"-Woverride-init-side-effects\"")
#endif

// Without the copy, gcc blames the braces that `.stride = 2` leaves out on an initializer around the call.
// clang-format off
#define NN_UNWRAP_(...) __VA_ARGS__
#define NN_CALL_WITH_(call, arguments, kind, defaults, ...)                                                            \
  call##_(NN_SITE_(#call), NN_UNWRAP_ arguments, __extension__({                                                       \
    _Pragma("GCC diagnostic push")                                                                                     \
    _Pragma("GCC diagnostic ignored \"-Wmissing-braces\"")                                                             \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                                                 \
    NN_ALLOW_OVERRIDES_                                                                                                \
    nn_##kind##_options_ nn_options_ = {NN_UNWRAP_ defaults, NN_STEER_, NN_ABSENT_, __VA_ARGS__};                      \
    _Pragma("GCC diagnostic pop")                                                                                      \
    nn_check_named_(NN_SITE_(#call), nn_options_.nn_excess_, &nn_options_.nn_unnamed_);                                \
    __auto_type nn_copy_ = nn_options_;                                                                                \
    nn_copy_;                                                                                                          \
  }))

// Names are optional where each place means what it does in PyTorch, and nothing else could be meant. After a
// dimension a second one could be, and in a layer the input's width, which PyTorch takes, shifts every place.
#define NN_IN_ORDER_(...) .nn_first_ = 0, __VA_ARGS__
#define NN_ONE_UNNAMED_(...) __VA_OPT__(NN_FIRST_UNNAMED_(__VA_ARGS__))
#define NN_ALL_NAMED_(...) __VA_OPT__(NN_NAMED1_(__VA_ARGS__))

#define NN_STEER_ .nn_excess_ = NN_ABSENT_
#define NN_FIRST_UNNAMED_(x, ...) .nn_first_ = 0, x, __VA_OPT__(NN_NAMED1_(__VA_ARGS__))
#define NN_NAMED1_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED2_(__VA_ARGS__))
#define NN_NAMED2_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED3_(__VA_ARGS__))
#define NN_NAMED3_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED4_(__VA_ARGS__))
#define NN_NAMED4_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED5_(__VA_ARGS__))
#define NN_NAMED5_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED6_(__VA_ARGS__))
#define NN_NAMED6_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED7_(__VA_ARGS__))
#define NN_NAMED7_(x, ...) NN_STEER_, x, __VA_OPT__(NN_NAMED8_(__VA_ARGS__))
#define NN_NAMED8_(x, ...) NN_STEER_, x, __VA_OPT__(NN_STEER_, __VA_ARGS__)

#define NN_OPTIMIZER_(call, name, loss, kind, defaults, ...)                                                           \
  NN_CALL_WITH_(call, (name, loss), kind, (.lr = NN_ABSENT_, .lr_scale = NN_ABSENT_, .weight_decay = NN_ABSENT_,       \
                                           .clip_norm = __builtin_inf(), .accumulate = 1, NN_UNWRAP_ defaults),        \
                NN_IN_ORDER_(__VA_ARGS__))
#define NN_GROUP_DEFAULTS_                                                                                             \
  .lr = {NN_ABSENT_}, .lr_scale = {NN_ABSENT_}, .weight_decay = {NN_ABSENT_}, .momentum = {NN_ABSENT_},                \
  .beta1 = {NN_ABSENT_}, .beta2 = {NN_ABSENT_}, .alpha = {NN_ABSENT_}, .eps = NN_ABSENT_, .dampening = NN_ABSENT_,     \
  .nesterov = NN_ABSENT_, .amsgrad = NN_ABSENT_, .centered = NN_ABSENT_, .maximize = NN_ABSENT_

#define NN_DECLARE_OPTIONS_(kind, ...)                                                                                 \
  typedef struct { char nn_first_; __VA_ARGS__ int64_t nn_excess_; nn_numbers_ nn_unnamed_; } nn_##kind##_options_
#define NN_TRAINING_OPTIONS_                                                                                           \
  nn_flag_ maximize; const char *params, *no_decay; double clip_norm; nn_tensor lr_scale; int64_t accumulate;

NN_DECLARE_OPTIONS_(dropout, nn_flag_ training;);
NN_DECLARE_OPTIONS_(div, const char *rounding_mode;);
NN_DECLARE_OPTIONS_(softplus, double beta, threshold;);
NN_DECLARE_OPTIONS_(gelu, const char *approximate;);
NN_DECLARE_OPTIONS_(elu, double alpha;);
NN_DECLARE_OPTIONS_(glu, int64_t dim;);
NN_DECLARE_OPTIONS_(reduce, int64_t dim; nn_flag_ keepdim; nn_numbers_ dims;);
NN_DECLARE_OPTIONS_(argmax, int64_t dim; nn_flag_ keepdim;);
NN_DECLARE_OPTIONS_(variance, int64_t dim; double correction; nn_flag_ keepdim; nn_numbers_ dims;);
NN_DECLARE_OPTIONS_(extreme, nn_flag_ keepdim;);
NN_DECLARE_OPTIONS_(vector_norm, double ord; int64_t dim; nn_flag_ keepdim; nn_numbers_ dims;);
NN_DECLARE_OPTIONS_(normalize, double p; int64_t dim; double eps; nn_numbers_ dims;);
NN_DECLARE_OPTIONS_(scan, nn_flag_ reverse;);
NN_DECLARE_OPTIONS_(sort, int64_t dim; nn_flag_ descending;);
NN_DECLARE_OPTIONS_(topk, int64_t dim; nn_flag_ largest;);
NN_DECLARE_OPTIONS_(index_add, double alpha;);
NN_DECLARE_OPTIONS_(squeeze, int64_t dim; nn_numbers_ dims;);
NN_DECLARE_OPTIONS_(flatten, int64_t start_dim, end_dim;);
NN_DECLARE_OPTIONS_(slice, int64_t step;);
NN_DECLARE_OPTIONS_(diagonal, int64_t offset, dim1, dim2;);
NN_DECLARE_OPTIONS_(triangle, int64_t diagonal;);
NN_DECLARE_OPTIONS_(pad, const char *mode; double value;);
NN_DECLARE_OPTIONS_(linear, int64_t nn_width_; nn_flag_ bias;); // there, only `false` cannot be a second width
NN_DECLARE_OPTIONS_(lora, int64_t rank; double alpha; nn_flag_ bias;);
NN_DECLARE_OPTIONS_(conv, nn_numbers_ stride, padding, output_padding, dilation, nn_kernel_; int64_t groups;
                    nn_flag_ bias;);
NN_DECLARE_OPTIONS_(max_pool, nn_numbers_ stride, padding, dilation, nn_kernel_; nn_flag_ ceil_mode;);
NN_DECLARE_OPTIONS_(avg_pool, nn_numbers_ stride, padding, nn_kernel_; nn_flag_ ceil_mode, count_include_pad;);
NN_DECLARE_OPTIONS_(interpolate, nn_numbers_ size; double scale_factor; const char *mode; nn_flag_ align_corners;);
NN_DECLARE_OPTIONS_(grid_sample, const char *mode, *padding_mode; nn_flag_ align_corners;);
NN_DECLARE_OPTIONS_(embedding, int64_t padding_idx;);
NN_DECLARE_OPTIONS_(prelu, int64_t num_parameters; double init;);
NN_DECLARE_OPTIONS_(layer_norm, double eps; nn_flag_ elementwise_affine, bias; nn_numbers_ normalized_shape;);
NN_DECLARE_OPTIONS_(rms_norm, double eps; nn_flag_ elementwise_affine; nn_numbers_ normalized_shape;);
NN_DECLARE_OPTIONS_(batch_norm, double eps, momentum; nn_flag_ affine, track_running_stats; int64_t training;);
NN_DECLARE_OPTIONS_(group_norm, double eps; nn_flag_ affine;);
NN_DECLARE_OPTIONS_(functional_linear, nn_tensor bias;);
NN_DECLARE_OPTIONS_(functional_embedding, int64_t padding_idx;);
NN_DECLARE_OPTIONS_(functional_conv, nn_tensor bias; nn_numbers_ stride, padding, output_padding, dilation;
                    int64_t groups;);
NN_DECLARE_OPTIONS_(functional_layer_norm, nn_tensor weight, bias; double eps; nn_numbers_ normalized_shape;);
NN_DECLARE_OPTIONS_(functional_rms_norm, nn_tensor weight; double eps; nn_numbers_ normalized_shape;);
NN_DECLARE_OPTIONS_(functional_group_norm, nn_tensor weight, bias; double eps;);
NN_DECLARE_OPTIONS_(functional_batch_norm, nn_tensor running_mean, running_var, weight, bias; nn_flag_ training;
                    double momentum, eps;);
NN_DECLARE_OPTIONS_(attention, nn_tensor attn_mask, dropout_p; nn_flag_ is_causal; double scale;
                    nn_flag_ enable_gqa; const char *stream;);
NN_DECLARE_OPTIONS_(rotary, double base; nn_flag_ interleaved; int64_t rotary_dim; nn_tensor inv_freq;);
NN_DECLARE_OPTIONS_(cell, nn_flag_ bias;);
NN_DECLARE_OPTIONS_(rnn_cell, nn_flag_ bias; const char *nonlinearity;);
NN_DECLARE_OPTIONS_(recurrent, int64_t num_layers; nn_flag_ bias, batch_first, training, bidirectional;
                    nn_tensor dropout, h, c, lengths; const char *nonlinearity;);
NN_DECLARE_OPTIONS_(loss, nn_reduction reduction;);
NN_DECLARE_OPTIONS_(huber, nn_reduction reduction; double delta;);
NN_DECLARE_OPTIONS_(smooth_l1, nn_reduction reduction; double beta;);
NN_DECLARE_OPTIONS_(kl_div, nn_reduction reduction; nn_flag_ log_target;);
NN_DECLARE_OPTIONS_(weighted_loss, nn_tensor weight; nn_reduction reduction;);
NN_DECLARE_OPTIONS_(nll, nn_tensor weight; int64_t ignore_index; nn_reduction reduction;);
NN_DECLARE_OPTIONS_(bce, nn_tensor weight; nn_reduction reduction; nn_tensor pos_weight;);
NN_DECLARE_OPTIONS_(cross_entropy, nn_tensor weight; int64_t ignore_index; nn_reduction reduction;
                    double label_smoothing;);
NN_DECLARE_OPTIONS_(parameters, nn_flag_ trainable;);
NN_DECLARE_OPTIONS_(grads, const char *optimizer;);
NN_DECLARE_OPTIONS_(sgd, nn_tensor lr, momentum; double dampening; nn_tensor weight_decay; nn_flag_ nesterov;
                    NN_TRAINING_OPTIONS_);
NN_DECLARE_OPTIONS_(adam, nn_tensor lr, beta1, beta2; double eps; nn_tensor weight_decay; nn_flag_ amsgrad;
                    NN_TRAINING_OPTIONS_);
NN_DECLARE_OPTIONS_(sparse_adam, nn_tensor lr, beta1, beta2; double eps; NN_TRAINING_OPTIONS_ nn_tensor weight_decay;);
NN_DECLARE_OPTIONS_(rmsprop, nn_tensor lr, alpha; double eps; nn_tensor weight_decay, momentum; nn_flag_ centered;
                    NN_TRAINING_OPTIONS_);
NN_DECLARE_OPTIONS_(group, nn_tensor lr, lr_scale, weight_decay, momentum, beta1, beta2, alpha; double eps, dampening;
                    int64_t nesterov, amsgrad, centered, maximize;);
NN_DECLARE_OPTIONS_(cosine_decay, double end_factor;);
NN_DECLARE_OPTIONS_(precision, double init_scale, growth_factor, backoff_factor; int64_t growth_interval, dynamic;
                    double min_scale, max_scale; nn_type grad_dtype; nn_flag_ count_underflows;);
// clang-format on

// The functions, which nncc exports to the model

void nn_announce_(nn_site_, nn_place_, const char *, void (*)(void));
void nn_check_named_(nn_site_, int64_t, const nn_numbers_ *);
nn_tensor nn_input_(nn_site_, nn_place_, const char *, nn_type, const nn_operand_ *);
void nn_output_(nn_site_, nn_place_, const char *, nn_tensor);

nn_dim nn_batch_(nn_site_, int64_t);
nn_dim nn_dynamic_(nn_site_, nn_place_, const char *, int64_t);
nn_dim nn_dim_mul_(nn_site_, nn_operand_, nn_operand_);
nn_dim nn_dim_add_(nn_site_, nn_operand_, nn_operand_);
nn_dim nn_dim_of_(nn_site_, nn_tensor, int64_t);
int64_t nn_size_(nn_site_, nn_tensor, int64_t);

nn_tensor nn_param_(nn_site_, const char *, nn_tensor);
nn_tensor nn_state_(nn_site_, const char *, nn_tensor);
nn_tensor nn_read_(nn_site_, const char *);
void nn_assign_(nn_site_, const char *, nn_operand_);
void nn_freeze_(nn_site_, const char *);
void nn_tie_(nn_site_, const char *, const char *);
void nn_optional_(nn_site_, const char *);
void nn_ignore_keys_(nn_site_, const char *);
nn_parameters nn_named_parameters_(nn_site_, const char *, nn_parameters_options_);
void nn_ema_(nn_site_, const char *, const char *, double);
const char *nn_name_(nn_site_, size_t, const char *, ...) __attribute__((format(printf, 3, 4)));

typedef nn_tensor nn_of_one_(nn_site_, nn_tensor);
typedef nn_tensor nn_of_list_(nn_site_, const nn_operand_ *);

nn_of_list_ nn_zeros_, nn_ones_, nn_eye_;
nn_tensor nn_full_(nn_site_, double, const nn_operand_ *);
nn_tensor nn_arange_(nn_site_, nn_operand_);
nn_tensor nn_constant_(nn_site_, nn_data_, nn_type, const nn_operand_ *);
nn_tensor nn_randn_(nn_site_, const char *, const nn_operand_ *);
nn_tensor nn_rand_(nn_site_, const char *, const nn_operand_ *);
nn_tensor nn_bernoulli_(nn_site_, const char *, nn_tensor);
nn_tensor nn_categorical_(nn_site_, const char *, nn_tensor);
nn_tensor nn_dropout_(nn_site_, const char *, nn_tensor, nn_operand_, nn_dropout_options_);

nn_of_list_ nn_add_, nn_sub_, nn_mul_, nn_pow_, nn_minimum_, nn_maximum_, nn_clamp_, nn_where_;
nn_of_list_ nn_eq_, nn_ne_, nn_lt_, nn_le_, nn_gt_, nn_ge_;
nn_of_one_ nn_neg_, nn_abs_, nn_square_, nn_sqrt_, nn_rsqrt_, nn_exp_, nn_log_, nn_log1p_, nn_sin_, nn_cos_;
nn_of_one_ nn_isfinite_, nn_tanh_, nn_sigmoid_, nn_relu_, nn_silu_;
nn_of_list_ nn_atan2_, nn_floor_divide_, nn_remainder_, nn_fmod_;
nn_of_one_ nn_expm1_, nn_floor_, nn_ceil_, nn_trunc_, nn_round_;
nn_tensor nn_div_(nn_site_, const nn_operand_ *, nn_div_options_);
nn_tensor nn_cast_(nn_site_, nn_tensor, nn_type);
nn_tensor nn_leaky_relu_(nn_site_, nn_tensor, double);
nn_tensor nn_softplus_(nn_site_, nn_tensor, nn_softplus_options_);
nn_tensor nn_gelu_(nn_site_, nn_tensor, nn_gelu_options_);
nn_of_one_ nn_mish_, nn_selu_, nn_relu6_, nn_hardswish_, nn_hardsigmoid_, nn_logsigmoid_, nn_softsign_;
nn_tensor nn_hardtanh_(nn_site_, nn_tensor, double, double);
nn_tensor nn_elu_(nn_site_, nn_tensor, nn_elu_options_);
nn_tensor nn_celu_(nn_site_, nn_tensor, nn_elu_options_);
nn_tensor nn_glu_(nn_site_, nn_tensor, nn_glu_options_);
nn_of_one_ nn_sign_, nn_reciprocal_, nn_erf_, nn_isnan_, nn_isinf_, nn_logical_not_;
nn_of_list_ nn_logical_and_, nn_logical_or_, nn_logical_xor_, nn_masked_fill_;
nn_of_one_ nn_tan_, nn_asin_, nn_acos_, nn_atan_, nn_sinh_, nn_cosh_, nn_asinh_, nn_acosh_, nn_atanh_;
nn_of_one_ nn_log2_, nn_log10_, nn_exp2_, nn_erfc_, nn_lgamma_, nn_digamma_;
nn_of_list_ nn_hypot_, nn_logaddexp_, nn_lerp_;

nn_tensor nn_sum_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_prod_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_mean_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_amax_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_amin_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_argmax_(nn_site_, nn_tensor, nn_argmax_options_);
nn_tensor nn_argmin_(nn_site_, nn_tensor, nn_argmax_options_);
nn_tensor nn_any_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_all_(nn_site_, nn_tensor, nn_reduce_options_);
nn_tensor nn_logsumexp_(nn_site_, nn_tensor, nn_reduce_options_);
nn_sorted nn_max_(nn_site_, nn_tensor, int64_t, nn_extreme_options_);
nn_sorted nn_min_(nn_site_, nn_tensor, int64_t, nn_extreme_options_);
nn_tensor nn_vector_norm_(nn_site_, nn_tensor, nn_vector_norm_options_);
nn_tensor nn_normalize_(nn_site_, nn_tensor, nn_normalize_options_);
nn_tensor nn_cumsum_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_cumprod_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_var_(nn_site_, nn_tensor, nn_variance_options_);
nn_tensor nn_std_(nn_site_, nn_tensor, nn_variance_options_);
nn_tensor nn_softmax_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_log_softmax_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_linear_scan_(nn_site_, const nn_operand_ *, nn_scan_options_);

nn_tensor nn_begin_loop_(nn_site_, nn_operand_, bool, nn_tensor *const *);
bool nn_continue_loop_(nn_tensor *);
void nn_leave_loop_(const nn_tensor *);
nn_tensor nn_history_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_select_(nn_site_, nn_tensor, int64_t, nn_operand_);

nn_tensor nn_reshape_(nn_site_, nn_tensor, const nn_operand_ *);
nn_tensor nn_expand_(nn_site_, nn_tensor, const nn_operand_ *);
nn_tensor nn_permute_(nn_site_, nn_tensor, const nn_operand_ *);
nn_tensor nn_transpose_(nn_site_, nn_tensor, int64_t, int64_t);
nn_tensor nn_narrow_(nn_site_, nn_tensor, int64_t, const nn_operand_ *);
nn_tensor nn_squeeze_(nn_site_, nn_tensor, nn_squeeze_options_);
nn_tensor nn_unsqueeze_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_flatten_(nn_site_, nn_tensor, nn_flatten_options_);
nn_tensor nn_gather_(nn_site_, const nn_operand_ *, int64_t);
nn_tensor nn_index_select_(nn_site_, const nn_operand_ *, int64_t);
nn_tensor nn_cat_(nn_site_, int64_t, const nn_tensor *);
nn_tensor nn_stack_(nn_site_, int64_t, const nn_tensor *);
nn_tensor nn_cat_array_(nn_site_, int64_t, nn_tensors_, int64_t);
nn_tensor nn_stack_array_(nn_site_, int64_t, nn_tensors_, int64_t);
nn_tensor nn_pad_(nn_site_, nn_tensor, nn_numbers_, nn_pad_options_);
nn_tensor nn_slice_(nn_site_, nn_tensor, int64_t, const nn_operand_ *, nn_slice_options_);
nn_tensor nn_flip_(nn_site_, nn_tensor, nn_numbers_);
nn_tensor nn_roll_(nn_site_, nn_tensor, nn_numbers_, nn_numbers_);
nn_tensor nn_repeat_(nn_site_, nn_tensor, const nn_operand_ *);
nn_tensor nn_repeat_interleave_(nn_site_, nn_tensor, nn_operand_, int64_t);
nn_tensor nn_unfold_(nn_site_, nn_tensor, int64_t, int64_t, int64_t);
nn_tensor nn_diagonal_(nn_site_, nn_tensor, nn_diagonal_options_);
nn_tensor nn_tril_(nn_site_, nn_tensor, nn_triangle_options_);
nn_tensor nn_triu_(nn_site_, nn_tensor, nn_triangle_options_);
nn_tensor nn_one_hot_(nn_site_, nn_tensor, nn_operand_);

typedef nn_tensor nn_write_(nn_site_, const nn_operand_ *, int64_t);
nn_write_ nn_index_copy_, nn_scatter_, nn_scatter_add_;
nn_tensor nn_index_add_(nn_site_, const nn_operand_ *, int64_t, nn_index_add_options_);
nn_sorted nn_sort_(nn_site_, nn_tensor, nn_sort_options_);
nn_tensor nn_argsort_(nn_site_, nn_tensor, nn_sort_options_);
nn_sorted nn_topk_(nn_site_, nn_tensor, int64_t, nn_topk_options_);

nn_of_list_ nn_matmul_;
nn_tensor nn_einsum_(nn_site_, const char *, const nn_tensor *);
nn_tensor nn_linear_(nn_site_, const char *, nn_tensor, int64_t, nn_linear_options_);
nn_tensor nn_lora_linear_(nn_site_, const char *, nn_tensor, int64_t, nn_lora_options_);

typedef nn_tensor nn_convolution_(nn_site_, const char *, nn_tensor, int64_t, nn_conv_options_);
nn_convolution_ nn_conv1d_, nn_conv2d_, nn_conv3d_, nn_conv_transpose1d_, nn_conv_transpose2d_, nn_conv_transpose3d_;
nn_tensor nn_max_pool1d_(nn_site_, nn_tensor, nn_max_pool_options_);
nn_tensor nn_max_pool2d_(nn_site_, nn_tensor, nn_max_pool_options_);
nn_tensor nn_max_pool3d_(nn_site_, nn_tensor, nn_max_pool_options_);
nn_tensor nn_avg_pool1d_(nn_site_, nn_tensor, nn_avg_pool_options_);
nn_tensor nn_avg_pool2d_(nn_site_, nn_tensor, nn_avg_pool_options_);
nn_tensor nn_avg_pool3d_(nn_site_, nn_tensor, nn_avg_pool_options_);
typedef nn_tensor nn_adaptive_pool_(nn_site_, nn_tensor, nn_numbers_);
nn_adaptive_pool_ nn_adaptive_avg_pool1d_, nn_adaptive_avg_pool2d_, nn_adaptive_avg_pool3d_;
nn_adaptive_pool_ nn_adaptive_max_pool1d_, nn_adaptive_max_pool2d_, nn_adaptive_max_pool3d_;
nn_tensor nn_interpolate_(nn_site_, nn_tensor, nn_interpolate_options_);
nn_tensor nn_grid_sample_(nn_site_, const nn_operand_ *, nn_grid_sample_options_);
nn_tensor nn_pixel_shuffle_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_pixel_unshuffle_(nn_site_, nn_tensor, int64_t);

nn_tensor nn_embedding_(nn_site_, const char *, nn_tensor, int64_t, int64_t, nn_embedding_options_);
nn_tensor nn_prelu_(nn_site_, const char *, nn_tensor, nn_prelu_options_);
nn_tensor nn_layer_norm_(nn_site_, const char *, nn_tensor, nn_layer_norm_options_);
nn_tensor nn_rms_norm_(nn_site_, const char *, nn_tensor, nn_rms_norm_options_);
nn_tensor nn_group_norm_(nn_site_, const char *, nn_tensor, int64_t, nn_group_norm_options_);
nn_tensor nn_batch_norm_(nn_site_, const char *, nn_tensor, nn_batch_norm_options_);
nn_tensor nn_scaled_dot_product_attention_(nn_site_, const nn_operand_ *, nn_attention_options_);
nn_tensor nn_rotary_embedding_(nn_site_, const nn_operand_ *, nn_rotary_options_);
nn_tensor nn_rnn_cell_(nn_site_, const char *, const nn_operand_ *, nn_rnn_cell_options_);
nn_tensor nn_gru_cell_(nn_site_, const char *, const nn_operand_ *, nn_cell_options_);
nn_lstm_state nn_lstm_cell_(nn_site_, const char *, const nn_operand_ *, nn_cell_options_);
nn_recurrence nn_rnn_(nn_site_, const char *, nn_tensor, int64_t, nn_recurrent_options_);
nn_recurrence nn_gru_(nn_site_, const char *, nn_tensor, int64_t, nn_recurrent_options_);
nn_recurrence nn_lstm_(nn_site_, const char *, nn_tensor, int64_t, nn_recurrent_options_);

typedef nn_tensor nn_functional_convolution_(nn_site_, const nn_operand_ *, nn_functional_conv_options_);
nn_functional_convolution_ nn_functional_conv1d_, nn_functional_conv2d_, nn_functional_conv3d_,
    nn_functional_conv_transpose1d_, nn_functional_conv_transpose2d_, nn_functional_conv_transpose3d_;
nn_of_list_ nn_functional_prelu_;
nn_tensor nn_functional_linear_(nn_site_, const nn_operand_ *, nn_functional_linear_options_);
nn_tensor nn_functional_embedding_(nn_site_, const nn_operand_ *, nn_functional_embedding_options_);
nn_tensor nn_functional_layer_norm_(nn_site_, nn_tensor, nn_functional_layer_norm_options_);
nn_tensor nn_functional_rms_norm_(nn_site_, nn_tensor, nn_functional_rms_norm_options_);
nn_tensor nn_functional_group_norm_(nn_site_, nn_tensor, int64_t, nn_functional_group_norm_options_);
nn_tensor nn_functional_batch_norm_(nn_site_, nn_tensor, nn_functional_batch_norm_options_);

nn_tensor nn_mse_loss_(nn_site_, const nn_operand_ *, nn_loss_options_);
nn_tensor nn_l1_loss_(nn_site_, const nn_operand_ *, nn_loss_options_);
nn_tensor nn_huber_loss_(nn_site_, const nn_operand_ *, nn_huber_options_);
nn_tensor nn_smooth_l1_loss_(nn_site_, const nn_operand_ *, nn_smooth_l1_options_);
nn_tensor nn_kl_div_(nn_site_, const nn_operand_ *, nn_kl_div_options_);
nn_tensor nn_binary_cross_entropy_(nn_site_, const nn_operand_ *, nn_weighted_loss_options_);
nn_tensor nn_nll_loss_(nn_site_, const nn_operand_ *, nn_nll_options_);
nn_tensor nn_bce_with_logits_(nn_site_, const nn_operand_ *, nn_bce_options_);
nn_tensor nn_cross_entropy_(nn_site_, const nn_operand_ *, nn_cross_entropy_options_);

nn_of_list_ nn_grad_;
nn_of_one_ nn_detach_;
nn_tensor *nn_grads_(nn_site_, nn_tensor, nn_parameters, nn_grads_options_);
void nn_set_grad_(nn_site_, const char *, nn_tensor);
nn_tensor nn_custom_gradient_(nn_site_, nn_tensor, void (*)(nn_backward), const void *, const nn_tensor *);

void nn_sgd_(nn_site_, const char *, nn_tensor, nn_sgd_options_);
void nn_adam_(nn_site_, const char *, nn_tensor, nn_adam_options_);
void nn_adamw_(nn_site_, const char *, nn_tensor, nn_adam_options_);
void nn_sparse_adam_(nn_site_, const char *, nn_tensor, nn_sparse_adam_options_);
void nn_rmsprop_(nn_site_, const char *, nn_tensor, nn_rmsprop_options_);
void nn_param_group_(nn_site_, const char *, const char *, const char *, nn_group_options_);
nn_tensor nn_warmup_(nn_site_, nn_tensor, int64_t);
nn_tensor nn_cosine_decay_(nn_site_, nn_tensor, int64_t, nn_cosine_decay_options_);

void nn_mixed_precision_(nn_site_, nn_type, nn_precision_options_);

#endif

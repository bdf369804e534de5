// A program: variables, and functions that are graphs of immutable tensors. All of it lives in one arena.
#ifndef NNCC_GRAPH_GRAPH_H
#define NNCC_GRAPH_GRAPH_H

#include "graph/shape.h"
#include "support/diagnostic.h"

#include <stdio.h>

typedef enum {
#define OP(name, text, operands, kind, cost) OP_##name,
#include "graph/ops.def"
} Op;

typedef enum { KIND_LEAF, KIND_ELEMENTWISE, KIND_VIEW, KIND_REDUCTION, KIND_STRUCTURED, KIND_LOOP, KIND_EFFECT } OpKind;

const char *op_name(Op op);
int op_operand_count(Op op);
OpKind op_kind(Op op);
int op_cost(Op op);

static inline bool is_comparison(Op op) { return op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE; }
// Each element of its result is, but for its sign, an element of an operand or zero. So it may have a 16-bit type.
static inline bool never_rounds(Op op) {
  return op == OP_NEG || op == OP_ABS || op == OP_RELU || op == OP_MIN || op == OP_MAX || op == OP_SELECT ||
         op == OP_COPY || op == OP_DETACH || op == OP_CONCAT || op == OP_GATHER || op == OP_SCATTER_COPY ||
         op == OP_ELEMENT || op == OP_STACK || op_kind(op) == KIND_VIEW;
}

static inline bool is_scatter(Op op) { return op == OP_SCATTER_ADD || op == OP_SCATTER_COPY; }
static inline bool is_attention(Op op) { return op == OP_ATTENTION || op == OP_ATTENTION_GRADIENT; }
static inline bool is_exchange(Op op) { return op == OP_ALL_REDUCE || op == OP_AWAIT; }
static inline bool is_random(Op op) { return op == OP_UNIFORM || op == OP_FINE_UNIFORM || op == OP_NORMAL; }

typedef enum { ROLE_PARAMETER, ROLE_STATE, ROLE_OPTIMIZER, ROLE_RANDOM } Role;

typedef struct Variable Variable;
struct Variable {
  const char *name;
  Type type;
  Shape shape;
  Role role;
  bool frozen;       // a parameter that no optimizer trains
  bool is_fixed;     // a parameter that is frozen, or that the program's training passes over
  bool is_optional;  // a checkpoint may lack it
  Variable *follows; // if nn_ema makes this the average of another
  int index;         // in the program's list
  bool is_internal;  // applications never see it; these end the list
  Variable *copy_of; // if this is an internal 16-bit copy
  Type storage;      // of a weight that -frozen stores in fewer bits; TYPE_F32 for any other variable
  Bits channels;     // its output channels' dimensions
  Variable *scales;  // in 8 bits, once narrow_weights has run: the internal variable with each channel's scale
  const void *value; // of a weight that stays in flash: dense, in its stored type
  Source source;

  LIST(const char *) tied_keys; // its further names in checkpoints, sorted
};

static inline Type stored_type(const Variable *variable) {
  return is_narrow(variable->storage) ? variable->storage : variable->type;
}

typedef struct {
  const char *name;
  const char *algorithm; // the call that defined it
} Optimizer;

// How a loss scale moves.
typedef struct {
  float initial, least, most, growth, backoff;
  int64_t interval;
  bool dynamic;
} Scaling;

enum { SCALER_SCALE, SCALER_GOOD_STEPS, SCALER_SKIPPED_STEPS, SCALER_UNDERFLOWS, SCALER_MEMBERS };

// What the runtime is told of an optimizer's loss scaler.
typedef struct {
  const char *name;
  Scaling scaling;
  const Variable *variables[SCALER_MEMBERS];
  const Variable *steps; // the optimizer's count of updates
  int64_t calls;         // the most that one update takes
} Scaler;

// Every element in this box of an input must lie in [0, limit), or the runtime refuses the call.
typedef struct {
  int64_t limit;
  const SizeFormula *limit_formula; // NULL, or as in a Dim; it never follows the rows
  bool has_ignored;                 // one more value is allowed
  int64_t ignored;
  int64_t start[MAX_RANK], count[MAX_RANK]; // a dynamic dimension is always whole
} IndexRule;

static inline Dim limit_of(const IndexRule *rule) { return (Dim){rule->limit, rule->limit_formula}; }

typedef struct {
  const char *name;
  Type type;
  Shape shape;
  int index; // in a call: the inputs, then the outputs, then the fault
  LIST(IndexRule) index_rules;
  Source source;
} Argument;

// How a total combines over batches. <nncc/abi.h> has the rules.
typedef enum { COMBINE_MEAN, COMBINE_SUM, COMBINE_MAX, COMBINE_MIN, COMBINE_RATIO, COMBINE_CO_MOMENT } Combining;

typedef struct {
  Combining rule;
  const Argument *output;
  Dim terms;
} Tally;

// An output that is a single number, over many batches.
typedef struct {
  const Argument *output;
  LIST(Tally) tallies;
  int function; // the formula's place among the internal functions, or NONE if the score is its one total
  bool is_estimate;
} Score;

enum { MAX_LABELS = 16, MAX_WINDOWS = 3 };
enum { LEFT, RIGHT, RESULT };

// Ties three labels, one in each tensor of a product: input = output * stride + tap * dilation - padding.
// Terms that fall outside a tensor are left out.
typedef struct {
  int input, output, tap;
  int stride, dilation, padding;
} Window;

// An Einstein sum: result += left * right, for every value of the labels that the windows allow. A label is in a
// window, or else in two or three of the tensors with one size. As the three tensors play like parts, a gradient
// is the same product with two of them exchanged; so is a transposed convolution.
typedef struct {
  int8_t labels[3][MAX_RANK]; // [LEFT, RIGHT or RESULT][dimension]
  int window_count;
  Window windows[MAX_WINDOWS];
  bool allows_tf32; // a target may round f32 factors to 11 significant bits, to nearest
} Product;

// graph/attention.h says what it computes.
typedef struct {
  double scale;
  Type precision; // to which the weights and their gradient may be rounded, as factors of products
  int8_t part;    // which of the primitive's results the node is
  bool is_causal;
} Attention;

typedef struct CustomGradient CustomGradient; // autodiff/custom.h

// Unused bytes are zero, so that attributes compare and hash as memory.
typedef union {
  Product product;
  Attention attention;
  Scalar constant;
  Dim size;           // OP_SIZE
  const void *table;  // dense elements of the node's type
  Argument *argument; // OP_INPUT, OP_OUTPUT
  Variable *variable; // OP_VARIABLE, OP_ASSIGN
  struct {
    uint64_t stream; // the hash of its name
    int64_t draw;    // added to the second operand
  } random;
  int8_t source_dim[MAX_RANK]; // OP_ARRANGE: for each result dimension, the operand's, or NONE to broadcast
  struct {
    int64_t start;
    int dim;
  } slice;
  // OP_RESHAPE: the result also has the gaps that the operand's dynamic dimensions leave in memory. They hold anything.
  bool keeps_gaps;
  bool is_contracted; // OP_FMA: the model multiplied and then added, so a target may round twice
  Bits reduced;       // reductions: the operand's dimensions that the result lacks
  Op combiner;        // exchanges: a reduction
  int concat_dim;     // OP_CONCAT
  // OP_GATHER and the scatters: for each dimension of the table, the dimension of the index tensor that runs along it,
  // or along the start of a fixed one; NONE for the one that the index's values pick. Values outside the table are
  // clamped into it.
  int8_t index_dim[MAX_RANK];
  struct {
    int dim;
    bool descending;
  } sort;
  bool reverse; // OP_SCAN: from the last row to the first
  struct {
    Dim count;
    bool reverse;
  } loop;
  int carry_number; // tells apart the carries of a loop that start alike

  const CustomGradient *custom; // OP_DETACH, while the model is recorded; usually NULL
} Attributes;

typedef struct Node Node;
struct Node {
  Op op;
  Type type;
  Shape shape;
  int id; // its place in the graph's list
  int operand_count;
  Node **operands;
  Attributes as;
  Source source;
};

typedef LIST(Node *) NodeList;
typedef LIST(Argument *) ArgumentList;

typedef struct {
  Arena *arena;
  const char *name;
  int64_t max_rows; // 0 if the function takes no row count
  SizeTable *sizes;
  bool is_internal;   // the formula of a score; these end the program's list
  bool is_collective; // under -data-parallel, all the ranks call it together
  ArgumentList inputs, outputs;
  int internal_outputs; // so many at the end are only for scores
  LIST(Score) scores;
  // An i32 output that callers do not see, or NULL. Its value is 0, or k to report fault_messages[k - 1].
  Argument *fault;
  LIST(const char *) fault_messages;
  LIST(const Scaler *) scalers;
  NodeList nodes; // each after its operands
  Source source;  // given to new nodes
} Graph;

typedef struct {
  Arena *arena;
  LIST(Variable *) variables;
  Variable *seed;       // an i64 that the runtime sets; also in the list
  Variable *evaluating; // an internal boolean that the runtime sets, under which nothing is learnt; or NULL
  Variable *shard;      // under -data-parallel: internal, and says which rows of a batch are this rank's
  LIST(const Optimizer *) optimizers;
  LIST(const char *) ignored_keys; // globs, of the keys that loading passes over
  LIST(Graph *) functions;
  Graph *initializer; // assigns first values; runs on zeroed variables, and reads only the seed
  Graph *refresher;   // assigns the 16-bit copies of variables; NULL if there are none
} Program;

// A program with the seed and an empty initializer. Destroy its arena to free it.
Program *program_create(void);
Variable *program_add_variable(Program *program, const char *name, Type type, const Shape *shape, Role role);
Graph *graph_create(Arena *arena, const char *name);
Graph *program_add_function(Program *program, const char *name);

static inline Dim rows_dim(const Graph *graph) { return rows_in(graph->sizes, graph->max_rows); }
Sizes largest_sizes(const Graph *graph);

// What applications see is the start of each list.
int count_public_variables(const Program *program);
int count_public_functions(const Program *program);
int most_dynamic_sizes(const Program *program); // of any function
static inline int count_public_outputs(const Graph *graph) { return graph->outputs.count - graph->internal_outputs; }

// These keep every argument's index right.
Argument *graph_add_input(Graph *graph, const char *name, Type type, const Shape *shape);
Argument *graph_add_output(Graph *graph, const char *name, Type type, const Shape *shape);
void graph_number_arguments(Graph *graph);

// Appends a node with no attributes. build.h has the calls that work out its type and shape.
Node *graph_add(Graph *graph, Op op, Type type, const Shape *shape, int operand_count, Node *const *operands);

// Appends a node like `original`, which may belong to another graph, on other operands.
Node *graph_add_like(Graph *graph, const Node *original, Node *const *operands);

// Drops the nodes that no effect depends on, and renumbers the rest.
void remove_dead_nodes(Graph *graph);

// The dimension of a gather's or scatter's table that the index's values pick.
int picked_dim(const Node *node);

// The shape of a product's LEFT, RIGHT or RESULT.
const Shape *product_shape(const Node *product, int tensor);

// For every product that the graph has now.
void allow_tf32(Graph *graph);

// The pairs of an output and a tap that fall on an input.
int64_t count_taps_inside(const Window *window, int64_t inputs, int64_t outputs, int64_t taps);

// At the full batch, and without a window's terms in the padding. A term is two floating-point operations.
int64_t count_product_terms(const Node *node);
int64_t count_product_flops(const Graph *graph); // with those inside attention

// NULL, or what is wrong with the node's type, shape or attributes.
const char *check_node(const Node *node);

// Aborts, naming the last pass, if the program is malformed: that is a mistake of ours, never of the user.
void verify_program(const Program *program, const char *pass);

void print_scalar(FILE *out, Type type, Scalar value);
void print_program(FILE *out, const Program *program);

#endif

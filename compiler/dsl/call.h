// The state of a recording, and what every call of the language does: note its source, check its arguments and
// hand back its result. A check that fails ends the process with a message about the call in progress.
#ifndef NNCC_DSL_CALL_H
#define NNCC_DSL_CALL_H

#include "dsl/recorder.h"
#include "graph/build.h"
#include "support/map.h"

#include <inttypes.h>
#include <nncc/model.h>

typedef struct Slot Slot;                   // variables.h
typedef struct DeclaredGroup DeclaredGroup; // training/groups.h
typedef struct ScaledStep ScaledStep;       // training/scaler.h

typedef struct {
  Source source;
  nn_place_ place;
  const char *name;
  void (*body)(void);
} AnnouncedFunction;

// A glob is checked when the program is complete, since it may name variables that come later.
typedef struct {
  const char *text;
  Source source;
  bool freezes;
} GlobUse;

typedef struct {
  const char *key, *name; // a further key, and the variable's own
  Source source;
} Tie;

typedef struct {
  const char *prefix, *of_prefix; // each with its dot
  Source source;
  int known_variables; // at the time of the call
  bool awaits_update;  // in the current function, no optimizer has come before it
} Average;

typedef struct {
  const char *glob;
  bool only_trainable;
  Source source;
  int known_variables; // at the time of the call
} ParameterList;

// An nn_grads has been made for this optimizer.
typedef struct {
  const char *optimizer; // "" once it has taken its step
  ScaledStep *scaled;    // or NULL
  Source source;
} AwaitedStep;

typedef struct {
  Argument *argument;
  nn_place_ place;
} PlacedArgument;

typedef LIST(PlacedArgument) PlacedArguments;

typedef struct {
  Node *node;
  Slot *counter;
  bool in_initial_value;
  Node *first;   // in a loop: the constant that is to hold the number of its first draw
  int64_t count; // of the draws that it stands for
} Draw;

typedef struct LoopStatement LoopStatement; // ops/loop_calls.c
typedef struct Rehearsal Rehearsal;

// One run of the C code in an NN_LOOP.
typedef struct {
  Source source;
  bool is_open;
  Node *end; // once it has one; a rehearsal never does
} LoopBody;

typedef struct {
  Slot *read_of;         // if the node is a read of a variable
  bool in_initial_value; // of any variable
  Graph *copied_to;      // the last initial value that it became part of,
  Node *copy;            // and what it is there
  bool is_hypothetical;  // made from the placeholder of a custom gradient whose callback has returned
  bool is_mean;          // a sum, divided by the number of its terms
  bool has_pole;         // its stated slope may be infinite for a finite operand
  Node *textbook;        // the same value, in a form that shows how it combines over batches
  Node *accurate;        // of a node in such a form: the same value, with more of its digits
  NodeList pieces;       // if it joins these along the batch
} NodeNote;

// One batch's part in a running statistic: after = keep * before + term, provided that `counts`.
typedef struct {
  Slot *slot;
  Node *batch; // a loss that depends on this node answers for the update
  Node *before, *term, *after;
  double keep;
  Node *counts; // NULL if always
  int previous; // the update whose result is `before`, or NONE
} StatisticUpdate;

// From a node on, up to the next region.
typedef struct {
  int first_node;
  Type type;
  Scaling scaling;
  Type gradient_type; // of parameters
  bool counts_underflows;
} Region;

typedef struct {
  Graph *graph;   // NULL between functions
  int64_t serial; // marks its tensors and sizes
  Source source;
  const char *unit;    // the file that was compiled, if known
  int first_node;      // of the call in progress
  Bits float_types[2]; // of that call's tensors: scalars, and the others
  LIST(Region) regions;
  bool has_default_region; // and has not set a precision of its own
  int callback_depth;      // of custom gradients
  PlacedArguments inputs, outputs;
  nn_place_ size_places[MAX_DYNAMIC];
  LIST(Draw) draws;
  LIST(StatisticUpdate) statistics;
  LIST(AwaitedStep) awaited;
  LIST(NodeNote) notes; // by node id
  Node *fault;
  Node *loop; // the innermost that is open, or NULL
  bool has_loops;
  LoopStatement *statement;
  Rehearsal *rehearsal; // of that statement
  LIST(LoopBody) bodies;
  int body;    // the current one's place in that list, from 1; or 0
  bool trains; // it has an optimizer, or assigns a parameter
} FunctionRecord;

typedef struct {
  Program *program;
  Arena *arena;
  Source call;
  int64_t spent;  // see spend()
  int64_t rounds; // optimizers' steps so far
  LIST(AnnouncedFunction) announced;
  LIST(Slot *) slots;
  Map slot_places; // by name
  LIST(Tie) ties;
  Map tie_places; // by key
  LIST(GlobUse) globs;
  LIST(const char *) optional_globs;
  LIST(Average) averages;
  LIST(DeclaredGroup *) groups;
  LIST(ParameterList) parameter_lists;
  LIST(Graph *) formulas; // of scores
  Map frozen_from_start;
  Type precision; // of the functions that set none
  bool allows_tf32, rows_are_shared;
  NameList with_own_precision, set_precision_too_late;
  FunctionRecord function;
} Recorder;

extern Recorder recorder;

static inline Graph *current_graph(void) { return recorder.function.graph; }

#define REJECT(...) fatal_at(recorder.call, __VA_ARGS__)

// For messages
static inline const char *text_of_dim(Dim dim) { return dim_text(recorder.arena, dim); }
static inline const char *text_of_shape(const Shape *shape) { return shape_text(recorder.arena, shape); }
static inline const char *text_of(const Node *x) { return text_of_shape(&x->shape); }
const char *text_of_source(Source source);

void begin_call(nn_site_ site);

// Counts something that takes about as much memory as so many nodes, so that an endless loop ends in an error.
void spend(int64_t nodes);

nn_tensor tensor_of(Node *node);
const LoopBody *body_of(nn_tensor x); // that made it in this function, or NULL

// A tensor that differs from every earlier one, so that nn_grad tells a view that changes nothing from its operand.
nn_tensor end_call_as_is(Node *result);

// The same, but if the call's floats all had one 16-bit type, so does the result, as in PyTorch.
nn_tensor end_call(Node *result);

// Calls compute in f32, so this widens a 16-bit tensor.
Node *node_of(nn_tensor x);
Node *node_as_is(nn_tensor x);
Node *optional_node_of(nn_tensor option); // NULL if the option was not given
void check_operand(nn_operand_ x);
Node *node_of_tensor_operand(nn_operand_ x);
NodeNote *note_of(const Node *node); // valid until the next call of this

Type type_of(nn_type type);
int64_t integer_of(nn_operand_ x, const char *what);
int64_t checked_size(int64_t size, const char *what);
// Calls in which it would be below 1 are refused from now on.
Dim checked_dim(Dim dim, const char *what);
Dim dim_of(nn_operand_ size);
nn_dim public_dim(Dim dim);
void check_rank(int rank);
double unchecked_element_count(const Shape *shape); // it may be beyond any integer
void check_element_count(const Shape *shape);

// If `left_open` is given, a size may be -1; it gets the set of those dimensions, each of which has size 1.
Shape shape_of(const nn_operand_ *sizes, Bits *left_open);

// A dimension's number, counting from the end if negative.
int dimension_among(int64_t dim, int rank, const Shape *shown);
int dimension_of(int64_t dim, const Node *x);

// The dimensions that the options .dim and .dims name, or all if neither is given.
Bits dimensions_of(int64_t dim, const nn_numbers_ *dims, const Node *x);

static inline bool has_numbers(const nn_numbers_ *numbers) {
  return numbers->listed || numbers->values[0] != NN_ABSENT_;
}

// How many numbers an option has.
int count_numbers(const nn_numbers_ *numbers, const char *option);

Node *checked_float(Node *x);
Node *checked_features(Node *x); // and not a scalar

// The place of an option's text among the names that it may be.
#define CHOICE_OF(text, option, ...) choice_of(text, option, (const char *const[]){__VA_ARGS__, NULL})
int choice_of(const char *text, const char *option, const char *const *names);

void check_text(const char *text, const char *what);
void check_between(double value, double low, double high, const char *what);
void check_not_negative(double value, const char *what); // and finite

#endif

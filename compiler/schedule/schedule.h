// A program as steps that read and write buffers: what fusion makes, layout and memory planning complete, and a
// target's emitter turns into code.
#ifndef NNCC_SCHEDULE_SCHEDULE_H
#define NNCC_SCHEDULE_SCHEDULE_H

#include "graph/graph.h"
#include "schedule/tuning.h"

typedef enum {
  SPACE_SCRATCH,
  SPACE_STATE,
  SPACE_ARGUMENT,
  SPACE_TABLE,
  SPACE_POSITION, // no memory: an element's address is its value
} Space;

enum {
  BUFFER_ALIGNMENT = 64,
  OVERREAD_BYTES = 128, // a vector load may run this far past a buffer of state or scratch
};

typedef struct {
  int id; // unique in the schedule
  const char *name;
  Space space;
  Type type;
  Shape shape;
  int argument;       // its index, in SPACE_ARGUMENT
  int variable;       // its index, in SPACE_STATE
  const void *table;  // the data, dense, in SPACE_TABLE; or of a variable that stays in flash
  const char *reason; // why a value in scratch is stored
  bool written_in_parts;
  bool is_frozen_weight; // it is narrow or in flash to save memory, so it never gets a layout copy

  // Set by choose_layouts.
  int minor_dim;      // the one with stride 1, or NONE if there is a single element
  int64_t minor_room; // its size with padding; padding may hold any bits
  int64_t strides[MAX_RANK], bytes;

  // Set by plan_memory.
  int first_step, last_step;
  int64_t offset;
} Buffer;

// The compiler lays out state and scratch. Everything else is dense and row-major.
static inline bool is_internal(const Buffer *buffer) {
  return buffer->space == SPACE_SCRATCH || buffer->space == SPACE_STATE;
}

// What it takes up among other buffers.
static inline int64_t footprint(const Buffer *buffer) { return round_up(buffer->bytes, BUFFER_ALIGNMENT); }

// A kernel's loops are its axes. PICKED_AXIS has no loop: it stands for the index of a gather, scatter or sort. Nor has
// STEP_AXIS, which stands for the index of a loop over steps (step_loops.h).
enum { PICKED_AXIS = MAX_LABELS, STEP_AXIS, MAX_AXES };

// Which element of a buffer belongs to each point of a kernel's axes.
typedef struct {
  Buffer *buffer;
  int8_t dim[MAX_AXES]; // the dimension that an axis moves along, or NONE
  int64_t step[MAX_AXES], start[MAX_RANK];
  Bits collapsed; // each of these dimensions is indexed as one with the next wide one, which must lie densely inside it
  Dim picked;     // how far PICKED_AXIS may go
  const Node *loop; // that STEP_AXIS follows, or NULL
  Buffer *counter;  // holds that loop's index

  // Set by choose_layouts: the same in elements of memory.
  int64_t stride[MAX_AXES], offset;
  int64_t room; // how many elements a store may write along the vector axis, counting padding
} Access;

// Where in a kernel's loops something happens.
typedef enum {
  LEVEL_TOTAL,   // once, after all loops; or for each point of the axes in `kept_by_totals`
  LEVEL_ROW,     // once for each point of the outer axes, when the kernel has inner ones
  LEVEL_ELEMENT, // innermost; in a product, once for each finished sum
} Level;

typedef enum {
  VALUE_CONSTANT,
  VALUE_SIZE, // the rows, or another size of the call
  VALUE_LOAD,
  VALUE_GATHER, // a load at the index that is its operand
  VALUE_COMPUTE,
  VALUE_REDUCE,  // from the level `from` to its own
  VALUE_PRODUCT, // the sum, over the inner axes, of the product of two loads
  VALUE_SCAN,
  VALUE_SORT,
  VALUE_ATTENTION, // one part of attention or of its gradient
} ValueKind;

enum { MAX_VALUE_OPERANDS = 9 }; // of attention's gradient

typedef struct Value Value;
struct Value {
  ValueKind kind;
  const Node *node; // what it computes or loads
  int id;           // its place in the kernel's list
  int operand_count;
  Value *operands[MAX_VALUE_OPERANDS];
  Access *access;
  Level level, from; // a value made where it is needed, such as a load, counts as LEVEL_ELEMENT
  bool is_cached;    // in a nest: a row's result that the first pass keeps for the later ones
};

typedef struct {
  Value *value;
  Access *access;
  Level level;
  Value *index; // in a scatter, which adds or copies the value at this index
} Store;

// An axis with no loop: (kept * kept_scale + summed * summed_scale + offset) / divisor. Terms are left out where that
// is no whole number, or is outside the axis.
typedef struct {
  int axis, kept, summed;
  int64_t kept_scale, summed_scale, offset, divisor;
  int tap; // which of `kept` and `summed` is the window's tap; the other runs over an image
} DerivedAxis;

// How a target runs a kernel. The accesses should be contiguous along these axes.
typedef struct {
  int vector_axis;   // or NONE
  int operand_axis;  // the same for a product's operands and a transposition's source
  Bits summed;       // a summed axis that the plan treats specially, or none
  Bits summed_sides; // the operands, LEFT and RIGHT, for which that axis takes the place of `operand_axis`
  int method;        // the target's own name for this kind of plan
  Bits preferences;  // those of -tune that apply to it (schedule/tuning.h)
  double cost;       // in cycles, roughly
} Plan;

typedef enum {
  FORM_LOOP,      // a map; with inner axes, a row kernel
  FORM_PRODUCT,   // with any elementwise epilogue
  FORM_SCAN,      // along the inner axis
  FORM_SCATTER,   // in the order of its loops
  FORM_SORT,      // along the inner axis; its store has the results along PICKED_AXIS
  FORM_ATTENTION, // or its gradient; attention.h has its axes
  FORM_TRANSPOSE, // a copy from one layout to another
  FORM_EXCHANGE,  // starts or awaits an all-reduce of its one buffer, in place; its access stands for all of that
} Form;

typedef LIST(Access *) AccessList;

// The accesses of a kernel, in its order, with the buffers that it really runs on (schedule/rebinding.h).
typedef struct {
  AccessList reads, writes;
  bool is_repeat; // of an earlier step
} Rebinding;

// Kernels in a band take turns, a strip of lines at a time, so that what one stores is in cache for the next.
typedef struct {
  Bits axis;        // of the lines; none outside a band
  int64_t lines;    // in a strip; only the centre of the band has this
  int64_t channels; // in a strip, along the vector axis; 0 for all
  bool overlaps;    // two threads may both compute a line
} LineStrip;

typedef struct {
  Form form;
  int axis_count;
  Dim axes[MAX_AXES];
  Bits inner;          // the axes that each row reduces, or a product sums
  Bits kept_by_totals; // outer axes: the totals are then made once for each point of them
  int derived_count;
  DerivedAxis derived[MAX_WINDOWS];
  LIST(Value *) values; // each after its operands
  LIST(Store) stores;
  AccessList reads, writes; // those of the values, and of the stores
  Value *anchor;            // the product, scan or sort, or a part of attention
  const Node *scatter;      // which has no value of its own,
  const Value *condition;   // and does nothing unless this holds
  const Node *loop;         // the innermost loop of the graph that it runs in, or NULL
  Plan plan;
  LineStrip strip;
  int64_t saved_terms;        // of its product, by a fast algorithm
  const void *decisions;      // the target's own, once the layouts are chosen
  const Rebinding *rebinding; // or NULL
} Kernel;

typedef struct Emitter Emitter;

// Outside code that steps may call. The artifact is linked with it, or else the runtime opens it and makes the calls.
typedef struct {
  const char *name;       // for people
  const char *flag_value; // that asks for it
  // These are NULL if the runtime opens it.
  const char *link_name; // after -l
  const char *package;   // Debian's
  void (*emit_call)(Emitter *emitter);
} Library;

typedef LIST(const Library *) Libraries;

typedef enum {
  STEP_KERNEL, // loops that the target generates
  STEP_CALL,   // a library does the kernel's work
} StepKind;

// Ordering and memory planning know a step only by what it reads and writes.
typedef struct {
  StepKind kind;
  Kernel *kernel;           // what it computes
  const Library *library;   // of a call
  bool fused_with_previous; // it runs beside the step before it, or in turns with it
} Step;

typedef LIST(Step) StepList;
typedef LIST(Buffer *) BufferList;

static inline Step kernel_step(Kernel *kernel) { return (Step){.kind = STEP_KERNEL, .kernel = kernel}; }
static inline Step call_step(Kernel *kernel, const Library *library) {
  return (Step){.kind = STEP_CALL, .kernel = kernel, .library = library};
}

static inline const AccessList *kernel_reads(const Kernel *kernel) {
  return kernel->rebinding ? &kernel->rebinding->reads : &kernel->reads;
}
static inline const AccessList *kernel_writes(const Kernel *kernel) {
  return kernel->rebinding ? &kernel->rebinding->writes : &kernel->writes;
}

static inline const AccessList *step_reads(Step step) { return kernel_reads(step.kernel); }
static inline const AccessList *step_writes(Step step) { return kernel_writes(step.kernel); }

// Binds `each` to what each of the steps computes. A `break` does not leave it.
#define FOR_EACH_KERNEL(each, steps)                                                                                   \
  FOR_EACH (each##_step, steps)                                                                                        \
    for (__auto_type each = each##_step.kernel; (each); (each) = NULL)

// One of the program's graphs, as a sequence of steps.
typedef struct {
  const Graph *graph;
  StepList steps; // in the order in which they run
  BufferList scratch;
  int64_t scratch_bytes;
  int64_t scratch_bound; // the most that is alive at one time
  const void *decisions; // the target's own
} Routine;

typedef struct Processor Processor;

typedef struct {
  Arena *arena;
  const Program *program;
  const Processor *processor;
  BufferList buffers;
  Buffer **variables;       // by the variable's index
  LIST(Routine *) routines; // the functions, the initializer, and the refresher if there is one
  bool optimizes;           // not -O0
  bool saves_memory;        // for -scratch: fusion and ordering prepare for recomputation, at some cost in time
  bool laid_out, planned;
  int64_t state_bytes, scratch_bytes;
  const void *decisions; // the target's own
} Schedule;

// False for the initializer and the refresher, which seldom run, so that their speed hardly matters.
static inline bool is_function(const Schedule *schedule, const Routine *routine) {
  return routine->graph != schedule->program->initializer && routine->graph != schedule->program->refresher;
}

// Adds those that the schedule's steps call and that are linked, unless the list has them.
void add_called_libraries(const Schedule *schedule, Libraries *libraries);

typedef LIST(Plan) PlanList;

// What the passes ask of a target.
typedef struct {
  bool aligns_vectors; // a vector in memory must start at a multiple of its size
  void (*list_plans)(const Processor *processor, const Kernel *kernel, Arena *arena, PlanList *plans);

  // The cycles lost when a kernel wants another minor dimension than a buffer has. If the target `transposes`, that is
  // the cost of a layout copy; otherwise, of strided accesses.
  double (*transpose_cost)(const Processor *processor, const Buffer *buffer, int from_dim, int to_dim);
  bool transposes;

  bool nests_reductions;   // its row kernels may have `kept_by_totals`
  bool runs_in_place;      // its kernels gain by overwriting their operands
  bool keeps_images_whole; // a batch of images is NHWC, and not HWNC

  // How far apart to put rows of this many elements, in state or scratch.
  int64_t (*row_pitch)(const Schedule *schedule, const Buffer *buffer, int64_t elements);

  // The target's own parts of choose_layouts. All but the last may be NULL.
  void (*before_layout)(Schedule *schedule);
  void (*before_collapsing)(Schedule *schedule);
  void (*after_layout)(Schedule *schedule);

  // A kernel's plan and decisions for -emit schedule, each after a comma.
  const char *(*describe)(Arena *arena, const Kernel *kernel);
} Scheduler;

// Who computes large matrix products: -gemm.
typedef enum { GEMM_AUTO, GEMM_NATIVE, GEMM_LIBRARY } Gemm;

// One of the processors that -mcpu names. Each gets a schedule and code of its own.
struct Processor {
  const char *name;
  int lanes; // a minor dimension is padded to whole vectors of up to this many elements
  bool multiplies_tf32;
  const Scheduler *scheduler;
  const void *details; // the target's own

  // Set by the driver.
  Chooser *chooser;
  Gemm gemm;
};

// The passes, in order. Without `optimize`, each node is a kernel and each buffer has memory of its own.
Schedule *fuse(const Program *program, const Processor *processor, bool optimize, bool saves_memory);
void choose_layouts(Schedule *schedule);
void overwrite_operands(Schedule *schedule); // optional; recomputation does the same by itself
void plan_memory(Schedule *schedule, bool optimize);

// The last part of fuse, for one routine.
void nest_reductions(Schedule *schedule, Routine *routine);

// Parts of plan_memory, for one routine.
void find_lifetimes(const Routine *routine);
int64_t peak_live_bytes(Arena *arena, const Routine *routine);
void plan_scratch(Arena *arena, Routine *routine, bool optimize);

// Aborts, naming the last pass, if the schedule is malformed.
void verify_schedule(const Schedule *schedule, const char *pass);
void print_schedule(FILE *out, const Schedule *schedule);
void print_report(FILE *out, const Schedule *schedule);

#endif

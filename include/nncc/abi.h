// What an artifact tells the runtime about itself. Applications use <nncc/runtime.h> and never need this file.
//
// An artifact is a build product, so the runtime reads its own version alone. Any change here raises the version.
#ifndef NNCC_ABI_H
#define NNCC_ABI_H

#include <stdint.h>

#define NNCC_ABI_MAGIC UINT64_C(0x676f727063636e6e) // "nnccprog"
#define NNCC_ABI_VERSION 5
#define NNCC_ABI_MAX_RANK 8
#define NNCC_ABI_MAX_DYNAMIC 3 // sizes of a function, beside its rows

// A shared artifact exports a `const struct nncc_program *const` under this name, for nncc_open. Objects and
// archives do not, so that any number of them link into one application.
#define NNCC_ABI_ENTRY "nncc_artifact"

// State and scratch start at a multiple of this.
#define NNCC_ABI_ALIGNMENT 64

// What a generated function returns for a NULL model, which gives it no way to reach the runtime.
#define NNCC_ABI_NULL_MODEL 1

enum { NNCC_ABI_F32, NNCC_ABI_I32, NNCC_ABI_I64, NNCC_ABI_U8, NNCC_ABI_BOOL, NNCC_ABI_F16, NNCC_ABI_BF16 };
enum { NNCC_ABI_PARAMETER, NNCC_ABI_FROZEN, NNCC_ABI_STATE, NNCC_ABI_OPTIMIZER, NNCC_ABI_RANDOM };
enum { NNCC_ABI_AS_TYPED, NNCC_ABI_AS_F16, NNCC_ABI_AS_BF16, NNCC_ABI_AS_I8 };
enum { NNCC_ABI_X86, NNCC_ABI_NVPTX, NNCC_ABI_AARCH64, NNCC_ABI_WASM, NNCC_ABI_THUMB };

enum { NNCC_ABI_NUMBER, NNCC_ABI_ROWS, NNCC_ABI_DYNAMIC, NNCC_ABI_PLUS, NNCC_ABI_TIMES, NNCC_ABI_OVER };

// A size in terms of those that a call gives.
typedef struct nncc_abi_formula nncc_abi_formula;
struct nncc_abi_formula {
  int32_t op;
  int64_t value;                        // the number, or the index of the dynamic size
  const nncc_abi_formula *left, *right; // of an operation, or else NULL; a quotient is rounded down
};

// One nn_dynamic.
typedef struct {
  const char *name;
  int64_t least, most;
} nncc_abi_size;

typedef struct {
  const char *name;
  int32_t type, rank;
  int64_t shape[NNCC_ABI_MAX_RANK];   // in the largest call
  int64_t per_row[NNCC_ABI_MAX_RANK]; // if not 0, the size is the rows times this, at the largest dynamic sizes
  // Both are NULL if those two say it all. Otherwise they have an entry for each dimension, which is NULL where they
  // do.
  const nncc_abi_formula *const *formulas;
  const char *const *formula_texts;
} nncc_abi_tensor;

typedef struct {
  const nncc_abi_tensor *tensor;
  int32_t role;
  int32_t is_optional; // a checkpoint may lack it
  int32_t is_fixed;    // a parameter that is frozen, or that the program's training passes over
  int32_t storage;     // how the state holds it: as its type says, or, for a frozen weight of f32, in fewer bits
  const char *follows; // the variable of which it is an nn_ema copy, or NULL
  // NULL, or its further keys from nn_tie, which end in NULL.
  const char *const *tied_keys;
} nncc_abi_variable;

// It owns the variables of NNCC_ABI_OPTIMIZER whose names start with its own and a dot.
typedef struct {
  const char *name;
  const char *algorithm; // its call in the model, such as "nn_adamw"
} nncc_abi_optimizer;

// Every element in this box of an input must lie in [0, limit), or equal `ignored` if has_ignored is set.
typedef struct {
  int32_t input, has_ignored;
  int64_t limit, ignored;
  int64_t start[NNCC_ABI_MAX_RANK], count[NNCC_ABI_MAX_RANK]; // a dimension that varies is always whole
  const nncc_abi_formula *limit_formula; // NULL, or the limit in a call, of which `limit` is the most
} nncc_abi_index_rule;

// An optimizer's loss scaler. A step that it skips adds one to `skipped_steps`.
typedef struct {
  const char *name; // the optimizer's
  // Indices into the program's variables: an f32, and four i64. `steps` counts the optimizer's updates.
  int32_t scale, good_steps, skipped_steps, underflows, steps;
  float initial_scale, least_scale;
  int32_t dynamic; // if 0, no step changes the scale
  int64_t calls;   // the most that one update takes
} nncc_abi_scaler;

// How an output adds to a total over the batches of a run, element by element.
enum {
  NNCC_ABI_MEAN, // weighted by rows
  NNCC_ABI_SUM,
  NNCC_ABI_MAX,
  NNCC_ABI_MIN,
  NNCC_ABI_RATIO,    // its sum over that of the next tally, which is its weight
  NNCC_ABI_CO_MOMENT // a sum of products of deviations from the means in the next two tallies
};

typedef struct {
  int32_t rule, output;
  int64_t terms;                         // that a row adds to each element of a co-moment, or to the weight of a ratio
  const nncc_abi_formula *terms_formula; // NULL, or that number in a call
} nncc_abi_tally;

// An output that is a single number, over many batches.
typedef struct {
  int32_t output, tally_count;
  const nncc_abi_tally *const *tallies;
  int32_t formula; // the internal function that takes the totals as f32 and gives the score; -1 if it is the one total
  int32_t is_estimate; // rows affect one another, so one batch of them all would give another value
} nncc_abi_score;

typedef struct {
  const char *name;
  int64_t max_rows; // 0 if it takes no row count
  int64_t flops;    // in its products, at the full batch
  int32_t input_count, output_count, rule_count, fault_count;
  const nncc_abi_tensor *const *arguments; // inputs, then outputs, then internal outputs
  const nncc_abi_index_rule *const *rules;
  // If there are any, one more argument follows the outputs: an int32_t that the code sets to 0, or to k to report
  // faults[k - 1]. The step has then written its outputs, but made no update from the fault on.
  const char *const *faults;
  int32_t scaler_count;
  const nncc_abi_scaler *const *scalers;      // those that it steps; functions may share one
  int32_t internal_output_count, score_count; // only scores use those outputs
  const nncc_abi_score *const *scores;
  int32_t dynamic_count;
  const nncc_abi_size *const *dynamic;
  int32_t is_collective; // it reads the shard, exchanges or assigns, so all ranks call it together
} nncc_abi_function;

// Which rows of a batch are this rank's. It lies in the state, and is all 0 for a rank that is alone.
typedef struct {
  int32_t first_row;
  int32_t other_rows; // those of all the ranks, less the call's
  int32_t other_room; // those of the largest batch of all the ranks, less max_rows
  int32_t is_idle;    // the call's one row is a dummy
} nncc_abi_shard;

// An all-reduce works in place. Nothing touches its data between its start and the await for the same data.
enum { NNCC_ABI_START_SUM, NNCC_ABI_START_MAX, NNCC_ABI_START_MIN, NNCC_ABI_AWAIT };

typedef struct nncc_abi_frame nncc_abi_frame;
typedef void nncc_abi_entry(const nncc_abi_frame *frame);
typedef void nncc_abi_task(const nncc_abi_frame *frame, int64_t part, int64_t parts);

// One call. The code expects denormals flushed, rounding to nearest and exceptions masked, on every thread.
struct nncc_abi_frame {
  void *state, *scratch;
  // Each is dense, has its shape in the largest call, and overlaps no output. What lies past this call's sizes may hold
  // anything, and may be written in an output. The runtime stages an argument for which the caller's buffer is not all
  // this.
  void *const *arguments;
  int64_t rows;
  // Calls task(frame, part, parts) for each part below a number of its choice, and waits for them all.
  void (*parallel)(const nncc_abi_frame *frame, nncc_abi_task *task);
  void *workspace; // the variant's workspace_bytes for each part, one after another
  int64_t dynamic[NNCC_ABI_MAX_DYNAMIC];
  // NULL for a rank that is alone. The type is f32, i32 or i64.
  void (*exchange)(const nncc_abi_frame *frame, void *data, int64_t count, int32_t type, int32_t action);
};

// One kernel of CPU code, for a profile. The words are for people, and may change.
typedef struct {
  const char *form, *axes, *lines; // as in nncc -report; a file has no folder
  int64_t flops;                   // in its product, at the full batch
  int32_t is_shared;               // it goes through the frame's `parallel`
} nncc_abi_kernel;

// A function's profiling table: its kernels, one by one, and each loop as one. To run each once, in order and with one
// frame, is to call the function's entry.
typedef struct {
  int32_t kernel_count;
  const nncc_abi_kernel *const *kernels;
  void (*run_kernel)(const nncc_abi_frame *frame, int32_t kernel);
} nncc_abi_profiling_table;

// Where a variable lies in the state.
typedef struct nncc_abi_placement {
  int64_t offset;                     // in bytes
  int64_t strides[NNCC_ABI_MAX_RANK]; // in elements
  int32_t is_copied;                  // the state also holds it in 16 bits; see `refresh`
  // For NNCC_ABI_AS_I8, or else NULL. A weight is an int8_t times the bfloat16 that lies here at the same indices. The
  // strides are 0 along the dimensions of one channel, which shares its scale.
  const struct nncc_abi_placement *scales;
  const void *constant; // if not NULL, the variable lies here, in read-only memory, and not in the state
} nncc_abi_placement;

// Where an argument lies for a GPU. It is dense, has the shape that it would in a call with `total_rows` rows, and is
// aligned to its element's size.
typedef struct {
  uint64_t address;   // 0 for an output that is not wanted
  int64_t step_bytes; // an output with no rows goes to address + step * step_bytes
} nncc_abi_port;

enum { NNCC_ABI_REFUSED = -1 };

// A run of steps on a GPU, in memory that it can read and write, aligned to 16 bytes. A single call is a run of one.
// A step takes min(batch_rows, total_rows - row) rows, and then moves `step`, `row` and `order` on.
typedef struct {
  int64_t batch_rows, total_rows; // both 1 if the function takes no row count
  int64_t row;                    // returns to 0 on reaching total_rows
  uint64_t order;                 // 0, or the address of a uint32_t for each row to come: where its inputs lie
  int32_t step, end_step;
  int32_t check; // if not 0, each step first holds its inputs to the index rules
  // Nothing runs unless this is 0. A step whose inputs break a rule sets NNCC_ABI_REFUSED, and changes nothing else.
  // One that faults runs to its end, and sets k for faults[k - 1].
  int32_t status;
  // The rest start at 0, and are the code's own: the header of the step under way, and counters of thread blocks.
  int64_t header_row;
  int32_t header_rows, header_step; // the rows are 0 if the step is not taken
  int32_t tickets, ready_blocks, ended_blocks, unused;
  // The host sets these: the function's dynamic sizes, which are the same in all the steps.
  int64_t dynamic[NNCC_ABI_MAX_DYNAMIC], padding;
  // An nncc_abi_port follows for each input, and then for each output.
} nncc_abi_run;

// A kernel that loops can take many instances, one in each block. Its `argument` is then not 0, but the bytes from one
// of these records to the next, and the address of the first takes the run's place. Each is followed by its run.
typedef struct {
  uint64_t state, scratch;
  uint64_t flag; // 0, or the address of a byte of the state that is 1 during the launch, and 0 after it
  // The kernel copies `watch_count` 32-bit words of the state, whose offsets are the uint64_t at `watches`, to `log`
  // before the steps. After the steps it appends them again.
  uint64_t watches, log;
  int64_t watch_count;
} nncc_abi_instance;

// A batch of column-major matrices on a GPU.
typedef struct {
  int32_t type, in_state; // or else in scratch
  int32_t is_transposed;
  int64_t offset;              // in bytes
  int64_t pitch, batch_stride; // in elements
} nncc_abi_matrix;

typedef struct {
  int64_t size, per_row; // as in nncc_abi_tensor
} nncc_abi_extent;

// A call of cuBLASLt: c[m, n] = a[m, k] b[k, n] for each of a batch, with f32 sums. `c` is in scratch.
typedef struct {
  const nncc_abi_matrix *a, *b, *c;
  const nncc_abi_extent *m, *n, *k, *batch;
  int32_t allows_tf32;
} nncc_abi_gemm;

// The same arguments as the frame's `exchange` takes, for NCCL.
typedef struct {
  int64_t offset, count; // the offset is in bytes of scratch
  int32_t type, action;
} nncc_abi_exchange;

// Grids and blocks have one dimension. Every kernel's parameters are the addresses of state, scratch and run, and
// perhaps then two int32_t: `argument`, and the step's rows if they are the full batch, or else 0.
typedef struct {
  const char *kernel;
  int32_t blocks, threads, shared_bytes; // the shared memory is dynamic
  int32_t argument;                      // tells apart the launches of one kernel
  // For a profile; NULL if it only copies arguments. A line for each kernel, with tabs between its site for -tune, its
  // copies, the flops and the estimated cycles of each, and its form, axes, mapping and source lines in words.
  const char *work;
  const nncc_abi_gemm *gemm;         // if not NULL, this call is made instead, and `kernel` is only a name
  const nncc_abi_exchange *exchange; // likewise, unless the rank is alone
} nncc_abi_launch;

// A loop of the model: the launches from `first` up to `end` are made so many times.
typedef struct {
  int32_t first, end;
  const nncc_abi_formula *count;
} nncc_abi_repeat;

// These launches, one after another, take one step. If `loops` is set there is just one, and it goes on to end_step.
// Any other needs its run in the device's memory.
typedef struct {
  int32_t launch_count, loops;
  const nncc_abi_launch *const *launches;
  int64_t cycles;      // if it loops: about how long a step takes at the full batch, to bound a launch by; at least 1
  int32_t may_overlap; // each kernel starts with griddepcontrol.wait, so it may be launched before the last has ended
  int32_t repeat_count;
  const nncc_abi_repeat *const *repeats; // by their first launch, and the outer first
} nncc_abi_sequence;

typedef struct {
  const char *assembly;                      // PTX
  int32_t capability;                        // the least compute capability: 80 for 8.0
  int32_t driver;                            // the least cuDriverGetVersion
  const nncc_abi_sequence *initialize;       // takes a run of one step, with no ports
  const nncc_abi_sequence *const *sequences; // one for each function
  const nncc_abi_sequence *refresh;          // as in the variant; takes a run like that of `initialize`
} nncc_abi_device_code;

// Code that calls OpenBLAS expects it to use one thread.
typedef struct {
  int (*get_parallel)(void);      // openblas_get_parallel
  int (*get_threads)(void);       // openblas_get_num_threads
  void (*set_threads)(int count); // openblas_set_num_threads
  // omp_get_max_threads and omp_set_num_threads, or NULL where nothing defines them.
  int (*get_openmp_threads)(void);
  void (*set_openmp_threads)(int count);
} nncc_abi_openblas;

// The program compiled for one kind of processor.
typedef struct {
  int32_t target;
  const char *cpu;      // for messages
  const char *features; // all are needed; LLVM's names, with commas between
  int64_t state_bytes, scratch_bytes;
  const nncc_abi_placement *const *placements; // one for each variable
  nncc_abi_entry *initialize;                  // expects zeroed state, but for the seed
  nncc_abi_entry *const *entries;              // one for each function
  const nncc_abi_device_code *device;          // present only for NNCC_ABI_NVPTX, whose entries are all NULL
  // Writes the 16-bit copies of variables anew, or is NULL if there are none. Functions keep them up to date, but
  // `initialize` does not. So it must run before the next function after that, or after a copied variable is set.
  nncc_abi_entry *refresh;
  const nncc_abi_profiling_table *const *profiling_tables; // one for each function; NULL where no tool can load it
  int64_t workspace_bytes;              // that each part of a task needs of its own; a multiple of the alignment
  const nncc_abi_openblas *openblas;    // NULL unless its functions call OpenBLAS
  const nncc_abi_placement *evaluating; // a byte; while it is 1, nothing is learnt. NULL if nothing ever is.
  const nncc_abi_placement *shard;      // an nncc_abi_shard; NULL without -data-parallel
  uint64_t fingerprint;                 // with a shard: of its code, so that ranks can tell that they have the same
} nncc_abi_variant;

struct nncc_program {
  uint64_t magic;
  int32_t version;
  int32_t variable_count, function_count, variant_count;
  int32_t seed_variable; // an index into `variables`
  const char *name;
  const nncc_abi_variable *const *variables;
  const nncc_abi_function *const *functions;
  const nncc_abi_variant *const *variants; // the best first
  int32_t internal_function_count;         // these end `functions`, and count in function_count
  int32_t optimizer_count, ignored_key_count;
  const nncc_abi_optimizer *const *optimizers;
  const char *const *ignored_keys; // globs: a key that matches one, and names no variable, is no error in a load
};

// Every model starts with this. Generated functions reach the runtime through it, and so link to nothing.
struct nncc_model;
typedef struct {
  int32_t (*call)(struct nncc_model *model, const struct nncc_program *program, int32_t function, int64_t rows,
                  void *const *arguments, const int64_t *dynamic);
} nncc_abi_model_head;

// The runtime has these two for nncc-bench and nncc -tune. Each gives an nncc_status. The first makes the calls of a
// function on a GPU record events from now on: around each launch, or else around all of them. After such a call, the
// second gives the time between two events with nothing between them, and then that of each span, which includes it.
int32_t nncc_abi_time_launches(struct nncc_model *model, int32_t function, int32_t times_each);
int32_t nncc_abi_read_launch_times(struct nncc_model *model, int32_t function, double *seconds);

#endif

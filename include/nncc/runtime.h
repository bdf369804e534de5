// Runs the programs that nncc compiles. Link with -lnncc_runtime. Valid C11 and C++11.
//
// A call that is refused changes nothing, and leaves its reason in nncc_error(). The runtime never prints, exits or
// aborts. An instance takes one call at a time; different instances may run at once.
//
// Every struct starts with its size and grows only at its end. Start those that you fill in from their _INIT macro.
#ifndef NNCC_RUNTIME_H
#define NNCC_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Compilers for Cortex-M disagree on the size of an enum, unless one of its values needs 32 bits.
#ifdef __arm__
#define NNCC_WIDEST_(name) name = INT32_MAX
#else
#define NNCC_WIDEST_(name)
#endif

typedef struct nncc_program nncc_program; // compiled code: PREFIX_program of a generated header
typedef struct nncc_model nncc_model;     // an instance of a program, with variables of its own

typedef enum nncc_status {
  NNCC_OK = 0,
  NNCC_ERROR_ARGUMENT = 1,    // NULL, out of range, of the wrong size, or not meant for this function
  NNCC_ERROR_NAME = 2,        // no variable, function or loss scaler has this name
  NNCC_ERROR_FILE = 3,        // a file cannot be opened, read or written
  NNCC_ERROR_FORMAT = 4,      // a file or a program is damaged, is something else, or does not fit the instance
  NNCC_ERROR_UNSUPPORTED = 5, // it needs another processor or runtime, or a newer GPU or driver
  NNCC_ERROR_RESOURCE = 6,    // out of memory or threads
  NNCC_ERROR_BUSY = 7,        // not allowed inside a progress callback, or while the stream is being captured
  NNCC_ERROR_FAULT = 8,       // a loss or its data was not finite, or a computed index out of range: no update
  NNCC_ERROR_DEVICE = 9,      // there is no GPU or no driver, or one of them failed; a step may have run in part
  NNCC_ERROR_STALLED = 10,    // an optimizer skipped every step of a run, or of its last epoch, at its lowest scale
  NNCC_ERROR_RANKS = 11,      // the ranks differ in their calls, data or variables, or one of them has gone
  NNCC_WIDEST_(NNCC_STATUS_WIDEST_)
} nncc_status;

// This thread's last failure, in words; "" if there was none. The next failure overwrites it.
const char *nncc_error(void);

// Instances

typedef struct nncc_options {
  size_t size;
  uint64_t seed;   // decides initial parameters, random streams and shuffling
  int64_t threads; // with the caller's own; 0 for NNCC_THREADS, or else the usable cores
  int64_t device;  // which GPU, for a program that was compiled for one
  // NULL, or memory for an instance on a CPU to live in until nncc_close. It must be aligned to NNCC_MEMORY_ALIGNMENT,
  // and may hold anything. With `threads` at 0, it gets no more threads than it has room for.
  void *memory;
  size_t memory_bytes; // at least what the generated header or nncc_memory_bytes says
  // NULL, the address of an MPI_Comm, or NNCC_LAUNCHED. With several ranks the program must be -data-parallel, and they
  // all create, close and call its collective functions together, each with its own rows. A call may give 0 rows.
  const void *communicator;
  double timeout; // seconds that a rank waits for the others; 0 for NNCC_TIMEOUT, or else 300
} nncc_options;

#define NNCC_OPTIONS_INIT {sizeof(nncc_options), 0, 0, 0, NULL, 0, NULL, 0}
#define NNCC_LAUNCHED ((const void *)1) // the ranks that mpirun started, if any; the runtime loads and starts MPI
#define NNCC_MEMORY_ALIGNMENT 64

// The memory to supply for an instance with so many threads, from 1. For one thread it is the PREFIX_MEMORY_BYTES of
// the generated header. On failure *bytes is 0.
nncc_status nncc_memory_bytes(const nncc_program *program, int64_t threads, size_t *bytes);
nncc_status nncc_artifact_memory_bytes(const char *artifact_path, int64_t threads, size_t *bytes);

// NULL options mean NNCC_OPTIONS_INIT. On failure *model is NULL. A path without a slash is in the current folder.
nncc_status nncc_create(const nncc_program *program, const nncc_options *options, nncc_model **model);
nncc_status nncc_open(const char *artifact_path, const nncc_options *options, nncc_model **model);
void nncc_close(nncc_model *model); // accepts NULL

// Makes the instance what a new one with this seed would be.
nncc_status nncc_reset(nncc_model *model, uint64_t seed);

// Restarts the random streams and the shuffling from this seed. All other variables keep their values.
nncc_status nncc_reseed(nncc_model *model, uint64_t seed);

// Copies a variable, dense and row-major. `bytes` must be its exact size. A setting such as opt.beta1 is refused if it
// is out of range.
nncc_status nncc_get(nncc_model *model, const char *name, void *data, size_t bytes);
nncc_status nncc_set(nncc_model *model, const char *name, const void *data, size_t bytes);

// Gives the variables of `to` that match the glob the values of their namesakes in `from`, which must have the same
// types and shapes. A NULL glob means every parameter, and such other variables of NNCC_ROLE_STATE as both have. The
// programs and targets may differ. An nn_ema copy follows a variable that is copied without it. This is a call on both
// instances: no other thread may be using either.
//
// A glob is as in a model file: `*` crosses dots, commas separate, `!` excludes, and matching nothing is an error.
nncc_status nncc_copy(nncc_model *to, nncc_model *from, const char *glob);

// Gives the loss scaler of an optimizer in mixed precision its initial scale, and sets its counters to 0. These are the
// variables OPTIMIZER.loss_scale (f32), and OPTIMIZER.good_steps, .skipped_steps and .underflows (i64).
nncc_status nncc_reset_scaler(nncc_model *model, const char *optimizer);

// Checkpoints are safetensors files, the same for every target. With the static library, these calls need -ljansson.

// Writes every variable, the seed among them, the notes, and the position of nncc_fit. The file is replaced in one
// step once the new one is on the disk: after a failure or a kill, the earlier one is whole.
nncc_status nncc_save(nncc_model *model, const char *path);

// Writes only the variables that match the glob, and no position. A NULL glob means all that nncc_save writes.
nncc_status nncc_save_matching(nncc_model *model, const char *path, const char *glob);

// Saving refuses NaN in any variable, and infinity in a parameter, with NNCC_ERROR_FAULT; unless `allow` is not 0.
nncc_status nncc_allow_not_finite(nncc_model *model, int allow);

enum {
  NNCC_LOAD_PARTIAL = 1, // variables that the file lacks keep their values, and its other keys go unused
  NNCC_LOAD_WEIGHTS = 2  // optimizers, with their schedules and scalers, streams and the position are left alone
};

// Restores what the file has, and converts between types. The path may also be the index of sharded weights, or a
// folder. Without NNCC_LOAD_PARTIAL, it is an error if a parameter or state is missing, or if a key names no variable
// and is not an optimizer's or a stream's. A run in progress keeps its own position.
nncc_status nncc_load(nncc_model *model, const char *path, unsigned flags);

typedef struct nncc_load_options {
  size_t size;
  uint64_t flags;
  const char *rename; // NULL, or rules such as "backbone.*=*,classifier.*=head.*"; a key takes the first that fits
  const char *skip;   // NULL, or a glob of the variables and the renamed keys to pass over
} nncc_load_options;

#define NNCC_LOAD_OPTIONS_INIT {sizeof(nncc_load_options), 0, NULL, NULL}

// What a load without NNCC_LOAD_PARTIAL refuses.
typedef struct nncc_load_report {
  size_t size;
  int missing_count, unused_count;
  const char *const *missing; // variables
  const char *const *unused;  // keys, after renaming
} nncc_load_report;

// Loads all of the files or, after a failure, none. Where two have a variable, the later one counts. NULL options mean
// NNCC_LOAD_OPTIONS_INIT. Unless `report` is NULL it gets one, also after a failure, which lasts until the next load.
nncc_status nncc_load_files(nncc_model *model, const char *const *paths, int count, const nncc_load_options *options,
                            const nncc_load_report **report);

// The same bytes in memory. The caller gives *data to nncc_free; on failure it is NULL.
nncc_status nncc_save_memory(nncc_model *model, void **data, size_t *bytes, const char *glob);
nncc_status nncc_load_memory(nncc_model *model, const void *data, size_t bytes, unsigned flags);
void nncc_free(void *data); // the runtime's free(), which on Windows may not be the application's

// Notes are an application's own UTF-8 text, of up to 4 MiB each. Every save writes them all, and every load sets those
// that the file has. A NULL text removes the note. nncc_note gives NULL if there is none; or else text that lasts until
// the note is set, or the instance loads or is reset.
nncc_status nncc_set_note(nncc_model *model, const char *name, const char *text);
const char *nncc_note(const nncc_model *model, const char *name);

// Listing. All of it belongs to the instance, and lasts until nncc_close.

typedef enum nncc_type {
  NNCC_F32 = 0,
  NNCC_I32 = 1,
  NNCC_I64 = 2,
  NNCC_U8 = 3,
  NNCC_BOOL = 4, // one byte, true unless 0
  NNCC_F16 = 5,  // IEEE binary16
  NNCC_BF16 = 6, // the upper two bytes of an f32
  NNCC_WIDEST_(NNCC_TYPE_WIDEST_)
} nncc_type;

typedef enum nncc_role {
  NNCC_ROLE_PARAMETER = 0,
  NNCC_ROLE_FROZEN = 1, // a parameter that no optimizer trains
  NNCC_ROLE_STATE = 2,
  NNCC_ROLE_OPTIMIZER = 3,
  NNCC_ROLE_RANDOM = 4, // the seed, or a stream's count of draws or rate of dropout
  NNCC_ROLE_INPUT = 5,
  NNCC_ROLE_OUTPUT = 6,
  NNCC_WIDEST_(NNCC_ROLE_WIDEST_)
} nncc_role;

typedef struct nncc_tensor_info {
  size_t size;
  const char *name;
  nncc_type type;
  nncc_role role;
  int rank;
  const int64_t *shape;   // in the largest call
  const int64_t *per_row; // for each dimension: if not 0, its size in a call is rows * per_row
  size_t bytes;           // in the largest call
  int64_t index_limit;    // for an input that holds labels or indices, [0, index_limit) is valid throughout; else 0
  int optional;           // a variable that a load may lack
  const char *follows;    // the variable of which this is an nn_ema copy, or NULL
  int estimated;          // an output in which rows affect one another, so that its `means` depends on the batch size
  // NULL, unless some dimension follows an nn_dynamic or is no multiple of the rows. Then such dimensions have a text
  // here, such as "rows*length", and the others NULL. `per_row` is then that of the largest call.
  const char *const *formulas;
  const char *const *tied_keys; // NULL, or the further names that nn_tie gave a variable, which end in NULL
} nncc_tensor_info;

// One nn_dynamic of a function.
typedef struct nncc_size_info {
  size_t size;
  const char *name;
  int64_t least, most;
} nncc_size_info;

typedef struct nncc_function_info {
  size_t size;
  const char *name;
  int64_t max_rows; // 0 if it takes no row count
  int64_t flops;    // in its matrix products and convolutions, in the largest call
  int input_count, output_count;
  const nncc_tensor_info *const *inputs, *const *outputs;
  int size_count;
  const nncc_size_info *const *sizes;
  int collective; // under -data-parallel, all the ranks call it together
} nncc_function_info;

typedef struct nncc_model_info {
  size_t size;
  const char *name;      // the program's
  const char *processor; // what the code in use was compiled for, such as "x86-64-v3"
  int threads;
  int variable_count, function_count;
  const nncc_tensor_info *const *variables;
  const nncc_function_info *const *functions;
  int device;      // the GPU that it runs on, or -1
  int rank, ranks; // 0 and 1 if it is alone
} nncc_model_info;

// On failure these give NULL, and a message in nncc_error().
const nncc_model_info *nncc_info(const nncc_model *model);
const nncc_tensor_info *nncc_find_variable(const nncc_model *model, const char *name);
const nncc_function_info *nncc_find_function(const nncc_model *model, const char *name);

// For a rank that cannot make its next collective call. That call then fails on the others, as this one does, with
// NNCC_ERROR_ARGUMENT and the reason.
nncc_status nncc_decline(nncc_model *model, const char *reason);

// The shape of an argument, counting the inputs and then the outputs, at these sizes; and its index limit, unless that
// is NULL. `rows` may be those of a run.
nncc_status nncc_argument_at(const nncc_model *model, const char *function, int argument, int64_t rows,
                             const int64_t *sizes, int size_count, int64_t *shape, int64_t *index_limit);

// Works out those of *rows and `sizes` that are -1 from the inputs' shapes, each of which is NULL or has its input's
// rank. One that no shape shows stays -1. This does not check the shapes: compare them with nncc_argument_at.
nncc_status nncc_infer_sizes(const nncc_model *model, const char *function, const int64_t *const *shapes,
                             int input_count, int64_t *rows, int64_t *sizes, int size_count);

// One step

// Does what the generated PREFIX_function does, with the arguments in its order. A NULL output is skipped.
// `rows` is ignored if the function takes no row count.
nncc_status nncc_call(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                      void *const *outputs, int output_count);

// The same for any function, with a value for each of its nn_dynamic sizes.
nncc_status nncc_call_with_sizes(nncc_model *model, const char *function, int64_t rows, const int64_t *sizes,
                                 int size_count, const void *const *inputs, int input_count, void *const *outputs,
                                 int output_count);

// GPUs. The arguments of a step, and the arrays of a run, may each be in the host's memory or in the GPU's.

// GPUs are numbered from 0, as CUDA numbers them. With no driver or no GPU, the count is 0 and the status says why.
nncc_status nncc_device_count(int *count);
nncc_status nncc_device_name(int device, char *name, size_t bytes); // cut short to fit

// The next three do nothing to an instance that is not on a GPU, whose steps have always finished when they return.

// Puts the instance's further work on this CUstream or cudaStream_t, in which NULL is the default stream. There
// is no way back to the stream that it began with.
nncc_status nncc_set_stream(nncc_model *model, void *stream);

// While `async` is not 0, a step returns once it is queued. It has read its host inputs by then; all its other
// buffers must last until nncc_wait. Turning this off waits.
nncc_status nncc_set_async(nncc_model *model, int async);

// Finishes the queued steps, writes their host outputs, and reports the first that failed since the last wait.
nncc_status nncc_wait(nncc_model *model);

// Many steps

typedef struct nncc_progress {
  size_t size;
  int64_t epoch; // the current one, from 1
  int64_t steps; // taken in this run, over all its epochs
  int64_t rows;  // done in this epoch; at its end, all of them
  int stopped;   // in a result: the callback asked to stop
  int output_count;
  // One for each output of the function; NaN unless it is a single number.
  const double *means; // over this epoch so far, as one batch of those rows would give it: a sum is summed
  const double *last;  // from the last step
  // In this run, added up over the function's loss scalers. If it has any, `means` leaves out what is not finite.
  int64_t skipped_steps;
  // For each output, the first step of this call at which it was NaN or infinite, left out or not; or else 0.
  const int64_t *first_not_finite;
  int64_t instance; // its place among the models of nncc_fit_many or nncc_evaluate_many; or else 0
} nncc_progress;

// Returns 0 to go on, or anything else to stop the run, which then returns NNCC_OK. It may use the instance, except
// to reset or close it or to start a second run of the same kind: nncc_evaluate inside nncc_fit is fine.
typedef int nncc_callback(const nncc_progress *progress, void *context);

typedef struct nncc_run_options {
  size_t size;
  int64_t epochs;          // at least 1
  int64_t batch_size;      // of each rank; 0 for the function's max_rows
  int64_t shuffle;         // if not 0, each epoch takes the rows in a new order, which the instance's seed decides
  nncc_callback *callback; // or NULL; called after each epoch,
  int64_t callback_steps;  // and, if this is not 0, after every so many steps of the run
  void *context;           // for the callback
  // If not 0, the run goes on from nncc_fit_position, and `epochs` and the progress include what is done already.
  // The function, the rows, the batch size and `shuffle` must be as they were.
  int64_t resume;
  int64_t train;        // for nncc_evaluate: if not 0, the function's updates take effect, as they do in nncc_fit
  const int64_t *sizes; // a value for each of the function's nn_dynamic sizes, which holds for the whole run
  int64_t size_count;
} nncc_run_options;

#define NNCC_RUN_OPTIONS_INIT {sizeof(nncc_run_options), 1, 0, 0, NULL, 0, NULL, 0, 0, NULL, 0}

// Calls a function on one batch after another from arrays of `rows` rows; an epoch's last batch may be short. Each
// array is shaped as the input would be in a call with that many rows, so an input with no rows goes whole to every
// step. All labels are checked first. NULL options mean NNCC_RUN_OPTIONS_INIT: one epoch, in order.
//
// Unless `result` is NULL, it gets the final progress, which lasts until the instance's next nncc_fit. It does so
// with NNCC_ERROR_STALLED too; after any other failure it gets NULL.
nncc_status nncc_fit(nncc_model *model, const char *function, int64_t rows, const void *const *inputs, int input_count,
                     const nncc_run_options *options, const nncc_progress **result);

typedef struct nncc_position {
  size_t size;
  const char *function;
  int64_t rows, batch_size, shuffle; // what the run was given; the batch size is of all ranks, and never 0
  const nncc_progress *progress;     // how far it has come
  const char *conflict;              // NULL, or why it cannot be resumed: the checkpoint was of other optimizers
} nncc_position;

// Where the latest nncc_fit has got to, or the one in a checkpoint that was loaded since. NULL if there is none. It
// lasts until the instance's next nncc_fit, load or reset.
const nncc_position *nncc_fit_position(const nncc_model *model);

// Like nncc_fit, but makes one pass in order, whatever `epochs`, `shuffle` and `resume` say, and can collect outputs.
// Pass NULL and 0 for none; or else a pointer for each output, NULL or an array for all `rows` of it. Nothing is
// learnt: parameters, optimizers, running statistics and averages stay as they are. The result lasts until the
// instance's next nncc_evaluate.
nncc_status nncc_evaluate(nncc_model *model, const char *function, int64_t rows, const void *const *inputs,
                          int input_count, void *const *outputs, int output_count, const nncc_run_options *options,
                          const nncc_progress **result);

// Many instances

// Each of these does to `count` different instances of one program what its namesake does to one, with the same
// results. On a CPU they are spread over the threads of the first. On a GPU, which must be the same for all, a
// persistent kernel runs them as the blocks of one launch. They have all finished when the call returns.
//
// `inputs` holds the function's inputs once, for all to share; or else `count` times, one instance after another, and
// `input_count` says which. `outputs` holds them `count` times, or is NULL with a count of 0. No output may overlap a
// buffer of another instance.
//
// An instance that fails does not disturb the others. The call returns the status of the first that did, whose place
// the message gives. Unless they are NULL, `statuses` and `results` get an entry for each instance.
nncc_status nncc_call_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                           const void *const *inputs, int input_count, void *const *outputs, int output_count,
                           nncc_status *statuses);
nncc_status nncc_call_many_with_sizes(nncc_model *const *models, int count, const char *function, int64_t rows,
                                      const int64_t *sizes, int size_count, const void *const *inputs, int input_count,
                                      void *const *outputs, int output_count, nncc_status *statuses);

// The callback is called on the caller's thread, for one instance after another, while all of them stand still. It may
// use any of them, and stops only the one that `progress` is about.
nncc_status nncc_fit_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                          const void *const *inputs, int input_count, const nncc_run_options *options,
                          const nncc_progress **results, nncc_status *statuses);
nncc_status nncc_evaluate_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                               const void *const *inputs, int input_count, void *const *outputs, int output_count,
                               const nncc_run_options *options, const nncc_progress **results, nncc_status *statuses);

#ifdef __cplusplus
}
#endif

#endif

// The size that is asked for is the generated header's: the most over all variants. So memory that one processor
// accepts is enough on every other.
#include "supplied.h"

#include "common/arithmetic.h"
#include "common/footprint.h"
#include "platform/error.h"
#include "platform/loading.h"
#include "platform/memory.h"
#include "platform/threads.h"
#include "program.h"
#include "tensor.h"

#include <inttypes.h>

_Static_assert(NNCC_MEMORY_ALIGNMENT == NNCC_ABI_ALIGNMENT, "supplied memory is aligned as the state is");

static uint64_t elements_of(const nncc_abi_tensor *tensor) { return element_count(tensor->rank, tensor->shape); }

static void count_function(ProgramCounts *counts, const nncc_abi_function *function) {
  int arguments = function->input_count + function->output_count + function->internal_output_count;
  uint64_t staging_bytes = 0;
  for (int a = 0; a < arguments; a++)
    staging_bytes +=
        aligned_bytes(elements_of(function->arguments[a]) * type_bytes((nncc_type)function->arguments[a]->type));
  counts->staging_bytes = MAX(counts->staging_bytes, staging_bytes);
  counts->arguments += arguments;
  counts->rules += function->rule_count;
  counts->scalers += function->scaler_count;
  for (int s = 0; s < function->score_count; s++) {
    const nncc_abi_score *score = function->scores[s];
    counts->tallies += score->tally_count;
    for (int t = 0; t < score->tally_count; t++)
      counts->tally_elements += elements_of(function->arguments[function->input_count + score->tallies[t]->output]);
  }
}

static nncc_status measure(const nncc_program *program, Footprint *footprint) {
  ProgramCounts counts = {.variables = program->variable_count, .functions = program->function_count};
  for (int f = 0; f < program->function_count; f++)
    count_function(&counts, program->functions[f]);
  *footprint = (Footprint){0};
  for (int v = 0; v < program->variant_count; v++) {
    const nncc_abi_variant *variant = program->variants[v];
    if (variant->device)
      return FAIL(
          NNCC_ERROR_UNSUPPORTED,
          "%s is compiled for a GPU, and only an instance on a CPU can run in memory that the application supplies",
          program->name);
    cover_variant(footprint, &counts, variant->state_bytes, variant->scratch_bytes, variant->workspace_bytes);
  }
  return NNCC_OK;
}

static uint64_t bytes_with_threads(Footprint footprint, int64_t threads) {
  return footprint.bytes + (threads - 1) * footprint.thread_bytes;
}

nncc_status check_supplied_memory(const nncc_program *program, const nncc_options *options, int *most_threads) {
  *most_threads = MAX_THREADS;
  if (HAS_ALLOCATOR && !options->memory && options->memory_bytes == 0)
    return NNCC_OK;
  Footprint footprint;
  TRY(measure(program, &footprint));
  int64_t threads = MIN(MAX(options->threads, 1), MAX_THREADS); // the back end refuses a count out of range
  uint64_t needed = bytes_with_threads(footprint, threads),
           misalignment = (uintptr_t)options->memory % NNCC_MEMORY_ALIGNMENT;
  if (!options->memory)
    set_error("options.memory is NULL, though %s",
              HAS_ALLOCATOR ? "memory_bytes is not 0" : "there is no other memory");
  else if (misalignment)
    set_error("options.memory is misaligned by %" PRIu64, misalignment);
  else if (options->memory_bytes < needed)
    set_error("options.memory_bytes is %zu", options->memory_bytes);
  else {
    *most_threads = (int)MIN(1 + (options->memory_bytes - footprint.bytes) / footprint.thread_bytes, MAX_THREADS);
    return NNCC_OK;
  }
  extend_error("; an instance of %s with %" PRId64 " thread%s needs %" PRIu64 " bytes, aligned to %d", program->name,
               threads, threads == 1 ? "" : "s", needed, NNCC_MEMORY_ALIGNMENT);
  return NNCC_ERROR_ARGUMENT;
}

static nncc_status give_bytes(const nncc_program *program, const char *origin, int64_t threads, size_t *bytes) {
  if (threads < 1 || threads > MAX_THREADS)
    return FAIL(NNCC_ERROR_ARGUMENT, "threads is %" PRId64 ", and must be from 1 to %d", threads, MAX_THREADS);
  Footprint footprint;
  TRY(check_program(program, origin));
  TRY(measure(program, &footprint));
  uint64_t needed = bytes_with_threads(footprint, threads);
  if (needed > PTRDIFF_MAX)
    return FAIL(NNCC_ERROR_RESOURCE, "%s needs %" PRIu64 " bytes, more than this system can address", origin, needed);
  *bytes = (size_t)needed;
  return NNCC_OK;
}

nncc_status nncc_memory_bytes(const nncc_program *program, int64_t threads, size_t *bytes) {
  REQUIRE(bytes);
  *bytes = 0;
  REQUIRE(program);
  return give_bytes(program, "the program", threads, bytes);
}

nncc_status nncc_artifact_memory_bytes(const char *artifact_path, int64_t threads, size_t *bytes) {
  REQUIRE(bytes);
  *bytes = 0;
  REQUIRE(artifact_path);
  void *library = NULL;
  const nncc_program *program = NULL;
  TRY(load_artifact(artifact_path, &library, &program));
  nncc_status status = give_bytes(program, artifact_path, threads, bytes);
  unload_artifact(library);
  return status;
}

// Creates, resets and closes instances. A failed creation leaves nothing behind.
#include "instance.h"

#include "common/arithmetic.h"
#include "listing.h"
#include "options.h"
#include "platform/error.h"
#include "platform/loading.h"
#include "platform/memory.h"
#include "program.h"
#include "step.h"
#include "supplied.h"

#include <string.h>

static bool allocate_parts(nncc_model *model) {
  Heap *heap = &model->heap;
  if (!list_program(model))
    return false;
  model->plans = plan_functions(heap, model->program, &model->info);
  if (!model->plans)
    return false;
  for (int f = 0; f < model->program->function_count; f++) {
    model->most_arguments = MAX(model->most_arguments, model->plans[f].argument_count);
    model->most_scalers = MAX(model->most_scalers, model->plans[f].function->scaler_count);
  }
  FOR_EACH_EXTENSION (extension)
    if (!(*extension)->create(model))
      return false;
  return true;
}

static void drop_notes(CheckpointState *checkpoint) {
  if (checkpoint->notes)
    checkpoint->free_notes(checkpoint->notes);
  checkpoint->notes = NULL;
}

static void forget_failed_loads(nncc_model *model) {
  if (model->is_unfinished) // an instance in supplied memory never calls the allocator
    free_memory(model->is_unfinished);
  model->is_unfinished = NULL;
}

static nncc_status initialize(nncc_model *model, uint64_t seed, bool is_new) {
  drop_notes(&model->checkpoint);
  model->seed = seed;
  FOR_EACH_EXTENSION (extension)
    (*extension)->reset(model);
  model->has_stale_copies = false;
  forget_failed_loads(model);
  if (model->ranks && !is_new)
    memset(model->ranks->is_unchecked, true, (size_t)model->info.variable_count);
  return model->backend->initialize(model, is_new);
}

static nncc_status start(nncc_model *model, const nncc_options *options) {
  if (!allocate_parts(model))
    return out_of_memory(model->program, model->variant);
  model->info.processor = model->variant->cpu;
  model->info.ranks = 1;
  TRY(model->backend->start(model, options));
  return initialize(model, options->seed, true);
}

static void destroy(nncc_model *model) {
  model->backend->stop(model);
  if (model->ranks && !ranks_part.leave(model->ranks))
    return;
  FOR_EACH_EXTENSION (extension)
    (*extension)->destroy(model);
  drop_notes(&model->checkpoint);
  heap_free(&model->checkpoint.report_heap);
  forget_failed_loads(model);
  if (model->library)
    unload_artifact(model->library);
  Heap heap = model->heap; // the instance itself is in it
  heap_free(&heap);
}

// The model is NULL only if there is no memory for it.
static nncc_status build(const Creation *creation, nncc_model **built) {
  const nncc_options *options = &creation->options;
  Heap heap = options->memory ? heap_in(options->memory, options->memory_bytes) : (Heap){0};
  nncc_model *model = *built = NEW_ARRAY(&heap, nncc_model, 1);
  if (!model)
    return out_of_memory(creation->program, creation->variant);
  model->heap = heap;
  model->most_threads = creation->most_threads;
  model->head.call = call_from_artifact;
  model->program = creation->program;
  model->variant = creation->variant;
  model->backend = find_backend(model->variant)->backend;
  model->runner = find_backend(model->variant)->runner;
  model->ranks = creation->ranks;
  return start(model, options);
}

// `status` is that of finding the program. A rank that has failed still tells the others.
static nncc_status prepare(Creation *creation, const nncc_options *given, nncc_status status) {
  nncc_options *options = &creation->options;
  TRY(read_options(options, sizeof *options, offsetof(nncc_options, device), given, "NNCC_OPTIONS_INIT"));
  if (status == NNCC_OK)
    status = check_program(creation->program, creation->origin);
  if (status == NNCC_OK)
    status = check_supplied_memory(creation->program, options, &creation->most_threads);
  TRY(options->communicator ? ranks_part.join(creation, status) : status);
  return creation->ranks ? NNCC_OK
                         : choose_variant(creation->program, creation->origin, options->device, &creation->variant);
}

static nncc_status create(const nncc_program *program, const char *origin, nncc_status status,
                          const nncc_options *given, nncc_model **created) {
  Creation creation = {.program = program, .origin = origin, .options = NNCC_OPTIONS_INIT};
  TRY(prepare(&creation, given, status));
  nncc_model *model = NULL;
  status = build(&creation, &model);
  if (creation.ranks)
    status = ranks_part.adopt(creation.ranks, model, status);
  if (status == NNCC_OK)
    *created = model;
  else if (model)
    destroy(model);
  else if (creation.ranks)
    ranks_part.leave(creation.ranks);
  return status;
}

nncc_status nncc_create(const nncc_program *program, const nncc_options *options, nncc_model **model) {
  REQUIRE(model);
  *model = NULL;
  REQUIRE(program);
  return create(program, "the program", NNCC_OK, options, model);
}

nncc_status nncc_open(const char *artifact_path, const nncc_options *options, nncc_model **model) {
  REQUIRE(model);
  *model = NULL;
  REQUIRE(artifact_path);
  void *library = NULL;
  const nncc_program *program = NULL;
  nncc_status loaded = load_artifact(artifact_path, &library, &program);
  nncc_status status = create(program, artifact_path, loaded, options, model);
  if (status == NNCC_OK)
    (*model)->library = library;
  else if (loaded == NNCC_OK)
    unload_artifact(library);
  return status;
}

static nncc_status check_no_run(const nncc_model *model, const char *caller) {
  if (model->active_runs > 0)
    return FAIL(NNCC_ERROR_BUSY, "%s cannot be called from a progress callback; stop the run first", caller);
  return NNCC_OK;
}

void nncc_close(nncc_model *model) {
  if (model && check_no_run(model, __func__) == NNCC_OK)
    destroy(model);
}

nncc_status nncc_reset(nncc_model *model, uint64_t seed) {
  REQUIRE(model);
  TRY(check_no_run(model, __func__));
  return initialize(model, seed, false);
}

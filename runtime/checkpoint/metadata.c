// Every value in the metadata is a string, so the position is JSON within JSON.
#include "metadata.h"

#include "fit/fit.h"
#include "fit/position.h"
#include "members.h"
#include "outputs.h"
#include "platform/error.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION = 2 };

#define SHUFFLER_KEY "nncc.shuffled_epochs"
#define POSITION_KEY "nncc.fit"

// Writing. Jansson passes a NULL on as a failure, and frees what it was to take.

static json_t *describe_position(const nncc_position *position, const Run *run) {
  json_t *object = json_object();
  object = with_member(object, "function", json_string(position->function));
  object = with_member(object, "rows", json_integer(position->rows));
  object = with_member(object, "batch_size", json_integer(position->batch_size));
  object = with_member(object, "shuffle", json_boolean(position->shuffle));
  object = with_member(object, "order", describe_bits(&run->order_key));
  object = with_member(object, "epoch", json_integer(run->progress.epoch));
  object = with_member(object, "rows_done", json_integer(run->progress.rows));
  object = with_member(object, "steps", json_integer(run->progress.steps));
  object = with_member(object, "skipped_steps", json_integer(run->progress.skipped_steps));
  return with_member(object, "outputs", describe_outputs(run));
}

json_t *make_metadata(const nncc_model *model, bool is_whole) {
  json_t *metadata = json_pack("{s:s}", "format", "pt"); // the layouts are PyTorch's, and some loaders ask
  metadata = with_member(metadata, VERSION_KEY, json_sprintf("%d", VERSION));
  if (is_whole)
    metadata = with_member(metadata, SHUFFLER_KEY, json_sprintf("%" PRIu64, model->fit->shuffler.epochs));
  if (is_whole && model->fit->position.function && !model->fit->position.conflict)
    metadata =
        with_member(metadata, POSITION_KEY, as_string(describe_position(&model->fit->position, model->fit->saved_run)));
  return metadata;
}

// Reading. What gives a bool gives false for a damaged value.

// Far above any run, and far enough below overflow for it to go on.
#define MOST_STEPS (INT64_MAX / 4)

static bool read_job(Job *job, const json_t *position) {
  const json_t *shuffle = json_object_get(position, "shuffle");
  job->options.shuffle = json_is_true(shuffle);
  return json_is_boolean(shuffle) && read_in_range(position, "rows", 1, INT64_MAX, &job->rows) &&
         read_in_range(position, "batch_size", 1, INT64_MAX, &job->options.batch_size);
}

// Whether whole batches lead to this epoch and row in this many steps.
static bool is_reachable(const Job *job, const nncc_progress *progress) {
  int64_t batch = job->options.batch_size, before = 0;
  return (progress->rows == job->rows || progress->rows % batch == 0) &&
         !__builtin_mul_overflow(progress->epoch - 1, (job->rows - 1) / batch + 1, &before) &&
         before == progress->steps - ((progress->rows - 1) / batch + 1);
}

static bool read_progress(Run *run, const json_t *position) {
  nncc_progress *progress = &run->progress;
  return read_bits(json_object_get(position, "order"), &run->order_key) &&
         read_in_range(position, "epoch", 1, MOST_STEPS, &progress->epoch) &&
         read_in_range(position, "rows_done", 1, run->job.rows, &progress->rows) &&
         read_in_range(position, "steps", 1, MOST_STEPS, &progress->steps) &&
         read_in_range(position, "skipped_steps", 0, MOST_STEPS, &progress->skipped_steps) &&
         is_reachable(&run->job, progress);
}

static const Plan *find_plan(const nncc_model *model, const char *function) {
  for (const Plan *plan = model->plans; plan < model->plans + model->info.function_count; plan++)
    if (strcmp(plan->function->name, function) == 0)
      return plan;
  return NULL;
}

static bool read_position(Metadata *metadata, Run *run, const nncc_model *model, const json_t *position) {
  const char *function = json_string_value(json_object_get(position, "function"));
  Job job = {.plan = function ? find_plan(model, function) : NULL};
  if (!function || !read_job(&job, position))
    return false;
  if (!job.plan)
    return true;
  start_run(run, &job);
  metadata->position = run;
  return read_progress(run, position) && read_outputs(run, json_object_get(position, "outputs"));
}

// A file from elsewhere has no version.
static nncc_status check_version(const char *text, const char *origin) {
  uint64_t version = VERSION;
  if (text && (!parse_count(text, &version) || version == 0))
    return refuse_damaged(origin, VERSION_KEY);
  if (version > VERSION)
    return FAIL(NNCC_ERROR_UNSUPPORTED,
                "%s has checkpoint version %" PRIu64 ", and this runtime knows up to version %d", origin, version,
                VERSION);
  return NNCC_OK;
}

nncc_status read_metadata(Metadata *metadata, Heap *heap, const nncc_model *model, const Safetensors *file,
                          const char *origin) {
  TRY(check_version(find_metadata(file, VERSION_KEY), origin));
  const char *epochs = find_metadata(file, SHUFFLER_KEY), *text = find_metadata(file, POSITION_KEY);
  *metadata = (Metadata){.is_whole = epochs || text};
  if (metadata->is_whole && !parse_count(epochs, &metadata->shuffled_epochs))
    return refuse_damaged(origin, SHUFFLER_KEY);
  if (!text)
    return NNCC_OK;
  Run *run = allocate_run(heap, model);
  if (!run)
    return FAIL(NNCC_ERROR_RESOURCE, "%s: out of memory for its metadata", origin);
  json_t *position = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
  bool is_valid = read_position(metadata, run, model, position);
  json_decref(position);
  return is_valid ? NNCC_OK : refuse_damaged(origin, POSITION_KEY);
}

void restore_metadata(nncc_model *model, const Metadata *metadata) {
  if (!metadata->is_whole || model->fit->training->running)
    return;
  model->fit->shuffler.epochs = metadata->shuffled_epochs;
  if (metadata->position)
    mark_position(model, metadata->position);
  else
    model->fit->position.function = NULL;
}

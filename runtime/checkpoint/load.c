// Loads checkpoints: the public functions, which take a load through the stages of loading.h.
#include "core/options.h"
#include "loading.h"
#include "notes.h"
#include "platform/float_mode.h"

#include <inttypes.h>
#include <stdio.h>

// A run's position belongs to the whole instance, so a load of only some variables does not restore it.
static bool takes_position(const Load *load) {
  const nncc_model_info *info = &load->model->info;
  for (int v = 0; v < info->variable_count; v++)
    if (has_skipped_name(load, info->variables[v]))
      return false;
  return !(load->options.flags & NNCC_LOAD_WEIGHTS) && !load->model->fit->training->running;
}

static void restore_position(nncc_model *model, const Source *source) {
  restore_metadata(model, &source->metadata);
  if (source->metadata.position && source->conflict) {
    snprintf(model->checkpoint.conflict, sizeof model->checkpoint.conflict, "%s", source->conflict);
    replace_control_characters(model->checkpoint.conflict);
    model->fit->position.conflict = model->checkpoint.conflict;
  }
}

static nncc_status read_and_store(Load *load) {
  nncc_model *model = load->model;
  TRY(load_values(load));
  if (load->notes)
    replace_notes(model, load->notes);
  if (takes_position(load))
    FOR_EACH_SOURCE (source, load)
      restore_position(model, source);
  return NNCC_OK;
}

static nncc_status load_sources(Load *load) {
  FOR_EACH_SOURCE (source, load)
    TRY(list_keys(load, source));
  TRY(match_keys(load));
  TRY(report_match(load));
  return read_and_store(load);
}

static nncc_status check_flags(const Load *load) {
  if (load->options.flags & ~(uint64_t)(NNCC_LOAD_PARTIAL | NNCC_LOAD_WEIGHTS))
    return FAIL(NNCC_ERROR_ARGUMENT,
                "cannot load %s: flags is %#" PRIx64 ", and may have only NNCC_LOAD_PARTIAL and NNCC_LOAD_WEIGHTS",
                load->origin, load->options.flags);
  return NNCC_OK;
}

static nncc_status load_paths(Load *load, const char *const *paths, int count) {
  for (int p = 1; p < count; p++)
    TRY(print_text(load, &load->origin, "%s with %s", load->origin, paths[p]));
  TRY(check_flags(load));
  for (int p = 0; p < count; p++)
    TRY(add_path(load, paths[p], p));
  return load_sources(load);
}

static nncc_status load_memory(Load *load, const void *data, size_t bytes) {
  TRY(check_flags(load));
  TRY(add_memory(load, data, bytes));
  return load_sources(load);
}

// The last report is kept until the end, since the caller may have taken a glob from it.
typedef struct {
  FloatMode callers_mode;
  Heap last_report;
} LoadScope;

static LoadScope begin_load(CheckpointState *checkpoint) {
  LoadScope scope = {enter_ieee_mode(), checkpoint->report_heap};
  checkpoint->report = (nncc_load_report){.size = sizeof checkpoint->report};
  checkpoint->report_heap = (Heap){0};
  return scope;
}

static void end_load(Load *load, LoadScope *scope) {
  close_sources(load);
  json_decref(load->notes);
  heap_free(&load->heap);
  heap_free(&scope->last_report);
  set_float_mode(scope->callers_mode);
}

static nncc_status check_paths(const char *const *paths, int count) {
  if (count < 1)
    return FAIL(NNCC_ERROR_ARGUMENT, "nncc_load_files: count is %d, and must be at least 1", count);
  for (int p = 0; p < count; p++)
    if (!paths[p])
      return FAIL(NNCC_ERROR_ARGUMENT, "nncc_load_files: paths[%d] is NULL", p);
  return NNCC_OK;
}

nncc_status nncc_load_files(nncc_model *model, const char *const *paths, int count, const nncc_load_options *options,
                            const nncc_load_report **report) {
  static const nncc_load_report empty = {.size = sizeof empty};
  if (report)
    *report = &empty;
  REQUIRE(model);
  REQUIRE(paths);
  TRY(check_paths(paths, count));
  Load load = {.model = model, .options = NNCC_LOAD_OPTIONS_INIT, .origin = paths[0]};
  TRY(read_options(&load.options, sizeof load.options, sizeof load.options, options, "NNCC_LOAD_OPTIONS_INIT"));
  LoadScope scope = begin_load(&model->checkpoint);
  nncc_status status = load_paths(&load, paths, count);
  end_load(&load, &scope);
  if (report)
    *report = &model->checkpoint.report;
  return status;
}

nncc_status nncc_load(nncc_model *model, const char *path, unsigned flags) {
  REQUIRE(model);
  REQUIRE(path);
  return nncc_load_files(model, &path, 1, &(nncc_load_options){.size = sizeof(nncc_load_options), .flags = flags},
                         NULL);
}

nncc_status nncc_load_memory(nncc_model *model, const void *data, size_t bytes, unsigned flags) {
  REQUIRE(model);
  REQUIRE(data);
  Load load = {.model = model, .options.flags = flags, .origin = "the checkpoint in memory"};
  LoadScope scope = begin_load(&model->checkpoint);
  nncc_status status = load_memory(&load, data, bytes);
  end_load(&load, &scope);
  return status;
}

#include "start.h"

#include "common/crc.h"
#include "common/roles.h"
#include "tensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// --load

static Words list_first(const char *const *names, int count) {
  enum { MOST_NAMES = 8 };
  Words list = {0};
  for (int n = 0; n < count && n < MOST_NAMES; n++)
    append_item(&list, names[n]);
  if (count > MOST_NAMES)
    append(&list, " and %d more", count - MOST_NAMES);
  return list;
}

bool load_start(nncc_model *model, const Options *options) {
  if (options->loads.count == 0)
    return true;
  nncc_load_options load = NNCC_LOAD_OPTIONS_INIT;
  load.flags = (options->partial ? NNCC_LOAD_PARTIAL : 0) | (options->command == FIT ? NNCC_LOAD_WEIGHTS : 0);
  load.skip = options->skip;
  load.rename = options->rename;
  const nncc_load_report *report = NULL;
  if (!succeeds(nncc_load_files(model, options->loads.items, options->loads.count, &load, &report)))
    return false;
  if (report->missing_count > 0)
    note("initial values stand in for what --load lacks: %s", list_first(report->missing, report->missing_count).text);
  if (report->unused_count > 0)
    note("these keys of --load name no variable: %s", list_first(report->unused, report->unused_count).text);
  return options->seed == NOT_GIVEN || succeeds(nncc_reseed(model, options->seed));
}

// --resume

// Of each variable: its value if it is a setting, such as a learning rate, or a loss scale, and otherwise 0.
static bool read_tunings(nncc_model *model, float *values) {
  const nncc_model_info *info = nncc_info(model);
  for (int v = 0; v < info->variable_count; v++)
    if ((range_of(info->variables[v]) || is_optimizer_field(info->variables[v], ".loss_scale")) &&
        !succeeds(nncc_get(model, info->variables[v]->name, &values[v], sizeof *values)))
      return false;
  return true;
}

static bool is_set(const Options *options, const char *name) {
  for (int s = 0; s < options->settings.count; s++)
    if (strcmp(options->settings.items[s].name, name) == 0)
      return true;
  return false;
}

// An f16 loss scale changes in every run, so that is not reported. A scale of 1 on just one side means bf16.
static void note_tuning(const char *path, const nncc_tensor_info *variable, float compiled, float loaded) {
  bool is_scale = is_optimizer_field(variable, ".loss_scale");
  if (!is_scale || loaded == 1 || compiled == 1)
    note("%s overrules the model's %s with %g%s; --set %s=%g restores the compiled value", path, variable->name, loaded,
         is_scale ? ", which suits another precision" : "", variable->name, compiled);
}

static bool load_whole(nncc_model *model, const char *path) {
  const nncc_load_report *report = NULL;
  if (!succeeds(nncc_load_files(model, &path, 1, NULL, &report))) {
    if (report->missing_count > 0 || report->unused_count > 0)
      note("those options go with --load, which starts a new run; --resume needs the program that it had");
    return false;
  }
  const nncc_position *position = nncc_fit_position(model);
  if (!position)
    return FAIL("%s holds no run to resume; --load starts a new one from its weights", path);
  return !position->conflict ||
         FAIL("cannot resume %s: %s; --load starts a new run from its weights", path, position->conflict);
}

bool load_run(nncc_model *model, const char *path, const Options *options) {
  const nncc_model_info *info = nncc_info(model);
  float *compiled = allocate(info->variable_count, sizeof(float)),
        *loaded = allocate(info->variable_count, sizeof(float));
  bool done = read_tunings(model, compiled) && load_whole(model, path) && read_tunings(model, loaded);
  for (int v = 0; done && v < info->variable_count; v++)
    if (loaded[v] != compiled[v] && !is_set(options, info->variables[v]->name))
      note_tuning(path, info->variables[v], compiled[v], loaded[v]);
  free(compiled);
  free(loaded);
  return done;
}

// A run's data

static Words name_fingerprint(const DataInput *file) {
  Words name = {0};
  append(&name, "nncc-run.crc32.%s", file->tensor->name);
  return name;
}

// Of the values that the steps get, whatever file they came from.
static Words fingerprint(const DataInput *file, int64_t training_rows) {
  RowLayout layout = layout_of_rows(file);
  Words text = {0};
  append(&text, "%08" PRIx32,
         extend_crc(0, file->array.elements, layout.slabs * (file->rows ? training_rows : 1) * layout.row_bytes));
  return text;
}

bool check_run_data(const nncc_model *model, const char *path, const Inputs *inputs, const Options *options) {
  const nncc_position *position = nncc_fit_position(model);
  if (strcmp(position->function, inputs->function->name) != 0 || !position->shuffle != !options->shuffle)
    return true; // for nncc_fit to refuse, by the true cause
  if (position->rows != inputs->rows)
    return FAIL("cannot resume %s: it trained on %" PRId64 " rows, and now there are %" PRId64
                "; give the same inputs and the same --validate as before",
                path, position->rows, inputs->rows);
  for (const DataInput *file = inputs->files; file < inputs->files + inputs->function->input_count; file++) {
    const char *earlier = nncc_note(model, name_fingerprint(file).text);
    if (earlier && strcmp(earlier, fingerprint(file, inputs->rows).text) != 0)
      return FAIL("cannot resume %s: input %s (%s) has other values than it trained on; --load starts a new run from "
                  "its weights",
                  path, file->tensor->name, file->source);
  }
  return true;
}

bool note_run_data(nncc_model *model, const Inputs *inputs) {
  for (const DataInput *file = inputs->files; file < inputs->files + inputs->function->input_count; file++)
    if (!succeeds(nncc_set_note(model, name_fingerprint(file).text, fingerprint(file, inputs->rows).text)))
      return false;
  return true;
}

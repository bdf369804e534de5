// Says what a load would leave missing and unused, and whether that is the mark of a wrong file.
#include "core/variables.h"
#include "loading.h"

#include <string.h>

enum { MOST_NAMES = 5, MOST_BYTES_OF_NAME = 150 }; // in one list of a message, so that the advice still fits

// An nn_ema copy would follow its leader, so it is the leader that is missing.
static bool is_missing(const Load *load, int index) {
  const nncc_tensor_info *variable = load->model->info.variables[index];
  return !load->chosen[index] && is_weight(variable) && !variable->optional && !variable->follows &&
         !has_skipped_name(load, variable);
}

static nncc_status write_report(const Load *load, nncc_load_report *report, Heap *heap) {
  const nncc_model_info *info = &load->model->info;
  size_t key_count = 0;
  FOR_EACH_SOURCE (source, load)
    key_count += source->key_count;
  const char **missing = NEW_ARRAY(heap, const char *, info->variable_count + key_count);
  if (!missing)
    return lack_memory_to_load(load);
  const char **unused = missing + info->variable_count;
  report->missing = missing;
  report->unused = unused;
  for (int v = 0; v < info->variable_count; v++)
    if (is_missing(load, v))
      missing[report->missing_count++] = info->variables[v]->name;
  FOR_EACH_SOURCE (source, load)
    FOR_EACH_KEY (key, source)
      if (is_unused(load, key)) {
        char *name = heap_allocate(heap, strlen(key->name) + 1);
        if (!name)
          return lack_memory_to_load(load);
        unused[report->unused_count++] = memcpy(name, key->name, strlen(key->name));
      }
  return NNCC_OK;
}

static void list_names(const char *const *names, int count) {
  for (int n = 0; n < count && n < MOST_NAMES; n++)
    extend_error("%s %.*s", n ? "," : "", MOST_BYTES_OF_NAME, names[n]);
  if (count > MOST_NAMES)
    extend_error(" and %d more", count - MOST_NAMES);
}

static void list_differences(const Load *load, const nncc_load_report *report) {
  if (report->missing_count > 0) {
    extend_error(" it lacks");
    list_names(report->missing, report->missing_count);
    extend_error(";");
  }
  if (report->unused_count > 0) {
    extend_error(" %s has no variable for", load->model->info.name);
    list_names(report->unused, report->unused_count);
    extend_error(";");
  }
}

// Checkpoints of quite different programs share the seed, and such names as opt.lr. Those count only if the file has
// nothing else.
static bool matches_nothing(const Load *load, const nncc_load_report *report) {
  const nncc_model_info *info = &load->model->info;
  bool has_weights = false, has_match = false;
  for (int v = 0; v < info->variable_count; v++) {
    const Key *key = load->chosen[v];
    has_weights |= is_weight(info->variables[v]) && !info->variables[v]->optional;
    has_match |= key && (key->kind == KEY_WEIGHT || (report->unused_count == 0 && !key->source->metadata.is_whole));
  }
  return has_weights && !has_match;
}

// No training would ever make up for its initial values.
static nncc_status check_frozen(const Load *load, const nncc_load_report *report) {
  const nncc_model_info *info = &load->model->info;
  const char *frozen[MOST_NAMES];
  int count = 0;
  for (int v = 0; v < info->variable_count; v++)
    if (load->model->program->variables[v]->is_fixed && is_missing(load, v) && count++ < MOST_NAMES)
      frozen[count - 1] = info->variables[v]->name;
  if (count == 0 || report->unused_count == 0)
    return NNCC_OK;
  set_error("%s does not fit %s: it lacks the frozen", load->origin, info->name);
  list_names(frozen, count);
  extend_error(", while there is no variable for");
  list_names(report->unused, report->unused_count);
  extend_error("; the option rename maps keys to variables, and skip passes over either");
  return NNCC_ERROR_FORMAT;
}

nncc_status report_match(Load *load) {
  CheckpointState *checkpoint = &load->model->checkpoint;
  const nncc_load_report *report = &checkpoint->report;
  TRY(write_report(load, &checkpoint->report, &checkpoint->report_heap));
  if (matches_nothing(load, report)) {
    set_error("%s has nothing for %s:", load->origin, load->model->info.name);
    list_differences(load, report);
    extend_error(" %s", report->unused_count > 0 ? "the option rename maps keys to variables"
                                                 : summarize_keys(&load->sources->file).text);
    return NNCC_ERROR_FORMAT;
  }
  if (load->options.flags & NNCC_LOAD_PARTIAL)
    return check_frozen(load, report);
  if (report->missing_count == 0 && report->unused_count == 0)
    return NNCC_OK;
  set_error("%s does not fit %s:", load->origin, load->model->info.name);
  list_differences(load, report);
  extend_error(" the option skip passes over keys and variables, rename maps one to the other, and partial "
               "(NNCC_LOAD_PARTIAL) loads what there is");
  return NNCC_ERROR_FORMAT;
}

#include "optimizers.h"

#include "common/globs.h"
#include "common/settings.h"

#include <string.h>

// An optimizer keeps OPTIMIZER.PARAMETER.MOMENT. Gradient accumulation is not part of its algorithm.
#define MOMENTS "*.momentum_buffer,*.exp_avg,*.exp_avg_sq,*.max_exp_avg_sq,*.square_avg,*.grad_avg"
#define PER_PARAMETER MOMENTS ",*.accumulated_grad,*.accumulated_grad_*"

json_t *describe_optimizers(const nncc_program *program) {
  json_t *table = json_object();
  for (int o = 0; o < program->optimizer_count; o++)
    table = with_member(table, program->optimizers[o]->name, json_string(program->optimizers[o]->algorithm));
  return table;
}

// Files that do not list their optimizers

static nncc_status note_optimizer(const Load *load, Source *source, const char *name, size_t length) {
  return json_object_setn_new(source->optimizers, name, length, json_string("")) == 0 ? NNCC_OK
                                                                                      : lack_memory_to_load(load);
}

static nncc_status infer_from_moment(Load *load, Source *source, const char *name) {
  const char *stem = NULL;
  TRY(print_text(load, &stem, "%.*s", (int)(strrchr(name, '.') - name), name));
  for (const char *dot = strchr(stem, '.'); dot; dot = strchr(dot + 1, '.'))
    if (find_stored_tensor(&source->file, dot + 1))
      return note_optimizer(load, source, stem, dot - stem);
  return NNCC_OK;
}

static bool is_single(const StoredTensor *tensor, StoredType type) {
  return tensor && tensor->type == type && tensor->rank == 0;
}

static nncc_status infer_from_rate(Load *load, Source *source, const StoredTensor *rate) {
  int length = (int)(strrchr(rate->name, '.') - rate->name);
  const char *step = NULL;
  TRY(print_text(load, &step, "%.*s.step", length, rate->name));
  if (is_single(rate, STORED_F32) && is_single(find_stored_tensor(&source->file, step), STORED_I64))
    return note_optimizer(load, source, rate->name, length);
  return NNCC_OK;
}

// A PyTorch module may have buffers called lr and step, so those count only in a file that came from nncc.
static nncc_status infer_optimizers(Load *load, Source *source) {
  const Safetensors *file = &source->file;
  bool is_ours = find_metadata(file, VERSION_KEY) || find_stored_tensor(file, "nncc.seed");
  for (const StoredTensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++)
    if (glob_matches(PER_PARAMETER, tensor->name))
      TRY(infer_from_moment(load, source, tensor->name));
    else if (is_ours && glob_matches("*.lr", tensor->name))
      TRY(infer_from_rate(load, source, tensor));
  return NNCC_OK;
}

nncc_status read_optimizers(Load *load, Source *source) {
  TRY(read_table(&source->file, OPTIMIZERS_KEY, source->name, &source->optimizers));
  if (source->optimizers)
    return NNCC_OK;
  source->optimizers = json_object();
  return source->optimizers ? infer_optimizers(load, source) : lack_memory_to_load(load);
}

// Keys

static bool is_optimizer(const Source *source, const char *name, const char *end) {
  return json_object_getn(source->optimizers, name, end - name) != NULL;
}

// The length of the name of the optimizer that has this moment, or 0.
static size_t find_owner(const Source *source, const char *moment) {
  for (ptrdiff_t length = strrchr(moment, '.') - moment - 1; length > 0; length--)
    if (moment[length] == '.' && is_optimizer(source, moment, moment + length))
      return length;
  return 0;
}

// The same for OPTIMIZER.groups.GROUP.SETTING.
static size_t find_groups_owner(const Source *source, const char *name) {
  for (const char *end = strstr(name, GROUPS_INFIX); end; end = strstr(end + 1, GROUPS_INFIX))
    if (is_optimizer(source, name, end))
      return end - name;
  return 0;
}

void claim_for_optimizer(Key *key) {
  const char *name = key->stored_name, *dot = strrchr(name, '.');
  bool is_moment = glob_matches(PER_PARAMETER, name);
  if (is_moment)
    key->optimizer_length = find_owner(key->source, name);
  else if (dot && key->tensor->rank == 0 && is_optimizer(key->source, name, dot))
    key->optimizer_length = dot - name;
  else if (key->tensor->rank == 0 && range_of_setting(name))
    key->optimizer_length = find_groups_owner(key->source, name);
  if (key->optimizer_length > 0)
    key->kind = is_moment ? KEY_MOMENT : KEY_OPTIMIZER;
}

// Comparing

typedef struct {
  Load *load;
  Source *source;
  json_t *compiled; // the program's table
  json_t *others;   // the names of the file's optimizers that differ
} Comparison;

static nncc_status set_aside(Comparison *comparison, const char *name, size_t length) {
  return json_object_setn_new(comparison->others, name, length, json_true()) == 0
             ? NNCC_OK
             : lack_memory_to_load(comparison->load);
}

// Only the first difference is reported.
#define DIFFER(comparison, ...)                                                                                        \
  TRY((comparison)->source->conflict ? NNCC_OK                                                                         \
                                     : print_text((comparison)->load, &(comparison)->source->conflict, __VA_ARGS__))

static nncc_status compare_algorithms(Comparison *comparison) {
  const char *name = NULL;
  const json_t *value = NULL;
  json_object_foreach(comparison->source->optimizers, name, value) {
    const char *was = json_string_value(value), *is = json_string_value(json_object_get(comparison->compiled, name));
    if (!is) {
      DIFFER(comparison, "the run had the optimizer %s, which the program lacks", name);
    } else if (*was && strcmp(was, is) != 0) {
      DIFFER(comparison, "the optimizer %s is an %s, and was an %s", name, is, was);
      TRY(set_aside(comparison, name, strlen(name)));
    }
  }
  json_object_foreach(comparison->compiled, name, value) {
    if (!json_object_get(comparison->source->optimizers, name))
      DIFFER(comparison, "the run had no optimizer %s", name);
  }
  return NNCC_OK;
}

static nncc_status compare_moments(Comparison *comparison) {
  const nncc_model_info *info = &comparison->load->model->info;
  bool *is_given = NULL;
  ALLOCATE(comparison->load, is_given, info->variable_count * sizeof *is_given);
  FOR_EACH_KEY (key, comparison->source)
    if (key->variable != NO_VARIABLE && !key->is_passed_over) {
      is_given[key->variable] = true;
    } else if (key->kind == KEY_MOMENT && glob_matches(MOMENTS, key->name)) {
      DIFFER(comparison, "the run had another optimizer, with the moment %s", key->name);
      TRY(set_aside(comparison, key->name, key->optimizer_length));
    }
  for (int v = 0; v < info->variable_count; v++) {
    const char *name = info->variables[v]->name;
    if (!is_given[v] && info->variables[v]->role == NNCC_ROLE_OPTIMIZER && glob_matches(MOMENTS, name)) {
      DIFFER(comparison, "the run had another optimizer, without the moment %s", name);
      TRY(set_aside(comparison, name, find_owner(comparison->source, name)));
    }
  }
  return NNCC_OK;
}

// Only a whole checkpoint is known to have all of an optimizer's moments.
static nncc_status compare(Comparison *comparison) {
  TRY(compare_algorithms(comparison));
  if (comparison->source->metadata.is_whole)
    TRY(compare_moments(comparison));
  FOR_EACH_KEY (key, comparison->source)
    if (key->optimizer_length > 0 && json_object_getn(comparison->others, key->name, key->optimizer_length))
      key->is_passed_over = true;
  return NNCC_OK;
}

nncc_status compare_optimizers(Load *load, Source *source) {
  Comparison comparison = {load, source, describe_optimizers(load->model->program), json_object()};
  nncc_status status = comparison.compiled && comparison.others ? compare(&comparison) : lack_memory_to_load(load);
  json_decref(comparison.compiled);
  json_decref(comparison.others);
  return status;
}

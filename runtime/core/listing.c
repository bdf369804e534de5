// Translates an artifact's description into the structs of <nncc/runtime.h>, so that each can grow on its own.
#include "listing.h"

#include "common/arithmetic.h"
#include "instance.h"
#include "platform/error.h"
#include "tensor.h"

#include <string.h>

#define SAME(public, abi) _Static_assert((int)(public) == (int)(abi), #public " must equal " #abi)
SAME(NNCC_ERROR_ARGUMENT, NNCC_ABI_NULL_MODEL);
SAME(NNCC_F32, NNCC_ABI_F32);
SAME(NNCC_I32, NNCC_ABI_I32);
SAME(NNCC_I64, NNCC_ABI_I64);
SAME(NNCC_U8, NNCC_ABI_U8);
SAME(NNCC_BOOL, NNCC_ABI_BOOL);
SAME(NNCC_F16, NNCC_ABI_F16);
SAME(NNCC_BF16, NNCC_ABI_BF16);
SAME(NNCC_ROLE_PARAMETER, NNCC_ABI_PARAMETER);
SAME(NNCC_ROLE_FROZEN, NNCC_ABI_FROZEN);
SAME(NNCC_ROLE_STATE, NNCC_ABI_STATE);
SAME(NNCC_ROLE_OPTIMIZER, NNCC_ABI_OPTIMIZER);
SAME(NNCC_ROLE_RANDOM, NNCC_ABI_RANDOM);

static nncc_tensor_info *list_tensor(Heap *heap, const nncc_abi_tensor *tensor, nncc_role role, int64_t index_limit) {
  nncc_tensor_info *info = NEW_ARRAY(heap, nncc_tensor_info, 1);
  if (info)
    *info = (nncc_tensor_info){
        .size = sizeof *info,
        .name = tensor->name,
        .type = (nncc_type)tensor->type,
        .role = role,
        .rank = tensor->rank,
        .shape = tensor->shape,
        .per_row = tensor->per_row,
        .formulas = tensor->formula_texts,
        .bytes = element_count(tensor->rank, tensor->shape) * type_bytes((nncc_type)tensor->type),
        .index_limit = index_limit,
    };
  return info;
}

static bool is_estimate(const nncc_abi_function *function, int output) {
  for (int s = 0; s < function->score_count; s++)
    if (function->scores[s]->output == output)
      return function->scores[s]->is_estimate;
  return false;
}

static const nncc_size_info *const *list_sizes(Heap *heap, const nncc_abi_function *function) {
  nncc_size_info *sizes = NEW_ARRAY(heap, nncc_size_info, function->dynamic_count);
  const nncc_size_info **list = NEW_ARRAY(heap, const nncc_size_info *, function->dynamic_count);
  for (int s = 0; sizes && list && s < function->dynamic_count; s++) {
    const nncc_abi_size *size = function->dynamic[s];
    sizes[s] = (nncc_size_info){sizeof *sizes, size->name, size->least, size->most};
    list[s] = &sizes[s];
  }
  return sizes ? list : NULL;
}

// Internal outputs, like internal functions, are listed too, past the counts that applications see.
static const nncc_function_info *list_function(Heap *heap, const nncc_abi_function *function) {
  int count = function->input_count + function->output_count + function->internal_output_count;
  nncc_function_info *info = NEW_ARRAY(heap, nncc_function_info, 1);
  const nncc_tensor_info **arguments = NEW_ARRAY(heap, const nncc_tensor_info *, count);
  CallSizes largest = largest_call(function);
  const nncc_size_info *const *sizes = list_sizes(heap, function);
  if (!info || !arguments || !sizes)
    return NULL;
  for (int a = 0; a < count; a++) {
    nncc_role role = a < function->input_count ? NNCC_ROLE_INPUT : NNCC_ROLE_OUTPUT;
    nncc_tensor_info *argument = list_tensor(heap, function->arguments[a], role, tightest_limit(function, a, &largest));
    if (!argument)
      return NULL;
    argument->estimated = is_estimate(function, a - function->input_count);
    arguments[a] = argument;
  }
  *info = (nncc_function_info){
      .size = sizeof *info,
      .name = function->name,
      .max_rows = function->max_rows,
      .flops = function->flops,
      .input_count = function->input_count,
      .output_count = function->output_count,
      .inputs = arguments,
      .outputs = arguments + function->input_count,
      .size_count = function->dynamic_count,
      .sizes = sizes,
      .collective = function->is_collective,
  };
  return info;
}

// PyTorch, too, takes weights without batch norm's count, which no result depends on.
static bool is_optional(const nncc_abi_variable *variable) {
  const char *member = strrchr(variable->tensor->name, '.');
  return variable->is_optional || (member && strcmp(member, ".num_batches_tracked") == 0);
}

static const nncc_tensor_info *list_variable(Heap *heap, const nncc_abi_variable *variable) {
  nncc_tensor_info *info = list_tensor(heap, variable->tensor, (nncc_role)variable->role, 0);
  if (info) {
    info->optional = is_optional(variable);
    info->follows = variable->follows;
    info->tied_keys = variable->tied_keys;
  }
  return info;
}

static const char *sorted_name(const nncc_model *model, int place) {
  return model->info.variables[model->by_name[place]]->name;
}

// Shellsort, because the C library's qsort may allocate.
static void sort_by_name(nncc_model *model) {
  int count = model->info.variable_count, *order = model->by_name, gap = 1;
  while (gap < count / 3)
    gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3)
    for (int v = gap; v < count; v++) {
      int moved = order[v], place = v;
      for (; place >= gap && strcmp(sorted_name(model, place - gap), model->info.variables[moved]->name) > 0;
           place -= gap)
        order[place] = order[place - gap];
      order[place] = moved;
    }
}

static bool sort_variables(nncc_model *model) {
  model->by_name = NEW_ARRAY(&model->heap, int, model->info.variable_count);
  if (!model->by_name)
    return false;
  for (int v = 0; v < model->info.variable_count; v++)
    model->by_name[v] = v;
  sort_by_name(model);
  return true;
}

bool list_program(nncc_model *model) {
  const nncc_program *program = model->program;
  Heap *heap = &model->heap;
  const nncc_tensor_info **variables = NEW_ARRAY(heap, const nncc_tensor_info *, program->variable_count);
  const nncc_function_info **functions = NEW_ARRAY(heap, const nncc_function_info *, program->function_count);
  if (!variables || !functions)
    return false;
  for (int v = 0; v < program->variable_count; v++) {
    variables[v] = list_variable(heap, program->variables[v]);
    if (!variables[v])
      return false;
    model->has_tied_keys |= variables[v]->tied_keys != NULL;
  }
  for (int f = 0; f < program->function_count; f++) {
    functions[f] = list_function(heap, program->functions[f]);
    if (!functions[f])
      return false;
  }
  model->info = (nncc_model_info){
      .size = sizeof model->info,
      .name = program->name,
      .variable_count = program->variable_count,
      .function_count = program->function_count - program->internal_function_count,
      .variables = variables,
      .functions = functions,
  };
  return sort_variables(model);
}

// The characters of the longer name that lie outside the start and the end that both share.
static size_t difference(const char *a, const char *b) {
  while (*a && *a == *b)
    a++, b++;
  size_t a_length = strlen(a), b_length = strlen(b);
  while (a_length > 0 && b_length > 0 && a[a_length - 1] == b[b_length - 1])
    a_length--, b_length--;
  return a_length > b_length ? a_length : b_length;
}

// The place of the first name that is not below this one, or else the last place. There is always the seed.
static int place_of(const nncc_model *model, const char *name) {
  int low = 0, high = model->info.variable_count - 1;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (strcmp(sorted_name(model, middle), name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Only neighbours in the order are tried, so that asking for many absent names stays cheap.
static void suggest_variable(const nncc_model *model, const char *name) {
  enum { REACH = 128 };
  int place = place_of(model, name), end = MIN(place + REACH, model->info.variable_count);
  const char *nearest = NULL;
  size_t least = strlen(name) / 2 + 1;
  for (place = MAX(place - REACH, 0); place < end; place++)
    if (difference(name, sorted_name(model, place)) < least) {
      nearest = sorted_name(model, place);
      least = difference(name, nearest);
    }
  if (nearest)
    extend_error("; did you mean \"%s\"?", nearest);
}

static int look_up_tied_key(const nncc_model *model, const char *name) {
  for (int v = 0; model->has_tied_keys && v < model->info.variable_count; v++)
    for (const char *const *key = model->info.variables[v]->tied_keys; key && *key; key++)
      if (strcmp(*key, name) == 0)
        return v;
  return NO_VARIABLE;
}

int look_up_variable(const nncc_model *model, const char *name) {
  if (!name)
    return NO_VARIABLE;
  int place = place_of(model, name);
  return strcmp(sorted_name(model, place), name) == 0 ? model->by_name[place] : look_up_tied_key(model, name);
}

nncc_status find_variable(const nncc_model *model, const char *name, int *index) {
  *index = look_up_variable(model, name);
  if (*index != NO_VARIABLE)
    return NNCC_OK;
  set_error("%s has no variable \"%s\"", model->info.name, name);
  suggest_variable(model, name);
  return NNCC_ERROR_NAME;
}

nncc_status find_function(const nncc_model_info *info, const char *name, int *index) {
  for (*index = 0; *index < info->function_count; ++*index)
    if (strcmp(info->functions[*index]->name, name) == 0)
      return NNCC_OK;
  set_error("%s has no function \"%s\"", info->name, name);
  for (int f = 0; f < info->function_count; f++)
    extend_error("%s %s", f == 0 ? "; it has" : ",", info->functions[f]->name);
  return NNCC_ERROR_NAME;
}

const nncc_model_info *nncc_info(const nncc_model *model) { return PRESENT(model) ? &model->info : NULL; }

const nncc_tensor_info *nncc_find_variable(const nncc_model *model, const char *name) {
  int index = 0;
  bool found = PRESENT(model) && PRESENT(name) && find_variable(model, name, &index) == NNCC_OK;
  return found ? model->info.variables[index] : NULL;
}

const nncc_function_info *nncc_find_function(const nncc_model *model, const char *name) {
  int index = 0;
  bool found = PRESENT(model) && PRESENT(name) && find_function(&model->info, name, &index) == NNCC_OK;
  return found ? model->info.functions[index] : NULL;
}

// Calls x86 code itself, in the harshest setting that <nncc/abi.h> allows. Scratch, padding and unused rows hold NaN;
// inputs are read-only; buffers touch pages that fault; and parallel work is cut into a varying number of parts.
#include "support/float_modes.h"
#include "support/runner.h"

#include "common/quantize.h"
#include "reference/compare.h"
#include "reference/reference.h"
#include "reference/tensor.h"
#include "support/shell.h"

#include <nncc/abi.h>

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Memory between two pages that fault.
typedef struct {
  char *data;
  size_t bytes;
  char *pages; // the usable ones
  size_t page_bytes;
} Fenced;

typedef struct {
  const Program *program;
  void *library;
  const nncc_abi_variant *variant;
  Fenced state, scratch;
  int calls;
  bool has_stale_copies;
} Loaded;

// Memory

// Every 2 or 4 bytes are a NaN, and every 4 or 8 an index far out of range.
static void poison(char *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    data[i] = (char)((uintptr_t)(data + i) % 2 ? 0x7f : 0xff);
}

// The data touches the fence before it, or comes as near to the one after it as its alignment allows.
static Fenced fenced_create(size_t bytes, int64_t alignment, bool at_end) {
  int64_t page = sysconf(_SC_PAGESIZE);
  Fenced memory = {.bytes = bytes, .page_bytes = (size_t)round_up((int64_t)bytes, page)};
  char *mapping = mmap(NULL, memory.page_bytes + 2 * (size_t)page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ck_assert(mapping && mapping != MAP_FAILED);
  memory.pages = mapping + page;
  ck_assert_int_eq(mprotect(memory.pages, memory.page_bytes, PROT_READ | PROT_WRITE), 0);
  poison(memory.pages, memory.page_bytes);
  memory.data = memory.pages + (at_end ? memory.page_bytes - (size_t)round_up((int64_t)bytes, alignment) : 0);
  return memory;
}

static void fenced_destroy(Fenced memory) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  munmap(memory.pages - page, memory.page_bytes + 2 * page);
}

typedef enum { TO_DENSE, FROM_DENSE } Direction;

static void copy_strided(Direction direction, Type type, const Shape *shape, Sizes sizes, char *dense, char *strided,
                         const int64_t *strides) {
  int64_t now[MAX_RANK] = {0}, bytes = type_bytes(type);
  for (int d = 0; d < shape->rank; d++)
    now[d] = size_at(shape->dims[d], sizes);
  int64_t *offsets = list_offsets(shape->rank, now, strides);
  for (int64_t i = 0, count = element_count_at(shape, sizes); i < count; i++) {
    char *there = strided + offsets[i] * bytes, *here = dense + i * bytes;
    memcpy(direction == TO_DENSE ? here : there, direction == TO_DENSE ? there : here, (size_t)bytes);
  }
  free(offsets);
}

static const nncc_abi_placement *placement_of(const Loaded *instance, const Variable *variable) {
  return variable->is_internal ? instance->variant->evaluating : instance->variant->placements[variable->index];
}

static void copy_narrow_weight(Direction direction, const Loaded *instance, const Variable *weight, float *dense) {
  const nncc_abi_placement *place = placement_of(instance, weight), *scaled = place->scales;
  int64_t sizes[MAX_RANK] = {0}, count = element_count(&weight->shape);
  for (int d = 0; d < weight->shape.rank; d++)
    sizes[d] = weight->shape.dims[d].size;
  int64_t *at = list_offsets(weight->shape.rank, sizes, place->strides);
  int64_t *channel = scaled ? list_offsets(weight->shape.rank, sizes, scaled->strides) : NULL;
  char *stored = instance->state.data + place->offset, *scales = scaled ? instance->state.data + scaled->offset : NULL;
  for (int64_t i = 0; scaled && direction == FROM_DENSE && i < count; i++)
    store_scalar(TYPE_BF16, scales, channel[i], (Scalar){0});
  for (int64_t i = 0; scaled && direction == FROM_DENSE && i < count; i++)
    store_scalar(TYPE_BF16, scales, channel[i],
                 (Scalar){fmax(channel_scale(fabsf(dense[i])), load_scalar(TYPE_BF16, scales, channel[i]).real)});
  for (int64_t i = 0; i < count; i++) {
    float scale = scaled ? (float)load_scalar(TYPE_BF16, scales, channel[i]).real : 1;
    if (direction == TO_DENSE)
      dense[i] = (float)load_scalar(weight->storage, stored, at[i]).real * scale;
    else
      store_scalar(weight->storage, stored, at[i], (Scalar){scale == 0 ? 0 : dense[i] / scale});
  }
  free(at);
  free(channel);
}

static void copy_variable(Direction direction, const Loaded *instance, const Variable *variable, void *dense) {
  const nncc_abi_placement *place = placement_of(instance, variable);
  if (is_narrow(variable->storage))
    copy_narrow_weight(direction, instance, variable, dense);
  else
    copy_strided(direction, variable->type, &variable->shape, with_rows(0), dense, instance->state.data + place->offset,
                 place->strides);
}

static void copy_argument(Direction direction, const Argument *argument, Sizes sizes, void *dense, void *full) {
  int64_t strides[MAX_RANK];
  row_major_strides(&argument->shape, strides);
  copy_strided(direction, argument->type, &argument->shape, sizes, dense, full, strides);
}

static void get(void *instance, const Variable *variable, void *data) {
  copy_variable(TO_DENSE, instance, variable, data);
}

static void set(void *loaded, const Variable *variable, const void *data) {
  Loaded *instance = loaded;
  copy_variable(FROM_DENSE, instance, variable, (void *)data);
  instance->has_stale_copies |= placement_of(instance, variable)->is_copied;
}

// Calls

typedef struct {
  nncc_abi_frame frame;
  int64_t parts;
  size_t workspace_bytes;
} Call;

// Backwards, so that a part cannot rely on those before it.
static void run_parts(const nncc_abi_frame *frame, nncc_abi_task *task) {
  const Call *call = (const Call *)frame;
  for (int64_t part = call->parts - 1; part >= 0; part--) {
    int64_t page = sysconf(_SC_PAGESIZE), others = part * (int64_t)call->workspace_bytes;
    size_t guarded = (size_t)(others / page * page); // the earlier parts' workspace, which this one must leave alone
    mprotect(frame->workspace, guarded, PROT_NONE);
    task(frame, part, call->parts);
    mprotect(frame->workspace, guarded, PROT_READ | PROT_WRITE);
  }
}

static void enter(Loaded *instance, nncc_abi_entry *entry, Sizes sizes, void *const *arguments) {
  static const int64_t part_counts[] = {2, 3, 4, 1, 7};
  int64_t parts = part_counts[instance->calls++ % COUNT_OF(part_counts)];
  Fenced workspace = fenced_create((size_t)(parts * instance->variant->workspace_bytes), NNCC_ABI_ALIGNMENT, false);
  Call call = {
      {instance->state.data, instance->scratch.data, arguments, sizes.rows, run_parts, workspace.data, {0}, NULL},
      parts,
      (size_t)instance->variant->workspace_bytes};
  memcpy(call.frame.dynamic, sizes.dynamic, sizeof sizes.dynamic);
  poison(instance->scratch.data, instance->scratch.bytes);
  FloatMode mode = get_float_mode();
  set_float_mode(FLUSHING_MODE);
  entry(&call.frame);
  set_float_mode(mode);
  fenced_destroy(workspace);
}

static nncc_abi_entry *entry_of(const Loaded *instance, const Graph *function) {
  int index = 0;
  while (instance->program->functions.items[index] != function)
    index++;
  return instance->variant->entries[index];
}

static Fenced argument_create(const Loaded *instance, const Argument *argument) {
  size_t bytes = (size_t)(element_count(&argument->shape) * type_bytes(argument->type));
  return fenced_create(bytes, 1, instance->calls % 3 != 0);
}

static int call_entry(void *loaded, const Graph *function, Sizes sizes, void *const *arguments) {
  Loaded *instance = loaded;
  int count = function->inputs.count + function->outputs.count;
  Fenced *buffers = NEW_ARRAY(test_arena(), Fenced, count);
  FOR_EACH (input, function->inputs) {
    Fenced buffer = buffers[input->index] = argument_create(instance, input);
    copy_argument(FROM_DENSE, input, sizes, arguments[input->index], buffer.data);
    ck_assert_int_eq(mprotect(buffer.pages, buffer.page_bytes, PROT_READ), 0);
  }
  FOR_EACH (output, function->outputs)
    buffers[output->index] = argument_create(instance, output);
  void **pointers = NEW_ARRAY(test_arena(), void *, count + 1);
  for (int i = 0; i < count; i++)
    pointers[i] = buffers[i].data;
  int32_t fault = function->fault ? -1 : 0;
  pointers[count] = function->fault ? &fault : NULL;

  if (instance->has_stale_copies && instance->variant->refresh)
    enter(instance, instance->variant->refresh, with_rows(0), NULL);
  instance->has_stale_copies = false;
  enter(instance, entry_of(instance, function), sizes, pointers);

  FOR_EACH (output, function->outputs)
    copy_argument(TO_DENSE, output, sizes, arguments[output->index], pointers[output->index]);
  for (int i = 0; i < count; i++)
    fenced_destroy(buffers[i]);
  return fault;
}

// Instances

bool can_run_x86(const char *cpu) {
  const char *hidden = getenv("NNCC_DISABLE_CPU_FEATURES");
  if (hidden && strstr(hidden, "avx512f") && strstr(cpu, AVX512))
    return false;
  if (strcmp(cpu, AVX512_BF16) == 0)
    return HAS_X86_FEATURE("avx512bf16") && !(hidden && strstr(hidden, "avx512bf16"));
  if (strcmp(cpu, AVX512) == 0) // the other features of the level come with these
    return HAS_X86_FEATURE("avx512vl") && HAS_X86_FEATURE("avx512bw") && HAS_X86_FEATURE("avx512dq");
  return HAS_X86_FEATURE("avx2") && HAS_X86_FEATURE("fma");
}

// What the variables do not cover is padding.
static void poison_padding(Loaded *instance) {
  Arena *arena = arena_create();
  void **values = blank_variables(arena, instance->program, 0);
  FOR_EACH (variable, instance->program->variables)
    get(instance, variable, values[variable->index]);
  poison(instance->state.data, instance->state.bytes);
  FOR_EACH (variable, instance->program->variables)
    set(instance, variable, values[variable->index]);
  arena_destroy(arena);
}

void *load_x86_code(const Program *program, const char *artifact, Build build) {
  Loaded *instance = NEW(test_arena(), Loaded);
  *instance = (Loaded){.program = program, .library = dlopen(artifact, RTLD_NOW), .calls = (uint8_t)build.seed};
  ck_assert_msg(instance->library, "%s", dlerror());
  const struct nncc_program *const *entry = dlsym(instance->library, NNCC_ABI_ENTRY);
  ck_assert_ptr_nonnull(entry);
  bool pairs = strcmp(build.cpu, AVX512_BF16) == 0; // its variant comes first, if the program has any use for it
  instance->variant = (*entry)->variants[pairs ? 0 : (*entry)->variant_count - 1];
  instance->state = fenced_create((size_t)instance->variant->state_bytes, NNCC_ABI_ALIGNMENT, true);
  instance->scratch = fenced_create((size_t)instance->variant->scratch_bytes, NNCC_ABI_ALIGNMENT, true);
  memset(instance->state.data, 0, instance->state.bytes);
  set(instance, program->seed, &build.seed);
  enter(instance, instance->variant->initialize, with_rows(0), NULL);
  poison_padding(instance);
  if (instance->variant->shard)
    memset(instance->state.data + instance->variant->shard->offset, 0, sizeof(nncc_abi_shard));
  return instance;
}

static void destroy(void *loaded) {
  Loaded *instance = loaded;
  fenced_destroy(instance->state);
  fenced_destroy(instance->scratch);
  dlclose(instance->library);
}

const Runner x86_runner = {destroy, get, set, call_entry};

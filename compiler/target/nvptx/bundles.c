#include "target/nvptx/bundles.h"

#include <stdlib.h>

// A function's parameters. The literals follow the buffers.
enum { ROWS, TAKEN, THREAD, BLOCK, FIRST_DYNAMIC, FIRST_BUFFER = FIRST_DYNAMIC + MAX_DYNAMIC };

// The test stays beside the store, so that nothing before it waits for the header's load.
static LLVMValueRef is_step_taken(Emitter *e) {
  return fresh_is_nonzero(e->ir, LLVMGetParam(LLVMGetBasicBlockParent(LLVMGetInsertBlock(e->ir->builder)), TAKEN));
}

static Bundle emit_function(Module *module, const Routine *routine, const Addresses *addresses, const Kernel *kernel) {
  Ir *ir = module->ir;
  Emitter e = create_emitter(ir, module->schedule->processor, kernel);
  int first_literal = FIRST_BUFFER + e.buffers.count, count = first_literal + e.literals.count;
  LLVMTypeRef pointer = LLVMPointerTypeInContext(ir->context, GLOBAL_MEMORY);
  LLVMTypeRef *parameters = NEW_ARRAY(e.arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++)
    parameters[i] = i < FIRST_BUFFER ? ir->i32 : i < first_literal ? pointer : ir->i64;
  Bundle bundle = {.kernel = kernel,
                   .function = begin_inlined_function(ir, "nncc.kernel", count, parameters),
                   .buffers = e.buffers,
                   .count = 1};
  for (int i = 0; i < e.buffers.count; i++) {
    e.pointers[i] = LLVMGetParam(bundle.function, (unsigned)(FIRST_BUFFER + i));
    PUSH(ir->arena, bundle.words, ir_i64(ir, buffer_offset(addresses, e.buffers.items[i]) + e.origins[i]));
  }
  for (int i = 0; i < e.literals.count; i++) {
    e.literals.items[i].value = LLVMGetParam(bundle.function, (unsigned)(first_literal + i));
    PUSH(ir->arena, bundle.words, e.literals.items[i].constant);
  }
  e.rows = LLVMGetParam(bundle.function, ROWS);
  for (int i = 0; i < MAX_DYNAMIC; i++)
    e.dynamic[i] = LLVMGetParam(bundle.function, (unsigned)(FIRST_DYNAMIC + i));
  e.may_store_state = is_function(module->schedule, routine) ? is_step_taken : NULL;
  emit_gpu_kernel(&e, BLOCK_THREADS, LLVMGetParam(bundle.function, THREAD), LLVMGetParam(bundle.function, BLOCK));
  LLVMBuildRetVoid(ir->builder);
  destroy_emitter(&e);
  bundle.function = deduplicate(ir, &module->kernels, bundle.function);
  return bundle;
}

// Numbers what emit_bundle takes from a bundle, but for its words and count.
static int find_code(Module *module, const Bundle *bundle) {
  Arena *arena = module->ir->arena;
  LIST(intptr_t) key = {0};
  PUSH(arena, key, (intptr_t)bundle->function);
  PUSH(arena, key, mapping_of(bundle->kernel)->blocks);
  FOR_EACH (buffer, bundle->buffers)
    PUSH(arena, key, buffer->space == SPACE_TABLE ? (intptr_t)buffer : buffer->space == SPACE_STATE);
  return map_number(arena, &module->codes, key.items, (size_t)key.count * sizeof(intptr_t));
}

static int slowest_first(const void *left, const void *right) {
  const Bundle *a = left, *b = right;
  double a_cycles = mapping_of(a->kernel)->cycles, b_cycles = mapping_of(b->kernel)->cycles;
  return a_cycles == b_cycles ? a->place - b->place : a_cycles > b_cycles ? -1 : 1;
}

BundleList bundle_kernels(Module *module, const Routine *routine, const Addresses *addresses, HorizontalGroup group,
                          bool merges) {
  Arena *arena = module->ir->arena;
  BundleList bundles = {.items = NEW_ARRAY(arena, Bundle, group.count)};
  Map places = {0}; // by the code
  FOR_EACH_KERNEL (kernel, group) {
    Bundle bundle = emit_function(module, routine, addresses, kernel);
    bundle.code = find_code(module, &bundle);
    bundle.place = bundles.count;
    int place = merges ? map_number(arena, &places, &bundle.code, sizeof(bundle.code)) : bundles.count;
    if (place == bundles.count) {
      bundles.items[bundles.count++] = bundle;
      continue;
    }
    bundles.items[place].count++;
    FOR_EACH (word, bundle.words)
      PUSH(arena, bundles.items[place].words, word);
  }
  qsort(bundles.items, (size_t)bundles.count, sizeof(Bundle), slowest_first);
  return bundles;
}

int64_t most_workspace_bytes(BundleList bundles) {
  int64_t bytes = 0;
  FOR_EACH (bundle, bundles)
    bytes = max_of(bytes, workspace_bytes(bundle.kernel, mapping_of(bundle.kernel)));
  return bytes;
}

static LLVMValueRef base_address(const Launch *launch, const Buffer *buffer) {
  if (buffer->space == SPACE_TABLE)
    return table_address(launch->ir, launch->module->tables, buffer, GLOBAL_MEMORY);
  return buffer->space == SPACE_STATE ? launch->state : launch->scratch;
}

void emit_bundle(const Launch *launch, const Bundle *bundle, LLVMValueRef words, bool are_several, StepRows rows,
                 LLVMValueRef block) {
  Ir *ir = launch->ir;
  int width = bundle->words.count / bundle->count;
  if (are_several) {
    int64_t blocks = mapping_of(bundle->kernel)->blocks;
    LLVMValueRef skipped = index_times(ir, index_over(ir, block, blocks), width);
    words = LLVMBuildGEP2(ir->builder, ir->i64, words, &skipped, 1, "");
    block = index_modulo(ir, block, blocks);
  }
  LLVMValueRef *arguments = NEW_ARRAY(ir->arena, LLVMValueRef, FIRST_BUFFER + width);
  arguments[ROWS] = rows.rows;
  arguments[TAKEN] = rows.taken;
  arguments[THREAD] = thread_number(ir, BLOCK_THREADS);
  arguments[BLOCK] = block;
  load_dynamic_sizes(launch, arguments + FIRST_DYNAMIC);
  for (int i = 0; i < width; i++) {
    LLVMValueRef word = words ? ir_load_field(ir, ir->i64, words, (size_t)i * sizeof(int64_t)) : bundle->words.items[i];
    if (i < bundle->buffers.count)
      word = LLVMBuildGEP2(ir->builder, ir->i8, base_address(launch, bundle->buffers.items[i]), &word, 1, "");
    arguments[FIRST_BUFFER + i] = word;
  }
  ir_call(ir, bundle->function, FIRST_BUFFER + width, arguments);
}

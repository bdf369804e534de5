#include "target/nvptx/launch.h"
#include "codegen/abi_layout.h"

static void place_argument(Addresses *addresses, const Argument *argument) {
  addresses->arguments[argument->index] = addresses->scratch_bytes;
  addresses->scratch_bytes += round_up(element_count(&argument->shape) * type_bytes(argument->type), BUFFER_ALIGNMENT);
}

Addresses place_arguments(Arena *arena, const Routine *routine) {
  const Graph *graph = routine->graph;
  Addresses addresses = {.arguments = NEW_ARRAY(arena, int64_t, graph->inputs.count + graph->outputs.count + 1),
                         .scratch_bytes = routine->scratch_bytes,
                         .shared_from = INT64_MAX};
  FOR_EACH (input, graph->inputs)
    place_argument(&addresses, input);
  FOR_EACH (output, graph->outputs)
    place_argument(&addresses, output);
  if (graph->fault)
    place_argument(&addresses, graph->fault);
  return addresses;
}

Launch begin_launch(const Module *module, const Routine *routine, const Addresses *addresses, const char *name,
                    int blocks_at_once) {
  int threads = is_persistent(routine) ? PERSISTENT_THREADS : BLOCK_THREADS;
  LLVMValueRef kernel = begin_gpu_kernel(module->ir, name, threads, blocks_at_once);
  return (Launch){.module = module,
                  .ir = module->ir,
                  .routine = routine,
                  .addresses = addresses,
                  .threads = threads,
                  .state = LLVMGetParam(kernel, 0),
                  .scratch = LLVMGetParam(kernel, 1),
                  .run = LLVMGetParam(kernel, 2),
                  .argument = LLVMGetParam(kernel, 3),
                  .rows = LLVMGetParam(kernel, 4)};
}

void load_dynamic_sizes(const Launch *launch, LLVMValueRef dynamic[MAX_DYNAMIC]) {
  Ir *ir = launch->ir;
  for (int i = 0; i < MAX_DYNAMIC; i++) {
    size_t field = ABI_OFFSET(ir, run, dynamic) + (size_t)i * sizeof(int64_t);
    dynamic[i] = i < launch->routine->graph->sizes->dynamic.count
                     ? ir_resize(ir, ir_load_field(ir, ir->i64, launch->run, field), ir->i32)
                     : ir_i32(ir, 0);
  }
}

static LLVMValueRef scratch_address(const Launch *launch, int64_t offset) {
  const Addresses *addresses = launch->addresses;
  if (offset < addresses->shared_from)
    return ir_offset_bytes(launch->ir, launch->scratch, offset);
  return ir_offset_bytes(launch->ir, shared_memory(launch->ir),
                         addresses->shared_window + offset - addresses->shared_from);
}

LLVMValueRef argument_address(const Launch *launch, const Argument *argument) {
  return scratch_address(launch, launch->addresses->arguments[argument->index]);
}

int64_t buffer_offset(const Addresses *addresses, const Buffer *buffer) {
  return buffer->space == SPACE_ARGUMENT ? addresses->arguments[buffer->argument] : buffer->offset;
}

LLVMValueRef buffer_address(const Launch *launch, const Buffer *buffer) {
  Ir *ir = launch->ir;
  const Addresses *addresses = launch->addresses;
  if (buffer->space == SPACE_TABLE)
    return table_address(ir, launch->module->tables, buffer, GLOBAL_MEMORY);
  if (buffer->space != SPACE_STATE)
    return scratch_address(launch, buffer_offset(addresses, buffer));
  if (addresses->variables[buffer->variable] != NONE)
    return ir_offset_bytes(ir, shared_memory(ir), addresses->variables[buffer->variable]);
  return ir_offset_bytes(ir, launch->state, buffer->offset);
}

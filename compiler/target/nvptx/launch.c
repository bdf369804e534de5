#include "target/nvptx/launch.h"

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
  int threads = is_resident(routine) ? RESIDENT_THREADS : WAVE_THREADS;
  LLVMValueRef kernel = begin_gpu_kernel(module->ir, name, threads, blocks_at_once);
  return (Launch){.module = module,
                  .ir = module->ir,
                  .routine = routine,
                  .addresses = addresses,
                  .threads = threads,
                  .state = LLVMGetParam(kernel, 0),
                  .scratch = LLVMGetParam(kernel, 1),
                  .run = LLVMGetParam(kernel, 2),
                  .argument = LLVMGetParam(kernel, 3)};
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

static LLVMValueRef buffer_address(const Launch *launch, const Buffer *buffer) {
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

static void emit_product(const Worker *w) {
  if (w->mapping->has_tensor_cores)
    emit_tensor_product(w);
  else if (w->mapping->depth)
    emit_staged_product(w);
  else
    emit_direct_product(w);
}

static void emit_body(const Worker *w) {
  switch (w->e->kernel->form) {
  case FORM_LOOP: emit_gpu_loop(w); break;
  case FORM_PRODUCT: emit_product(w); break;
  case FORM_SCAN: emit_gpu_scan(w); break;
  case FORM_SCATTER: emit_gpu_scatter(w); break;
  case FORM_TRANSPOSE: internal_error("a GPU was given a transposition");
  }
}

void emit_gpu_kernel(Emitter *e, int block_threads, LLVMValueRef thread, LLVMValueRef block) {
  Ir *ir = e->ir;
  const Kernel *kernel = e->kernel;
  const Mapping *mapping = mapping_of(kernel);
  bool lanes_are_terms = kernel->form == FORM_LOOP && is_vector(mapping->strips[STRIP_TERMS]);
  Strip vector = mapping->strips[lanes_are_terms ? STRIP_TERMS : STRIP_COLUMNS];
  if (is_vector(vector)) {
    e->vector_axis = vector.axis;
    e->lanes = vector.count;
  }

  Branch takes_part = begin_if(ir, mapping->threads < block_threads ? index_below(ir, thread, mapping->threads) : NULL);
  thread = index_modulo(ir, thread, mapping->threads);
  Worker w = {.e = e,
              .mapping = mapping,
              .thread = thread,
              .block = mapping->blocks > 1 ? block : ir_index(ir, 0),
              .part = index_modulo(ir, index_over(ir, thread, mapping->crew.spacing), mapping->crew.parts)};
  begin_block_totals(&w);
  emit_body(&w);
  finish_block_totals(&w);
  end_if(ir, takes_part);
}

void emit_resident_kernel(const Launch *launch, const Kernel *kernel, LLVMValueRef rows, LLVMValueRef thread) {
  Emitter e = create_emitter(launch->ir, launch->module->schedule->processor, kernel);
  e.rows = rows;
  for (int i = 0; i < e.buffers.count; i++)
    e.pointers[i] = ir_offset_bytes(launch->ir, buffer_address(launch, e.buffers.items[i]), e.origins[i]);
  emit_gpu_kernel(&e, launch->threads, thread, NULL);
  destroy_emitter(&e);
}

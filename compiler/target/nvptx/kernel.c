// What every kernel begins and ends with, around the emitter of its form.
#include "target/nvptx/forms.h"

static void emit_product(const Worker *w) {
  if (w->mapping->has_tensor_cores)
    emit_tensor_product(w);
  else if (w->mapping->depth)
    emit_tiled_product(w);
  else
    emit_direct_product(w);
}

static void emit_body(const Worker *w) {
  switch (w->e->kernel->form) {
  case FORM_LOOP: emit_gpu_loop(w); break;
  case FORM_PRODUCT: emit_product(w); break;
  case FORM_SCAN: emit_gpu_scan(w); break;
  case FORM_SCATTER: emit_gpu_scatter(w); break;
  case FORM_SORT: emit_gpu_sort(w); break;
  case FORM_ATTENTION: emit_gpu_attention(w); break;
  case FORM_TRANSPOSE:
  case FORM_EXCHANGE: internal_error("a GPU has no kernel of this form");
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

  read_counters(e);
  Branch takes_part = begin_if(ir, mapping->threads < block_threads ? index_below(ir, thread, mapping->threads) : NULL);
  thread = index_modulo(ir, thread, mapping->threads);
  Worker w = {.e = e,
              .mapping = mapping,
              .thread = thread,
              .block = mapping->blocks > 1 ? block : ir_index(ir, 0),
              .part = index_modulo(ir, index_over(ir, thread, mapping->group.spacing), mapping->group.parts)};
  begin_block_totals(&w);
  emit_body(&w);
  finish_block_totals(&w);
  end_if(ir, takes_part);
}

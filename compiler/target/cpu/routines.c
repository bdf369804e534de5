// Each kernel is a function of its buffers. Kernels with the same code share one, in whichever routines they are.
#include "codegen/guard.h"
#include "codegen/twins.h"
#include "target/cpu/cpu.h"
#include "target/cpu/entries.h"
#include "target/cpu/forms.h"

typedef struct {
  Ir *ir;
  const Cpu *cpu;
  Target target;
  int64_t workspace_bytes;
  LLVMValueRef *tables; // by the buffer's id
  Twins kernels;
} Backend;

static bool runs_in_parallel(const Kernel *kernel) { return kernel->tactic->split_axis != NONE; }

static void emit_body(Emitter *e) {
  switch (e->kernel->form) {
  case FORM_LOOP: emit_loop_kernel(e); break;
  case FORM_PRODUCT: (e->kernel->tactic->sgemm ? emit_sgemm_kernel : emit_product_kernel)(e); break;
  case FORM_SCAN: emit_scan_kernel(e); break;
  case FORM_SCATTER: emit_scatter_kernel(e); break;
  case FORM_TRANSPOSE: emit_transpose_kernel(e); break;
  }
}

// To the kernel's loops, each slice looks like one thread's share.
static void emit_slices(Emitter *e) {
  Ir *ir = e->ir;
  int slices = e->kernel->tactic->slices;
  LLVMValueRef bounds[2];
  for (int i = 0; i < 2; i++)
    bounds[i] = LLVMBuildUDiv(ir->builder, index_times(ir, index_plus(ir, e->part, i), slices), e->parts, "");
  Loop loop = begin_loop(ir, bounds[0], bounds[1], 1);
  e->part = loop.index;
  e->parts = ir_i64(ir, slices);
  emit_body(e);
  end_loop(ir, &loop);
}

static KernelCall emit_kernel(const Backend *backend, const Kernel *kernel, const char *name) {
  Ir *ir = backend->ir;
  Emitter e = create_emitter(ir, &backend->target, kernel);
  e.vector_axis = kernel->plan.vector_axis;
  e.lanes = axis_lanes(&e, e.vector_axis);
  bool has_workspace = kernel->tactic->workspace_bytes > 0;
  int pointers = e.buffers.count + has_workspace, rows = pointers + e.literals.count,
      count = rows + (runs_in_parallel(kernel) ? 3 : 1);
  LLVMTypeRef *parameters = NEW_ARRAY(e.arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++)
    parameters[i] = i < pointers ? ir->pointer : ir->i64;
  LLVMValueRef function = ir_begin_function(ir, name, ir->none, count, parameters);
  set_function_cpu(ir, function, backend->cpu);
  for (int i = 0; i < pointers; i++) {
    ir_set_attribute(ir, function, (LLVMAttributeIndex)i + 1, "noalias");
    *(i < e.buffers.count ? &e.pointers[i] : &e.workspace) = LLVMGetParam(function, (unsigned)i);
  }
  for (int i = pointers; i < rows; i++)
    e.literals.items[i - pointers].value = LLVMGetParam(function, (unsigned)i);
  e.rows = LLVMGetParam(function, (unsigned)rows);
  if (runs_in_parallel(kernel)) {
    e.part = LLVMGetNextParam(e.rows);
    e.parts = LLVMGetNextParam(e.part);
  }
  if (has_workspace && e.part) {
    LLVMValueRef offset = index_times(ir, e.part, backend->workspace_bytes);
    e.workspace = LLVMBuildGEP2(ir->builder, ir->i8, e.workspace, &offset, 1, "");
  }
  KernelCall call = {function, e.buffers, e.origins, e.literals, has_workspace, runs_in_parallel(kernel)};
  Branch is_needed = begin_if(ir, emit_guard(&e));
  if (kernel->tactic->slices)
    emit_slices(&e);
  else
    emit_body(&e);
  end_if(ir, is_needed);
  LLVMBuildRetVoid(ir->builder);
  destroy_emitter(&e);
  return call;
}

static LLVMValueRef emit_routine(Backend *backend, const Routine *routine, Outline *outline) {
  Ir *ir = backend->ir;
  const char *name = arena_format(ir->arena, "%s.%s", routine->graph->name, backend->cpu->name);
  KernelCalls calls = {0};
  FOR_EACH (kernel, routine->kernels) {
    KernelCall call = emit_kernel(backend, kernel, arena_format(ir->arena, "%s.%d", name, calls.count));
    call.function = keep_first_twin(ir, &backend->kernels, call.function);
    PUSH(ir->arena, calls, call);
  }
  return emit_entry(ir, backend->tables, name, calls, outline);
}

Variant emit_x86(Ir *ir, const Schedule *schedule, const Cpu *cpu) {
  Backend backend = {.ir = ir,
                     .cpu = cpu,
                     .target = x86_target(cpu),
                     .workspace_bytes = schedule->workspace_bytes,
                     .tables = NEW_ARRAY(ir->arena, LLVMValueRef, schedule->buffers.count)};
  ir->has_avx512 = cpu->lanes == MAX_LANES;
  int count = schedule->routines.count;
  LLVMValueRef *entries = NEW_ARRAY(ir->arena, LLVMValueRef, count);
  Outline *outlines = NEW_ARRAY(ir->arena, Outline, count);
  for (int i = 0; i < count; i++)
    entries[i] = emit_routine(&backend, schedule->routines.items[i], &outlines[i]);
  return (Variant){.target = NNCC_ABI_X86,
                   .cpu = cpu->name,
                   .features = cpu->features,
                   .schedule = schedule,
                   .scratch_bytes = schedule->scratch_bytes,
                   .distinct_kernels = backend.kernels.distinct.count,
                   .entries = entries,
                   .outlines = outlines};
}

// Emits a function for each step, with its buffers as parameters. Steps with the same code are deduplicated, across all
// routines.
#include "codegen/deduplicate.h"
#include "codegen/guard.h"
#include "schedule/step_loops.h"
#include "target/cpu/bands.h"
#include "target/cpu/cpu.h"
#include "target/cpu/entries.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loops.h"
#include "target/cpu/signature.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
  Ir *ir;
  const Processor *processor;
  int64_t workspace_bytes;
  int64_t mailbox;      // the last word of scratch, which only loads that run past a buffer reach
  int dynamic_count;    // of the sizes that each kernel is given
  LLVMValueRef *tables; // by the buffer's id
  DistinctFunctions kernels;
  Map signatures;
  LIST(LLVMValueRef) functions; // by the signature's number
} Module;

static bool runs_in_parallel(const Kernel *kernel) {
  return config_of(kernel)->split_axis != NONE && !kernel->strip.axis;
}

static void emit_loops(Emitter *e) {
  switch (e->kernel->form) {
  case FORM_LOOP: (e->kernel->kept_by_totals ? emit_nest_kernel : emit_loop_kernel)(e); break;
  case FORM_PRODUCT: (config_of(e->kernel)->winograd.patches ? emit_winograd_kernel : emit_product_kernel)(e); break;
  case FORM_SCAN: emit_scan_kernel(e); break;
  case FORM_SCATTER: emit_scatter_kernel(e); break;
  case FORM_SORT: emit_sort_kernel(e); break;
  case FORM_ATTENTION: emit_attention_kernel(e); break;
  case FORM_TRANSPOSE: emit_transpose_kernel(e); break;
  case FORM_EXCHANGE: __builtin_unreachable();
  }
}

static void emit_body(Emitter *e, Step step) {
  switch (step.kind) {
  case STEP_KERNEL: emit_loops(e); break;
  case STEP_CALL: step.library->emit_call(e); break;
  }
}

// A loop over the fixed parts that fall to this thread. The kernel's own loops see each part as one thread's chunk.
static void emit_fixed_parts(Emitter *e, Step step) {
  Ir *ir = e->ir;
  int fixed_parts = config_of(e->kernel)->fixed_parts;
  LLVMValueRef bounds[2];
  for (int i = 0; i < 2; i++)
    bounds[i] = LLVMBuildUDiv(ir->builder, index_times(ir, index_plus(ir, thread_of(e)->part, i), fixed_parts),
                              thread_of(e)->parts, "");
  Loop loop = begin_loop(ir, bounds[0], bounds[1], 1);
  thread_of(e)->part = loop.index;
  thread_of(e)->parts = ir_index(ir, fixed_parts);
  emit_body(e, step);
  end_loop(ir, &loop);
}

// LLVM may then load a scalar, such as a learning rate, before the loops, even if only a branch in them uses it.
static void mark_readable(Ir *ir, LLVMValueRef function, int parameter, int64_t bytes) {
  unsigned kind = LLVMGetEnumAttributeKindForName("dereferenceable", strlen("dereferenceable"));
  LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)parameter + 1,
                          LLVMCreateEnumAttribute(ir->context, kind, (uint64_t)bytes));
}

static KernelCall emit_step(Module *module, Step step, const char *name) {
  const Kernel *kernel = step.kernel;
  if (kernel->form == FORM_EXCHANGE)
    return (KernelCall){.exchange = kernel};
  const Cpu *cpu = cpu_of(module->processor);
  Ir *ir = module->ir;
  Emitter e = create_emitter(ir, module->processor, kernel);
  Thread thread = {0};
  e.state = &thread;
  e.vector_axis = kernel->plan.vector_axis;
  e.lanes = axis_lanes(&e, e.vector_axis);
  bool has_workspace = config_of(kernel)->workspace_bytes > 0;
  KernelCall call = {
      NULL, e.buffers, e.origins, e.literals, has_workspace, runs_in_parallel(kernel), module->dynamic_count,
      NULL, NULL};
  int signature = number_signature(&module->signatures, &e, step);
  if (signature < module->functions.count) {
    call.function = module->functions.items[signature];
    destroy_emitter(&e);
    return call;
  }
  int pointers = e.buffers.count + has_workspace, rows = pointers + e.literals.count;
  LLVMValueRef function = begin_kernel_function(ir, name, &call, kernel->strip.axis);
  cpu->isa->set_function_cpu(ir, function, cpu);
  for (int i = 0; i < pointers; i++) {
    ir_set_attribute(ir, function, (LLVMAttributeIndex)i + 1, "noalias");
    if (i < e.buffers.count && e.buffers.items[i]->shape.rank == 0)
      mark_readable(ir, function, i, type_bytes(e.buffers.items[i]->type));
    *(i < e.buffers.count ? &e.pointers[i] : &thread.workspace) = LLVMGetParam(function, (unsigned)i);
  }
  for (int i = pointers; i < rows; i++)
    e.literals.items[i - pointers].value = LLVMGetParam(function, (unsigned)i);
  e.rows = LLVMGetParam(function, (unsigned)rows);
  for (int i = 0; i < module->dynamic_count; i++)
    e.dynamic[i] = LLVMGetParam(function, (unsigned)(rows + 1 + i));
  LLVMValueRef last = LLVMGetLastParam(function);
  if (call.is_parallel) {
    thread.part = LLVMGetPreviousParam(last);
    thread.parts = last;
  }
  if (kernel->strip.axis)
    restrict_to_strip(&e, function);
  if (has_workspace && thread.part) {
    LLVMValueRef offset = index_times(ir, thread.part, module->workspace_bytes);
    thread.workspace = LLVMBuildGEP2(ir->builder, ir->i8, thread.workspace, &offset, 1, "");
  }
  read_counters(&e);
  Branch is_needed = begin_if(ir, emit_guard(&e));
  if (config_of(kernel)->fixed_parts)
    emit_fixed_parts(&e, step);
  else
    emit_body(&e, step);
  end_if(ir, is_needed);
  LLVMBuildRetVoid(ir->builder);
  destroy_emitter(&e);
  call.function = deduplicate(ir, &module->kernels, function);
  PUSH(ir->arena, module->functions, call.function);
  return call;
}

// The calls of a loop's body, which starts at that step; or of the routine.
static KernelCalls emit_calls(Module *module, const Routine *routine, int start, const Node *loop) {
  Ir *ir = module->ir;
  KernelCalls calls = {0};
  HorizontalGroup band = {0};
  FOR_EACH_SPAN (span, &routine->steps, start, loop) {
    const char *name = arena_format(ir->arena, "%s.%s.%d", routine->graph->name, module->processor->name, span.first);
    KernelCall call = {.loop = span.loop};
    if (span.loop) {
      name = arena_format(ir->arena, "%s.loop%d", name, span.loop->id);
      call.function = emit_entry(ir, module->tables, module->mailbox, name,
                                 emit_calls(module, routine, span.first, span.loop), NULL);
    } else {
      call = emit_step(module, routine->steps.items[span.first], name);
    }
    PUSH(ir->arena, calls, call);
    band = routine->steps.items[span.first].fused_with_previous ? band : horizontal_group_at(routine, span.first);
    if (band.count > 1 && span.end == band.first + band.count)
      emit_band(ir, band, &calls.items[calls.count - band.count], module->workspace_bytes);
  }
  return calls;
}

static LLVMValueRef emit_routine(Module *module, const Routine *routine, ProfilingTable *profiling) {
  const char *name = arena_format(module->ir->arena, "%s.%s", routine->graph->name, module->processor->name);
  return emit_entry(module->ir, module->tables, module->mailbox, name, emit_calls(module, routine, 0, NULL), profiling);
}

static int64_t most_workspace_bytes(const Schedule *schedule) {
  int64_t bytes = 0;
  FOR_EACH (routine, schedule->routines)
    FOR_EACH_KERNEL (kernel, routine->steps)
      bytes = max_of(bytes, config_of(kernel)->workspace_bytes);
  return bytes;
}

// Offsets are signed.
static void check_addressable(const Ir *ir, const Schedule *schedule) {
  int64_t bytes = schedule->state_bytes + schedule->scratch_bytes;
  FOR_EACH (buffer, schedule->buffers)
    bytes = max_of(bytes, buffer->bytes);
  if (ir->index == ir->i32 && bytes > INT32_MAX)
    fatal("the model needs %" PRId64
          " bytes, and a 32-bit target can address only 2 GiB; try a smaller batch, -scratch or -frozen",
          bytes);
}

Variant emit_cpu(Ir *ir, const Schedule *schedule, CodeFormat format) {
  (void)format;
  int count = schedule->routines.count;
  bool can_be_loaded = cpu_of(schedule->processor)->system->shared_extension; // by a profiler
  check_addressable(ir, schedule);
  CpuCode *code = NEW(ir->arena, CpuCode);
  *code = (CpuCode){.entries = NEW_ARRAY(ir->arena, LLVMValueRef, count),
                    .profiling_tables = can_be_loaded ? NEW_ARRAY(ir->arena, ProfilingTable, count) : NULL,
                    .workspace_bytes = most_workspace_bytes(schedule)};
  Module module = {.ir = ir,
                   .processor = schedule->processor,
                   .workspace_bytes = code->workspace_bytes,
                   .mailbox = schedule->scratch_bytes - (int64_t)sizeof(int64_t),
                   .dynamic_count = most_dynamic_sizes(schedule->program),
                   .tables = NEW_ARRAY(ir->arena, LLVMValueRef, schedule->buffers.count)};
  ir->intrinsics = cpu_of(schedule->processor)->intrinsics;
  for (int i = 0; i < count; i++)
    code->entries[i] =
        emit_routine(&module, schedule->routines.items[i], can_be_loaded ? &code->profiling_tables[i] : NULL);
  return (Variant){.schedule = schedule,
                   .scratch_bytes = schedule->scratch_bytes,
                   .distinct_kernels = module.kernels.distinct.count,
                   .code = code};
}

// Each kernel is a function of its buffers, and each routine an entry that finds the buffers and calls them in turn.
#include "codegen/x86/forms.h"
#include "codegen/x86/x86.h"

typedef struct {
  Ir *ir;
  const Cpu *cpu;
  Target target;
  LLVMValueRef *tables; // by the buffer's id
} Backend;

typedef struct {
  LLVMValueRef function;
  BufferList buffers;
  LLVMValueRef task; // calls the function with one thread's share; NULL if it is not shared
} Launch;

typedef LIST(Launch) LaunchList;

static bool runs_in_parallel(const Kernel *kernel) {
  return kernel->plan.cost > PARALLEL_CYCLES && outer_axes(kernel) && !has_total(kernel) &&
         kernel->form != FORM_SCATTER;
}

static void emit_body(Emitter *e) {
  switch (e->kernel->form) {
  case FORM_LOOP: emit_loop_kernel(e); break;
  case FORM_PRODUCT: emit_product_kernel(e); break;
  case FORM_SCAN: emit_scan_kernel(e); break;
  case FORM_SCATTER: emit_scatter_kernel(e); break;
  case FORM_TRANSPOSE: emit_transpose_kernel(e); break;
  }
}

// void kernel(buffers..., rows), and then (part, parts) if it runs in parallel.
static Launch emit_kernel(const Backend *backend, const Kernel *kernel, const char *name) {
  Ir *ir = backend->ir;
  Emitter e = create_emitter(ir, &backend->target, kernel);
  e.vector_axis = kernel->plan.vector_axis;
  e.lanes = axis_lanes(&e, e.vector_axis);
  int pointers = e.buffers.count, count = pointers + (runs_in_parallel(kernel) ? 3 : 1);
  LLVMTypeRef *parameters = NEW_ARRAY(e.arena, LLVMTypeRef, count);
  for (int i = 0; i < count; i++)
    parameters[i] = i < pointers ? ir->pointer : ir->i64;
  LLVMValueRef function = ir_begin_function(ir, name, ir->none, count, parameters);
  set_function_cpu(ir, function, backend->cpu);
  for (int i = 0; i < pointers; i++) {
    ir_set_attribute(ir, function, (LLVMAttributeIndex)i + 1, "noalias");
    e.pointers[i] = LLVMGetParam(function, (unsigned)i);
  }
  e.rows = LLVMGetParam(function, (unsigned)pointers);
  if (runs_in_parallel(kernel)) {
    e.part = LLVMGetNextParam(e.rows);
    e.parts = LLVMGetNextParam(e.part);
  }
  emit_body(&e);
  LLVMBuildRetVoid(ir->builder);
  destroy_emitter(&e);
  return (Launch){.function = function, .buffers = e.buffers};
}

static LLVMValueRef buffer_address(const Backend *backend, LLVMValueRef frame, const Buffer *buffer) {
  Ir *ir = backend->ir;
  if (buffer->space == SPACE_TABLE)
    return table_address(ir, backend->tables, buffer, 0);
  if (buffer->space == SPACE_ARGUMENT) {
    LLVMValueRef arguments = ir_load_field(ir, ir->pointer, frame, offsetof(nncc_abi_frame, arguments));
    return ir_load_field(ir, ir->pointer, arguments, (size_t)buffer->argument * sizeof(void *));
  }
  size_t block = buffer->space == SPACE_STATE ? offsetof(nncc_abi_frame, state) : offsetof(nncc_abi_frame, scratch);
  return ir_offset_bytes(ir, ir_load_field(ir, ir->pointer, frame, block), buffer->offset);
}

// From inside a function whose first parameter is the frame. A task passes its others on.
static void call_kernel(const Backend *backend, const Launch *launch, LLVMValueRef caller) {
  Ir *ir = backend->ir;
  LLVMValueRef frame = LLVMGetFirstParam(caller);
  LIST(LLVMValueRef) arguments = {0};
  FOR_EACH (buffer, launch->buffers)
    PUSH(ir->arena, arguments, buffer_address(backend, frame, buffer));
  PUSH(ir->arena, arguments, ir_load_field(ir, ir->i64, frame, offsetof(nncc_abi_frame, rows)));
  for (unsigned next = 1; (unsigned)arguments.count < LLVMCountParams(launch->function); next++)
    PUSH(ir->arena, arguments, LLVMGetParam(caller, next));
  ir_call(ir, launch->function, arguments.count, arguments.items);
}

static LLVMValueRef emit_task(const Backend *backend, const Launch *launch, const char *kernel_name) {
  Ir *ir = backend->ir;
  LLVMValueRef task = ir_begin_function(ir, arena_format(ir->arena, "%s.task", kernel_name), ir->none, 3,
                                        (LLVMTypeRef[]){ir->pointer, ir->i64, ir->i64});
  call_kernel(backend, launch, task);
  LLVMBuildRetVoid(ir->builder);
  return task;
}

static void call_in_parallel(Ir *ir, LLVMValueRef frame, LLVMValueRef task) {
  LLVMTypeRef type = LLVMFunctionType(ir->none, (LLVMTypeRef[]){ir->pointer, ir->pointer}, 2, false);
  LLVMValueRef parallel = ir_load_field(ir, ir->pointer, frame, offsetof(nncc_abi_frame, parallel));
  LLVMBuildCall2(ir->builder, type, parallel, (LLVMValueRef[]){frame, task}, 2, "");
}

static void start_launch(const Backend *backend, const Launch *launch, LLVMValueRef caller) {
  if (launch->task)
    call_in_parallel(backend->ir, LLVMGetFirstParam(caller), launch->task);
  else
    call_kernel(backend, launch, caller);
}

// void run_kernel(frame, kernel): a second way in, so that the entry pays nothing for profiles.
static Outline emit_outline(const Backend *backend, LaunchList launches, const char *name) {
  Ir *ir = backend->ir;
  LLVMValueRef function = ir_begin_function(ir, arena_format(ir->arena, "%s.run_kernel", name), ir->none, 2,
                                            (LLVMTypeRef[]){ir->pointer, ir->i32});
  Outline outline = {function, NEW_ARRAY(ir->arena, bool, launches.count)};
  LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(ir->context, function, "done");
  LLVMValueRef choice = LLVMBuildSwitch(ir->builder, LLVMGetLastParam(function), done, (unsigned)launches.count);
  for (int k = 0; k < launches.count; k++) {
    LLVMBasicBlockRef block = LLVMInsertBasicBlockInContext(ir->context, done, "kernel");
    LLVMAddCase(choice, ir_i32(ir, k), block);
    LLVMPositionBuilderAtEnd(ir->builder, block);
    start_launch(backend, &launches.items[k], function);
    LLVMBuildRetVoid(ir->builder);
    outline.is_shared[k] = launches.items[k].task != NULL;
  }
  LLVMPositionBuilderAtEnd(ir->builder, done);
  LLVMBuildRetVoid(ir->builder);
  return outline;
}

// Gives the entry, and makes the outline too unless that is NULL.
static LLVMValueRef emit_routine(const Backend *backend, const Routine *routine, Outline *outline) {
  Ir *ir = backend->ir;
  const char *name = arena_format(ir->arena, "%s.%s", routine->graph->name, backend->cpu->name);
  LaunchList launches = {0};
  FOR_EACH (kernel, routine->kernels) {
    const char *kernel_name = arena_format(ir->arena, "%s.%d", name, launches.count);
    Launch launch = emit_kernel(backend, kernel, kernel_name);
    if (runs_in_parallel(kernel))
      launch.task = emit_task(backend, &launch, kernel_name);
    PUSH(ir->arena, launches, launch);
  }
  LLVMValueRef entry = ir_begin_function(ir, name, ir->none, 1, &ir->pointer);
  FOR_EACH (launch, launches)
    start_launch(backend, &launch, entry);
  LLVMBuildRetVoid(ir->builder);
  if (outline)
    *outline = emit_outline(backend, launches, name);
  return entry;
}

Variant emit_x86(Ir *ir, const Schedule *schedule, const Cpu *cpu) {
  Backend backend = {ir, cpu, x86_target(cpu), NEW_ARRAY(ir->arena, LLVMValueRef, schedule->buffers.count)};
  ir->has_avx512 = cpu->lanes == MAX_LANES;
  int count = schedule->routines.count;
  LLVMValueRef *entries = NEW_ARRAY(ir->arena, LLVMValueRef, count);
  Outline *outlines = NEW_ARRAY(ir->arena, Outline, count);
  for (int i = 0; i < count; i++) {
    const Routine *routine = schedule->routines.items[i];
    entries[i] = emit_routine(&backend, routine, is_function(schedule, routine) ? &outlines[i] : NULL);
  }
  return (Variant){.target = NNCC_ABI_X86,
                   .cpu = cpu->name,
                   .features = cpu->features,
                   .schedule = schedule,
                   .scratch_bytes = schedule->scratch_bytes,
                   .entries = entries,
                   .outlines = outlines};
}

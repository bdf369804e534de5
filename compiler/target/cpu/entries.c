// A short routine calls its kernels directly. A long one would cost LLVM more time for the calls than for the few
// distinct kernels, so it walks a script: constant data with a line of words for each call. The first word is a
// starter, void (frame, line), which takes the offsets and literals from the rest. Calls of one kernel share a starter.
#include "target/cpu/entries.h"

#include "codegen/deduplicate.h"

enum { MAX_DIRECT_CALLS = 64 };

typedef struct {
  Ir *ir;
  LLVMValueRef *tables;
  const char *name;
  KernelCalls calls;
  LLVMValueRef *tasks; // for each parallel call
  ValueList script;
  int line_start; // of the line being written
} Entry;

// The function being built.
typedef struct {
  LLVMValueRef frame;
  LLVMValueRef line;        // in a starter
  LLVMValueRef part, parts; // in a task
} Caller;

// A constant i64, as the caller gets it.
static LLVMValueRef word(Entry *entry, const Caller *caller, LLVMValueRef constant) {
  if (!caller->line)
    return constant;
  Ir *ir = entry->ir;
  size_t place = (size_t)(entry->script.count - entry->line_start);
  PUSH(ir->arena, entry->script, constant);
  return ir_load_field(ir, ir->i64, caller->line, place * sizeof(int64_t));
}

static LLVMValueRef element_address(Ir *ir, LLVMTypeRef type, LLVMValueRef array, LLVMValueRef index) {
  return LLVMBuildGEP2(ir->builder, type, array, &index, 1, "");
}

// The block of memory that the buffer lies in.
static LLVMValueRef base_address(Entry *entry, const Caller *caller, const Buffer *buffer) {
  Ir *ir = entry->ir;
  if (buffer->space == SPACE_TABLE) {
    LLVMValueRef table = LLVMConstPtrToInt(table_address(ir, entry->tables, buffer, 0), ir->i64);
    return LLVMBuildIntToPtr(ir->builder, word(entry, caller, table), ir->pointer, "");
  }
  if (buffer->space == SPACE_ARGUMENT) {
    LLVMValueRef arguments = ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, arguments));
    LLVMValueRef index = word(entry, caller, ir_i64(ir, buffer->argument));
    return ir_load_field(ir, ir->pointer, element_address(ir, ir->pointer, arguments, index), 0);
  }
  size_t field = buffer->space == SPACE_STATE ? ABI_OFFSET(ir, frame, state) : ABI_OFFSET(ir, frame, scratch);
  return ir_load_field(ir, ir->pointer, caller->frame, field);
}

static LLVMValueRef buffer_address(Entry *entry, const Caller *caller, const Buffer *buffer, int64_t origin) {
  LLVMValueRef base = base_address(entry, caller, buffer);
  return element_address(entry->ir, entry->ir->i8, base,
                         word(entry, caller, ir_i64(entry->ir, buffer->offset + origin)));
}

static void call_kernel(Entry *entry, const Caller *caller, const KernelCall *call) {
  Ir *ir = entry->ir;
  ValueList arguments = {0};
  for (int i = 0; i < call->buffers.count; i++)
    PUSH(ir->arena, arguments, buffer_address(entry, caller, call->buffers.items[i], call->origins[i]));
  if (call->has_workspace)
    PUSH(ir->arena, arguments, ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, workspace)));
  FOR_EACH (literal, call->literals)
    PUSH(ir->arena, arguments, word(entry, caller, literal.constant));
  PUSH(ir->arena, arguments, ir_load_field(ir, ir->i64, caller->frame, ABI_OFFSET(ir, frame, rows)));
  if (call->is_parallel) {
    PUSH(ir->arena, arguments, caller->part);
    PUSH(ir->arena, arguments, caller->parts);
  }
  ir_call(ir, call->function, arguments.count, arguments.items);
}

// Calls the kernel with one thread's share.
static LLVMValueRef emit_task(Entry *entry, int k) {
  Ir *ir = entry->ir;
  LLVMValueRef task = ir_begin_function(ir, arena_format(ir->arena, "%s.%d.task", entry->name, k), ir->none, 3,
                                        (LLVMTypeRef[]){ir->pointer, ir->i64, ir->i64});
  Caller caller = {.frame = LLVMGetParam(task, 0), .part = LLVMGetParam(task, 1), .parts = LLVMGetParam(task, 2)};
  call_kernel(entry, &caller, &entry->calls.items[k]);
  LLVMBuildRetVoid(ir->builder);
  return task;
}

// Of the frame's `parallel`, or of a starter.
static void call_indirectly(Ir *ir, LLVMValueRef function, LLVMValueRef frame, LLVMValueRef argument) {
  LLVMTypeRef type = LLVMFunctionType(ir->none, (LLVMTypeRef[]){ir->pointer, ir->pointer}, 2, false);
  LLVMBuildCall2(ir->builder, type, function, (LLVMValueRef[]){frame, argument}, 2, "");
}

static void start_kernel(Entry *entry, const Caller *caller, int k) {
  Ir *ir = entry->ir;
  if (!entry->tasks[k]) {
    call_kernel(entry, caller, &entry->calls.items[k]);
    return;
  }
  LLVMValueRef task = word(entry, caller, LLVMConstPtrToInt(entry->tasks[k], ir->i64));
  LLVMValueRef parallel = ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, parallel));
  call_indirectly(ir, parallel, caller->frame, LLVMBuildIntToPtr(ir->builder, task, ir->pointer, ""));
}

// Returns where the line starts.
static int write_line(Entry *entry, DistinctFunctions *starters, int k) {
  Ir *ir = entry->ir;
  entry->line_start = entry->script.count;
  PUSH(ir->arena, entry->script, NULL);
  LLVMValueRef starter = ir_begin_function(ir, arena_format(ir->arena, "%s.%d.start", entry->name, k), ir->none, 2,
                                           (LLVMTypeRef[]){ir->pointer, ir->pointer});
  start_kernel(entry, &(Caller){.frame = LLVMGetParam(starter, 0), .line = LLVMGetParam(starter, 1)}, k);
  LLVMBuildRetVoid(ir->builder);
  entry->script.items[entry->line_start] = LLVMConstPtrToInt(deduplicate(ir, starters, starter), ir->i64);
  return entry->line_start;
}

static LLVMValueRef words_in_memory(const Entry *entry, const char *suffix, ValueList words) {
  Ir *ir = entry->ir;
  LLVMValueRef array = LLVMConstArray2(ir->i64, words.items, (uint64_t)words.count);
  return ir_global(ir, arena_format(ir->arena, "%s.%s", entry->name, suffix), array, sizeof(int64_t), 0);
}

// void run_kernel(frame, k)
static LLVMValueRef emit_script(Entry *entry) {
  Ir *ir = entry->ir;
  DistinctFunctions starters = {0};
  ValueList starts = {0};
  for (int k = 0; k < entry->calls.count; k++)
    PUSH(ir->arena, starts, ir_i64(ir, write_line(entry, &starters, k)));

  LLVMValueRef function = ir_begin_function(ir, arena_format(ir->arena, "%s.run_kernel", entry->name), ir->none, 2,
                                            (LLVMTypeRef[]){ir->pointer, ir->i32});
  LLVMValueRef start =
      element_address(ir, ir->i64, words_in_memory(entry, "starts", starts), LLVMGetParam(function, 1));
  LLVMValueRef line = element_address(ir, ir->i64, words_in_memory(entry, "script", entry->script),
                                      ir_load_field(ir, ir->i64, start, 0));
  call_indirectly(ir, ir_load_field(ir, ir->pointer, line, 0), LLVMGetParam(function, 0), line);
  LLVMBuildRetVoid(ir->builder);
  return function;
}

LLVMValueRef emit_entry(Ir *ir, LLVMValueRef *tables, const char *name, KernelCalls calls, ProfilingTable *profiling) {
  Entry entry = {.ir = ir,
                 .tables = tables,
                 .name = name,
                 .calls = calls,
                 .tasks = NEW_ARRAY(ir->arena, LLVMValueRef, calls.count)};
  profiling->is_shared = NEW_ARRAY(ir->arena, bool, calls.count);
  for (int k = 0; k < calls.count; k++) {
    profiling->is_shared[k] = calls.items[k].is_parallel;
    entry.tasks[k] = calls.items[k].is_parallel ? emit_task(&entry, k) : NULL;
  }
  profiling->run_kernel = emit_script(&entry);

  LLVMValueRef function = ir_begin_function(ir, name, ir->none, 1, &ir->pointer), frame = LLVMGetFirstParam(function);
  if (calls.count <= MAX_DIRECT_CALLS) {
    for (int k = 0; k < calls.count; k++)
      start_kernel(&entry, &(Caller){.frame = frame}, k);
  } else {
    Loop loop = begin_loop(ir, ir_index(ir, 0), ir_index(ir, calls.count), 1);
    ir_call(ir, profiling->run_kernel, 2, (LLVMValueRef[]){frame, ir_resize(ir, loop.index, ir->i32)});
    end_loop(ir, &loop);
  }
  LLVMBuildRetVoid(ir->builder);
  return function;
}

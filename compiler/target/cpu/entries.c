// A short routine calls its kernels directly. In a long one, compiling the calls would take LLVM longer than compiling
// the few distinct kernels, so the entry loops over a call table instead (threaded code):
//
//   direct:  f(scratch + 0, state + 64);  f(scratch + 256, state + 128)
//   table:   {thunk, 0, 64}, {thunk, 256, 128}
//            thunk(frame, record) = f(scratch + record[1], state + record[2])
//
// Thunks are deduplicated, so calls of one kernel use the same one. The profiler always goes through the table.
//
// A kernel that threads share is called through a task, which is not given the record. So its thunk leaves the record's
// address in the mailbox, a word of scratch, and the tasks of a long routine are deduplicated too.
#include "target/cpu/entries.h"

#include "codegen/arithmetic.h"
#include "codegen/deduplicate.h"
#include "codegen/descriptor.h"
#include "schedule/exchange.h"

enum { MAX_DIRECT_CALLS = 64 };

typedef struct {
  Ir *ir;
  LLVMValueRef *tables;
  const char *name;
  KernelCalls calls;
  int64_t mailbox;
  LLVMValueRef *tasks; // for each parallel call of a short routine
  DistinctFunctions thunks, table_tasks;
  ValueList call_table;
  int record_start; // of the record being written
} Entry;

// The function being built.
typedef struct {
  LLVMValueRef frame;
  LLVMValueRef record;      // in a thunk, or a task that finds it in the mailbox
  LLVMValueRef part, parts; // in a task
} Caller;

// A constant argument, as wide as a pointer. A direct call uses it as it is. A thunk loads it from its record, to which
// it is appended here.
static LLVMValueRef constant_argument(Entry *entry, const Caller *caller, LLVMValueRef constant) {
  if (!caller->record)
    return constant;
  Ir *ir = entry->ir;
  size_t place = (size_t)(entry->call_table.count - entry->record_start);
  PUSH(ir->arena, entry->call_table, constant);
  return ir_load_field(ir, ir->index, caller->record, place * LLVMPointerSize(ir->layout));
}

// An i64 takes as many words as it needs.
static LLVMValueRef literal_argument(Entry *entry, const Caller *caller, LLVMValueRef constant) {
  Ir *ir = entry->ir;
  LLVMValueRef whole = ir_i64(ir, 0);
  for (int place = 0; place < 64; place += (int)LLVMGetIntTypeWidth(ir->index)) {
    LLVMValueRef word = constant_argument(entry, caller, ir_resize(ir, shift_right(ir, constant, place), ir->index));
    whole = bit_or(ir, whole, shift_left(ir, ir_resize(ir, word, ir->i64), place));
  }
  return whole;
}

static LLVMValueRef element_address(Ir *ir, LLVMTypeRef type, LLVMValueRef array, LLVMValueRef index) {
  return LLVMBuildGEP2(ir->builder, type, array, &index, 1, "");
}

// The block of memory that the buffer lies in.
static LLVMValueRef base_address(Entry *entry, const Caller *caller, const Buffer *buffer) {
  Ir *ir = entry->ir;
  if (buffer->table) {
    LLVMValueRef table = LLVMConstPtrToInt(table_address(ir, entry->tables, buffer, 0), ir->index);
    return LLVMBuildIntToPtr(ir->builder, constant_argument(entry, caller, table), ir->pointer, "");
  }
  if (buffer->space == SPACE_ARGUMENT) {
    LLVMValueRef arguments = ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, arguments));
    LLVMValueRef index = constant_argument(entry, caller, ir_index(ir, buffer->argument));
    return ir_load_field(ir, ir->pointer, element_address(ir, ir->pointer, arguments, index), 0);
  }
  size_t field = buffer->space == SPACE_STATE ? ABI_OFFSET(ir, frame, state) : ABI_OFFSET(ir, frame, scratch);
  return ir_load_field(ir, ir->pointer, caller->frame, field);
}

static LLVMValueRef buffer_address(Entry *entry, const Caller *caller, const Buffer *buffer, int64_t origin) {
  LLVMValueRef base = base_address(entry, caller, buffer);
  return element_address(entry->ir, entry->ir->i8, base,
                         constant_argument(entry, caller, ir_index(entry->ir, buffer->offset + origin)));
}

static LLVMValueRef load_size(Ir *ir, LLVMValueRef frame, size_t offset) {
  return ir_resize(ir, ir_load_field(ir, ir->i64, frame, offset), ir->index);
}

static LLVMValueRef load_dynamic_size(Ir *ir, LLVMValueRef frame, int index) {
  return load_size(ir, frame, ABI_OFFSET(ir, frame, dynamic) + (size_t)index * sizeof(int64_t));
}

LLVMValueRef begin_kernel_function(Ir *ir, const char *name, const KernelCall *call, bool takes_strip) {
  int pointers = call->buffers.count + call->has_workspace;
  int share = takes_strip ? STRIP_PARAMETERS : call->is_parallel ? 2 : 0;
  int count = pointers + call->literals.count + 1 + call->dynamic_count + share;
  LLVMTypeRef parameters[count];
  for (int i = 0; i < count; i++)
    parameters[i] = i < pointers ? ir->pointer : i < pointers + call->literals.count ? ir->i64 : ir->index;
  return ir_begin_function(ir, name, ir->none, count, parameters);
}

static void call_kernel(Entry *entry, const Caller *caller, const KernelCall *call) {
  Ir *ir = entry->ir;
  ValueList arguments = {0};
  for (int i = 0; i < call->buffers.count; i++)
    PUSH(ir->arena, arguments, buffer_address(entry, caller, call->buffers.items[i], call->origins[i]));
  if (call->has_workspace)
    PUSH(ir->arena, arguments, ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, workspace)));
  FOR_EACH (literal, call->literals)
    PUSH(ir->arena, arguments, literal_argument(entry, caller, literal.constant));
  PUSH(ir->arena, arguments, load_size(ir, caller->frame, ABI_OFFSET(ir, frame, rows)));
  for (int i = 0; i < call->dynamic_count; i++)
    PUSH(ir->arena, arguments, load_dynamic_size(ir, caller->frame, i));
  if (call->is_parallel) {
    PUSH(ir->arena, arguments, caller->part);
    PUSH(ir->arena, arguments, caller->parts);
  }
  ir_call(ir, call->function, arguments.count, arguments.items);
}

static LLVMValueRef mailbox_address(const Entry *entry, LLVMValueRef frame) {
  Ir *ir = entry->ir;
  LLVMValueRef scratch = ir_load_field(ir, ir->pointer, frame, ABI_OFFSET(ir, frame, scratch));
  return element_address(ir, ir->i8, scratch, ir_index(ir, entry->mailbox));
}

// void task(frame, part, parts), which the thread pool calls on each thread.
static LLVMValueRef emit_task(Entry *entry, int k, bool has_record) {
  Ir *ir = entry->ir;
  LLVMValueRef task = ir_begin_function(ir, arena_format(ir->arena, "%s.%d.task", entry->name, k), ir->none, 3,
                                        (LLVMTypeRef[]){ir->pointer, ir->i64, ir->i64});
  Caller caller = {.frame = LLVMGetParam(task, 0),
                   .part = ir_resize(ir, LLVMGetParam(task, 1), ir->index),
                   .parts = ir_resize(ir, LLVMGetParam(task, 2), ir->index)};
  if (has_record)
    caller.record = LLVMBuildLoad2(ir->builder, ir->pointer, mailbox_address(entry, caller.frame), "");
  call_kernel(entry, &caller, &entry->calls.items[k]);
  LLVMBuildRetVoid(ir->builder);
  return task;
}

// Calls the frame's `parallel`, or a thunk. Both take the frame and one pointer.
static void call_indirectly(Ir *ir, LLVMValueRef function, LLVMValueRef frame, LLVMValueRef argument) {
  LLVMTypeRef type = LLVMFunctionType(ir->none, (LLVMTypeRef[]){ir->pointer, ir->pointer}, 2, false);
  LLVMBuildCall2(ir->builder, type, function, (LLVMValueRef[]){frame, argument}, 2, "");
}

static void repeat_body(Ir *ir, LLVMValueRef frame, const KernelCall *call) {
  LLVMValueRef rows = load_size(ir, frame, ABI_OFFSET(ir, frame, rows));
  LLVMValueRef dynamic[MAX_DYNAMIC];
  for (int i = 0; i < MAX_DYNAMIC; i++)
    dynamic[i] = load_dynamic_size(ir, frame, i);
  Loop loop = begin_loop(ir, ir_index(ir, 0), emit_size(ir, call->loop->as.loop.count, rows, dynamic), 1);
  ir_call(ir, call->function, 1, &frame);
  end_loop(ir, &loop);
}

static void call_exchange(Entry *entry, const Caller *caller, const Kernel *kernel) {
  Ir *ir = entry->ir;
  LLVMValueRef exchange = ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, exchange));
  Branch has_others = begin_if(ir, LLVMBuildIsNotNull(ir->builder, exchange, ""));
  const Buffer *buffer = exchanged_buffer(kernel);
  LLVMValueRef data = buffer_address(entry, caller, buffer, 0);
  LLVMValueRef count = literal_argument(entry, caller, ir_i64(ir, count_exchanged(kernel)));
  LLVMValueRef arguments[] = {caller->frame, data, count, ir_i32(ir, abi_type(buffer->type)),
                              ir_i32(ir, abi_exchange(kernel))};
  LLVMTypeRef types[] = {ir->pointer, ir->pointer, ir->i64, ir->i32, ir->i32};
  LLVMBuildCall2(ir->builder, LLVMFunctionType(ir->none, types, COUNT_OF(types), false), exchange, arguments,
                 COUNT_OF(arguments), "");
  end_if(ir, has_others);
}

static void dispatch_kernel(Entry *entry, const Caller *caller, int k) {
  Ir *ir = entry->ir;
  if (entry->calls.items[k].exchange)
    call_exchange(entry, caller, entry->calls.items[k].exchange);
  if (!entry->calls.items[k].function)
    return;
  if (entry->calls.items[k].loop) {
    repeat_body(ir, caller->frame, &entry->calls.items[k]);
    return;
  }
  if (!entry->calls.items[k].is_parallel) {
    call_kernel(entry, caller, &entry->calls.items[k]);
    return;
  }
  if (!entry->tasks[k])
    LLVMBuildStore(ir->builder, caller->record, mailbox_address(entry, caller->frame));
  LLVMValueRef task =
      constant_argument(entry, caller, entry->tasks[k] ? LLVMConstPtrToInt(entry->tasks[k], ir->index) : NULL);
  LLVMValueRef parallel = ir_load_field(ir, ir->pointer, caller->frame, ABI_OFFSET(ir, frame, parallel));
  call_indirectly(ir, parallel, caller->frame, LLVMBuildIntToPtr(ir->builder, task, ir->pointer, ""));
}

// Appends the record of call `k` to the table, and returns where it starts.
static int append_record(Entry *entry, int k) {
  Ir *ir = entry->ir;
  entry->record_start = entry->call_table.count;
  PUSH(ir->arena, entry->call_table, NULL);
  LLVMValueRef thunk = ir_begin_function(ir, arena_format(ir->arena, "%s.%d.thunk", entry->name, k), ir->none, 2,
                                         (LLVMTypeRef[]){ir->pointer, ir->pointer});
  dispatch_kernel(entry, &(Caller){.frame = LLVMGetParam(thunk, 0), .record = LLVMGetParam(thunk, 1)}, k);
  LLVMBuildRetVoid(ir->builder);
  entry->call_table.items[entry->record_start] = LLVMConstPtrToInt(deduplicate(ir, &entry->thunks, thunk), ir->index);
  if (entry->calls.items[k].is_parallel && !entry->tasks[k]) { // the thunk has left the second word for it
    LLVMValueRef task = deduplicate(ir, &entry->table_tasks, emit_task(entry, k, true));
    entry->call_table.items[entry->record_start + 1] = LLVMConstPtrToInt(task, ir->index);
  }
  return entry->record_start;
}

static LLVMValueRef constant_array(const Entry *entry, const char *suffix, ValueList words) {
  Ir *ir = entry->ir;
  LLVMValueRef array = LLVMConstArray2(ir->index, words.items, (uint64_t)words.count);
  return ir_global(ir, arena_format(ir->arena, "%s.%s", entry->name, suffix), array, LLVMPointerSize(ir->layout), 0);
}

// void run_kernel(frame, k)
static LLVMValueRef emit_call_table(Entry *entry) {
  Ir *ir = entry->ir;
  ValueList starts = {0};
  for (int k = 0; k < entry->calls.count; k++)
    PUSH(ir->arena, starts, ir_index(ir, append_record(entry, k)));

  LLVMValueRef function = ir_begin_function(ir, arena_format(ir->arena, "%s.run_kernel", entry->name), ir->none, 2,
                                            (LLVMTypeRef[]){ir->pointer, ir->i32});
  LLVMValueRef start =
      element_address(ir, ir->index, constant_array(entry, "starts", starts), LLVMGetParam(function, 1));
  LLVMValueRef record = element_address(ir, ir->index, constant_array(entry, "call_table", entry->call_table),
                                        ir_load_field(ir, ir->index, start, 0));
  call_indirectly(ir, ir_load_field(ir, ir->pointer, record, 0), LLVMGetParam(function, 0), record);
  LLVMBuildRetVoid(ir->builder);
  return function;
}

LLVMValueRef emit_entry(Ir *ir, LLVMValueRef *tables, int64_t mailbox, const char *name, KernelCalls calls,
                        ProfilingTable *profiling) {
  Entry entry = {.ir = ir,
                 .tables = tables,
                 .mailbox = mailbox,
                 .name = name,
                 .calls = calls,
                 .tasks = NEW_ARRAY(ir->arena, LLVMValueRef, calls.count)};
  bool *is_parallel = NEW_ARRAY(ir->arena, bool, calls.count);
  for (int k = 0; k < calls.count; k++) {
    is_parallel[k] = calls.items[k].is_parallel;
    entry.tasks[k] = is_parallel[k] && calls.count <= MAX_DIRECT_CALLS ? emit_task(&entry, k, false) : NULL;
  }
  LLVMValueRef run_kernel = profiling || calls.count > MAX_DIRECT_CALLS ? emit_call_table(&entry) : NULL;
  if (profiling)
    *profiling = (ProfilingTable){run_kernel, is_parallel};

  LLVMValueRef function = ir_begin_function(ir, name, ir->none, 1, &ir->pointer), frame = LLVMGetFirstParam(function);
  if (calls.count <= MAX_DIRECT_CALLS) {
    for (int k = 0; k < calls.count; k++)
      dispatch_kernel(&entry, &(Caller){.frame = frame}, k);
  } else {
    Loop loop = begin_loop(ir, ir_index(ir, 0), ir_index(ir, calls.count), 1);
    ir_call(ir, run_kernel, 2, (LLVMValueRef[]){frame, ir_resize(ir, loop.index, ir->i32)});
    end_loop(ir, &loop);
  }
  LLVMBuildRetVoid(ir->builder);
  return function;
}

// A routine as a sequence of launches: writes the kernel of each launch that launch_plan.c lists. Each part of the work
// gets a range of the blocks:
//
//   blocks 0-2: copy-in; block 3: check the inputs; blocks 4-7: a; blocks 8-9: b; the last of 4-9 to end: the tail
//
// The first launch leaves the step's header in the run. At the full batch the others get their rows as a parameter, so
// they start without it. They then run even if the step is refused, and look at the header only to store to the state.
#include "target/nvptx/copy_in_out.h"
#include "target/nvptx/cublas.h"
#include "target/nvptx/handoff.h"
#include "target/nvptx/knobs.h"
#include "target/nvptx/nccl.h"
#include "target/nvptx/shared_code.h"

#include <inttypes.h>
#include <string.h>

// A launch's kernel, as it is written.
typedef struct {
  Launch launch;
  const LaunchWork *work;
  LLVMValueRef words; // of the next bundle, in the table
} Writer;

// A function's kernels end in an underscore and a number, so those of nncc.initialize and its like cannot meet them.
static const char *kernel_name(Arena *arena, const Routine *routine, int number) {
  const char *name = routine->graph->name, *dot = strchr(name, '.');
  return dot ? arena_format(arena, "%s%d", dot + 1, number) : arena_format(arena, "%s_%d", name, number);
}

static Copiers all_threads(Ir *ir, LLVMValueRef block, int64_t blocks) {
  return (Copiers){index_add(ir, index_times(ir, block, BLOCK_THREADS), thread_number(ir, BLOCK_THREADS)),
                   blocks * BLOCK_THREADS, 0};
}

// Only this block reads or writes the status. Whatever that is, the others do no harm by copying.
static void write_header(const Launch *launch, const RunStep *step, LLVMValueRef has_step) {
  Ir *ir = launch->ir;
  LLVMValueRef verdict = ir_zeroed_local(ir, ir->i32);
  Branch checks = begin_if(ir, has_step);
  LLVMBuildStore(ir->builder, check_inputs(launch, step), verdict);
  end_if(ir, checks);

  Branch is_first = begin_if(ir, index_below(ir, thread_number(ir, BLOCK_THREADS), 1));
  LLVMValueRef status = LOAD_RUN_FIELD(launch, ir->i32, status);
  status =
      LLVMBuildSelect(ir->builder, LLVMBuildIsNull(ir->builder, status, ""), ir_read_local(ir, verdict), status, "");
  LLVMBuildStore(ir->builder, status, RUN_FIELD(launch, status));
  LLVMValueRef runs = both(ir, has_step, LLVMBuildIsNull(ir->builder, status, ""));
  LLVMBuildStore(ir->builder, LLVMBuildSelect(ir->builder, runs, step->rows, ir_i32(ir, 0), ""),
                 RUN_FIELD(launch, header_rows));
  LLVMBuildStore(ir->builder, step->number, RUN_FIELD(launch, header_step));
  LLVMBuildStore(ir->builder, step->row, RUN_FIELD(launch, header_row));
  end_if(ir, is_first);
}

static void start_step(const Launch *launch, LLVMValueRef block) {
  Ir *ir = launch->ir;
  int64_t blocks = count_starting_blocks(launch->routine) - 1;
  RunStep step = read_step(launch);
  step.rows = count_rows(launch, &step);
  LLVMValueRef has_step = index_less(ir, step.number, LOAD_RUN_FIELD(launch, ir->i32, end_step));
  LLVMValueRef copies = index_below(ir, block, blocks);

  Branch copying = begin_if(ir, both(ir, copies, has_step));
  Copiers copiers = all_threads(ir, block, blocks);
  copy_in(launch, &step, &copiers);
  end_if(ir, copying);
  Branch is_last = begin_if(ir, LLVMBuildNot(ir->builder, copies, ""));
  write_header(launch, &step, has_step);
  end_if(ir, is_last);
}

// The threads copy by the header, as the first of them moves the run on meanwhile.
static void finish_step(const Launch *launch, LLVMValueRef block, int64_t blocks) {
  Ir *ir = launch->ir;
  RunStep step = {.rows = LOAD_RUN_FIELD(launch, ir->i32, header_rows),
                  .number = LOAD_RUN_FIELD(launch, ir->i32, header_step),
                  .row = LOAD_RUN_FIELD(launch, ir->i64, header_row)};
  Branch is_taken = begin_if(ir, LLVMBuildIsNotNull(ir->builder, step.rows, ""));
  Copiers copiers = all_threads(ir, block, blocks);
  copy_out(launch, &step, &copiers);
  Branch is_first = begin_if(ir, index_below(ir, copiers.number, 1));
  step.order = LOAD_RUN_FIELD(launch, ir->i64, order);
  RunStep next = next_step(launch, &step);
  write_step(launch, &next, read_fault(launch));
  end_if(ir, is_first);
  end_if(ir, is_taken);
}

// The load of the rows is volatile, or LLVM would use the other one, and wait for it even if the parameter has them.
static StepRows read_rows(const Launch *launch) {
  Ir *ir = launch->ir;
  if (!is_function(launch->module->schedule, launch->routine))
    return (StepRows){.rows = ir_i32(ir, 1), .taken = ir_i32(ir, 1)};
  LLVMValueRef rows = ir_local(ir, ir->i32);
  LLVMBuildStore(ir->builder, launch->rows, rows);
  Branch is_unknown = begin_if(ir, LLVMBuildIsNull(ir->builder, launch->rows, ""));
  LLVMValueRef in_header = LOAD_RUN_FIELD(launch, ir->i32, header_rows);
  LLVMSetVolatile(in_header, true);
  LLVMBuildStore(ir->builder, in_header, rows);
  end_if(ir, is_unknown);
  return (StepRows){.rows = ir_read_local(ir, rows), .taken = LOAD_RUN_FIELD(launch, ir->i32, header_rows)};
}

static LLVMValueRef word_address(Ir *ir, LLVMValueRef words, LLVMValueRef number) {
  return LLVMBuildGEP2(ir->builder, ir->i64, words, &number, 1, "");
}

// Where this launch's words begin.
static LLVMValueRef find_words(const Launch *launch, ValueList table) {
  Ir *ir = launch->ir;
  LLVMValueRef words = LLVMConstArray2(ir->i64, table.items, (uint64_t)table.count);
  return word_address(ir, ir_global(ir, "nncc.script", words, sizeof(int64_t), GLOBAL_MEMORY), launch->argument);
}

static void write_bundle(Writer *writer, const Bundle *bundle, StepRows rows, LLVMValueRef block,
                         LLVMValueRef is_mine) {
  Ir *ir = writer->launch.ir;
  bool has_table = writer->work->code->launches.count > 1 || bundle->count > 1;
  Branch mine = begin_if(ir, is_mine);
  emit_bundle(&writer->launch, bundle, has_table ? writer->words : NULL, bundle->count > 1, rows, block);
  end_if(ir, mine);
  writer->words = ir_offset_bytes(ir, writer->words, bundle->words.count * (int64_t)sizeof(int64_t));
}

static LLVMValueRef read_slot(const Writer *writer, int slot, int field) {
  Ir *ir = writer->launch.ir;
  size_t offset = (size_t)(slot * SLOT_WORDS + field) * sizeof(int64_t);
  return ir_resize(ir, ir_load_field(ir, ir->i64, writer->words, offset), ir->i32);
}

static void write_mixed_bundles(const Writer *writer, StepRows rows, LLVMValueRef block) {
  Ir *ir = writer->launch.ir;
  BundleList bundles = writer->work->code->bundles;
  for (int slot = 0; slot < bundles.count; slot++) {
    LLVMValueRef blocks = read_slot(writer, slot, SLOT_BLOCKS);
    Branch mine = begin_if(ir, LLVMBuildICmp(ir->builder, LLVMIntULT, block, blocks, ""));
    LLVMValueRef words = word_address(ir, writer->words, read_slot(writer, slot, SLOT_FIRST_WORD));
    emit_bundle(&writer->launch, &bundles.items[slot], words, true, rows, block);
    end_if(ir, mine);
    block = LLVMBuildSub(ir->builder, block, blocks, "");
  }
}

static LLVMValueRef is_among_first(Ir *ir, LLVMValueRef block, int64_t count) {
  return LLVMBuildICmp(ir->builder, LLVMIntULT, block, ir_index(ir, count), "");
}

static void write_tail(Writer *writer, StepRows rows) {
  const Launch *launch = &writer->launch;
  const LaunchWork *work = writer->work;
  Ir *ir = launch->ir;
  Branch is_last =
      begin_if(ir, arrive_last(ir, RUN_FIELD(launch, ended_blocks), count_working_blocks(launch->routine, work)));
  FOR_EACH (bundle, work->tail) {
    write_bundle(writer, &bundle, rows, ir_index(ir, 0), NULL);
    wait_for_block(ir);
  }
  if (work->finish == FINISH_IN_TAIL)
    finish_step(launch, ir_index(ir, 0), 1);
  end_if(ir, is_last);
}

// `block` counts from the first that does not start the step.
static void write_work(Writer *writer, LLVMValueRef block) {
  const Launch *launch = &writer->launch;
  const LaunchWork *work = writer->work;
  Ir *ir = launch->ir;
  StepRows rows = read_rows(launch);
  Branch has_rows = begin_if(ir, LLVMBuildIsNotNull(ir->builder, rows.rows, ""));
  writer->words = find_words(launch, list_words(ir, work->code));
  if (work->code->is_mixed)
    write_mixed_bundles(writer, rows, block);
  else
    FOR_EACH (bundle, work->bundles) {
      write_bundle(writer, &bundle, rows, block, is_among_first(ir, block, count_bundle_blocks(&bundle)));
      block = index_plus(ir, block, -count_bundle_blocks(&bundle));
    }
  if (work->finish == FINISH_BESIDE) {
    int64_t blocks = count_finishing_blocks(launch->routine);
    Branch mine = begin_if(ir, is_among_first(ir, block, blocks));
    finish_step(launch, block, blocks);
    end_if(ir, mine);
  }
  if (work->tail.count || work->finish == FINISH_IN_TAIL)
    write_tail(writer, rows);
  end_if(ir, has_rows);
}

static void write_start_and_work(Writer *writer, int64_t starting, int64_t blocks) {
  const Launch *launch = &writer->launch;
  Ir *ir = launch->ir;
  LLVMValueRef block = take_ticket(ir, RUN_FIELD(launch, tickets), blocks), is_start = index_below(ir, block, starting);
  Branch starts = begin_if(ir, is_start);
  start_step(launch, block);
  signal_consumers(ir, RUN_FIELD(launch, ready_blocks), blocks);
  end_if(ir, starts);
  Branch works = begin_if(ir, LLVMBuildNot(ir->builder, is_start, ""));
  wait_for_producers(ir, RUN_FIELD(launch, ready_blocks), starting, blocks);
  write_work(writer, index_plus(ir, block, -starting));
  end_if(ir, works);
}

static int32_t count_blocks(const Routine *routine, const LaunchWork *work) {
  int64_t blocks = (work->starts ? count_starting_blocks(routine) : 0) + count_working_blocks(routine, work);
  if (blocks > INT32_MAX)
    fatal_at(routine->graph->source, "%s needs %" PRId64 " blocks in one launch, and a GPU allows %d",
             routine->graph->name, blocks, INT32_MAX);
  return (int32_t)blocks;
}

static nncc_abi_launch write_launch(Module *module, const LaunchPlan *plan, const LaunchWork *work, const char *name) {
  int64_t starting = work->starts ? count_starting_blocks(plan->routine) : 0,
          blocks = count_blocks(plan->routine, work);
  Writer writer = {.launch = begin_launch(module, plan->routine, plan->addresses, name, count_blocks_at_once(work)),
                   .work = work};
  Ir *ir = module->ir;
  if (can_overlap_launches(module->gpu))
    wait_for_earlier_launch(ir);
  if (starting == 0)
    write_work(&writer, block_number(ir));
  else if (starting == blocks)
    start_step(&writer.launch, block_number(ir));
  else
    write_start_and_work(&writer, starting, blocks);
  LLVMBuildRetVoid(ir->builder);
  module->kernels_written += work->code->bundles.count + work->tail.count;
  int64_t shared_bytes = max_of(most_workspace_bytes(work->bundles), most_workspace_bytes(work->tail));
  shared_bytes = max_of(shared_bytes, starting ? max_of(check_bytes(BLOCK_THREADS), TICKET_BYTES) : 0);
  return (nncc_abi_launch){.kernel = name, .threads = BLOCK_THREADS, .shared_bytes = (int32_t)shared_bytes};
}

static const char *describe_work(Arena *arena, const LaunchWork *work) {
  const char *text = work->call ? add_launched_kernel(arena, NULL, work->call, 1) : NULL;
  FOR_EACH (bundle, work->bundles)
    text = add_launched_kernel(arena, text, bundle.kernel, bundle.count);
  FOR_EACH (bundle, work->tail)
    text = add_launched_kernel(arena, text, bundle.kernel, bundle.count);
  return text;
}

Sequence emit_launches(Module *module, const LaunchPlan *plan) {
  Arena *arena = module->ir->arena;
  Sequence sequence = {.repeats = plan->repeats, .may_overlap = can_overlap_launches(module->gpu)};
  for (int i = 0; i < plan->launches.count; i++) {
    const LaunchWork *work = &plan->launches.items[i];
    SharedCode *code = work->code;
    if (work->call && work->call->form == FORM_EXCHANGE)
      code->launch = (nncc_abi_launch){nccl.name, .exchange = plan_nccl_call(arena, plan->addresses, work->call)};
    else if (work->call)
      code->launch = (nncc_abi_launch){cublas.name, .gemm = plan_cublas_call(arena, plan->addresses, work->call)};
    else if (!code->launch.kernel)
      code->launch = write_launch(module, plan, work, kernel_name(arena, plan->routine, i));
    nncc_abi_launch launch = code->launch;
    launch.blocks = count_blocks(plan->routine, work);
    launch.argument = work->first_word;
    launch.work = describe_work(arena, work);
    PUSH(arena, sequence.launches, launch);
  }
  return sequence;
}

// A routine as a sequence of launches, one for each horizontal group. A kernel gets a range of the launch's blocks:
//
//   before:  a (4 blocks); b (2 blocks); c, which reads both
//   after:   launch copy-in; launch { blocks 0-3: a; blocks 4-5: b }; launch { c; copy-out }
//
// Copy-out gets a launch of its own if the last group makes an output. In a long routine, launches that differ only in
// their bundles' words are deduplicated. They read the words from a table, at the place that their argument gives.
#include "target/nvptx/bundles.h"
#include "target/nvptx/copy_in_out.h"

#include <inttypes.h>
#include <string.h>

enum {
  MAX_COPYING_BLOCKS = 1024,
  USUAL_BLOCKS_AT_ONCE = 2,  // leaves each thread 128 registers
  MAX_UNSHARED_KERNELS = 64, // a function of so few is not deduplicated, which spares it a load from the table
  MAX_BUNDLES = 64,          // in a launch, as LLVM's time grows faster than a function's size
};

// The first launch leaves this in scratch for the others, as the last one changes the run while they still need it.
typedef struct {
  int32_t rows; // 0 if there is no step to take
  int32_t number;
  int64_t row, order;
} Header;

typedef struct {
  Module *module;
  const Routine *routine;
  const Addresses *addresses;
  int64_t header; // its offset
  Sequence sequence;
} Sequencer;

// The work of one launch: a horizontal group, or a part of a wide one.
typedef struct {
  BundleList bundles;
  bool finishes;
  int code;       // equal for those that can share it
  int first_word; // in their table
} LaunchWork;

typedef LIST(LaunchWork) LaunchWorkList;

// The launches with one code.
typedef struct {
  const LaunchWork *first;
  int count;
  LIST(LLVMValueRef) table;
  nncc_abi_launch launch; // once it is written
} SharedCode;

// A function's kernels end in an underscore and a number, so those of nncc.initialize and its like cannot meet them.
static const char *next_name(const Sequencer *sequencer) {
  Arena *arena = sequencer->module->ir->arena;
  const char *name = sequencer->routine->graph->name, *dot = strchr(name, '.');
  int number = sequencer->sequence.launches.count;
  return dot ? arena_format(arena, "%s%d", dot + 1, number) : arena_format(arena, "%s_%d", name, number);
}

static nncc_abi_launch end_launch(const Sequencer *sequencer, int64_t blocks, int64_t shared_bytes) {
  if (blocks > INT32_MAX)
    fatal_at(sequencer->routine->graph->source, "%s needs %" PRId64 " blocks in one launch, and a GPU allows %d",
             sequencer->routine->graph->name, blocks, INT32_MAX);
  LLVMBuildRetVoid(sequencer->module->ir->builder);
  return (nncc_abi_launch){next_name(sequencer), (int32_t)blocks, BLOCK_THREADS, (int32_t)shared_bytes, 0};
}

static LLVMValueRef header_field(const Sequencer *sequencer, const Launch *launch, size_t field) {
  return ir_offset_bytes(launch->ir, launch->scratch, sequencer->header + (int64_t)field);
}

static int64_t count_copying_blocks(const ArgumentList *arguments) {
  return min_of(divide_up(count_pieces(arguments), BLOCK_THREADS), MAX_COPYING_BLOCKS);
}

static Copiers all_threads(Ir *ir, LLVMValueRef block, int64_t blocks) {
  return (Copiers){index_add(ir, index_times(ir, block, BLOCK_THREADS), thread_number(ir, BLOCK_THREADS)),
                   blocks * BLOCK_THREADS, 0};
}

// Only this block reads or writes the status. Whatever that is, the others do no harm by copying.
static void write_header(const Sequencer *sequencer, const Launch *launch, const RunStep *step, LLVMValueRef has_step) {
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
                 header_field(sequencer, launch, offsetof(Header, rows)));
  LLVMBuildStore(ir->builder, step->number, header_field(sequencer, launch, offsetof(Header, number)));
  LLVMBuildStore(ir->builder, step->row, header_field(sequencer, launch, offsetof(Header, row)));
  LLVMBuildStore(ir->builder, step->order, header_field(sequencer, launch, offsetof(Header, order)));
  end_if(ir, is_first);
}

static nncc_abi_launch emit_first_launch(const Sequencer *sequencer) {
  Launch launch = begin_launch(sequencer->module, sequencer->routine, sequencer->addresses, next_name(sequencer),
                               USUAL_BLOCKS_AT_ONCE);
  Ir *ir = launch.ir;
  int64_t blocks = count_copying_blocks(&sequencer->routine->graph->inputs);
  RunStep step = read_step(&launch);
  step.rows = count_rows(&launch, &step);
  LLVMValueRef has_step = index_less(ir, step.number, LOAD_RUN_FIELD(&launch, ir->i32, end_step));
  LLVMValueRef block = block_number(ir), copies = index_below(ir, block, blocks);

  Branch copying = begin_if(ir, both(ir, copies, has_step));
  Copiers copiers = all_threads(ir, block, blocks);
  copy_in(&launch, &step, &copiers);
  end_if(ir, copying);
  Branch is_last = begin_if(ir, LLVMBuildNot(ir->builder, copies, ""));
  write_header(sequencer, &launch, &step, has_step);
  end_if(ir, is_last);
  return end_launch(sequencer, blocks + 1, check_bytes(BLOCK_THREADS));
}

static void finish_step(const Sequencer *sequencer, const Launch *launch, LLVMValueRef rows, LLVMValueRef block,
                        int64_t blocks) {
  Ir *ir = launch->ir;
  RunStep step = {
      .rows = rows,
      .number = LLVMBuildLoad2(ir->builder, ir->i32, header_field(sequencer, launch, offsetof(Header, number)), ""),
      .row = LLVMBuildLoad2(ir->builder, ir->i64, header_field(sequencer, launch, offsetof(Header, row)), ""),
      .order = LLVMBuildLoad2(ir->builder, ir->i64, header_field(sequencer, launch, offsetof(Header, order)), "")};
  Copiers copiers = all_threads(ir, block, blocks);
  copy_out(launch, &step, &copiers);
  Branch is_first = begin_if(ir, index_below(ir, copiers.number, 1));
  RunStep next = next_step(launch, &step);
  write_step(launch, &next, read_fault(launch));
  end_if(ir, is_first);
}

// Takes the next blocks of the launch, and sets `block` to count from the first of them.
static Branch begin_blocks(Ir *ir, int64_t *taken, int64_t count, LLVMValueRef *block) {
  *block = index_plus(ir, block_number(ir), -*taken);
  *taken += count;
  return begin_if(ir, LLVMBuildICmp(ir->builder, LLVMIntULT, *block, ir_index(ir, count), ""));
}

static int count_blocks_at_once(const LaunchWork *work) {
  FOR_EACH (bundle, work->bundles)
    if (mapping_of(bundle.kernel)->needs_all_registers)
      return 1;
  return USUAL_BLOCKS_AT_ONCE;
}

// Where this launch's words begin.
static LLVMValueRef find_words(const Launch *launch, const SharedCode *code) {
  Ir *ir = launch->ir;
  LLVMValueRef words = LLVMConstArray2(ir->i64, code->table.items, (uint64_t)code->table.count);
  LLVMValueRef table = ir_global(ir, "nncc.script", words, sizeof(int64_t), GLOBAL_MEMORY), first = launch->argument;
  return LLVMBuildGEP2(ir->builder, ir->i64, table, &first, 1, "");
}

static nncc_abi_launch emit_shared_code(const Sequencer *sequencer, const SharedCode *code) {
  const LaunchWork *work = code->first;
  Launch launch = begin_launch(sequencer->module, sequencer->routine, sequencer->addresses, next_name(sequencer),
                               count_blocks_at_once(work));
  Ir *ir = launch.ir;
  LLVMValueRef rows =
                   LLVMBuildLoad2(ir->builder, ir->i32, header_field(sequencer, &launch, offsetof(Header, rows)), ""),
               words = find_words(&launch, code), block;
  Branch has_step = begin_if(ir, LLVMBuildIsNotNull(ir->builder, rows, ""));
  int64_t blocks = 0, shared_bytes = 0;
  FOR_EACH (bundle, work->bundles) {
    Branch mine = begin_blocks(ir, &blocks, count_bundle_blocks(&bundle), &block);
    emit_bundle(&launch, &bundle, code->count > 1 || bundle.count > 1 ? words : NULL, rows, block);
    end_if(ir, mine);
    words = ir_offset_bytes(ir, words, bundle.words.count * (int64_t)sizeof(int64_t));
    shared_bytes = max_of(shared_bytes, workspace_bytes(bundle.kernel, mapping_of(bundle.kernel)));
  }
  if (work->finishes) {
    int64_t count = max_of(count_copying_blocks(&sequencer->routine->graph->outputs), 1);
    Branch mine = begin_blocks(ir, &blocks, count, &block);
    finish_step(sequencer, &launch, rows, block, count);
    end_if(ir, mine);
  }
  end_if(ir, has_step);
  sequencer->module->kernels_written += work->bundles.count;
  return end_launch(sequencer, blocks, shared_bytes);
}

static bool makes_output(HorizontalGroup group) {
  FOR_EACH_KERNEL (kernel, group)
    FOR_EACH (access, kernel->writes)
      if (access->buffer->space == SPACE_ARGUMENT)
        return true;
  return false;
}

static LaunchWorkList list_launch_work(const Sequencer *sequencer, bool deduplicates) {
  Arena *arena = sequencer->module->ir->arena;
  LaunchWorkList launches = {0};
  bool outputs_come_last = false;
  FOR_EACH_HORIZONTAL_GROUP (group, sequencer->routine) {
    BundleList bundles = bundle_kernels(sequencer->module, sequencer->addresses, group, deduplicates);
    for (int first = 0; first < bundles.count; first += MAX_BUNDLES)
      PUSH(arena, launches,
           (LaunchWork){
               .bundles = {.items = bundles.items + first, .count = (int)min_of(bundles.count - first, MAX_BUNDLES)}});
    outputs_come_last = makes_output(group);
  }
  if (outputs_come_last || launches.count == 0)
    PUSH(arena, launches, (LaunchWork){0});
  launches.items[launches.count - 1].finishes = true;
  return launches;
}

static int find_code(Arena *arena, Map *codes, const LaunchWork *work) {
  LIST(int) key = {0};
  PUSH(arena, key, work->finishes);
  FOR_EACH (bundle, work->bundles) {
    PUSH(arena, key, bundle.code);
    PUSH(arena, key, bundle.count);
  }
  return map_number(arena, codes, key.items, (size_t)key.count * sizeof(int));
}

// The result is indexed by a launch's `code`.
static SharedCode *find_shared_code(Arena *arena, LaunchWorkList launches, bool deduplicates) {
  SharedCode *shared_codes = NEW_ARRAY(arena, SharedCode, launches.count);
  Map codes = {0};
  for (int i = 0; i < launches.count; i++) {
    LaunchWork *work = &launches.items[i];
    work->code = deduplicates ? find_code(arena, &codes, work) : i;
    SharedCode *code = &shared_codes[work->code];
    if (code->count++ == 0)
      code->first = work;
    work->first_word = code->table.count;
    FOR_EACH (bundle, work->bundles)
      FOR_EACH (word, bundle.words)
        PUSH(arena, code->table, word);
  }
  return shared_codes;
}

Sequence emit_launches(Module *module, const Routine *routine, Addresses *addresses) {
  Arena *arena = module->ir->arena;
  Sequencer sequencer = {
      .module = module, .routine = routine, .addresses = addresses, .header = addresses->scratch_bytes};
  addresses->scratch_bytes += (int64_t)sizeof(Header);
  PUSH(arena, sequencer.sequence.launches, emit_first_launch(&sequencer));
  bool deduplicates = routine->steps.count > MAX_UNSHARED_KERNELS || !is_function(module->schedule, routine);
  LaunchWorkList launches = list_launch_work(&sequencer, deduplicates);
  SharedCode *shared_codes = find_shared_code(arena, launches, deduplicates);
  FOR_EACH (work, launches) {
    SharedCode *code = &shared_codes[work.code];
    if (!code->launch.kernel)
      code->launch = emit_shared_code(&sequencer, code);
    code->launch.argument = work.first_word;
    PUSH(arena, sequencer.sequence.launches, code->launch);
  }
  return sequencer.sequence;
}

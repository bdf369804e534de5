// A routine as a launch for each wave, whose blocks are dealt out among its kernels. One more launch goes before them,
// to carry the inputs in. The outputs go out beside the last wave, or after it if that wave makes them.
//
// In a long routine, waves that differ only in their bundles' words share their code. They read the words from a
// script, and each launch's argument says where its own begin.
#include "target/nvptx/bundles.h"

#include <inttypes.h>
#include <string.h>

enum {
  MAX_CARRYING_BLOCKS = 1024,
  USUAL_BLOCKS_AT_ONCE = 2,  // leaves each thread 128 registers
  MAX_UNSHARED_KERNELS = 64, // a function of so few spares its launches the wait for a script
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
} Waves;

// The work of one launch: a wave, or a part of a wide one.
typedef struct {
  BundleList bundles;
  bool finishes;
  int code;       // equal for those that can share it
  int first_word; // in their script
} Load;

typedef LIST(Load) LoadList;

// The loads with one code.
typedef struct {
  const Load *first;
  int count;
  LIST(LLVMValueRef) script;
  nncc_abi_launch launch; // once it is written
} Family;

// A function's kernels end in an underscore and a number, so those of nncc.initialize and its like cannot meet them.
static const char *next_name(const Waves *waves) {
  Arena *arena = waves->module->ir->arena;
  const char *name = waves->routine->graph->name, *dot = strchr(name, '.');
  int number = waves->sequence.launches.count;
  return dot ? arena_format(arena, "%s%d", dot + 1, number) : arena_format(arena, "%s_%d", name, number);
}

static nncc_abi_launch end_launch(const Waves *waves, int64_t blocks, int64_t shared_bytes) {
  if (blocks > INT32_MAX)
    fatal_at(waves->routine->graph->source, "%s needs %" PRId64 " blocks in one launch, and a GPU allows %d",
             waves->routine->graph->name, blocks, INT32_MAX);
  LLVMBuildRetVoid(waves->module->ir->builder);
  return (nncc_abi_launch){next_name(waves), (int32_t)blocks, WAVE_THREADS, (int32_t)shared_bytes, 0};
}

static LLVMValueRef header_field(const Waves *waves, const Launch *launch, size_t field) {
  return ir_offset_bytes(launch->ir, launch->scratch, waves->header + (int64_t)field);
}

static int64_t count_carrying_blocks(const ArgumentList *arguments) {
  return min_of(divide_up(count_pieces(arguments), WAVE_THREADS), MAX_CARRYING_BLOCKS);
}

static Carriers all_threads(Ir *ir, LLVMValueRef block, int64_t blocks) {
  return (Carriers){index_add(ir, index_times(ir, block, WAVE_THREADS), thread_number(ir, WAVE_THREADS)),
                    blocks * WAVE_THREADS, 0};
}

// Only this block reads or writes the status. Whatever that is, the others do no harm by carrying.
static void write_header(const Waves *waves, const Launch *launch, const RunStep *step, LLVMValueRef has_step) {
  Ir *ir = launch->ir;
  LLVMValueRef verdict = ir_zeroed_local(ir, ir->i32);
  Branch checks = begin_if(ir, has_step);
  LLVMBuildStore(ir->builder, check_inputs(launch, step), verdict);
  end_if(ir, checks);

  Branch is_first = begin_if(ir, index_below(ir, thread_number(ir, WAVE_THREADS), 1));
  LLVMValueRef status = LOAD_RUN_FIELD(launch, ir->i32, status);
  status =
      LLVMBuildSelect(ir->builder, LLVMBuildIsNull(ir->builder, status, ""), ir_read_local(ir, verdict), status, "");
  LLVMBuildStore(ir->builder, status, RUN_FIELD(launch, status));
  LLVMValueRef runs = both(ir, has_step, LLVMBuildIsNull(ir->builder, status, ""));
  LLVMBuildStore(ir->builder, LLVMBuildSelect(ir->builder, runs, step->rows, ir_i32(ir, 0), ""),
                 header_field(waves, launch, offsetof(Header, rows)));
  LLVMBuildStore(ir->builder, step->number, header_field(waves, launch, offsetof(Header, number)));
  LLVMBuildStore(ir->builder, step->row, header_field(waves, launch, offsetof(Header, row)));
  LLVMBuildStore(ir->builder, step->order, header_field(waves, launch, offsetof(Header, order)));
  end_if(ir, is_first);
}

static nncc_abi_launch emit_first_launch(const Waves *waves) {
  Launch launch = begin_launch(waves->module, waves->routine, waves->addresses, next_name(waves), USUAL_BLOCKS_AT_ONCE);
  Ir *ir = launch.ir;
  int64_t blocks = count_carrying_blocks(&waves->routine->graph->inputs);
  RunStep step = read_step(&launch);
  step.rows = count_rows(&launch, &step);
  LLVMValueRef has_step = index_less(ir, step.number, LOAD_RUN_FIELD(&launch, ir->i32, end_step));
  LLVMValueRef block = block_number(ir), carries = index_below(ir, block, blocks);

  Branch carrying = begin_if(ir, both(ir, carries, has_step));
  Carriers carriers = all_threads(ir, block, blocks);
  carry_inputs(&launch, &step, &carriers);
  end_if(ir, carrying);
  Branch is_last = begin_if(ir, LLVMBuildNot(ir->builder, carries, ""));
  write_header(waves, &launch, &step, has_step);
  end_if(ir, is_last);
  return end_launch(waves, blocks + 1, check_bytes(WAVE_THREADS));
}

static void finish_step(const Waves *waves, const Launch *launch, LLVMValueRef rows, LLVMValueRef block,
                        int64_t blocks) {
  Ir *ir = launch->ir;
  RunStep step = {
      .rows = rows,
      .number = LLVMBuildLoad2(ir->builder, ir->i32, header_field(waves, launch, offsetof(Header, number)), ""),
      .row = LLVMBuildLoad2(ir->builder, ir->i64, header_field(waves, launch, offsetof(Header, row)), ""),
      .order = LLVMBuildLoad2(ir->builder, ir->i64, header_field(waves, launch, offsetof(Header, order)), "")};
  Carriers carriers = all_threads(ir, block, blocks);
  carry_outputs(launch, &step, &carriers);
  Branch is_first = begin_if(ir, index_below(ir, carriers.number, 1));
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

static int count_blocks_at_once(const Load *load) {
  FOR_EACH (bundle, load->bundles) {
    const Panel *panels = mapping_of(bundle.kernel)->panels;
    if (panels[PANEL_ROWS].count * panels[PANEL_COLUMNS].count == MAX_STRIP * MAX_STRIP)
      return 1;
  }
  return USUAL_BLOCKS_AT_ONCE;
}

// Where this launch's words begin.
static LLVMValueRef find_words(const Launch *launch, const Family *family) {
  Ir *ir = launch->ir;
  LLVMValueRef words = LLVMConstArray2(ir->i64, family->script.items, (uint64_t)family->script.count);
  LLVMValueRef script = ir_global(ir, "nncc.script", words, sizeof(int64_t), GLOBAL_MEMORY), first = launch->argument;
  return LLVMBuildGEP2(ir->builder, ir->i64, script, &first, 1, "");
}

static nncc_abi_launch emit_family(const Waves *waves, const Family *family) {
  const Load *load = family->first;
  Launch launch =
      begin_launch(waves->module, waves->routine, waves->addresses, next_name(waves), count_blocks_at_once(load));
  Ir *ir = launch.ir;
  LLVMValueRef rows = LLVMBuildLoad2(ir->builder, ir->i32, header_field(waves, &launch, offsetof(Header, rows)), ""),
               words = find_words(&launch, family), block;
  Branch has_step = begin_if(ir, LLVMBuildIsNotNull(ir->builder, rows, ""));
  int64_t blocks = 0, shared_bytes = 0;
  FOR_EACH (bundle, load->bundles) {
    Branch mine = begin_blocks(ir, &blocks, count_bundle_blocks(&bundle), &block);
    emit_bundle(&launch, &bundle, family->count > 1 || bundle.count > 1 ? words : NULL, rows, block);
    end_if(ir, mine);
    words = ir_offset_bytes(ir, words, bundle.words.count * (int64_t)sizeof(int64_t));
    shared_bytes = max_of(shared_bytes, workspace_bytes(bundle.kernel, mapping_of(bundle.kernel)));
  }
  if (load->finishes) {
    int64_t count = max_of(count_carrying_blocks(&waves->routine->graph->outputs), 1);
    Branch mine = begin_blocks(ir, &blocks, count, &block);
    finish_step(waves, &launch, rows, block, count);
    end_if(ir, mine);
  }
  end_if(ir, has_step);
  waves->module->kernels_written += load->bundles.count;
  return end_launch(waves, blocks, shared_bytes);
}

static bool makes_output(HorizontalGroup wave) {
  FOR_EACH_KERNEL (kernel, wave)
    FOR_EACH (access, kernel->writes)
      if (access->buffer->space == SPACE_ARGUMENT)
        return true;
  return false;
}

static LoadList list_loads(const Waves *waves, bool shares) {
  Arena *arena = waves->module->ir->arena;
  LoadList loads = {0};
  bool outputs_come_last = false;
  FOR_EACH_HORIZONTAL_GROUP (wave, waves->routine) {
    BundleList bundles = bundle_wave(waves->module, waves->addresses, wave, shares);
    for (int first = 0; first < bundles.count; first += MAX_BUNDLES)
      PUSH(arena, loads,
           (Load){
               .bundles = {.items = bundles.items + first, .count = (int)min_of(bundles.count - first, MAX_BUNDLES)}});
    outputs_come_last = makes_output(wave);
  }
  if (outputs_come_last || loads.count == 0)
    PUSH(arena, loads, (Load){0});
  loads.items[loads.count - 1].finishes = true;
  return loads;
}

static int find_code(Arena *arena, Map *codes, const Load *load) {
  LIST(int) key = {0};
  PUSH(arena, key, load->finishes);
  FOR_EACH (bundle, load->bundles) {
    PUSH(arena, key, bundle.code);
    PUSH(arena, key, bundle.count);
  }
  return map_number(arena, codes, key.items, (size_t)key.count * sizeof(int));
}

// Gives the families by their code.
static Family *form_families(Arena *arena, LoadList loads, bool shares) {
  Family *families = NEW_ARRAY(arena, Family, loads.count);
  Map codes = {0};
  for (int i = 0; i < loads.count; i++) {
    Load *load = &loads.items[i];
    load->code = shares ? find_code(arena, &codes, load) : i;
    Family *family = &families[load->code];
    if (family->count++ == 0)
      family->first = load;
    load->first_word = family->script.count;
    FOR_EACH (bundle, load->bundles)
      FOR_EACH (word, bundle.words)
        PUSH(arena, family->script, word);
  }
  return families;
}

Sequence emit_waves(Module *module, const Routine *routine, Addresses *addresses) {
  Arena *arena = module->ir->arena;
  Waves waves = {.module = module, .routine = routine, .addresses = addresses, .header = addresses->scratch_bytes};
  addresses->scratch_bytes += (int64_t)sizeof(Header);
  PUSH(arena, waves.sequence.launches, emit_first_launch(&waves));
  bool shares = routine->steps.count > MAX_UNSHARED_KERNELS || !is_function(module->schedule, routine);
  LoadList loads = list_loads(&waves, shares);
  Family *families = form_families(arena, loads, shares);
  FOR_EACH (load, loads) {
    Family *family = &families[load.code];
    if (!family->launch.kernel)
      family->launch = emit_family(&waves, family);
    family->launch.argument = load.first_word;
    PUSH(arena, waves.sequence.launches, family->launch);
  }
  return waves.sequence;
}

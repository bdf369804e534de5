// The list of passes. A verifier runs after each stage, and -emit prints the program at any of them.
//
//   recorded   the graph that the model and autodiff built
//   graph      narrow_weights, partition, simplify,                          transform/
//              precompute_frozen_weights, split_loops, shrink_writes,
//              keep_rounded_copies, restructure, form_buckets
//   fusion     legalize; then, for each processor: fuse                      schedule/
//   layout     choose_layouts, which includes the target's own decisions
//   schedule   overwrite_operands, plan_memory, meet_scratch_budget
//   llvm, asm  the target's emit, emit_descriptor, write_module              codegen/ and target/
#include "driver/pipeline.h"

#include "codegen/descriptor.h"
#include "driver/counts.h"
#include "driver/flash.h"
#include "schedule/graphviz.h"
#include "schedule/scratch_budget.h"
#include "transform/data_parallel.h"
#include "transform/frozen_weights.h"
#include "transform/transform.h"

#include <inttypes.h>
#include <string.h>

// `cpu` is the processor that the choices are for, or "" for all of them.
static Chooser *create_chooser(Arena *arena, const CompileOptions *options, const char *cpu) {
  if (options->fuzz_seed)
    return fuzz_chooser(arena, hash_bytes(options->fuzz_seed, cpu, strlen(cpu)));
  if (options->knob.rank)
    return knob_chooser(arena, options->knob);
  if (options->tuning && strcmp(options->tuning->cpu, cpu) == 0)
    return tuned_chooser(arena, options->tuning);
  return cost_model_chooser();
}

// Processors

static bool multiplies_bf16(const Program *program) {
  FOR_EACH (graph, program->functions)
    FOR_EACH (node, graph->nodes)
      if (node->op == OP_PRODUCT && node->operands[LEFT]->type == TYPE_BF16 && node->operands[RIGHT]->type == TYPE_BF16)
        return true;
  return false;
}

static ProcessorList list_processors(const Program *program, const CompileOptions *options) {
  const Target *target = options->target;
  ProcessorList processors = target->parse_cpus(target, program->arena, cpus_of(options), multiplies_bf16(program));
  for (Processor *processor = processors.items; processor < processors.items + processors.count; processor++) {
    processor->chooser = create_chooser(program->arena, options, processor->name);
    processor->gemm = options->gemm;
  }
  return processors;
}

// The passes

const Program *transform_program(const Program *recorded, const CompileOptions *options) {
  verify_program(recorded, "recording");
  if (options->stage == STAGE_RECORDED)
    return recorded;
  Chooser *chooser = create_chooser(recorded->arena, options, "");
  const Program *narrowed = narrow_weights(recorded);
  Program *program = simplify(options->is_data_parallel ? partition(narrowed) : narrowed);
  if (platform_of(options)->system->has_flash)
    precompute_frozen_weights(program);
  if (options->optimize)
    split_loops(program, chooser);
  program = keep_rounded_copies(shrink_writes(program, chooser));
  if (options->optimize)
    restructure(program, options->target->system ? list_processors(program, options).items->lanes : 1, chooser);
  form_buckets(program);
  verify_program(program, "simplification");
  if (options->stage == STAGE_GRAPH)
    return program;
  legalize(program);
  verify_program(program, "legalization");
  return program;
}

static const Schedule *complete_schedule(Schedule *schedule, const CompileOptions *options) {
  verify_schedule(schedule, "fusion");
  if (options->stage == STAGE_FUSION)
    return schedule;
  choose_layouts(schedule);
  verify_schedule(schedule, "layout");
  if (options->stage == STAGE_LAYOUT)
    return schedule;
  if (options->optimize && !schedule->saves_memory && schedule->processor->scheduler->runs_in_place)
    overwrite_operands(schedule);
  if (schedule->saves_memory)
    meet_scratch_budget(schedule, options->scratch.bytes);
  else
    plan_memory(schedule, options->optimize);
  verify_schedule(schedule, "memory planning");
  return schedule;
}

static int64_t most_scratch(const Schedule *schedule) { return routine_with_most_scratch(schedule)->scratch_bytes; }

// A schedule that meets the budget as it is stays so. Layout takes most of the time, so the likelier kind comes first.
static const Schedule *schedule_for(const Program *program, const Processor *processor, const CompileOptions *options) {
  ScratchBudget budget = options->scratch;
  Schedule *plain = fuse(program, processor, options->optimize, false);
  if (!budget.is_set)
    return complete_schedule(plain, options);
  bool is_likely_over = estimate_scratch(plain) > budget.bytes;
  const Schedule *tried[2] = {NULL}; // by whether it saves memory
  for (int attempt = 0; attempt < 2; attempt++) {
    bool saves_memory = is_likely_over == (attempt == 0);
    tried[saves_memory] =
        complete_schedule(saves_memory ? fuse(program, processor, options->optimize, true) : plain, options);
    if (most_scratch(tried[saves_memory]) <= budget.bytes)
      return tried[saves_memory];
  }
  const Routine *least = routine_with_most_scratch(tried[most_scratch(tried[true]) < most_scratch(tried[false])]);
  if (!budget.is_missed)
    fatal("-scratch %" PRId64 " is too little for %s on %s; the least that recomputing reaches is %" PRId64 " bytes",
          budget.bytes, least->graph->name, processor->name, least->scratch_bytes);
  *budget.is_missed = true;
  return tried[true];
}

const Schedule *schedule_program(const Program *recorded, const CompileOptions *options) {
  const Program *program = transform_program(recorded, options);
  return schedule_for(program, list_processors(program, options).items, options);
}

// Output

static void report_variant(const CompileOptions *options, const Variant *variant) {
  FILE *out = options->report;
  const Schedule *schedule = variant->schedule;
  fprintf(out, "%s for %s\n\n", options->prefix, schedule->processor->name);
  print_report(out, schedule);
  if (options->target->report)
    options->target->report(out, variant);
  int steps = 0;
  FOR_EACH (routine, schedule->routines)
    steps += routine->steps.count;
  fprintf(out, "distinct kernels: %d of %d, counting the state's set-up\n\n", variant->distinct_kernels, steps);
}

// The artifact's module, and what goes into it.
typedef struct {
  Ir *ir;
  CodeFormat format;
  LIST(Variant) variants;
  Libraries libraries;
} Artifact;

// Adds the schedule's code to the artifact, or else prints the chosen stage. True if the next processor is wanted.
static bool add_or_print(Artifact *artifact, const Schedule *schedule, const CompileOptions *options, FILE *out) {
  const Target *target = options->target;
  if (options->stage == STAGE_DOT)
    print_dot(out, schedule, options->prefix);
  else if (options->stage < STAGE_DOT)
    print_schedule(out, schedule);
  if (options->stage <= STAGE_DOT)
    return options->every_cpu;
  Variant variant = target->emit(artifact->ir, schedule, artifact->format);
  if (options->report)
    report_variant(options, &variant);
  if (target->listing && artifact->format != WRITE_OBJECT) {
    fputs(target->listing(&variant), out);
    return false;
  }
  if (options->footprint && target->measure) {
    ProgramCounts counts = count_program(schedule->program);
    target->measure(&variant, &counts, options->footprint);
  }
  PUSH(schedule->arena, artifact->variants, variant);
  add_called_libraries(schedule, &artifact->libraries);
  return true;
}

Libraries compile_program(const Program *recorded, const CompileOptions *options, FILE *out) {
  const Program *program = transform_program(recorded, options);
  if (options->stage <= STAGE_GRAPH) {
    print_program(out, program);
    return (Libraries){0};
  }
  const Target *target = options->target;
  const Backend *backend = platform_of(options)->backend;
  Artifact artifact = {.ir = create_module(program->arena, options->prefix, backend),
                       .format = options->stage == STAGE_LLVM  ? WRITE_LLVM
                                 : options->stage == STAGE_ASM ? WRITE_ASM
                                                               : WRITE_OBJECT};
  ProcessorList processors = list_processors(program, options);
  for (int i = 0; i < processors.count; i++)
    if (!add_or_print(&artifact, schedule_for(program, &processors.items[i], options), options, out))
      break;
  if (artifact.variants.count) {
    emit_descriptor(artifact.ir, target, program, options->prefix, options->shared, artifact.variants.count,
                    artifact.variants.items);
    if (options->shared && platform_of(options)->system->marks_imports)
      mark_exports(artifact.ir);
    if (options->objects)
      write_partitions(program->arena, artifact.ir, backend, out, options->objects);
    else
      write_module(artifact.ir, backend, artifact.format, out);
  }
  ir_destroy(artifact.ir);
  return artifact.libraries;
}

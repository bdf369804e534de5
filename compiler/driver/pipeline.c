#include "driver/pipeline.h"

#include "schedule/dot.h"
#include "target/cpu/cpu.h"
#include "target/nvptx/nvptx.h"
#include "transform/simplify.h"

#include <string.h>

// Verifies what a pass made, and prints it if that is what was asked for. True if compilation goes on.
static bool checkpoint(const Schedule *schedule, Stage stage, const char *pass, const CompileOptions *options,
                       FILE *out) {
  verify_schedule(schedule, pass);
  if (options->stage == stage)
    print_schedule(out, schedule);
  return options->stage != stage;
}

// NULL if a stage was printed instead.
static Schedule *schedule_for(const Program *program, Target target, const char *processor,
                              const CompileOptions *options, FILE *out) {
  target.caprice = options->caprice;
  target.calls_openblas = options->gemm == GEMM_OPENBLAS;
  target.tuning = options->tuning && strcmp(options->tuning->cpu, processor) == 0 ? options->tuning : NULL;
  Schedule *schedule = fuse(program, &target, options->optimize);
  if (!checkpoint(schedule, STAGE_FUSION, "fusion", options, out))
    return NULL;
  choose_layouts(schedule, &target);
  if (!checkpoint(schedule, STAGE_LAYOUT, "layout", options, out))
    return NULL;
  plan_memory(schedule, options->optimize);
  if (!checkpoint(schedule, STAGE_SCHEDULE, "memory planning", options, out))
    return NULL;
  if (options->stage == STAGE_DOT) {
    print_dot(out, schedule, options->prefix);
    return NULL;
  }
  if (options->report) {
    fprintf(options->report, "%s for %s\n\n", options->prefix, processor);
    print_report(options->report, schedule);
  }
  return schedule;
}

// One of the lists is empty.
typedef struct {
  CpuList cpus;
  GpuList gpus;
} Processors;

static Processors parse_processors(Arena *arena, const CompileOptions *options) {
  if (options->target == TARGET_NVPTX)
    return (Processors){.gpus = parse_gpus(arena, options->cpus ? options->cpus : "sm_80")};
  return (Processors){.cpus = parse_cpus(arena, options->cpus ? options->cpus : "native")};
}

static bool multiplies_bf16(const Program *program) {
  FOR_EACH (graph, program->functions)
    FOR_EACH (node, graph->nodes)
      if (node->op == OP_PRODUCT && node->operands[LEFT]->type == TYPE_BF16 && node->operands[RIGHT]->type == TYPE_BF16)
        return true;
  return false;
}

static void report_launches(FILE *out, const Program *program, const Variant *variant) {
  for (int i = 0; i < program->functions.count; i++) {
    const Sequence *sequence = &variant->sequences[i];
    fprintf(out, "function %s: ", program->functions.items[i]->name);
    if (sequence->loops)
      fprintf(out, "1 launch of one block, with %d bytes of shared memory\n", sequence->launches.items[0].shared_bytes);
    else
      fprintf(out, "%d launches\n", sequence->launches.count);
  }
  fputc('\n', out);
}

static void report_sharing(FILE *out, const Variant *variant) {
  int kernels = 0;
  FOR_EACH (routine, variant->schedule->routines)
    kernels += routine->kernels.count;
  fprintf(out, "distinct kernels: %d of %d, counting the state's set-up\n\n", variant->distinct_kernels, kernels);
}

static Libraries generate_code(const Program *program, const Processors *processors, const CompileOptions *options,
                               FILE *out) {
  CodeFormat format = options->stage == STAGE_LLVM  ? WRITE_LLVM
                      : options->stage == STAGE_ASM ? WRITE_ASM
                                                    : WRITE_OBJECT;
  Ir *ir = ir_create(program->arena, options->prefix);
  LIST(Variant) variants = {0};
  Libraries libraries = {0};
  FOR_EACH (cpu, processors->cpus) {
    const Schedule *schedule = schedule_for(program, x86_target(&cpu), cpu.name, options, out);
    if (!schedule && options->every_cpu)
      continue;
    if (!schedule)
      break;
    libraries.openblas |= schedule->calls_openblas;
    Variant variant = emit_x86(ir, schedule, &cpu);
    if (options->report)
      report_sharing(options->report, &variant);
    PUSH(program->arena, variants, variant);
  }
  FOR_EACH (gpu, processors->gpus) {
    const Schedule *schedule = schedule_for(program, nvptx_target(&gpu), gpu.name, options, out);
    if (!schedule)
      break;
    Variant variant = emit_nvptx(schedule, &gpu, format == WRITE_LLVM ? WRITE_LLVM : WRITE_ASM);
    if (options->report) {
      report_launches(options->report, program, &variant);
      report_sharing(options->report, &variant);
    }
    if (format != WRITE_OBJECT) {
      fputs(variant.ptx, out);
      break;
    }
    PUSH(program->arena, variants, variant);
  }
  if (variants.count) {
    emit_descriptor(ir, program, options->prefix, options->shared, variants.count, variants.items);
    write_x86_module(ir, format, out);
  }
  ir_destroy(ir);
  return libraries;
}

Libraries compile_program(const Program *recorded, const CompileOptions *options, FILE *out) {
  Processors processors = parse_processors(recorded->arena, options);
  verify_program(recorded, "recording");
  if (options->stage == STAGE_RECORDED) {
    print_program(out, recorded);
    return (Libraries){0};
  }
  Program *program = keep_rounded_copies(simplify(recorded));
  if (options->optimize)
    restructure(program, options->caprice);
  verify_program(program, "simplification");
  if (options->stage == STAGE_GRAPH) {
    print_program(out, program);
    return (Libraries){0};
  }
  legalize(program);
  verify_program(program, "legalization");
  if (multiplies_bf16(program))
    processors.cpus = with_bf16(program->arena, &processors.cpus);
  return generate_code(program, &processors, options, out);
}

#include "target/nvptx/nvptx.h"

#include "codegen/descriptor.h"
#include "target/nvptx/cublas.h"
#include "target/nvptx/knobs.h"
#include "target/nvptx/launch.h"
#include "target/nvptx/nccl.h"
#include "target/nvptx/ptx_text.h"

#include <string.h>

// A variant's `code`.
typedef struct {
  const char *text;    // of its module
  Sequence *sequences; // one for each routine
} GpuCode;

static ProcessorList parse_cpus(const Target *target, Arena *arena, const char *list, bool multiplies_bf16) {
  (void)target, (void)multiplies_bf16;
  GpuList gpus = parse_gpus(arena, list);
  ProcessorList processors = {0};
  for (const Gpu *gpu = gpus.items; gpu < gpus.items + gpus.count; gpu++)
    PUSH(arena, processors,
         (Processor){.name = gpu->name,
                     .lanes = VECTOR_LANES,
                     .multiplies_tf32 = gpu->capability >= AMPERE,
                     .scheduler = &gpu_scheduler,
                     .details = gpu});
  return processors;
}

static void describe_persistent_work(Arena *arena, const Routine *routine, nncc_abi_launch *launch) {
  FOR_EACH_KERNEL (kernel, routine->steps)
    launch->work = add_launched_kernel(arena, launch->work, kernel, 1);
}

static Variant emit(Ir *artifact, const Schedule *schedule, CodeFormat format) {
  Arena *arena = artifact->arena;
  const Gpu *gpu = gpu_of(schedule->processor);
  Module module = {.ir = create_gpu_module(arena, gpu),
                   .schedule = schedule,
                   .gpu = gpu,
                   .tables = NEW_ARRAY(arena, LLVMValueRef, schedule->buffers.count)};
  GpuCode *code = NEW(arena, GpuCode);
  code->sequences = NEW_ARRAY(arena, Sequence, schedule->routines.count);
  Variant variant = {.schedule = schedule, .code = code};
  Addresses *addresses = NEW_ARRAY(arena, Addresses, schedule->routines.count);
  const LaunchPlan **plans = NEW_ARRAY(arena, const LaunchPlan *, schedule->routines.count);
  for (int i = 0; i < schedule->routines.count; i++) {
    const Routine *routine = schedule->routines.items[i];
    addresses[i] = place_arguments(arena, routine);
    plans[i] = is_persistent(routine) ? NULL : plan_launches(&module, routine, &addresses[i]);
  }
  for (int i = 0; i < schedule->routines.count; i++) {
    const Routine *routine = schedule->routines.items[i];
    code->sequences[i] = plans[i] ? emit_launches(&module, plans[i]) : emit_persistent(&module, routine, &addresses[i]);
    if (is_persistent(routine))
      describe_persistent_work(arena, routine, &code->sequences[i].launches.items[0]);
    module.kernels_written += is_persistent(routine) ? routine->steps.count : 0;
    variant.scratch_bytes = max_of(variant.scratch_bytes, addresses[i].scratch_bytes);
  }
  variant.distinct_kernels = module.kernels_written;
  code->text = write_gpu_module(module.ir, gpu, format);
  ir_destroy(module.ir);
  return variant;
}

static const char *listing(const Variant *variant) { return ((const GpuCode *)variant->code)->text; }

static void report(FILE *out, const Variant *variant) {
  const Program *program = variant->schedule->program;
  const GpuCode *code = variant->code;
  for (int i = 0; i < program->functions.count; i++) {
    const Sequence *sequence = &code->sequences[i];
    fprintf(out, "function %s: ", program->functions.items[i]->name);
    if (sequence->loops)
      fprintf(out, "a persistent kernel: 1 launch of one block, with %d bytes of shared memory\n",
              sequence->launches.items[0].shared_bytes);
    else
      fprintf(out, "%d launches%s\n", sequence->launches.count,
              sequence->repeats.count ? ", some of them in a loop" : "");
  }
  fputc('\n', out);
}

static LLVMValueRef describe_launch(Ir *ir, const nncc_abi_launch *launch) {
  return RECORD(ir, launch, FIELD(kernel, abi_text(ir, launch->kernel)), INTEGER(blocks, launch->blocks),
                INTEGER(threads, launch->threads), INTEGER(shared_bytes, launch->shared_bytes),
                INTEGER(argument, launch->argument), FIELD(work, launch->work ? abi_text(ir, launch->work) : NULL),
                FIELD(gemm, launch->gemm ? describe_cublas_call(ir, launch->gemm) : NULL),
                FIELD(exchange, launch->exchange ? describe_nccl_call(ir, launch->exchange) : NULL));
}

static LLVMValueRef describe_repeat(Ir *ir, const LaunchLoop *repeat) {
  LLVMValueRef count = describe_formula(ir, repeat->loop->as.loop.count);
  return RECORD(ir, repeat, INTEGER(first, repeat->first), INTEGER(end, repeat->end), FIELD(count, count));
}

static LLVMValueRef describe_sequence(Ir *ir, const Sequence *sequence) {
  ValueList launches = {0}, repeats = {0};
  FOR_EACH (repeat, sequence->repeats)
    PUSH(ir->arena, repeats, describe_repeat(ir, &repeat));
  FOR_EACH (launch, sequence->launches)
    PUSH(ir->arena, launches, describe_launch(ir, &launch));
  return RECORD(ir, sequence, INTEGER(launch_count, launches.count), INTEGER(loops, sequence->loops),
                FIELD(launches, abi_pointers(ir, launches)), INTEGER(cycles, sequence->cycles),
                INTEGER(may_overlap, sequence->may_overlap), INTEGER(repeat_count, repeats.count),
                FIELD(repeats, abi_pointers(ir, repeats)));
}

static LLVMValueRef describe_device_code(Ir *ir, const Variant *variant) {
  const Program *program = variant->schedule->program;
  const GpuCode *code = variant->code;
  ValueList sequences = {0};
  for (int i = 0; i < program->functions.count; i++)
    PUSH(ir->arena, sequences, describe_sequence(ir, &code->sequences[i]));
  return RECORD(
      ir, device_code, FIELD(assembly, abi_text(ir, minify_ptx(ir->arena, code->text))),
      INTEGER(capability, gpu_of(variant->schedule->processor)->capability), INTEGER(driver, LEAST_DRIVER),
      FIELD(initialize, describe_sequence(ir, &code->sequences[sequences.count])),
      FIELD(sequences, abi_pointers(ir, sequences)),
      FIELD(refresh, program->refresher ? describe_sequence(ir, &code->sequences[sequences.count + 1]) : NULL));
}

static void describe(Ir *ir, const Variant *variant, FieldList *fields) {
  PUSH(ir->arena, *fields, INTEGER(target, NNCC_ABI_NVPTX));
  PUSH(ir->arena, *fields, FIELD(features, abi_text(ir, "")));
  PUSH(ir->arena, *fields, FIELD(device, describe_device_code(ir, variant)));
}

const Target nvptx_target = {.name = "nvptx",
                             .default_cpus = "sm_80",
                             .gemm_library = &cublas,
                             .search_space = &gpu_search_space,
                             .parse_cpus = parse_cpus,
                             .emit = emit,
                             .listing = listing,
                             .report = report,
                             .describe = describe};

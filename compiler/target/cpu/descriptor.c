// A CPU's fields of nncc_abi_variant, the descriptor that the runtime reads.
#include "schedule/step_loops.h"
#include "schedule/summary.h"
#include "target/cpu/config.h"
#include "target/cpu/cpu.h"
#include "target/cpu/entries.h"
#include "target/cpu/sgemm.h"

static LLVMValueRef describe_kernel(Ir *ir, const Kernel *kernel, bool is_parallel) {
  return RECORD(ir, kernel, FIELD(form, abi_text(ir, kernel_form_text(kernel))),
                FIELD(axes, abi_text(ir, kernel_axes_text(ir->arena, kernel))),
                FIELD(lines, abi_text(ir, kernel_lines_text(ir->arena, kernel, false))),
                INTEGER(flops, count_kernel_flops(kernel)), INTEGER(is_shared, is_parallel));
}

// A whole loop is one line of a profile.
static LLVMValueRef describe_loop(Ir *ir, const Routine *routine, StepSpan span) {
  int64_t flops = 0;
  bool is_parallel = false;
  for (int k = span.first; k < span.end; k++) {
    const Kernel *kernel = routine->steps.items[k].kernel;
    flops += count_kernel_flops(kernel) * count_iterations(kernel->loop);
    is_parallel |= config_of(kernel)->split_axis != NONE;
  }
  const char *axes =
      arena_format(ir->arena, "t=%s, %d kernels", dim_text(ir->arena, span.loop->as.loop.count), span.end - span.first);
  const char *lines = kernel_lines_text(ir->arena, routine->steps.items[span.end - 1].kernel, false);
  return RECORD(ir, kernel, FIELD(form, abi_text(ir, "loop")), FIELD(axes, abi_text(ir, axes)),
                FIELD(lines, abi_text(ir, lines)), INTEGER(flops, flops), INTEGER(is_shared, is_parallel));
}

static LLVMValueRef describe_profiling_table(Ir *ir, const Routine *routine, const ProfilingTable *table) {
  ValueList kernels = {0};
  FOR_EACH_SPAN (span, &routine->steps, 0, NULL) {
    const Kernel *kernel = routine->steps.items[span.first].kernel;
    PUSH(ir->arena, kernels,
         span.loop ? describe_loop(ir, routine, span) : describe_kernel(ir, kernel, table->is_parallel[kernels.count]));
  }
  return RECORD(ir, profiling_table, INTEGER(kernel_count, kernels.count), FIELD(kernels, abi_pointers(ir, kernels)),
                FIELD(run_kernel, table->run_kernel));
}

static bool calls_openblas(const Schedule *schedule) {
  Libraries libraries = {0};
  add_called_libraries(schedule, &libraries);
  FOR_EACH (library, libraries)
    if (library == &openblas)
      return true;
  return false;
}

void describe_cpu_variant(Ir *ir, const Variant *variant, FieldList *fields) {
  const Schedule *schedule = variant->schedule;
  const Cpu *cpu = cpu_of(schedule->processor);
  const CpuCode *code = variant->code;
  int count = schedule->program->functions.count;
  ValueList profiling_tables = {0};
  for (int i = 0; code->profiling_tables && i < count; i++)
    PUSH(ir->arena, profiling_tables,
         describe_profiling_table(ir, schedule->routines.items[i], &code->profiling_tables[i]));
  PUSH(ir->arena, *fields, INTEGER(target, cpu->isa->abi_target));
  PUSH(ir->arena, *fields, FIELD(features, abi_text(ir, cpu->features)));
  PUSH(ir->arena, *fields, FIELD(entries, abi_pointers(ir, (ValueList){.items = code->entries, .count = count})));
  PUSH(ir->arena, *fields, FIELD(initialize, code->entries[count]));
  PUSH(ir->arena, *fields, FIELD(refresh, schedule->program->refresher ? code->entries[count + 1] : NULL));
  PUSH(ir->arena, *fields, FIELD(profiling_tables, code->profiling_tables ? abi_pointers(ir, profiling_tables) : NULL));
  PUSH(ir->arena, *fields, INTEGER(workspace_bytes, code->workspace_bytes));
  PUSH(ir->arena, *fields, FIELD(openblas, calls_openblas(schedule) ? describe_openblas(ir) : NULL));
}

void measure_cpu_variant(const Variant *variant, const ProgramCounts *counts, Footprint *footprint) {
  const CpuCode *code = variant->code;
  cover_variant(footprint, counts, variant->schedule->state_bytes, variant->scratch_bytes, code->workspace_bytes);
}

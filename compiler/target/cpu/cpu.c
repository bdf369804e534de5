// Turns -mcpu into processors, each with the hooks that the scheduling passes call.
#include "target/cpu/cpu.h"

#include "target/cpu/bands.h"
#include "target/cpu/blocking.h"
#include "target/cpu/config.h"
#include "target/cpu/plans.h"
#include "target/cpu/windows.h"

#include <string.h>

static int64_t row_pitch(const Schedule *schedule, const Buffer *buffer, int64_t elements) {
  return padded_pitch(schedule->processor, buffer->type, elements);
}

static const Scheduler scheduler = {.list_plans = list_cpu_plans,
                                    .transpose_cost = cpu_transpose_cost,
                                    .nests_reductions = true,
                                    .runs_in_place = true,
                                    .keeps_images_whole = true,
                                    .row_pitch = row_pitch,
                                    .before_layout = flatten_windows,
                                    .before_collapsing = form_bands,
                                    .after_layout = choose_configs,
                                    .describe = describe_config};

_Noreturn void refuse_cpu(const char *name, const char *kind, const char *expected) {
  if (strncmp(name, "sm_", strlen("sm_")) == 0)
    fatal("-mcpu: %s is a GPU; add -target nvptx", name);
  fatal("-mcpu: unknown %s processor '%s'; expected %s", kind, name, expected);
}

ProcessorList parse_cpu_processors(const Target *target, Arena *arena, const char *list, bool multiplies_bf16) {
  const Isa *isa = target->isa;
  CpuList cpus = isa->parse_cpus(arena, list);
  if (multiplies_bf16 && isa->with_bf16)
    cpus = isa->with_bf16(arena, &cpus);
  ProcessorList processors = {0};
  for (Cpu *cpu = cpus.items; cpu < cpus.items + cpus.count; cpu++) {
    Scheduler *own = arena_copy(arena, &scheduler, sizeof scheduler);
    own->transposes = cpu->lanes > 1;
    cpu->isa = isa;
    cpu->system = target->system;
    PUSH(arena, processors, (Processor){.name = cpu->name, .lanes = cpu->lanes, .scheduler = own, .details = cpu});
  }
  return processors;
}

#include "passes/claims.h"

#include "dsl/recorder.h"
#include "support/compiled.h"
#include "target/cpu/cpu.h"
#include "transform/simplify.h"

void begin_model(void) {
  recorder_begin();
  recorder_begin_function("run", (Source){0});
}

const Program *end_model(void) {
  static LIST(const Program *) kept; // for the leak checker
  recorder_end_function();
  const Program *program = recorder_finish();
  PUSH(test_arena(), kept, program);
  return program;
}

const Graph *simplified(const Program *program) { return simplify(program)->functions.items[0]; }

const Routine *scheduled(const Program *program, bool optimize) {
  Program *simple = keep_rounded_copies(simplify(program));
  if (optimize)
    restructure(simple, 0);
  legalize(simple);
  Target target = x86_target(&parse_cpus(program->arena, AVX512).items[0]);
  Schedule *schedule = fuse(simple, &target, optimize);
  choose_layouts(schedule, &target);
  plan_memory(schedule, optimize);
  verify_schedule(schedule, "the test's passes");
  return schedule->routines.items[0];
}

int count_ops(const Graph *graph, Op op) {
  int count = 0;
  FOR_EACH (node, graph->nodes)
    count += node->op == op;
  return count;
}

int count_kernels(const Routine *routine, Form form) {
  int count = 0;
  FOR_EACH (kernel, routine->kernels)
    count += kernel->form == form;
  return count;
}

void expect_kernel_count(const Program *program, int count) {
  const Routine *routine = scheduled(program, true);
  ck_assert_int_eq(routine->kernels.count - count_kernels(routine, FORM_TRANSPOSE), count);
  expect_matches_reference(program);
}

const Kernel *writer_of(const Routine *routine, const char *name) {
  size_t length = strlen(name);
  FOR_EACH (kernel, routine->kernels)
    FOR_EACH (access, kernel->writes) {
      const char *written = access->buffer->name; // a twin's name goes on with an apostrophe
      if (strncmp(written, name, length) == 0 && (!written[length] || written[length] == '\''))
        return kernel;
    }
  ck_abort_msg("no kernel writes %s", name);
  return NULL;
}

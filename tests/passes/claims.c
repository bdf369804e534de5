#include "passes/claims.h"

#include "dsl/recorder.h"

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

const Graph *transformed(const Program *program, Build build) {
  CompileOptions options = options_for(build, STAGE_GRAPH);
  return transform_program(program, &options)->functions.items[0];
}

const Graph *simplified(const Program *program) {
  return transformed(program, (Build){.cpu = AVX512, .unoptimized = true});
}

const Routine *scheduled_for(const Program *program, Build build) {
  CompileOptions options = options_for(build, STAGE_SCHEDULE);
  return schedule_program(program, &options)->routines.items[0];
}

Build next_build_with(const Program *program, Build build, int (*count)(const Routine *routine)) {
  enum { MAX_SEED = 400 };
  do
    ck_assert_uint_lt(++build.fuzz_seed, MAX_SEED);
  while (!count(scheduled_for(program, build)));
  return build;
}

const Routine *scheduled(const Program *program, bool optimize) {
  return scheduled_for(program, (Build){.cpu = AVX512, .unoptimized = !optimize});
}

int count_ops(const Graph *graph, Op op) {
  int count = 0;
  FOR_EACH (node, graph->nodes)
    count += node->op == op;
  return count;
}

int count_kernels(const Routine *routine, Form form) {
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->form == form;
  return count;
}

void expect_kernel_count(const Program *program, int count) {
  const Routine *routine = scheduled(program, true);
  ck_assert_int_eq(routine->steps.count - count_kernels(routine, FORM_TRANSPOSE), count);
  expect_matches_reference(program);
}

const Kernel *writer_of(const Routine *routine, const char *name) {
  size_t length = strlen(name);
  FOR_EACH_KERNEL (kernel, routine->steps)
    FOR_EACH (access, kernel->writes) {
      const char *written = access->buffer->name; // a layout copy's name goes on with an apostrophe
      if (strncmp(written, name, length) == 0 && (!written[length] || written[length] == '\''))
        return kernel;
    }
  ck_abort_msg("no kernel writes %s", name);
  return NULL;
}

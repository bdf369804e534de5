#include "support/compiled.h"

#include "reference/compare.h"
#include "reference/reference.h"
#include "reference/sample.h"
#include "support/platforms.h"
#include "support/runner.h"
#include "support/shell.h"
#include "target/cpu/x86/x86.h"
#include "target/nvptx/nvptx.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct Compiled {
  const Program *program;
  Build build;
  const Runner *runner;
  void *instance;
};

// Reports

static const char *subject = ""; // the build in hand and its program, ready for a signal handler
static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction earlier_handlers[NSIG];

static void print_subject(void) {
  if (write(STDERR_FILENO, subject, strlen(subject)) < 0)
    _exit(1);
}

// The signal comes again on return, and then ends the test as it would have.
static void report_crash(int signal) {
  print_subject();
  sigaction(signal, &earlier_handlers[signal], NULL);
}

static const char *build_text(Build build) {
  return arena_format(
      test_arena(), "-mcpu %s -O%d, seed %" PRId64 ", fuzz seed %" PRIu64 ", threads %d, scratch %d%%%s%s", build.cpu,
      build.unoptimized ? 0 : 2, build.seed, build.fuzz_seed, build.threads, build.scratch_percent,
      build.gemm_library ? ", with the library of -gemm" : "", build.data_parallel ? ", -data-parallel" : "");
}

static void set_subject(const Program *program, Build build) {
  if (!*subject)
    for (int i = 0; i < COUNT_OF(crashes); i++)
      sigaction(crashes[i], &(struct sigaction){.sa_handler = report_crash}, &earlier_handlers[crashes[i]]);
  char *text;
  size_t bytes;
  FILE *out = open_memstream(&text, &bytes);
  print_program(out, program);
  fclose(out);
  subject = arena_format(test_arena(), "\nFailed with %s:\n%s\n", build_text(build), text);
  free(text);
}

// Calls

void compiled_get(const Compiled *compiled, const Variable *variable, void *data) {
  compiled->runner->get(compiled->instance, variable, data);
}

void compiled_set(Compiled *compiled, const Variable *variable, const void *data) {
  compiled->runner->set(compiled->instance, variable, data);
}

int compiled_call(Compiled *compiled, const Graph *function, Sizes sizes, void *const *arguments) {
  return compiled->runner->call(compiled->instance, function, sizes, arguments);
}

static void **get_variables(Arena *arena, const Compiled *compiled) {
  void **values = blank_variables(arena, compiled->program, 0);
  FOR_EACH (variable, compiled->program->variables)
    compiled_get(compiled, variable, values[variable->index]);
  return values;
}

static void expect_observation_matches(Arena *arena, const Compiled *compiled, const Observation *seen) {
  Comparison comparison = compare_with_reference(arena, compiled->program, seen);
  if (!comparison.mismatches.count)
    return;
  print_subject();
  FOR_EACH (mismatch, comparison.mismatches)
    fprintf(stderr, "%s\n", mismatch);
  ck_abort_msg("%s, %s with %" PRId64 " rows: %s", build_text(compiled->build), seen->function->name, seen->sizes.rows,
               comparison.mismatches.items[0]);
}

void expect_call_matches_reference(Compiled *compiled, const Graph *function, Sizes sizes, void *const *arguments) {
  Arena *arena = arena_create();
  Observation seen = {.function = function, .sizes = sizes, .arguments = arguments};
  seen.before = get_variables(arena, compiled);
  seen.faulted = compiled_call(compiled, function, sizes, arguments) != 0;
  seen.after = get_variables(arena, compiled);
  expect_observation_matches(arena, compiled, &seen);
  arena_destroy(arena);
}

// Instances

static bool is_for_gpu(Build build) { return strncmp(build.cpu, "sm_", strlen("sm_")) == 0; }

CompileOptions options_for(Build build, Stage stage) {
  return (CompileOptions){.prefix = "test",
                          .target = is_for_gpu(build) ? &nvptx_target : &x86_target,
                          .fuzz_seed = build.fuzz_seed,
                          .cpus = strcmp(build.cpu, AVX512_BF16) == 0 ? AVX512 : build.cpu,
                          .gemm = build.gemm_library ? GEMM_LIBRARY
                                  : build.tuning     ? GEMM_AUTO
                                                     : GEMM_NATIVE,
                          .tuning = build.tuning,
                          .optimize = !build.unoptimized,
                          .shared = true,
                          .is_data_parallel = build.data_parallel,
                          .stage = stage};
}

static void write_object(const Program *program, Build build, CompileOptions options) {
  set_subject(program, build);
  bool is_missed = false;
  if (build.scratch_percent) {
    int64_t bytes = schedule_program(program, &options)->scratch_bytes - OVERREAD_BYTES;
    options.scratch = (ScratchBudget){true, bytes * build.scratch_percent / 100, &is_missed};
  }
  FILE *object = fopen("compiled.o", "wb");
  ck_assert_ptr_nonnull(object);
  compile_program(program, &options, object);
  ck_assert_int_eq(fclose(object), 0);
}

void write_artifact(const Program *program, Build build, const char *path) {
  write_object(program, build, options_for(build, STAGE_OBJECT));
  // Most objects need no library, and link several times faster without the C compiler's.
  if (RUN("ld", "-shared", "-Bsymbolic", "-z", "defs", "compiled.o", "-o", path).status)
    MUST_RUN("cc", "-shared", "-Wl,-Bsymbolic,-z,defs", "compiled.o", "-Wl,--as-needed", "-lopenblas", "-o", path);
}

static void expect_initial_state_matches(const Compiled *compiled) {
  Arena *arena = arena_create();
  Observation seen = {.function = compiled->program->initializer,
                      .before = blank_variables(arena, compiled->program, compiled->build.seed),
                      .after = get_variables(arena, compiled)};
  expect_observation_matches(arena, compiled, &seen);
  arena_destroy(arena);
}

enum { BOARD_BYTES = 4000000 };

static Instance *start_on_platform(const Platform *platform, const Program *program, Build build) {
  build.gemm_library = build.data_parallel = false;
  CompileOptions options = options_for(build, STAGE_OBJECT);
  options.target = target_of(platform);
  options.cpus = build.cpu = platform->cpu;
  Footprint footprint = {0};
  options.footprint = &footprint;
  write_object(program, build, options);
  if (target_of(platform)->system->has_flash && footprint.bytes > BOARD_BYTES / 2) { // the server copies the arguments
    skip_for_want_of("a larger board");
    return NULL;
  }
  return serve_object(platform, "compiled.o", (Libraries){0}, build.seed, build.threads);
}

static void *start_here(const Program *program, Build build, const Runner *runner) {
  static int loaded; // dlopen goes by the name
  const char *path = arena_format(test_arena(), "./compiled%d.so", loaded++);
  write_artifact(program, build, path);
  void *instance = runner == &x86_runner ? load_x86_code(program, path, build)
                                         : open_instance(test_arena(), path, build.seed, build.threads);
  unlink(path);
  return instance;
}

Compiled *compiled_create(const Program *program, Build build) {
  const Platform *platform = tested_platform();
  const Runner *runner = platform || is_for_gpu(build) || build.threads ? &runtime_runner : &x86_runner;
  if (platform && is_for_gpu(build))
    return NULL;
  if (!platform && !is_for_gpu(build) && !can_run_x86(build.cpu)) {
    skip_for_want_of(build.cpu);
    return NULL;
  }
  Compiled *compiled = NEW(test_arena(), Compiled);
  *compiled = (Compiled){program, build, runner,
                         platform ? start_on_platform(platform, program, build) : start_here(program, build, runner)};
  if (!compiled->instance)
    return NULL;
  expect_initial_state_matches(compiled);
  return compiled;
}

void compiled_destroy(Compiled *compiled) { compiled->runner->destroy(compiled->instance); }

void expect_build_matches_reference(const Program *program, Build build) {
  enum { CALLS = 6, GPU_CALLS = 3 };
  Compiled *compiled = compiled_create(program, build);
  if (!compiled)
    return;
  Sampler sampler = {(uint64_t)build.seed};
  // The simulator notices a read past a short batch only while those rows have never been written.
  for (int call = is_for_gpu(build); call < (is_for_gpu(build) ? GPU_CALLS + 1 : CALLS); call++)
    for (int f = 0; f < count_public_functions(program); f++) {
      const Graph *function = program->functions.items[f];
      Arena *arena = arena_create();
      Sizes sizes = sample_sizes(&sampler, function, call);
      expect_call_matches_reference(compiled, function, sizes,
                                    sample_arguments(arena, &sampler, function, sizes, -2, 2));
      arena_destroy(arena);
    }
  compiled_destroy(compiled);
}

void expect_matches_reference(const Program *program) {
  expect_build_matches_reference(program, (Build){.cpu = AVX2});
  if (tested_platform())
    return;
  expect_build_matches_reference(program, (Build){.cpu = AVX512});
  expect_build_matches_reference(program, (Build){.cpu = GPU});
}

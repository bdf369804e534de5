// Runs many trials, and lists those that fail. A process takes a range of seeds, since starting one costs half as
// much as a trial; after a failure, the next process goes on from the seed after it.
#include "common/globs.h"
#include "random/generator/trial.h"
#include "support/shell.h"

#include <inttypes.h>
#include <llvm-c/TargetMachine.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SEEDS_PER_PROCESS = 100, PROGRESS_EVERY = 1000, HANG_SECONDS = 600 };

static TargetKind target;
static int64_t first, last;
static volatile int64_t *seed; // the one in hand, shared with the process that runs it
static volatile int64_t *skipped;
static const char *wanted; // a glob of primitives, or NULL
static bool is_quick;

// Most of a trial is spent in LLVM's back end, which is not what it tests. The linker sends the compiler's call here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
__typeof__(LLVMCreateTargetMachine) __real_LLVMCreateTargetMachine, __wrap_LLVMCreateTargetMachine;

LLVMTargetMachineRef __wrap_LLVMCreateTargetMachine(LLVMTargetRef of, const char *triple, const char *cpu,
                                                    const char *features, LLVMCodeGenOptLevel level,
                                                    LLVMRelocMode relocation, LLVMCodeModel model) {
  level = is_quick && target == TARGET_X86 ? LLVMCodeGenLevelNone : level;
  return __real_LLVMCreateTargetMachine(of, triple, cpu, features, level, relocation, model);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

static bool is_wanted(Trial trial) {
  FOR_EACH (function, trial.program->functions)
    FOR_EACH (node, function->nodes)
      if (glob_matches(wanted, op_name(node->op)))
        return true;
  return false;
}

static void run_trial(Trial trial) {
  if (!wanted || is_wanted(trial)) {
    expect_trial_passes(trial);
    return;
  }
  ++*skipped;
  arena_destroy(trial.program->arena);
}

START_TEST(a_range_of_trials_passes) {
  if (first != last) // a failure prints its whole program
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
  for (int64_t end = min_of(round_up(*seed + 1, SEEDS_PER_PROCESS), last + 1); *seed < end; ++*seed)
    run_trial(draw_trial(target, *seed));
}

// Leaves the seed at the first that is still to run. LLVM's quick back end has faults of its own, so a seed that fails
// there is left for the usual one.
static bool run_range(bool quickly) {
  is_quick = quickly;
  Suite *suite = suite_create("campaign");
  TCase *tests = tcase_create("trials");
  tcase_set_timeout(tests, HANG_SECONDS);
  tcase_add_checked_fixture(tests, enter_test_folder, NULL);
  tcase_add_test(tests, a_range_of_trials_passes);
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  create_test_root();
  srunner_run_all(runner, CK_SILENT);
  remove_test_root();
  bool passed = srunner_ntests_failed(runner) == 0;
  if (!passed && !quickly) {
    TestResult **failures = srunner_failures(runner);
    printf("seed %" PRId64 " failed: %s\n", (*seed)++, tr_msg(failures[0]));
    free((void *)failures);
  }
  srunner_free(runner);
  return passed;
}

static bool parse_arguments(const char *target_name, char *seeds) {
  target = strcmp(target_name, "nvptx") == 0 ? TARGET_NVPTX : TARGET_X86;
  char *rest;
  first = last = strtol(seeds, &rest, 10);
  if (*rest == '-')
    last = strtol(rest + 1, &rest, 10);
  return (target == TARGET_NVPTX || strcmp(target_name, "x86") == 0) && rest != seeds && !*rest && first >= 0 &&
         last >= first && last < INT32_MAX;
}

int main(int argc, char **argv) {
  bool quickly = argc > 3 && strcmp(argv[3], "--quick") == 0;
  wanted = argc == 5 + quickly && strcmp(argv[argc - 2], "--with") == 0 ? argv[argc - 1] : NULL;
  if (argc != 3 + quickly + (wanted ? 2 : 0) || !parse_arguments(argv[1], argv[2])) {
    fputs("usage: campaign x86|nvptx SEED|FIRST-LAST [--quick] [--with PRIMITIVE,...]\n", stderr);
    return 2;
  }
  seed = mmap(NULL, 2 * sizeof *seed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (seed == MAP_FAILED)
    fatal("out of memory");
  skipped = seed + 1;
  int64_t failures = 0;
  for (*seed = first; *seed <= last; fflush(stdout)) {
    failures += !(quickly && run_range(true)) && !run_range(false);
    if (*seed % PROGRESS_EVERY == 0 || *seed > last)
      printf("%s, seeds %" PRId64 "-%" PRId64 ": %" PRId64 " failed\n", argv[1], first, *seed - 1, failures);
  }
  if (wanted)
    printf("%" PRId64 " of them had one of those primitives\n", last + 1 - first - *skipped);
  return failures > 0;
}

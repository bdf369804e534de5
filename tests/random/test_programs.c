// A quick share of each campaign: its first trials, and the few later ones that are the first to reach something.
#include "generator/trial.h"
#include "support/shell.h"

enum { SEEDS_SEARCHED = 1500 };

typedef struct {
  int first_seeds;
  LIST(int) seeds;
  NameList reached; // primitives, calls of the language, and ways to build
} QuickRun;

#ifdef __SANITIZE_ADDRESS__ // where a trial takes four times as long
static QuickRun runs[] = {[TARGET_X86] = {.first_seeds = 30}, [TARGET_NVPTX] = {.first_seeds = 10}};
#else
static QuickRun runs[] = {[TARGET_X86] = {.first_seeds = 150}, [TARGET_NVPTX] = {.first_seeds = 30}};
#endif

static bool has_reached(const QuickRun *run, const char *name) {
  FOR_EACH (reached, run->reached)
    if (strcmp(reached, name) == 0)
      return true;
  return false;
}

static void reach(QuickRun *run, const char *name) {
  if (!has_reached(run, name))
    PUSH(test_arena(), run->reached, name);
}

static const char *way_text(bool is_model, const char *way) {
  return arena_format(test_arena(), "%s %s", way, is_model ? "model" : "graph");
}

static void note_trial(QuickRun *run, Trial trial) {
  FOR_EACH (call, trial.calls)
    reach(run, call);
  FOR_EACH (function, trial.program->functions) {
    remove_dead_nodes(function);
    FOR_EACH (node, function->nodes)
      reach(run, op_name(node->op));
  }
  reach(run, way_text(trial.is_model, trial.allows_tf32 ? "tf32" : type_name(trial.precision)));
  reach(run, way_text(trial.is_model, arena_format(test_arena(), "frozen %s", type_name(trial.frozen))));
  reach(run, way_text(trial.is_model, trial.is_large ? "large" : "small"));
  reach(run, way_text(trial.is_model, trial.build.fuzz_seed ? "fuzzed" : "planned"));
  reach(run, way_text(trial.is_model, trial.build.unoptimized ? "unoptimized" : "optimized"));
  reach(run, way_text(trial.is_model, trial.build.scratch_percent ? "budgeted" : "unbudgeted"));
}

static void choose_seeds(TargetKind target) {
  QuickRun *run = &runs[target];
  for (int seed = 0; seed < SEEDS_SEARCHED; seed++) {
    int known = run->reached.count;
    Trial trial = draw_trial(target, seed);
    note_trial(run, trial);
    if (seed < run->first_seeds || run->reached.count > known)
      PUSH(test_arena(), run->seeds, seed);
    arena_destroy(trial.program->arena);
  }
}

START_TEST(x86_code_matches_the_reference) {
  expect_trial_passes(draw_trial(TARGET_X86, runs[TARGET_X86].seeds.items[_i]));
}

START_TEST(gpu_code_matches_the_reference) {
  expect_trial_passes(draw_trial(TARGET_NVPTX, runs[TARGET_NVPTX].seeds.items[_i]));
}

static void expect_reached(int target, const char *name) {
  ck_assert_msg(has_reached(&runs[target], name), "no trial has %s; add it in tests/random/generator/", name);
}

// An exchange needs several ranks, so tests/ranks/ has the random models for those.
START_TEST(the_trials_reach_every_primitive) {
  static const char *const names[] = {
#define OP(name, text, operands, kind, cost) text,
#include "graph/ops.def"
  };
  for (int op = 0; op < COUNT_OF(names); op++)
    if (!is_exchange((Op)op))
      expect_reached(_i, names[op]);
}

START_TEST(the_trials_reach_every_call_of_the_language) {
  for (const char *rest = read_file(SOURCE_DIR "/include/nncc/model.h"); (rest = strstr(rest, "#define nn_"));) {
    rest += strlen("#define ");
    expect_reached(_i, arena_format(test_arena(), "%.*s", (int)strcspn(rest, "("), rest));
  }
}

START_TEST(the_trials_build_graphs_and_models_in_every_way) {
  static const char *const ways[] = {"f32",         "bf16",        "f16",        "large",     "fuzzed",
                                     "unoptimized", "frozen bf16", "frozen f16", "frozen i8", "budgeted"};
  for (int i = 0; i < COUNT_OF(ways); i++) {
    expect_reached(_i, way_text(false, ways[i]));
    expect_reached(_i, way_text(true, ways[i]));
  }
  expect_reached(TARGET_NVPTX, way_text(false, "tf32"));
  expect_reached(TARGET_NVPTX, way_text(true, "tf32"));
}

void add_programs_tests(TCase *tests) {
  choose_seeds(TARGET_X86);
  choose_seeds(TARGET_NVPTX);
  tcase_add_loop_test(tests, x86_code_matches_the_reference, 0, runs[TARGET_X86].seeds.count);
  tcase_add_loop_test(tests, gpu_code_matches_the_reference, 0, runs[TARGET_NVPTX].seeds.count);
  tcase_add_loop_test(tests, the_trials_reach_every_primitive, 0, COUNT_OF(runs));
  tcase_add_loop_test(tests, the_trials_reach_every_call_of_the_language, 0, COUNT_OF(runs));
  tcase_add_loop_test(tests, the_trials_build_graphs_and_models_in_every_way, 0, COUNT_OF(runs));
}

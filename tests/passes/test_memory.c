#include "passes/claims.h"
#include "support/compiled.h"

#include <stdlib.h>

// Layers of uneven widths with skip connections, so that lifetimes interleave.
static const Program *uneven_network(int seed) {
  enum { LAYERS = 7 };
  unsigned short state[3] = {(unsigned short)seed, 1, 2};
  begin_model();
  nn_tensor layers[LAYERS + 1] = {SAMPLE("x", nn_batch(1 + nrand48(state) % 40), 6)};
  for (int i = 1; i <= LAYERS; i++) {
    nn_tensor input = nn_cat(1, layers[i - 1], layers[nrand48(state) % i]);
    layers[i] = nn_tanh(nn_linear(nn_name("fc%d", i), input, 1 + nrand48(state) % 70));
  }
  nn_sgd("opt", nn_mean(layers[LAYERS]), .lr = 0.1);
  return end_model();
}

static bool touches(const AccessList *accesses, const Buffer *buffer) {
  FOR_EACH (access, *accesses)
    if (access->buffer == buffer)
      return true;
  return false;
}

// From the kernels themselves, and not from the planner's own record.
static bool is_alive(const Routine *routine, const Buffer *buffer, int at) {
  bool written = false, needed = false;
  for (int k = 0; k < routine->steps.count; k++) {
    const Kernel *kernel = routine->steps.items[k].kernel;
    written |= k <= at && touches(&kernel->writes, buffer);
    needed |= k >= at && (touches(&kernel->reads, buffer) || touches(&kernel->writes, buffer));
  }
  return written && needed;
}

static bool overlap(const Buffer *a, const Buffer *b) {
  return a != b && a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

START_TEST(buffers_that_are_alive_together_never_overlap) {
  const Program *program = uneven_network(_i);
  const Routine *routine = scheduled(program, true);
  int shared = 0;
  FOR_EACH (a, routine->scratch)
    FOR_EACH (b, routine->scratch) {
      shared += overlap(a, b);
      for (int k = 0; overlap(a, b) && k < routine->steps.count; k++)
        ck_assert(!is_alive(routine, a, k) || !is_alive(routine, b, k));
    }
  ck_assert_int_gt(shared, 0);
  ck_assert_int_ge(routine->scratch_bytes, routine->scratch_bound);
  if (_i < 2) // with NaN in the scratch
    expect_matches_reference(program);
}

START_TEST(without_optimization_no_memory_is_reused) {
  const Routine *routine = scheduled(uneven_network(0), false);
  FOR_EACH (a, routine->scratch)
    FOR_EACH (b, routine->scratch)
      if (overlap(a, b))
        ck_abort_msg("%s and %s overlap", a->name, b->name);
  ck_assert_int_gt(routine->scratch_bytes, routine->scratch_bound);
}

static double number_after(const char *text, const char *words) {
  expect_contains(text, words);
  return strtod(strstr(text, words) + strlen(words), NULL);
}

START_TEST(a_classifiers_scratch_is_near_its_lower_bound) {
  const char *model = (const char *[]){"mlp_small", "mlp_big", "mnist"}[_i / 2];
  const char *report = MUST_RUN(NNCC, arena_format(test_arena(), SOURCE_DIR "/models/%s.c", model), "-report", "-mcpu",
                                _i % 2 ? AVX2 : AVX512);
  const char *step = strstr(report, "function train_step");
  ck_assert_double_le(number_after(step, ", scratch "), 1.25 * number_after(step, "lower bound "));
}

void add_memory_tests(TCase *tests) {
  tcase_add_loop_test(tests, buffers_that_are_alive_together_never_overlap, 0, 12);
  tcase_add_test(tests, without_optimization_no_memory_is_reused);
  tcase_add_loop_test(tests, a_classifiers_scratch_is_near_its_lower_bound, 0, 6);
}

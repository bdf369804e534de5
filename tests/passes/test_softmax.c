// How often a softmax reads its row.
#include "passes/claims.h"
#include "schedule/passes.h"

#include <math.h>

static const Program *cross_entropy_of(int classes, bool with_gradient) {
  begin_model();
  nn_tensor logits = SAMPLE("logits", nn_batch(3), classes);
  nn_tensor loss = nn_cross_entropy(logits, nn_input("labels", NN_I32, nn_batch(3)), .reduction = NN_SUM);
  nn_output("loss", loss);
  if (with_gradient)
    nn_output("slope", nn_grad(loss, logits));
  return end_model();
}

static int count_passes_over(const Routine *routine, const char *input) {
  int passes = 0;
  FOR_EACH_KERNEL (kernel, routine->steps) {
    bool reads = false;
    FOR_EACH (access, kernel->reads)
      reads |= strcmp(access->buffer->name, input) == 0;
    passes += reads ? (int)max_of(plan_passes(test_arena(), kernel, LEVEL_ELEMENT).count, 1) : 0;
  }
  return passes;
}

START_TEST(a_cross_entropy_reads_long_rows_once_in_each_direction) {
  const Routine *routine = scheduled_for(cross_entropy_of(50257, _i % 2), (Build){.cpu = _i < 2 ? AVX512 : GPU});
  ck_assert_int_eq(count_passes_over(routine, "logits"), 1 + _i % 2);
}

START_TEST(online_sums_hold_for_hidden_rising_and_huge_logits) {
  enum { CLASSES = 2051 };
  static float logits[3][CLASSES], slope[3][CLASSES];
  for (int i = 0; i < CLASSES; i++) {
    logits[0][i] = i < CLASSES - 5 ? -INFINITY : (float)(i % 3);
    logits[1][i] = 0.01F * (float)i;
    logits[2][i] = i % 2 ? 3e38F : -3e38F;
  }
  int32_t labels[] = {CLASSES - 1, 7, 1};
  float loss = 0;
  const Program *program = cross_entropy_of(CLASSES, true);
  Compiled *compiled = compiled_create(program, (Build){.cpu = _i ? GPU : AVX2});
  expect_call_matches_reference(compiled, program->functions.items[0], with_rows(3),
                                (void *[]){logits, labels, &loss, slope});
  ck_assert(isfinite(loss));
  compiled_destroy(compiled);
}

void add_softmax_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_cross_entropy_reads_long_rows_once_in_each_direction, 0, 4);
  tcase_add_loop_test(tests, online_sums_hold_for_hidden_rising_and_huge_logits, 0, 2);
}

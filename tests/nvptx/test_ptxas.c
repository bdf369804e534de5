// NVIDIA's assembler accepts every model, and keeps all of it in registers.
#include "models.h"
#include "support/small_models.h"
#include "target/nvptx/ptx_text.h"

#include <stdlib.h>

static const struct {
  const char *gpu, *precision;
} builds[] = {{"sm_75", "f32"}, {"sm_80", "f32"}, {"sm_90", "f32"}, {"sm_75", "f16"}, {"sm_90", "bf16"}};

static void expect_no_spills(const char *model, const char *gpu, const char *precision) {
  const char *ptx = MUST_RUN(NNCC, model, "-target", "nvptx", "-mcpu", gpu, "-precision", precision, "-emit", "asm");
  write_file("model.ptx", minify_ptx(test_arena(), ptx)); // as an artifact holds it
  Outcome outcome = RUN(PTXAS, "-arch", gpu, "--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error",
                        "model.ptx", "-o", "model.cubin");
  ck_assert_msg(outcome.status == 0, "%s for %s in %s: %.1000s", model, gpu, precision, outcome.err);
}

// The large models have so many kernels that they share the builds out among them.
START_TEST(a_model_assembles_without_spills) {
  for (int b = 0; b < COUNT_OF(builds); b++)
    if (!is_large_model(name_at(_i)) || b == _i % COUNT_OF(builds))
      expect_no_spills(model_at(_i), builds[b].gpu, builds[b].precision);
}

// Unrolled as far as ptxas likes, it has 170 KB.
START_TEST(the_gans_persistent_kernel_fits_the_instruction_cache) {
  expect_no_spills(SOURCE_DIR "/models/gan.c", "sm_90", "f32");
  const char *size = MUST_RUN(
      "sh", "-c", "readelf -SW model.cubin | sed -n 's/.* .text.train_step_0 *PROGBITS//p' | awk '{print $3}'");
  ck_assert_int_gt(strtol(size, NULL, 16), 0);
  ck_assert_int_le(strtol(size, NULL, 16), 120L * 1024);
}

void add_ptxas_tests(TCase *tests) {
  tcase_add_test(tests, the_gans_persistent_kernel_fits_the_instruction_cache);
  tcase_add_loop_test(tests, a_model_assembles_without_spills, 0, count_models());
}

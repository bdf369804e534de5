// What the nncc command does with -target nvptx.
#include "models.h"
#include "sim/control.h"

#include <nncc/runtime.h>

#include <stdbool.h>
#include <stdlib.h>

#define TO_GPU NNCC, "-target", "nvptx"

static void write_layers(int width) {
  write_file("m.c", arena_format(test_arena(),
                                 "#include <nncc/model.h>\n"
                                 "NN_FUNCTION(learn) {\n"
                                 "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(64), %d);\n"
                                 "  nn_sgd(\"opt\", nn_mean(nn_tanh(nn_linear(\"fc\", x, %d))), .lr = 0.1);\n"
                                 "}\n",
                                 width, width));
}

START_TEST(emit_prints_the_gpus_code) {
  write_layers(8);
  const char *ptx = MUST_RUN(TO_GPU, "m.c", "-emit", "asm");
  expect_contains(ptx, ".target sm_80");
  expect_contains(ptx, ".entry learn_0(");
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-emit", "asm", "-mcpu", "sm_75"), ".target sm_75");
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-emit", "llvm"), "ptx_kernel void @learn_0(");
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-emit", "schedule"), " threads");
}

START_TEST(size_decides_between_one_block_and_many) {
  write_layers(16);
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-report"), "function learn: a persistent kernel: 1 launch of one block");
  write_layers(1024);
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-report"), " launches");
  const char *ptx = MUST_RUN(TO_GPU, "m.c", "-emit", "asm");
  expect_contains(ptx, "ld.global.v4");
  expect_contains(ptx, "ld.shared.v4");
  for (const char *atomic = ptx; (atomic = strstr(atomic, "atom.")); atomic++) // they only count blocks
    ck_assert_ptr_eq(strstr(atomic, "atom.relaxed.gpu.global.inc.u32"), atomic);
  ck_assert_ptr_null(strstr(ptx, "\tred."));
}

START_TEST(large_products_in_16_bits_use_tensor_cores) {
  write_layers(1024);
  const char *ptx = MUST_RUN(TO_GPU, "m.c", "-emit", "asm", "-precision", "bf16");
  expect_contains(ptx, "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32");
  expect_contains(ptx, "ldmatrix.sync.aligned.m8n8.x4.trans");
  expect_contains(ptx, "cp.async.cg.shared.global");
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-emit", "asm", "-precision", "f16", "-mcpu", "sm_75"),
                  "mma.sync.aligned.m16n8k8");
  expect_contains(MUST_RUN(TO_GPU, model_named("conv_ae"), "-emit", "asm", "-precision", "f16"), "mma.sync");
}

START_TEST(tf32_puts_products_of_f32_on_tensor_cores) {
  static const char mma[] = "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32";
  write_layers(256);
  expect_contains(MUST_RUN(TO_GPU, "m.c", "-emit", "asm", "-precision", "tf32"), mma);
  ck_assert_ptr_null(strstr(MUST_RUN(TO_GPU, "m.c", "-emit", "asm"), "tf32"));
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  MUST_RUN(TO_GPU, "m.c", "-precision", "tf32", "-verify=1");
}

START_TEST(tf32_leaves_a_function_with_its_own_precision) {
  write_file("m.c", "#include <nncc/model.h>\n"
                    "NN_FUNCTION(run) {\n"
                    "  nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, 256, 256), 256));\n"
                    "  nn_mixed_precision(NN_F32);\n"
                    "}\n");
  ck_assert_ptr_null(strstr(MUST_RUN(TO_GPU, "m.c", "-emit", "asm", "-precision", "tf32"), "tf32"));
}

START_TEST(tf32_is_refused_where_there_is_none) {
  write_layers(8);
  Outcome outcome = RUN(TO_GPU, "m.c", "-precision", "tf32", "-mcpu", "sm_90,sm_75");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "sm_75 has no TF32");
  expect_contains(RUN(NNCC, "m.c", "-precision", "tf32").err, "-precision tf32 needs -target nvptx");
}

START_TEST(verify_says_when_it_cannot_run_the_code) {
  write_layers(8);
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  setenv("NNCC_SIM_DEVICES", "0", true);
  Outcome outcome = RUN(TO_GPU, "m.c", "-verify");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "-verify cannot run the code here: ");
}

START_TEST(the_best_code_that_the_card_runs_is_chosen) {
  static const struct {
    int capability;
    const char *code;
  } cards[] = {{75, "sm_75"}, {80, "sm_80"}, {87, "sm_86"}, {89, "sm_89"}, {120, "sm_90"}};
  write_layers(8);
  MUST_RUN(TO_GPU, "m.c", "-mcpu", "sm_75,sm_89,sm_90,sm_80,sm_86");
  for (int i = 0; i < COUNT_OF(cards); i++) {
    nncc_sim_get_settings()->capability = cards[i].capability;
    nncc_model *model = NULL;
    ck_assert_msg(nncc_open("m.so", NULL, &model) == NNCC_OK, "%s", nncc_error());
    ck_assert_str_eq(nncc_info(model)->processor, cards[i].code);
    nncc_close(model);
  }
}

START_TEST(a_processor_of_the_other_target_is_refused) {
  write_layers(8);
  Outcome outcome = RUN(TO_GPU, "m.c", "-mcpu", "x86-64-v3");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "unknown GPU 'x86-64-v3'; expected sm_75, sm_80, sm_86, sm_87, sm_89 or sm_90");
  expect_contains(RUN(NNCC, "m.c", "-mcpu", "sm_80").err, "sm_80 is a GPU; add -target nvptx");
}

START_TEST(a_tensor_too_large_for_32_bit_indices_is_refused) {
  write_file("m.c", "#include <nncc/model.h>\n"
                    "NN_FUNCTION(run) { nn_output(\"y\", nn_exp(nn_input(\"x\", NN_F32, 2147483000))); }\n");
  Outcome outcome = RUN(TO_GPU, "m.c");
  ck_assert_int_eq(outcome.status, 1);
  expect_contains(outcome.err, "m.c:2: error: nn_exp: ");
  expect_contains(outcome.err, "2147483000 elements");
}

void add_flags_tests(TCase *tests) {
  tcase_add_test(tests, emit_prints_the_gpus_code);
  tcase_add_test(tests, size_decides_between_one_block_and_many);
  tcase_add_test(tests, large_products_in_16_bits_use_tensor_cores);
  tcase_add_test(tests, tf32_puts_products_of_f32_on_tensor_cores);
  tcase_add_test(tests, tf32_leaves_a_function_with_its_own_precision);
  tcase_add_test(tests, tf32_is_refused_where_there_is_none);
  tcase_add_test(tests, verify_says_when_it_cannot_run_the_code);
  tcase_add_test(tests, the_best_code_that_the_card_runs_is_chosen);
  tcase_add_test(tests, a_processor_of_the_other_target_is_refused);
  tcase_add_test(tests, a_tensor_too_large_for_32_bit_indices_is_refused);
}

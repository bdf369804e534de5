// Other platforms, as far as that needs none of their tools.
#include "fixtures.h"

#include <stdlib.h>

#define M4 "-target=thumbv7em-none-eabihf"

static const struct {
  const char *words[3], *message;
} refusals[] = {
    {{"-target=wasm32-wasi", "-o=m.so"}, "for wasm32-wasi, the name must end in .a or .o"},
    {{"-target=x86_64-w64-mingw32", "-o=m.so"}, "the name must end in .dll, .a or .o"},
    {{"-target=aarch64-linux-gnu", "-verify"}, "name what can with -emulator"},
    {{"-target=aarch64-linux-gnu", "-tune"}, "-tune times the code on this machine"},
    {{"-target=aarch64-linux-gnu", "-mcpu=native"}, "-mcpu native is this machine's processor"},
    {{"-target=aarch64-linux-gnu", "-mcpu=x86-64-v3"}, "unknown AArch64 processor 'x86-64-v3'"},
    {{M4, "-mcpu=cortex-m55"}, "expected cortex-m4 or cortex-m7"},
    {{M4, "-gemm=openblas"}, "-gemm openblas is for"},
    {{"-host=aarch64-linux-gnu"}, "only for -target nvptx"},
    {{"-target=nvptx", "-host=wasm32-wasi"}, "it takes: x86_64-linux-gnu, aarch64-linux-gnu"},
    {{"-emulator=qemu-aarch64"}, "-emulator is only for -verify"},
    {{"-target=aarch64-linux-gnu"}, "cannot run absent-gcc to link the artifact for aarch64-linux-gnu ($TARGET_CC"},
};

START_TEST(what_a_platform_lacks_is_refused) {
  write_model("m.c", SCALING_MODEL);
  setenv("TARGET_CC", "absent-gcc", 1);
  expect_failure(RUN(NNCC, "m.c", refusals[_i].words[0], refusals[_i].words[1]), refusals[_i].message);
  ck_assert_str_eq(listing("."), "m.c ");
}

START_TEST(a_model_beyond_32_bit_addresses_is_refused) {
  write_model("m.c",
              "NN_FUNCTION(run) { nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, 1, 30000), 30000)); }");
  expect_failure(RUN(NNCC, "m.c", "-target=wasm32-wasi"), "can address only 2 GiB");
}

static const char *const objects[][2] = {
    {"-target=aarch64-linux-gnu", "AArch64 Linux"}, {"-target=wasm32-wasi", "WebAssembly"}, {M4, "32-bit Arm"}};

START_TEST(the_runtime_names_the_platform_of_a_foreign_artifact) {
  write_model("m.c", SCALING_MODEL);
  MUST_RUN(NNCC, "m.c", objects[_i][0], "-o", "m.o");
  expect_contains(RUN(BUILD_DIR "/bin/nncc-run", "info", "m.o").err, objects[_i][1]);
}

START_TEST(neon_multiplies_by_lane_and_needs_no_masks) {
  write_model("m.c", TRAINING_LAYERS);
  const char *assembly = MUST_RUN(NNCC, "m.c", "-target=aarch64-linux-gnu", "-emit=asm");
  expect_contains(assembly, ".s[3]");
  expect_lacks(MUST_RUN(NNCC, "m.c", "-target=aarch64-linux-gnu", "-emit=llvm"), "llvm.masked");
  expect_contains(MUST_RUN(NNCC, "m.c", "-target=aarch64-linux-gnu", "-precision=bf16", "-emit=asm"), "bfdot");
  expect_contains(MUST_RUN(NNCC, "m.c", "-target=aarch64-linux-gnu", "-precision=f16", "-emit=asm"), "fcvtl");
}

START_TEST(only_relaxed_simd_has_relaxed_instructions) {
  write_model("m.c", TRAINING_LAYERS);
  expect_lacks(MUST_RUN(NNCC, "m.c", "-target=wasm32-wasi", "-emit=asm"), "relaxed");
  expect_contains(MUST_RUN(NNCC, "m.c", "-target=wasm32-wasi", "-mcpu=relaxed-simd", "-emit=asm"),
                  "f32x4.relaxed_madd");
}

static const char *const cores[][2] = {
    {M4, "-mcpu=cortex-m4"}, {M4, "-mcpu=cortex-m7"}, {"-target=thumbv8.1m.main-none-eabihf", "-mcpu=cortex-m55"}};

START_TEST(cortex_m_code_has_no_f64) {
  write_model("m.c", "NN_FUNCTION(train) {\n"
                     "  nn_tensor x = nn_linear(\"fc\", nn_input(\"x\", NN_F32, nn_batch(3000), 3), 5);\n"
                     "  x = nn_atan2(nn_pow(nn_abs(nn_sin(x)), x), nn_fmod(nn_cos(x), nn_randn(\"noise\", 5)));\n"
                     "  nn_output(\"whole\", nn_cast(x, NN_I64));\n"
                     "  nn_adam(\"opt\", nn_mean(x));\n"
                     "}\n");
  const char *assembly = MUST_RUN(NNCC, "m.c", cores[_i][0], cores[_i][1], "-emit=asm");
  expect_contains(assembly, "vfma.f32");
  expect_lacks(assembly, ".f64");
  expect_lacks(assembly, "__aeabi_d");
  expect_lacks(assembly, "2d\n");
  expect_lacks(assembly, "__aeabi_f2lz"); // which libgcc works out in f64
}

START_TEST(a_frozen_weight_of_known_value_takes_no_ram) {
  write_model("m.c", "NN_FUNCTION(run) {\n"
                     "  nn_tensor known = nn_param(\"known\", nn_ones(64, 64));\n"
                     "  nn_tensor drawn = nn_param(\"drawn\", nn_randn(\"drawn\", 64, 8));\n"
                     "  nn_freeze(\"*\");\n"
                     "  nn_output(\"y\", nn_matmul(nn_matmul(nn_input(\"x\", NN_F32, 1, 64), known), drawn));\n"
                     "}\n");
  const char *schedule = MUST_RUN(NNCC, "m.c", M4, "-emit=schedule");
  expect_contains(schedule, "16384 bytes in flash");
  expect_contains(schedule, "2048 bytes at");
  expect_contains(MUST_RUN(NNCC, "m.c", M4, "-frozen=i8", "-emit=schedule"), "4096 bytes in flash");
}

START_TEST(a_weight_in_flash_is_computed_in_f32) {
  write_model("m.c", "NN_FUNCTION(run) {\n"
                     "  nn_tensor large = nn_mul(nn_add(nn_cast(nn_arange(2), NN_F32), 1), 0x1p25);\n"
                     "  nn_output(\"y\", nn_param(\"w\", nn_add(nn_sub(nn_add(large, 1), large), 3)));\n"
                     "  nn_freeze(\"w\");\n"
                     "}\n");
  expect_contains(MUST_RUN(NNCC, "m.c", M4, "-emit=llvm"), "c\"\\00\\00@@\\00\\00@@"); // 3, and not 4
}

void add_platforms_tests(TCase *tests) {
  tcase_add_test(tests, a_weight_in_flash_is_computed_in_f32);
  tcase_add_loop_test(tests, what_a_platform_lacks_is_refused, 0, COUNT_OF(refusals));
  tcase_add_test(tests, a_model_beyond_32_bit_addresses_is_refused);
  tcase_add_loop_test(tests, the_runtime_names_the_platform_of_a_foreign_artifact, 0, COUNT_OF(objects));
  tcase_add_test(tests, neon_multiplies_by_lane_and_needs_no_masks);
  tcase_add_test(tests, only_relaxed_simd_has_relaxed_instructions);
  tcase_add_loop_test(tests, cortex_m_code_has_no_f64, 0, COUNT_OF(cores));
  tcase_add_test(tests, a_frozen_weight_of_known_value_takes_no_ram);
}

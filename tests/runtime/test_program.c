// Programs that this runtime or this processor cannot run.
#include "handmade.h"

#include <stdlib.h>

static nncc_status try_create(const Toy *toy) {
  nncc_model *model = NULL;
  nncc_status status = nncc_create(&toy->program, NULL, &model);
  ck_assert((model != NULL) == (status == NNCC_OK));
  nncc_close(model);
  return status;
}

// Puts a variant before the others.
static nncc_abi_variant *prefer(Toy *toy, const char *cpu, const char *features) {
  nncc_abi_variant *variant = arena_copy(test_arena(), &toy->variant, sizeof *variant);
  variant->cpu = cpu;
  variant->features = features;
  memmove(toy->variants + 1, toy->variants, toy->program.variant_count++ * sizeof *toy->variants);
  toy->variants[0] = variant;
  return variant;
}

static void expect_choice(const Toy *toy, const char *cpu) {
  nncc_model *model = create_toy(toy, 0, 1);
  ck_assert_str_eq(nncc_info(model)->processor, cpu);
  nncc_close(model);
}

START_TEST(nothing_past_a_wrong_magic_or_version_is_read) {
  nncc_program program;
  memset(&program, 0x55, sizeof program);
  nncc_model *model = NULL;
  expect_refused(nncc_create(&program, NULL, &model), NNCC_ERROR_FORMAT, "0x5555555555555555, not 0x676f727063636e6e");
  program.magic = NNCC_ABI_MAGIC;
  for (program.version = NNCC_ABI_VERSION - 1; program.version <= NNCC_ABI_VERSION + 1; program.version += 2)
    expect_refused(nncc_create(&program, NULL, &model), NNCC_ERROR_UNSUPPORTED,
                   arena_format(test_arena(),
                                "ABI version %d, and this runtime takes version %d; compile the model again",
                                program.version, NNCC_ABI_VERSION));
}
END_TEST

START_TEST(a_senseless_description_is_refused) {
  Toy *toy = new_toy(do_nothing);
  add_input(toy, TENSOR("x", 99, 2));
  expect_refused(try_create(toy), NNCC_ERROR_UNSUPPORTED, "\"x\" of type 99");
  toy->program.seed_variable = 1;
  expect_refused(try_create(toy), NNCC_ERROR_FORMAT, "damaged");
}
END_TEST

// The kernel's view is independent of ours. It calls three features by other names.
START_TEST(features_agree_with_the_kernel) {
  static const char *const names[][2] = {
      {"avx"},   {"avx2"},    {"bmi", "bmi1"}, {"bmi2"},     {"f16c"},     {"fma"},      {"lzcnt", "abm"},
      {"movbe"}, {"avx512f"}, {"avx512bw"},    {"avx512cd"}, {"avx512dq"}, {"avx512vl"}, {"avx512bf16", "avx512_bf16"},
  };
  const char *flags = MUST_RUN("sed", "-n", "/^flags/{s/$/ /p;q}", "/proc/cpuinfo");
  for (int n = 0; n < COUNT_OF(names); n++) {
    Toy *toy = new_toy(do_nothing);
    prefer(toy, "better", names[n][0]);
    bool present = strstr(flags, arena_format(test_arena(), " %s ", names[n][names[n][1] != NULL]));
    unsetenv("NNCC_DISABLE_CPU_FEATURES");
    expect_choice(toy, present ? "better" : "x86-64");
    setenv("NNCC_DISABLE_CPU_FEATURES", names[n][0], 1);
    expect_choice(toy, "x86-64");
  }
}
END_TEST

START_TEST(a_refusal_lists_what_each_variant_lacks) {
  Toy *toy = new_toy(do_nothing);
  toy->variant.features = "avx,avx2";
  prefer(toy, "future", "avx,avx5,avx9000");
  prefer(toy, "gpu", "")->target = 77;
  setenv("NNCC_DISABLE_CPU_FEATURES", "avx512f, avx2", 1);
  ck_assert_int_eq(try_create(toy), NNCC_ERROR_UNSUPPORTED);
  ck_assert_str_eq(nncc_error(), "the program cannot run here: its code for gpu needs a runtime that knows target 77; "
                                 "its code for future needs features that this machine lacks: "
                                 "avx5 (unknown to this runtime), avx9000 (unknown to this runtime); "
                                 "its code for x86-64 needs features that this machine lacks: "
                                 "avx2 (hidden by NNCC_DISABLE_CPU_FEATURES)");
  setenv("NNCC_DISABLE_CPU_FEATURES", "", 1);
  expect_choice(toy, "x86-64");
}
END_TEST

START_TEST(a_misspelt_feature_to_hide_is_refused) {
  setenv("NNCC_DISABLE_CPU_FEATURES", "fma,avx512", 1);
  expect_refused(try_create(new_toy(do_nothing)), NNCC_ERROR_ARGUMENT, "NNCC_DISABLE_CPU_FEATURES names \"avx512\"");
}
END_TEST

void add_program_tests(TCase *tests) {
  tcase_add_test(tests, nothing_past_a_wrong_magic_or_version_is_read);
  tcase_add_test(tests, a_senseless_description_is_refused);
  tcase_add_test(tests, features_agree_with_the_kernel);
  tcase_add_test(tests, a_refusal_lists_what_each_variant_lacks);
  tcase_add_test(tests, a_misspelt_feature_to_hide_is_refused);
}

// Each failure is a status and a message. The fixture sees to it that none leaks.
#include "tally.h"

static nncc_status try_create(const Tally *tally, int64_t device) {
  nncc_model *model = NULL;
  nncc_status status =
      nncc_create(&tally->toy->program, &(nncc_options){.size = sizeof(nncc_options), .device = device}, &model);
  ck_assert((model != NULL) == (status == NNCC_OK));
  nncc_close(model);
  return status;
}

static Tally *any_tally(void) { return new_tally(TWO_KERNELS, 1); }

static nncc_status call(nncc_model *model, int32_t *hash) {
  Rows rows = sample_rows(1);
  return nncc_call(model, "f", 1, ROW_INPUTS(rows), OUTPUTS(NULL, hash, NULL));
}

// In another process, as this one has the simulator.
static const char *count_gpus_elsewhere(void) { return MUST_RUN("env", "LD_LIBRARY_PATH=.", "./app"); }

START_TEST(a_driver_that_is_missing_or_ancient) {
  write_file("app.c", "#include <nncc/runtime.h>\n"
                      "#include <stdio.h>\n"
                      "int main(void) {\n"
                      "  int count = 9, status = nncc_device_count(&count);\n"
                      "  printf(\"%d GPUs, status %d: %s\", count, status, nncc_error());\n"
                      "}\n");
  MUST_RUN("cc", SANITIZE_FLAG, "app.c", "-I", SOURCE_DIR "/include", BUILD_DIR "/lib/libnncc_runtime.a", "-o", "app");
  write_file("libcuda.so.1", ""); // hides any driver that this machine has
  expect_contains(count_gpus_elsewhere(), "0 GPUs, status 9: there is no CUDA driver: ");
  write_file("old.c", "int cuDriverGetVersion(int *version) { *version = 10020; return 0; }\n");
  MUST_RUN("cc", "-shared", "old.c", "-o", "libcuda.so.1");
  expect_contains(count_gpus_elsewhere(), "status 5: the runtime needs a driver for CUDA 11.8; this one is for 10.2");
}
END_TEST

START_TEST(the_stub_library_and_no_device_are_not_remembered) {
  nncc_sim_settings *settings = nncc_sim_get_settings();
  settings->stub = 1;
  expect_refused(try_create(any_tally(), 0), NNCC_ERROR_DEVICE, "libcuda.so.1 is the toolkit's stub");
  settings->stub = settings->devices = 0;
  expect_refused(try_create(any_tally(), 0), NNCC_ERROR_DEVICE, "there is no GPU");
  settings->devices = 1;
  expect_ok(try_create(any_tally(), 0));
}
END_TEST

START_TEST(gpus_are_counted_named_and_chosen) {
  nncc_sim_get_settings()->devices = 3;
  int count = 0;
  char name[100], wanted[100], cut[4];
  expect_ok(nncc_device_count(&count));
  ck_assert_int_eq(count, 3);
  expect_ok(nncc_device_name(2, name, sizeof name));
  EXPECT_CUDA(cuDeviceGetName(wanted, sizeof wanted, 2));
  ck_assert_str_eq(name, wanted);
  expect_ok(nncc_device_name(2, cut, sizeof cut));
  ck_assert_str_eq(cut, arena_format(test_arena(), "%.3s", wanted));
  expect_refused(nncc_device_name(-1, name, sizeof name), NNCC_ERROR_ARGUMENT, "device is -1");
  expect_refused(nncc_device_count(NULL), NNCC_ERROR_ARGUMENT, "count is NULL");
  expect_ok(try_create(any_tally(), 2));
  expect_refused(try_create(any_tally(), 3), NNCC_ERROR_ARGUMENT, "device is 3, and must be from 0 to 2");
  expect_refused(try_create(any_tally(), INT64_C(1) << 32), NNCC_ERROR_ARGUMENT, "device is 4294967296");
}
END_TEST

START_TEST(a_card_or_driver_too_old_is_told_both_versions) {
  nncc_sim_settings *settings = nncc_sim_get_settings();
  settings->capability = 75;
  expect_refused(try_create(any_tally(), 0), NNCC_ERROR_UNSUPPORTED, "sm_80 needs compute capability 8.0, and GPU 0 (");
  expect_contains(nncc_error(), ") has 7.5");
  settings->capability = 86;
  settings->driver_version = 11060;
  expect_refused(try_create(any_tally(), 0), NNCC_ERROR_UNSUPPORTED,
                 "a driver for CUDA 11.8, and this one is for 11.6");
  settings->driver_version = 11080;
  Tally *greedy = any_tally();
  greedy->launches[1].shared_bytes = 300000;
  expect_refused(try_create(greedy, 0), NNCC_ERROR_UNSUPPORTED, "needs 300000 bytes of shared memory in a block");
}
END_TEST

START_TEST(the_first_variant_that_the_card_can_run_is_chosen) {
  Tally *newer = any_tally();
  newer->code.capability = 90;
  newer->toy->variant.cpu = "sm_90";
  newer->toy->variants[newer->toy->program.variant_count++] = &any_tally()->toy->variant;
  ck_assert_str_eq(nncc_info(close_later(create_toy(newer->toy, 0, 0)))->processor, "sm_90");
  nncc_sim_get_settings()->capability = 89;
  ck_assert_str_eq(nncc_info(close_later(create_toy(newer->toy, 0, 0)))->processor, "sm_80");
}
END_TEST

START_TEST(a_senseless_description_is_refused_before_the_driver_is_asked) {
  Tally *tallies[8];
  for (int t = 0; t < COUNT_OF(tallies); t++)
    tallies[t] = any_tally();
  tallies[0]->toy->variant.device = NULL;
  tallies[1]->code.assembly = NULL;
  tallies[2]->code.initialize = NULL;
  tallies[3]->sequence.launch_count = 0;
  tallies[4]->sequence.loops = true;
  tallies[5]->launches[1].threads = 0;
  tallies[6]->code.refresh = &(nncc_abi_sequence){.launch_count = -1};
  tallies[7]->sequence = (nncc_abi_sequence){1, true, tallies[7]->launch_list, .cycles = 0};
  for (int t = 0; t < COUNT_OF(tallies); t++)
    expect_refused(try_create(tallies[t], 0), NNCC_ERROR_FORMAT, "the program is damaged: its code for sm_80");
  ck_assert_int_eq(nncc_sim_get_counts().calls, 0);
}
END_TEST

START_TEST(damaged_ptx_comes_with_the_assemblers_log) {
  Tally *tally = any_tally();
  tally->launches[1].kernel = "absent";
  expect_refused(try_create(tally, 0), NNCC_ERROR_FORMAT, "toy is damaged: its PTX has no kernel absent");
  tally->code.assembly =
      arena_format(test_arena(), "%s.visible .entry odd() { frobnicate.b32; }\n", tally->code.assembly);
  expect_refused(try_create(tally, 0), NNCC_ERROR_FORMAT, "(CUDA_ERROR_INVALID_PTX), loading toy for sm_80: ");
  expect_contains(nncc_error(), "frobnicate");
  excuse_violations();
}
END_TEST

START_TEST(memory_that_does_not_fit_is_named) {
  enum { MANY = 100000 };
  nncc_sim_get_settings()->memory_bytes = 1 << 20;
  Tally *tally = any_tally();
  tally->toy->variant.scratch_bytes = 2000000;
  expect_refused(try_create(tally, 0), NNCC_ERROR_RESOURCE, "out of memory on GPU 0 for 2000000 bytes of scratch");

  nncc_model *model = create_tally(LOOPING_KERNEL);
  Rows rows = sample_rows(MANY);
  nncc_sim_get_settings()->memory_bytes = nncc_sim_get_resources().allocated_bytes;
  expect_refused(nncc_fit(model, "f", MANY, ROW_INPUTS(rows), NULL, NULL), NNCC_ERROR_RESOURCE, "which is one batch");
  nncc_sim_get_settings()->memory_bytes = 1 << 20;
  Rows mixed = {rows.x, on_device(rows.labels, MANY * sizeof *rows.labels), rows.bias};
  expect_refused(nncc_fit(model, "f", MANY, ROW_INPUTS(mixed), NULL, NULL), NNCC_ERROR_RESOURCE,
                 "go in pieces only if");
  ck_assert_int_eq(hash_of(model), 6);
  expect_ok(nncc_fit(model, "f", 10, ROW_INPUTS(rows), NULL, NULL));
}
END_TEST

START_TEST(a_refused_launch_leaves_the_instance_usable) {
  nncc_model *model = create_tally(_i), *x86 = create_tally(ON_X86);
  int32_t lost = 0, got = 0, wanted = 0;
  nncc_sim_get_settings()->fail_launch = 1;
  expect_refused(call(model, &lost), NNCC_ERROR_DEVICE, _i != LOOPING_KERNEL ? "cuGraphLaunch" : "cuLaunchKernel");
  expect_ok(call(model, &got));
  expect_ok(call(x86, &wanted));
  ck_assert_int_eq(got, wanted);
  ck_assert_int_eq(lost, 0);
}
END_TEST

START_TEST(a_kernel_that_dies_fails_everything_after_it) {
  nncc_model *model = create_tally(_i);
  int32_t hash = 0;
  expect_ok(nncc_set_async(model, true));
  nncc_sim_get_settings()->fail_kernel = 1;
  expect_ok(call(model, &hash));
  expect_refused(nncc_wait(model), NNCC_ERROR_DEVICE, "the GPU failed in cuStreamSynchronize: ");
  expect_contains(nncc_error(), "1 of 1 queued steps failed");
  ck_assert_int_eq(call(model, &hash), NNCC_ERROR_DEVICE);
  ck_assert_int_eq(nncc_get(model, "hash", &hash, sizeof hash), NNCC_ERROR_DEVICE);
  ck_assert_int_eq(hash, 0);
}
END_TEST

void add_failures_tests(TCase *tests) {
  add_gpu_fixture(tests);
  tcase_add_test(tests, a_driver_that_is_missing_or_ancient);
  tcase_add_test(tests, the_stub_library_and_no_device_are_not_remembered);
  tcase_add_test(tests, gpus_are_counted_named_and_chosen);
  tcase_add_test(tests, a_card_or_driver_too_old_is_told_both_versions);
  tcase_add_test(tests, the_first_variant_that_the_card_can_run_is_chosen);
  tcase_add_test(tests, a_senseless_description_is_refused_before_the_driver_is_asked);
  tcase_add_test(tests, damaged_ptx_comes_with_the_assemblers_log);
  tcase_add_test(tests, memory_that_does_not_fit_is_named);
  tcase_add_loop_test(tests, a_refused_launch_leaves_the_instance_usable, 0, GPU_FORMS);
  tcase_add_loop_test(tests, a_kernel_that_dies_fails_everything_after_it, 0, GPU_FORMS);
}

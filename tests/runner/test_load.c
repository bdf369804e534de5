// Starting from the weights of another run.
#include "fixtures.h"

#include <sys/stat.h>

#define CALL(...) RUN(NNCC_RUN, "call", "net.so", __VA_ARGS__)

// Saves the parameters as single numbers, each with this value.
static void save_weights(const char *path, const char *first, const char *second, int value) {
  compile_net(arena_format(test_arena(),
                           "static nn_tensor p(const char *name) { return nn_param(name, nn_add(nn_zeros(), %d)); }\n"
                           "NN_FUNCTION(f) { nn_output(\"y\", nn_add(p(\"%s\"), p(\"%s\"))); }",
                           value, first, second),
              NULL, X86);
  succeeded(CALL("--save", path));
}

START_TEST(loading_is_strict_unless_told_what_to_leave_out) {
  save_weights("other", "old.a", "old.b", 1);
  save_weights("run", "body.w", "old_head.w", 10);
  save_weights("own", "body.w", "head.w", 100);
  expect_error(CALL("--load=run"), 1, "it lacks head.w; net has no variable for old_head.w");
  expect_error(RUN(NNCC_RUN, "info", "net.so", "--load=run"), 1, "old_head.w");
  expect_error(CALL("--load=other", "--partial"), 1, "other has nothing for net");
  expect_error(CALL("--load=run", "--skip=tail.*"), 1, "tail.*");
  expect_error(CALL("--skip=head.*"), 2, "--skip needs --load");

  Outcome outcome = CALL("--load=run", "--partial");
  ck_assert_str_eq(succeeded(outcome), "y = 110\n");
  ck_assert_str_eq(outcome.err, "nncc-run: note: initial values stand in for what --load lacks: head.w\n"
                                "nncc-run: note: these keys of --load name no variable: old_head.w\n");
  ck_assert_str_eq(succeeded(CALL("--load=run", "--skip=head.*", "--skip=old_head.*")), "y = 110\n");
  ck_assert_str_eq(succeeded(CALL("--load=run", "--rename=old_*=*")), "y = 20\n");
  ck_assert_str_eq(succeeded(CALL("--load=other", "--rename=old.a=body.w", "--rename=old.b=head.w")), "y = 2\n");
}
END_TEST

START_TEST(several_files_and_folders_are_loaded) {
  ck_assert_int_eq(mkdir("base", 0700), 0);
  save_weights("base/model.safetensors", "a", "b", 1);
  save_weights("later", "b", "b", 10);
  save_weights("own", "a", "b", 100);
  ck_assert_str_eq(succeeded(CALL("--load=base", "--load=later")), "y = 11\n");
  ck_assert_str_eq(succeeded(CALL("--load=later", "--load=base")), "y = 2\n");
  expect_error(CALL("--load=base", "--load=later", "--output=base/model.safetensors"), 2, "checkpoint to start from");

  succeeded(CALL("--load=base", "--save=base/model.safetensors"));
  ck_assert(!exists("base/model.safetensors.bak"));
  MUST_RUN("cp", "later", "before");
  succeeded(CALL("--load=later", "--load=base", "--save=later"));
  expect_same_files("later.bak", "before");
  MUST_RUN("cp", "later", "before");
  succeeded(CALL("--load=later", "--skip=b", "--save=later"));
  expect_same_files("later.bak2", "before");
}
END_TEST

START_TEST(fit_starts_a_new_run_from_the_weights) {
  prepare_classifier("-precision=f16", X86);
  succeeded(FIT("--epochs=2", "--save=first", "--set=opt.lr=0.25", "--set=opt.loss_scale=512"));
  Outcome outcome = FIT("--load=first", "--save=second", "--rename=fc.*=fc.*");
  succeeded(outcome);
  ck_assert_ptr_null(strstr(outcome.err, "opt."));
  ck_assert_double_eq(saved_value("second", "steps"), 3 * 13);
  ck_assert_double_eq(saved_value("second", "opt.step") + saved_value("second", "opt.skipped_steps"), 13);
  ck_assert_double_eq(saved_value("second", "opt.lr"), 0.05);
  ck_assert_double_gt(saved_value("second", "opt.loss_scale"), 512);
}
END_TEST

START_TEST(a_key_cannot_command_the_terminal) {
  save_weights("own", "a", "b", 1);
  MUST_RUN("python3", "-c",
           "import json, struct\n"
           "tensor = lambda at: dict(dtype='F32', shape=[], data_offsets=[at, at + 4])\n"
           "head = json.dumps({'a': tensor(0), 'x\\x1b[2J\\x9b\\n': tensor(4)}).encode()\n"
           "open('run', 'wb').write(struct.pack('<Q', len(head)) + head + bytes(8))");
  expect_contains(CALL("--load=run", "--partial").err, "name no variable: x?[2J???\n");
}
END_TEST

void add_load_tests(TCase *tests) {
  tcase_add_test(tests, loading_is_strict_unless_told_what_to_leave_out);
  tcase_add_test(tests, several_files_and_folders_are_loaded);
  tcase_add_test(tests, fit_starts_a_new_run_from_the_weights);
  tcase_add_test(tests, a_key_cannot_command_the_terminal);
}

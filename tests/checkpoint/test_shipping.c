// An application that lives long, and holds many artifacts.
#include "common.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static void build(const char *artifact, int number) {
  write_file("model.c", "#include <nncc/model.h>\n"
                        "NN_FUNCTION(number) { nn_output(\"number\", nn_full(NUMBER, 1)); }\n");
  MUST_RUN(NNCC, "model.c", arena_format(test_arena(), "-DNUMBER=%d", number), "-o", artifact);
}

static void expect_number(nncc_model *model, float wanted) {
  float number = 0;
  expect_ok(nncc_call(model, "number", 0, NOTHING, OUTPUTS(&number)));
  ck_assert_float_eq(number, wanted);
}

START_TEST(a_rebuilt_file_gives_the_new_code_and_old_instances_keep_theirs) {
  nncc_model *models[3] = {0};
  for (int m = 0; m < COUNT_OF(models); m++) {
    build("model.so", m);
    expect_ok(nncc_open("model.so", NULL, &models[m]));
    if (m == 1)
      MUST_RUN("ln", "model.so", "second.so");
  }
  for (int m = 0; m < COUNT_OF(models); m++) {
    expect_number(open_model("model.so", 0), 2);
    expect_number(models[m], (float)m);
    nncc_close(models[m]);
  }
  build("next.so", 3);
  MUST_RUN("cp", "next.so", "second.so"); // as when the file system gives a closed artifact's inode to a new one
  MUST_RUN("mv", "second.so", "model.so");
  expect_number(open_model("model.so", 0), 3);
}
END_TEST

START_TEST(artifacts_with_one_prefix_keep_apart) {
  build("first.so", 1);
  build("second.so", 2);
  void *linked = dlopen("./first.so", RTLD_NOW | RTLD_GLOBAL); // as if the application had been linked with it
  ck_assert_ptr_nonnull(linked);
  nncc_model *first = open_model("first.so", 0), *second = open_model("second.so", 0);
  expect_number(first, 1);
  expect_number(second, 2);
  nncc_status (*number_of_first)(nncc_model *, float *) = dlsym(linked, "model_number");
  float number = 0;
  expect_ok(number_of_first(first, &number));
  expect_refused(number_of_first(second, &number), NNCC_ERROR_ARGUMENT, "program");
}
END_TEST

static long resident_bytes(void) {
  const char *sizes = MUST_RUN("cat", arena_format(test_arena(), "/proc/%d/statm", getpid()));
  return strtol(sizes + strcspn(sizes, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static int carry_on(const nncc_progress *progress, void *context) {
  (void)progress, (void)context;
  return 0;
}

// Half of them in single calls, and half in runs with a callback. Check would log each assertion.
static void take_steps(nncc_model *model, int count) {
  const nncc_run_options *options = RUN_OPTIONS(.epochs = 10, .batch_size = 2, .shuffle = 1, .callback = carry_on);
  nncc_status status = NNCC_OK;
  float loss = 0;
  for (int step = 0; status == NNCC_OK && step < count / 2; step++) {
    status = nncc_call(model, "train", 2 + step % 3, INPUTS(points, labels), OUTPUTS(&loss));
    if (status == NNCC_OK && step % (options->epochs * POINTS / options->batch_size) == 0)
      status = fit_learner(model, options, NULL);
  }
  expect_ok(status);
}

START_TEST(a_million_steps_leave_resident_memory_flat) {
  nncc_model *model = open_model(compile_learner("x86"), 1);
  expect_ok(nncc_set(model, "opt.lr", &(float){1e-5F}, sizeof(float)));
  take_steps(model, 100000);
  resident_bytes(); // the first reading takes memory of its own
  long before = resident_bytes();
  take_steps(model, 1000000);
  ck_assert_int_lt(resident_bytes() - before, 250000); // a quarter of a byte for each step
}
END_TEST

void add_shipping_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, a_rebuilt_file_gives_the_new_code_and_old_instances_keep_theirs);
  tcase_add_test(tests, artifacts_with_one_prefix_keep_apart);
  tcase_add_test(tests, a_million_steps_leave_resident_memory_flat);
}

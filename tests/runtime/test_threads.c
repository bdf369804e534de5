// The pool, and how many threads it gets.
#include "handmade.h"
#include "platform/linux/cores.h"
#include "platform/threads.h"
#include "support/float_modes.h"

#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 50, CELLS = 24 };

static void increment_cells(const nncc_abi_frame *frame, int64_t part, int64_t parts) {
  for (int64_t cell = part; cell < CELLS; cell += parts)
    ((int32_t *)frame->scratch)[cell]++;
}

// Gives the number of times that a cell was not incremented exactly once by the time `parallel` returned.
static void count_mistakes(const nncc_abi_frame *frame) {
  int32_t *cells = memset(frame->scratch, 0, CELLS * sizeof *cells), mistakes = 0;
  for (int round = 1; round <= ROUNDS; round++) {
    frame->parallel(frame, increment_cells);
    for (int cell = 0; cell < CELLS; cell++)
      mistakes += cells[cell] != round;
  }
  *(int32_t *)frame->arguments[0] = mistakes;
}

static nncc_model *counting_model(int threads) {
  Toy *toy = new_toy(count_mistakes);
  add_output(toy, TENSOR("mistakes", NNCC_I32));
  return create_toy(toy, 0, threads);
}

// Gives the model if all went well.
static void *run_rounds(void *model) {
  const nncc_progress *result = NULL;
  return nncc_fit(model, "f", 400, NOTHING, NULL, &result) == NNCC_OK && result->means[0] == 0 ? model : NULL;
}

static const int thread_counts[] = {1, 2, 3, 17};

START_TEST(every_part_runs_once) {
  nncc_model *model = counting_model(thread_counts[_i]);
  ck_assert_ptr_nonnull(run_rounds(model));
  nncc_close(model);
}
END_TEST

START_TEST(instances_run_at_once) {
  nncc_model *model = counting_model(2), *other = counting_model(2);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, run_rounds, other), 0);
  void *here = run_rounds(model), *there = NULL;
  pthread_join(thread, &there);
  ck_assert(here && there);
  nncc_close(model);
  nncc_close(other);
}
END_TEST

// The child ends here.
static void expect_right_in_both(pid_t child, bool right) {
  if (child == 0)
    _exit(!right);
  int status = -1;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert(right && status == 0);
}

START_TEST(a_forked_child_can_use_and_close_the_instance) {
  nncc_model *model = counting_model(3);
  pid_t child = fork();
  bool right = run_rounds(model);
  nncc_close(model);
  expect_right_in_both(child, right);
}
END_TEST

static atomic_int arrived, in_step_mode, deaf;

static bool blocks_interrupts(void) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  return sigismember(&mask, SIGINT);
}

// No part ends before all have begun, so each has a thread. Workers then dawdle, so that the caller falls asleep.
static void meet(const nncc_abi_frame *frame, int64_t part, int64_t parts) {
  (void)frame;
  for (arrived++; arrived < parts;)
    sched_yield();
  if (part > 0)
    usleep(2000);
  in_step_mode += float_controls() == FLUSHING_MODE;
  deaf += blocks_interrupts();
}

static void hold_meeting(const nncc_abi_frame *frame) { frame->parallel(frame, meet); }

START_TEST(workers_wake_in_the_steps_mode_with_signals_blocked) {
  int threads = thread_counts[_i];
  nncc_model *model = create_toy(new_toy(hold_meeting), 0, threads);
  for (int round = 0; round < 5; round++) {
    arrived = in_step_mode = deaf = 0;
    expect_ok(nncc_call(model, "f", 1, NOTHING, NOTHING));
    ck_assert_int_eq(in_step_mode, threads);
    ck_assert_int_eq(deaf, threads - 1);
    usleep(2000);
  }
  nncc_close(model);
}
END_TEST

static size_t count_threads(void) {
  glob_t found;
  ck_assert_int_eq(glob("/proc/self/task/*", 0, NULL, &found), 0);
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

enum { MANY = 200 };

static void create_many(nncc_model **models, int count, Toy *toy, int threads) {
  for (int k = 0; k < count; k++)
    models[k] = create_toy(toy, 0, threads);
}

static void close_many(nncc_model **models, int count) {
  for (int k = 0; k < count; k++)
    nncc_close(models[k]);
}

START_TEST(instances_share_their_threads) {
  nncc_model *models[MANY];
  size_t before = count_threads(), cores = usable_cores();
  create_many(models, MANY, new_toy(hold_meeting), 3);
  ck_assert_uint_le(count_threads() - before, cores > 3 ? cores - 1 : 2);
  close_many(models, MANY - 1);
  expect_ok(nncc_call(models[MANY - 1], "f", 1, NOTHING, NOTHING));
  ck_assert_int_eq(deaf, 2);
  nncc_close(models[MANY - 1]);
  while (count_threads() > before) // one that has been joined may still be listed for a moment
    sched_yield();
}
END_TEST

static void meet_three(const nncc_abi_frame *frame) { meet(frame, 0, 3); }

START_TEST(a_group_is_spread_over_the_threads) {
  nncc_model *models[3];
  create_many(models, 3, new_toy(meet_three), 3);
  expect_ok(nncc_call_many(models, 3, "f", 1, NOTHING, NOTHING, NULL));
  ck_assert(in_step_mode == 3 && deaf == 2);
  close_many(models, 3);
}
END_TEST

static atomic_bool is_released;

static void hold_part(const nncc_abi_frame *frame, int64_t part, int64_t parts) {
  (void)frame, (void)part, (void)parts;
  for (arrived++; !is_released;)
    usleep(100);
}

static void hold_threads(const nncc_abi_frame *frame) { frame->parallel(frame, hold_part); }

static void *take_step(void *model) { return nncc_call(model, "f", 1, NOTHING, NOTHING) == NNCC_OK ? model : NULL; }

START_TEST(an_instance_does_not_wait_for_workers_that_another_has) {
  int threads = usable_cores() + 1; // so that it takes the whole pool
  nncc_model *holder = create_toy(new_toy(hold_threads), 0, threads), *other = counting_model(2);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, take_step, holder), 0);
  while (arrived < threads)
    usleep(100);
  ck_assert_ptr_nonnull(run_rounds(other));
  is_released = true;
  pthread_join(thread, NULL);
  close_many((nncc_model *[]){holder, other}, 2);
}
END_TEST

// With fewer instances than threads, the spare ones help with the instances' own tasks.
static void *run_groups(void *toy) {
  nncc_model *models[5];
  const nncc_progress *results[5];
  bool right = true;
  for (int k = 0; k < 5; k++)
    right &= nncc_create(&((Toy *)toy)->program, &(nncc_options){.size = sizeof(nncc_options), .threads = 4},
                         &models[k]) == NNCC_OK;
  for (int count = 1; right && count <= 5; count++) {
    right = nncc_fit_many(models, count, "f", 40, NOTHING, NULL, results, NULL) == NNCC_OK;
    for (int k = 0; right && k < count; k++)
      right = results[k]->rows == 40 && results[k]->means[0] == 0;
  }
  close_many(models, 5);
  return right ? toy : NULL;
}

START_TEST(groups_come_and_go_on_several_threads) {
  Toy *toy = new_toy(count_mistakes);
  add_output(toy, TENSOR("mistakes", NNCC_I32));
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, run_groups, toy), 0);
  void *here = run_groups(toy), *there = NULL;
  pthread_join(thread, &there);
  ck_assert(here && there);
}
END_TEST

START_TEST(a_forked_child_gets_workers_for_a_new_instance) {
  nncc_model *inherited = counting_model(3);
  pid_t child = fork();
  nncc_model *model = create_toy(new_toy(hold_meeting), 0, 2);
  bool right = take_step(model) && deaf == 1;
  close_many((nncc_model *[]){inherited, model}, 2);
  expect_right_in_both(child, right);
}
END_TEST

static void *do_no_work(void *argument) { return argument; }

static void *start_while_cancelled(void *thread) {
  pthread_cancel(pthread_self());
  return start_thread(thread, do_no_work, NULL) ? NULL : thread;
}

// The pool's lock is held meanwhile.
START_TEST(starting_a_thread_is_no_cancellation_point) {
  pthread_t starter;
  Thread started;
  void *result = NULL;
  ck_assert_int_eq(pthread_create(&starter, NULL, start_while_cancelled, &started), 0);
  pthread_join(starter, &result);
  ck_assert_ptr_eq(result, &started);
  join_thread(started);
}
END_TEST

static int threads_given(int requested) {
  nncc_model *model = create_toy(new_toy(do_nothing), 0, requested);
  int threads = nncc_info(model)->threads;
  nncc_close(model);
  return threads;
}

START_TEST(the_count_comes_from_the_options_the_environment_or_the_affinity) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
  unsetenv("NNCC_THREADS");
  ck_assert_int_eq(threads_given(0), 1);
  setenv("NNCC_THREADS", "", 1);
  ck_assert_int_eq(threads_given(0), 1);
  setenv("NNCC_THREADS", "5", 1);
  ck_assert_int_eq(threads_given(0), 5);
  ck_assert_int_eq(threads_given(3), 3);
}
END_TEST

START_TEST(a_senseless_count_is_refused) {
  static const char *const texts[] = {"many", "2x", "-1", "1025", "99999999999999999999"};
  const nncc_program *program = &new_toy(do_nothing)->program;
  nncc_model *model = NULL;
  for (int t = 0; t < COUNT_OF(texts); t++) {
    setenv("NNCC_THREADS", texts[t], 1);
    expect_refused(nncc_create(program, NULL, &model), NNCC_ERROR_ARGUMENT, texts[t]);
  }
  nncc_options options = {.size = sizeof options, .threads = -2};
  expect_refused(nncc_create(program, &options, &model), NNCC_ERROR_ARGUMENT, "options.threads is -2");
}
END_TEST

START_TEST(the_tightest_quota_of_a_group_and_its_ancestors_holds) {
  MUST_RUN("mkdir", "-p", "a/b");
  ck_assert_int_eq(quota_in_cores("groups", "mounts"), MAX_THREADS);
  write_file("mounts", "nonsense - \n20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 / . rw - cgroup2 cgroup2 rw\n");
  write_file("groups", "nonsense\n0::/a/b\n");
  write_file("a/b/cpu.max", "max 100000\n");
  ck_assert_int_eq(quota_in_cores("groups", "mounts"), MAX_THREADS);
  write_file("a/cpu.max", "250000 100000\n");
  write_file("cpu.max", "800000 100000\n");
  ck_assert_int_eq(quota_in_cores("groups", "mounts"), 3);
}
END_TEST

// The quota is that of the folder "cpu time/job".
static const struct {
  const char *group, *root, *folder, *controllers;
  int cores;
} first_versions[] = {
    {"cpu,cpuacct:/job", "/", "cpu\\040time", "cpu,cpuacct", 2},
    {"cpuacct,cpu:/job/task", "/", "cpu\\040time", "cpuacct,cpu", 2},
    {"cpuset,cpu,cpuacct:/job", "/", "cpu\\040time", "cpuset,cpuacct,cpu", 2},
    {"cpu:/docker/1", "/docker/1", "cpu\\040time/job", "cpu", 2},
    {"cpu:/docker/1/job", "/docker/1", "cpu\\040time", "cpu", 2},
    {"cpu:/docker/12", "/docker/1", "cpu\\040time/job", "cpu", MAX_THREADS},
    {"cpu:/", "/", "cpu\\040time", "cpu", MAX_THREADS},
    {"cpuset:/job", "/", "cpu\\040time", "cpu", MAX_THREADS},
    {"cpu:/job", "/", "cpu\\040time", "cpuacct", MAX_THREADS},
};

START_TEST(a_quota_of_version_1_is_found_wherever_it_is_mounted) {
  MUST_RUN("mkdir", "-p", "cpu time/job");
  write_file("cpu time/cpu.cfs_period_us", "100000\n");
  write_file("cpu time/cpu.cfs_quota_us", "-1\n");
  write_file("cpu time/job/cpu.cfs_period_us", "100000\n");
  write_file("cpu time/job/cpu.cfs_quota_us", "200000\n");
  write_file("groups", arena_format(test_arena(), "5:memory:/job\n4:%s\n", first_versions[_i].group));
  write_file("mounts",
             arena_format(test_arena(), "31 20 0:27 %s %s rw,nosuid shared:9 - cgroup cgroup rw,%s\n",
                          first_versions[_i].root, first_versions[_i].folder, first_versions[_i].controllers));
  ck_assert_int_eq(quota_in_cores("groups", "mounts"), first_versions[_i].cores);
}
END_TEST

void add_threads_tests(TCase *tests) {
  tcase_add_loop_test(tests, every_part_runs_once, 0, COUNT_OF(thread_counts));
  tcase_add_test(tests, instances_run_at_once);
  tcase_add_test(tests, a_forked_child_can_use_and_close_the_instance);
  tcase_add_loop_test(tests, workers_wake_in_the_steps_mode_with_signals_blocked, 0, COUNT_OF(thread_counts));
  tcase_add_test(tests, instances_share_their_threads);
  tcase_add_test(tests, a_group_is_spread_over_the_threads);
  tcase_add_test(tests, an_instance_does_not_wait_for_workers_that_another_has);
  tcase_add_test(tests, groups_come_and_go_on_several_threads);
  tcase_add_loop_test(tests, a_forked_child_gets_workers_for_a_new_instance, 0, ROUNDS); // it races with their start
  tcase_add_test(tests, starting_a_thread_is_no_cancellation_point);
  tcase_add_test(tests, the_count_comes_from_the_options_the_environment_or_the_affinity);
  tcase_add_test(tests, a_senseless_count_is_refused);
  tcase_add_test(tests, the_tightest_quota_of_a_group_and_its_ancestors_holds);
  tcase_add_loop_test(tests, a_quota_of_version_1_is_found_wherever_it_is_mounted, 0, COUNT_OF(first_versions));
}

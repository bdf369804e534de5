// Saving and loading when things go wrong. The linker sends the runtime's calls through the wrappers here.
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool lacks_unnamed_files;
static int calls_until_failure = INT_MAX, allocations_until_failure = INT_MAX;
size_t allocated_bytes;
void (*after_read)(size_t bytes);
static char events[64]; // the first few: F and D for the fsync of a file and of a folder, and R for a rename

static bool fails(void) {
  if (calls_until_failure-- != 0)
    return false;
  errno = EIO;
  return true;
}

static void note(char event) {
  if (strlen(events) + 1 < sizeof events)
    events[strlen(events)] = event;
}

// NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage): the linker chooses these names
void *__real_calloc(size_t count, size_t bytes);
int __real_openat(int folder, const char *path, int flags, ...);
int __real_fsync(int descriptor);
int __real_renameat(int from_folder, const char *from, int to_folder, const char *to);
ssize_t __real_pread(int descriptor, void *data, size_t bytes, off_t offset);

void *__wrap_calloc(size_t count, size_t bytes) {
  allocated_bytes += count * bytes;
  return allocations_until_failure-- == 0 ? NULL : __real_calloc(count, bytes);
}

int __wrap_openat(int folder, const char *path, int flags, mode_t mode) {
  if (!lacks_unnamed_files || (flags & O_TMPFILE) != O_TMPFILE)
    return __real_openat(folder, path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}

int __wrap_fsync(int descriptor) {
  struct stat status;
  note(fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode) ? 'D' : 'F');
  return fails() ? -1 : __real_fsync(descriptor);
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to) {
  note('R');
  return fails() ? -1 : __real_renameat(from_folder, from, to_folder, to);
}

ssize_t __wrap_pread(int descriptor, void *data, size_t bytes, off_t offset) {
  ssize_t count = fails() ? -1 : __real_pread(descriptor, data, bytes, offset);
  if (after_read && count > 0)
    after_read(count);
  return count;
}
// NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage)

enum { LENGTH = 1 << 15 };

// Puts the number in the seed and in every element.
static nncc_status fill(nncc_model *model, int64_t number) {
  static int64_t values[LENGTH];
  for (int i = 0; i < LENGTH; i++)
    values[i] = number;
  nncc_status status = nncc_reseed(model, number);
  return status == NNCC_OK ? nncc_set(model, "w", values, sizeof values) : status;
}

// An instance that has moved on since it saved the file.
static nncc_model *save_and_move_on(void) {
  nncc_model *model = create_vector(NNCC_I64, LENGTH);
  expect_ok(fill(model, 1));
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(fill(model, 2));
  return model;
}

static void expect_only(Bytes file) {
  ck_assert_str_eq(MUST_RUN("ls", "-A"), FILE_NAME "\n");
  ck_assert(are_same(read_bytes(FILE_NAME), file));
}

static _Noreturn void save_until_killed(nncc_model *model, int64_t number) {
  while (fill(model, ++number) == NNCC_OK && nncc_save(model, FILE_NAME) == NNCC_OK)
    continue;
  _exit(1);
}

START_TEST(a_hundred_kills_lose_no_checkpoint) {
  lacks_unnamed_files = _i;
  nncc_model *model = save_and_move_on();
  unsigned short state[3] = {1, 2, 3};
  int64_t latest = 1;
  for (int kills = 0; kills < 100; kills++) {
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0)
      save_until_killed(model, latest);
    usleep(nrand48(state) % 10000);
    int status = 0;
    ck_assert(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status));

    static int64_t values[LENGTH];
    expect_ok(nncc_load(model, FILE_NAME, 0));
    expect_ok(nncc_get(model, "w", values, sizeof values));
    ck_assert_int_ge(values[0], latest);
    expect_ok(nncc_get(model, "seed", &latest, sizeof latest));
    ck_assert(values[0] == latest && memcmp(values, values + 1, sizeof values - sizeof *values) == 0);
  }
}
END_TEST

static void limit_file_size(rlim_t bytes) {
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  setrlimit(RLIMIT_FSIZE, &limit);
}

START_TEST(a_full_disk_leaves_the_earlier_file_and_no_other) {
  lacks_unnamed_files = _i;
  nncc_model *model = save_and_move_on();
  Bytes earlier = read_bytes(FILE_NAME);
  signal(SIGXFSZ, SIG_IGN);
  const size_t room[] = {0, 20, earlier.count / 2, earlier.count - 1};
  for (int r = 0; r < COUNT_OF(room); r++) {
    limit_file_size(room[r]);
    nncc_status status = nncc_save(model, FILE_NAME);
    limit_file_size(RLIM_INFINITY); // before Check writes to its own file
    expect_refused(status, NNCC_ERROR_FILE, "cannot write " FILE_NAME ": File too large");
    expect_only(earlier);
  }
}
END_TEST

static bool has_unnamed_files(void) {
  int file = open(".", O_TMPFILE | O_WRONLY, 0600);
  return file >= 0 && close(file) == 0;
}

static void die(int signal) {
  (void)signal;
  raise(SIGKILL);
}

START_TEST(a_kill_in_the_middle_of_the_data_leaves_no_litter) {
  nncc_model *model = save_and_move_on();
  Bytes earlier = read_bytes(FILE_NAME);
  pid_t child = fork();
  if (child == 0) {
    signal(SIGXFSZ, die);
    limit_file_size(earlier.count / 2);
    save_until_killed(model, 2);
  }
  int status = 0;
  ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  ck_assert(are_same(read_bytes(FILE_NAME), earlier));
  if (has_unnamed_files())
    expect_only(earlier);
}
END_TEST

START_TEST(the_data_reaches_the_disk_before_the_name_does) {
  lacks_unnamed_files = _i;
  nncc_model *model = save_and_move_on();
  ck_assert_str_eq(events, "FRD");
  Bytes earlier = read_bytes(FILE_NAME);
  for (int call = 0; call < 2; call++) {
    calls_until_failure = call;
    expect_refused(nncc_save(model, FILE_NAME), NNCC_ERROR_FILE, "cannot write " FILE_NAME ": Input/output error");
    expect_only(earlier);
  }
  calls_until_failure = 2;
  expect_refused(nncc_save(model, FILE_NAME), NNCC_ERROR_FILE, "may not outlast a power cut");
  expect_only(snapshot(model));
}
END_TEST

static mode_t mode_of(const char *path) {
  struct stat status;
  ck_assert_int_eq(lstat(path, &status), 0);
  return status.st_mode;
}

START_TEST(permissions_and_links_stay) {
  lacks_unnamed_files = _i;
  umask(027);
  nncc_model *model = create_vector(NNCC_F32, 2);
  ck_assert(mkdir("runs", 0700) == 0 && symlink("runs/next", "latest") == 0 && symlink("7", "runs/next") == 0);
  expect_ok(nncc_save(model, "latest")); // which leads nowhere yet
  ck_assert_uint_eq(mode_of("runs/7"), S_IFREG | 0640);
  ck_assert_int_eq(chmod("runs/7", 0664), 0);
  expect_ok(nncc_reseed(model, 5));
  expect_ok(nncc_save(model, "latest"));
  ck_assert_uint_eq(mode_of("runs/7"), S_IFREG | 0664);
  ck_assert(S_ISLNK(mode_of("latest")) && S_ISLNK(mode_of("runs/next")));
  ck_assert(are_same(read_bytes("runs/7"), snapshot(model)));
}
END_TEST

START_TEST(only_a_regular_file_is_replaced) {
  nncc_model *model = create_vector(NNCC_F32, 2);
  ck_assert(mkfifo("pipe", 0600) == 0 && symlink("loop", "loop") == 0);
  expect_refused(nncc_save(model, "pipe"), NNCC_ERROR_FILE, "cannot write pipe: it is not a regular file");
  expect_refused(nncc_save(model, "."), NNCC_ERROR_FILE, "it is not a regular file");
  expect_refused(nncc_save(model, "loop"), NNCC_ERROR_FILE, "symbolic links");
  expect_refused(nncc_save(model, "absent/run"), NNCC_ERROR_FILE, "cannot write absent/run: No such file");
  expect_refused(nncc_save(model, ""), NNCC_ERROR_FILE, "No such file");
  expect_ok(nncc_save(model, arena_format(test_arena(), "%0*d", NAME_MAX, 0)));
}
END_TEST

START_TEST(a_load_that_fails_at_any_read_or_allocation_changes_nothing) {
  nncc_model *model = save_and_move_on();
  Bytes before = snapshot(model);
  int *countdown = _i ? &allocations_until_failure : &calls_until_failure, failures = 0;
  for (; *countdown = failures, nncc_load(model, FILE_NAME, 0) != NNCC_OK; failures++) {
    expect_contains(nncc_error(), _i ? "out of memory" : "cannot read " FILE_NAME);
    ck_assert(are_same(snapshot(model), before));
  }
  *countdown = INT_MAX;
  ck_assert_int_ge(failures, 4);
  ck_assert(are_same(snapshot(model), read_bytes(FILE_NAME)));
}
END_TEST

START_TEST(a_save_that_fails_at_any_allocation_leaves_the_earlier_file) {
  nncc_model *model = save_and_move_on();
  Bytes earlier = read_bytes(FILE_NAME);
  int failures = 0;
  for (; allocations_until_failure = failures, nncc_save(model, FILE_NAME) != NNCC_OK; failures++) {
    expect_contains(nncc_error(), "out of memory");
    expect_only(earlier);
  }
  allocations_until_failure = INT_MAX;
  ck_assert_int_ge(failures, 3);
}
END_TEST

START_TEST(loading_takes_one_copy_of_the_variables_and_none_of_other_keys) {
  enum { SLACK = 4096 };
  nncc_model *model = save_and_move_on();
  allocated_bytes = 0;
  expect_ok(nncc_load(model, FILE_NAME, 0));
  ck_assert_uint_le(allocated_bytes, LENGTH * sizeof(int64_t) + SLACK);

  Bytes start = make_file("{'other':{'dtype':'U8','shape':[8589934592],'data_offsets':[0,8589934592]}}", "", 0);
  write_bytes("sparse", start);
  ck_assert_int_eq(truncate("sparse", (off_t)start.count + 8589934592), 0);
  allocated_bytes = 0;
  expect_ok(nncc_load_files(model, (const char *[]){FILE_NAME, "sparse"}, 2, LOAD_OPTIONS(.skip = "other"), NULL));
  ck_assert_uint_le(allocated_bytes, LENGTH * sizeof(int64_t) + 2 * SLACK);
}
END_TEST

void add_files_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_loop_test(tests, a_hundred_kills_lose_no_checkpoint, 0, 2);
  tcase_add_loop_test(tests, a_full_disk_leaves_the_earlier_file_and_no_other, 0, 2);
  tcase_add_test(tests, a_kill_in_the_middle_of_the_data_leaves_no_litter);
  tcase_add_loop_test(tests, the_data_reaches_the_disk_before_the_name_does, 0, 2);
  tcase_add_loop_test(tests, permissions_and_links_stay, 0, 2);
  tcase_add_test(tests, only_a_regular_file_is_replaced);
  tcase_add_loop_test(tests, a_load_that_fails_at_any_read_or_allocation_changes_nothing, 0, 2);
  tcase_add_test(tests, a_save_that_fails_at_any_allocation_leaves_the_earlier_file);
  tcase_add_test(tests, loading_takes_one_copy_of_the_variables_and_none_of_other_keys);
}

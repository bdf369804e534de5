#include "fixtures.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void compile_net(const char *functions, const char *flag, int target) {
  write_file("net.c", arena_format(test_arena(), "#include <nncc/model.h>\n%s\n", functions));
  MUST_RUN(NNCC, "net.c", "-o", "net.so", target == SIMULATOR ? "-target=nvptx" : "-target=x86", flag);
  setenv("LD_LIBRARY_PATH", BUILD_DIR "/sim", true);
  setenv("NNCC_THREADS", "1", true);
}

static const char classifier[] =
    "static nn_tensor logits(nn_tensor x) { return nn_linear(\"fc\", x, 2); }\n"
    "static nn_tensor score(void) {\n"
    "  nn_dim rows = nn_batch(8);\n"
    "  nn_tensor x = nn_input(\"x\", NN_F32, rows, 2), y = nn_input(\"y\", NN_I32, rows);\n"
    "  return nn_cross_entropy(logits(nn_add(x, nn_mul(nn_randn(\"noise\", rows, 2), 0.01))), y);\n"
    "}\n"
    "NN_FUNCTION(train_step) {\n"
    "  nn_tensor steps = nn_add(nn_state(\"steps\", nn_zeros()), 1);\n"
    "  nn_assign(\"steps\", steps);\n"
    "  nn_tensor room = nn_sub(nn_state(\"limit\", nn_add(nn_zeros(), 1e9)), steps);\n"
    "  nn_tensor loss = nn_add(score(), nn_sqrt(nn_minimum(room, 0)));\n"
    "  nn_adam(\"opt\", loss, .lr = 0.05);\n"
    "  nn_output(\"loss\", loss);\n"
    "}\n"
    "NN_FUNCTION(eval_step) { nn_output(\"loss\", score()); }\n"
    "NN_FUNCTION(predict) {\n"
    "  nn_tensor z = logits(nn_input(\"x\", NN_F32, nn_batch(8), 2));\n"
    "  nn_output(\"logits\", z);\n"
    "  nn_output(\"label\", nn_argmax(z, .dim = 1));\n"
    "}\n";

void prepare_classifier(const char *flag, int target) {
  const char *table = "a,b,label\n";
  for (int row = 0; row < 100; row++)
    table = arena_format(test_arena(), "%s%.2f,%.2f,%d\n", table, (row < 50 ? -1 : 1) + row * 7 % 10 * 0.05,
                         row * 13 % 20 * 0.1 - 1, row >= 50);
  write_file("points.csv", table);
  compile_net(classifier, flag, target);
}

double number_after(const char *text, const char *label) {
  expect_contains(text, label);
  return strtod(strstr(text, label) + strlen(label), NULL);
}

double saved_value(const char *checkpoint, const char *variable) {
  const char *listing = MUST_RUN(NNCC_RUN, "info", "net.so", "--load", checkpoint);
  const char *start = arena_format(test_arena(), "\n  %s ", variable);
  expect_contains(listing, start);
  return number_after(strstr(listing, start), "= ");
}

static const char *skip(const char *text, char separator, int count) {
  for (; count > 0; count--) {
    text = strchr(text, separator);
    ck_assert_ptr_nonnull(text++);
  }
  return text;
}

double csv_cell(const char *path, int line, int column) {
  return strtod(skip(skip(read_file(path), '\n', line - 1), ',', column - 1), NULL);
}

int count_of(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text += strlen(part))
    count++;
  return count;
}

bool exists(const char *path) { return access(path, F_OK) == 0; }

void expect_same_files(const char *path, const char *other) { MUST_RUN("cmp", path, other); }

void expect_error(Outcome outcome, int status, const char *message) {
  expect_contains(outcome.err, "nncc-run: error: ");
  expect_contains(outcome.err, message);
  ck_assert_int_eq(outcome.status, status);
}

static pid_t start(const char *const *words, int out, int err) {
  pid_t child = fork();
  if (child == 0) {
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    signal(SIGHUP, SIG_DFL); // the tests may be under nohup
    execv(words[0], (char *const *)words);
    _exit(127);
  }
  close(out);
  return child;
}

static Outcome finish(pid_t child, int reader, size_t skipped_bytes) {
  enum { MOST_BYTES = 1 << 20 };
  char *text = arena_allocate(test_arena(), MOST_BYTES + 1);
  for (ssize_t length = 0, more = 1; more > 0; length += more)
    more = read(reader, text + length, MOST_BYTES - length);
  close(reader);
  int status = 0;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_msg(WIFEXITED(status), "killed by signal %d", WTERMSIG(status));
  return (Outcome){WEXITSTATUS(status), text + skipped_bytes, ""};
}

// SIGPIPE is ignored once the handlers are set, and is at its default before.
static bool has_set_handlers(pid_t child) {
  char path[64], line[256];
  snprintf(path, sizeof path, "/proc/%d/status", child);
  FILE *status = fopen(path, "r");
  ck_assert_ptr_nonnull(status);
  bool ignores = false;
  while (fgets(line, sizeof line, status)) {
    ck_assert_msg(!strstr(line, "(zombie)"), "nncc-run has exited: %s", read_file("stderr.txt"));
    if (strncmp(line, "SigIgn:", strlen("SigIgn:")) == 0)
      ignores = strtoull(line + strlen("SigIgn:"), NULL, 16) >> (SIGPIPE - 1) & 1;
  }
  fclose(status);
  return ignores;
}

// The pipe is full from the start, so the first line holds nncc-run up.
HeldRun hold_run(const char *const *words) {
  int ends[2];
  ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
  int capacity = fcntl(ends[1], F_GETPIPE_SZ);
  ck_assert_int_eq(write(ends[1], arena_allocate(test_arena(), capacity), capacity), capacity);
  int err = open("stderr.txt", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  ck_assert_int_ge(err, 0);
  signal(SIGPIPE, SIG_DFL);
  pid_t child = start(words, ends[1], err);
  close(err);
  while (!has_set_handlers(child))
    usleep(1000);
  return (HeldRun){child, ends[0], capacity};
}

Outcome release_run(HeldRun run) {
  Outcome outcome = finish(run.process, run.reader, run.filled_bytes);
  outcome.err = read_file("stderr.txt");
  return outcome;
}

void kill_run(HeldRun run) {
  ck_assert_int_eq(kill(run.process, SIGKILL), 0);
  ck_assert_int_eq(waitpid(run.process, NULL, 0), run.process);
  close(run.reader);
}

Outcome run_with_signals(const char *const *words, const int *signals) {
  HeldRun run = hold_run(words);
  for (; *signals; signals++)
    ck_assert_int_eq(kill(run.process, *signals), 0);
  return release_run(run);
}

Outcome run_on_terminal(const char *const *words, int columns) {
  int screen = -1, terminal = -1;
  ck_assert_int_eq(openpty(&screen, &terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = columns}), 0);
  return finish(start(words, terminal, terminal), screen, 0);
}

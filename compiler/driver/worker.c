#include "driver/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum {
  PHASE_COMPILER,
  PHASE_MODEL,
  PHASE_OVERFLOWED, // the model ran out of stack
  PHASE_FINISHED,   // the exit status is nncc's own
} Phase;

// The worker writes it and the parent reads it. Unlike a pipe, shared memory is nothing that a model might close.
static _Atomic Phase *phase;

static sigset_t held_signals, original_mask;

// In the worker

static pid_t worker_id;
static uintptr_t stack_top;
static struct sigaction usual_fault_action;

// The program is linked so that its own calls of exit come here, and a model's do not: that tells a reported error
// from a model that quits. It also keeps a model's atexit handlers from running where no timeout would stop them.
_Noreturn void finish(int status) __asm__("__wrap_exit");
_Noreturn void finish(int status) {
  fflush(NULL);
  if (getpid() == worker_id)
    *phase = PHASE_FINISHED;
  _exit(status);
}

static void note_overflow(int signal_number, siginfo_t *fault, void *context) {
  enum { PROBE_BYTES = 1 << 16 }; // a frame is probed below the stack pointer
  uintptr_t address = (uintptr_t)fault->si_addr;
#ifdef __aarch64__
  uintptr_t stack_pointer = ((ucontext_t *)context)->uc_mcontext.sp;
#else
  uintptr_t stack_pointer = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
#endif
  if (fault->si_code > 0 && address >= stack_pointer - PROBE_BYTES && address < stack_top)
    *phase = PHASE_OVERFLOWED;
  raise(signal_number);
}

void enter_model(void) {
  static char spare_stack[1 << 16];
  stack_top = (uintptr_t)__builtin_frame_address(0);
  sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  struct sigaction action = {.sa_sigaction = note_overflow, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
  sigaction(SIGSEGV, &action, &usual_fault_action);
  *phase = PHASE_MODEL;
}

void leave_model(void) {
  if (getpid() != worker_id) // a copy that the model forked
    _exit(0);
  fflush(stdout);
  sigaction(SIGSEGV, &usual_fault_action, NULL);
  *phase = PHASE_COMPILER;
}

static void become_worker(void) {
  worker_id = getpid();
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
  signal(SIGTTOU, SIG_IGN); // a group of its own is in the terminal's background
  signal(SIGXFSZ, SIG_IGN); // a write fails instead, with a message
  if (!freopen("/dev/null", "r", stdin))
    close(STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  setvbuf(stdout, NULL, _IONBF, 0); // what a model prints before it crashes is not lost
}

// In the parent

void hold_signals(void) {
  static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  sigemptyset(&held_signals);
  for (int i = 0; i < COUNT_OF(endings); i++) {
    struct sigaction action;
    if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
      sigaddset(&held_signals, endings[i]);
  }
  signal(SIGCHLD, SIG_DFL); // if it were ignored, children would leave no status
  sigaddset(&held_signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &held_signals, &original_mask);
}

_Noreturn void end_by_signal(int signal_number) {
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
  raise(signal_number);
  _exit(128 + signal_number);
}

static const char *explain_signal(Arena *arena, int signal_number) {
  if (*phase == PHASE_OVERFLOWED)
    return "the model overflowed its stack, by endless recursion or by a large local array that could be static";
  const char *culprit = *phase == PHASE_MODEL ? "the model" : "the compiler";
  if (signal_number == SIGKILL)
    return arena_format(arena, "%s was killed, perhaps for lack of memory", culprit);
  return arena_format(arena, "%s%s crashed: %s", *phase == PHASE_MODEL ? "" : "internal error: ", culprit,
                      strsignal(signal_number));
}

static Verdict judge(Arena *arena, int status) {
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE) // as in `nncc -emit asm | head`
    return (Verdict){.signal = SIGPIPE};
  if (WIFSIGNALED(status))
    return (Verdict){.failure = explain_signal(arena, WTERMSIG(status))};
  if (*phase == PHASE_FINISHED)
    return (Verdict){.failure = WEXITSTATUS(status) == 0 ? NULL : ""};
  const char *what = *phase == PHASE_COMPILER ? "internal error: the compiler" : "the model";
  return (Verdict){.failure =
                       arena_format(arena, "%s exited with status %d before it was done", what, WEXITSTATUS(status))};
}

// Counts ticks rather than reading a clock, so that time spent suspended is not held against the model.
static Verdict watch(Arena *arena, pid_t worker, double timeout) {
  enum { TICK_NANOSECONDS = 50000000 };
  const struct timespec tick = {.tv_nsec = TICK_NANOSECONDS};
  int status = 0;
  for (int64_t model_nanoseconds = 0; waitpid(worker, &status, WNOHANG) == 0;) {
    int received = sigtimedwait(&held_signals, NULL, &tick);
    if (received > 0 && received != SIGCHLD)
      return (Verdict){.signal = received};
    if (received < 0 && *phase == PHASE_MODEL)
      model_nanoseconds += tick.tv_nsec;
    if (timeout > 0 && (double)model_nanoseconds > timeout * 1e9)
      return (Verdict){.failure = arena_format(arena,
                                               "the model was still running after %g s; if it is not in an endless "
                                               "loop, allow more with -timeout SECONDS",
                                               timeout)};
  }
  return judge(arena, status);
}

Verdict run_worker(Arena *arena, void (*work)(void *), void *context, double timeout) {
  phase = mmap(NULL, sizeof *phase, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1); // the worker's orphans become ours to wait for
  pid_t worker = phase == MAP_FAILED ? -1 : fork();
  if (worker < 0)
    return (Verdict){.failure = arena_format(arena, "cannot start a process: %s", strerror(errno))};
  if (worker == 0) {
    become_worker();
    work(context);
    finish(0);
  }
  setpgid(worker, worker); // as the worker does, so that neither has to wait for the other
  Verdict verdict = watch(arena, worker, timeout);
  kill(-worker, SIGKILL);
  while (waitpid(-worker, NULL, 0) > 0) {
  }
  return verdict;
}

#include "parallel.h"

#include "common/arithmetic.h"
#include "cpu.h"
#include "platform/clock.h"

// The parts of a kernel

static void run_alone(const nncc_abi_frame *frame, nncc_abi_task *task) { task(frame, 0, 1); }

static void run_together(const nncc_abi_frame *frame, nncc_abi_task *task) {
  Threading *threading = (Threading *)frame;
  threading->has_run_parallel = true;
  if (!threading->alone && threading->team.size == 0)
    form_team(&threading->team, threading->lease.workers, frame);
  run_on_team(&threading->team, frame, task);
}

void connect_frame(Threading *threading) {
  threading->team.lease = &threading->lease;
  threading->frame.parallel = threading->lease.workers == 0 ? run_alone : run_together;
}

void run_tuned(Threading *threading, nncc_abi_entry *entry, ThreadTuner *tuner, double work) {
  threading->alone = tuner->alone;
  uint64_t start = read_ticks();
  entry(&threading->frame);
  record_step_time(tuner, read_ticks() - start, work);
  tuner->is_serial = !threading->has_run_parallel;
  disband_team(&threading->team);
  threading->alone = threading->has_run_parallel = false;
}

// Whole instances, by work stealing. Each thread starts with the same share in every call, whose state its cache may
// hold, and then helps with the shares of the others.

typedef struct {
  nncc_abi_frame frame; // first, and only a handle
  Group *group;
  MemberTask *task;
  const void *context;
  bool fills_threads; // so that none is left for the parts of an instance's kernels
} Spread;

static Threading *threading_at(const Group *group, int64_t place) { return &cpu_of(group->models[place])->threading; }

static void run_member(const Spread *spread, int place) {
  if (!member_of(spread->group, place)->is_active)
    return;
  Threading *threading = threading_at(spread->group, place);
  threading->alone = spread->fills_threads;
  spread->task(spread->group, place, spread->context);
  threading->alone = false;
}

static void run_shares(const nncc_abi_frame *frame, int64_t part, int64_t parts) {
  const Spread *spread = (const Spread *)frame;
  for (int64_t turn = 0; turn < parts; turn++) {
    int64_t share = (part + turn) % parts, count = spread->group->count;
    int64_t first = share * count / parts, end = (share + 1) * count / parts;
    atomic_int *begun = &threading_at(spread->group, first)->instances_begun;
    for (int64_t place = first + atomic_fetch_add(begun, 1); place < end; place = first + atomic_fetch_add(begun, 1))
      run_member(spread, (int)place);
  }
}

void spread_members(Group *group, MemberTask *task, const void *context) {
  Team team = {.lease = &threading_at(group, 0)->lease};
  int active = count_active(group), threads = team.lease->workers + 1;
  Spread spread = {.group = group, .task = task, .context = context, .fills_threads = threads > 1 && active >= threads};
  form_team(&team, MIN(active, threads) - 1, &spread.frame);
  for (int64_t share = 0; share <= team.size; share++)
    atomic_store(&threading_at(group, share * group->count / (team.size + 1))->instances_begun, 0);
  run_on_team(&team, &spread.frame, run_shares);
  disband_team(&team);
}

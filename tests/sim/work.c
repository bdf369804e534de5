#include "sim/work.h"

#include "sim/objects.h"

#include <stdlib.h>
#include <string.h>

typedef struct Work {
  struct Work *earlier;
  struct Work *next_to_run;
  Ticket ticket;
  Context *context;
  Order order;
  bool is_needed, was_polled;
  Operation operation;
} Work;

static Work *latest; // of the work that has not run

Operation clone_operation(const Operation *operation) {
  Operation clone = *operation;
  if (operation->data)
    clone.data = memcpy(zeroed(operation->data_bytes), operation->data, operation->data_bytes);
  return clone;
}

Ticket queue_work(const Operation *operation, Order order) {
  static Ticket last_ticket;
  Work *work = zeroed(sizeof(Work));
  *work = (Work){.earlier = latest,
                 .ticket = ++last_ticket,
                 .context = current_context(),
                 .order = order,
                 .operation = clone_operation(operation)};
  latest = work;
  return work->ticket;
}

static Work *find_pending(Work *from, Ticket ticket) {
  if (ticket == 0)
    return NULL;
  while (from && from->ticket > ticket)
    from = from->earlier;
  return from && from->ticket == ticket ? from : NULL;
}

bool is_pending(Ticket ticket) { return find_pending(latest, ticket) != NULL; }

static void need(Work *from, Ticket ticket) {
  Work *work = find_pending(from, ticket);
  if (work)
    work->is_needed = true;
}

// Takes out the work that a ticket needs, and gives the earliest of it.
static Work *take_needed(Ticket ticket) {
  bool needs_legacy[MAX_DEVICES] = {0}, needs_blocking[MAX_DEVICES] = {0};
  Work *first = NULL;
  need(latest, ticket);
  for (Work **link = &latest, *work; (work = *link);) {
    CUdevice device = work->context->device;
    const Order *order = &work->order;
    if (!work->is_needed && !(order->is_legacy && needs_legacy[device]) &&
        !(order->is_blocking && needs_blocking[device])) {
      link = &work->earlier;
      continue;
    }
    need(work, order->previous);
    need(work, order->awaited);
    needs_legacy[device] |= order->is_blocking;
    needs_blocking[device] |= order->is_legacy;
    *link = work->earlier;
    work->next_to_run = first;
    first = work;
  }
  return first;
}

void finish(Ticket ticket) {
  for (Work *work = take_needed(ticket), *next; work; work = next) {
    next = work->next_to_run;
    if (work->operation.run && !work->context->fault)
      work->context->fault = work->operation.run(&work->operation, work->context);
    free(work->operation.data);
    free(work);
  }
}

static Ticket latest_in(const Context *context) {
  for (const Work *work = latest; work; work = work->earlier)
    if (work->context == context)
      return work->ticket;
  return 0;
}

// Streams that nothing orders run in the order least likely to be hoped for: the one used last goes first.
void finish_all(const Context *context) {
  for (Ticket ticket; (ticket = latest_in(context));)
    finish(ticket);
}

void finish_before_freeing(void) {
  counts.waits += latest_in(current_context()) != 0;
  finish_all(current_context());
}

CUresult poll_work(Ticket ticket) {
  Work *work = find_pending(latest, ticket);
  if (work && !work->was_polled) {
    work->was_polled = true;
    return CUDA_ERROR_NOT_READY;
  }
  finish(ticket);
  return current_context()->fault;
}

CUresult executor_violation(const PtxError *error) {
  CUresult result = error->status == PTX_OUT_OF_BOUNDS ? CUDA_ERROR_ILLEGAL_ADDRESS
                    : error->status == PTX_MISALIGNED  ? CUDA_ERROR_MISALIGNED_ADDRESS
                    : error->status == PTX_RUNAWAY     ? CUDA_ERROR_LAUNCH_TIMEOUT
                                                       : CUDA_ERROR_LAUNCH_FAILED;
  return violation(result, "%s", error->message);
}

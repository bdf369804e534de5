// Work that has been queued. None of it runs until a wait needs it, and then only what that wait needs.
#ifndef NNCC_TESTS_SIM_WORK_H
#define NNCC_TESTS_SIM_WORK_H

#include "sim/driver.h"

typedef enum { PAGEABLE_MEMORY, PINNED_MEMORY, DEVICE_MEMORY } MemoryType;

typedef struct {
  CUdeviceptr address;
  MemoryType type;
} Place;

typedef struct Operation Operation;
struct Operation {
  CUresult (*run)(const Operation *operation, Context *context); // NULL if it only orders other work
  union {
    struct {
      Place to, from;
      size_t bytes;
    } copy;
    struct {
      CUdeviceptr to;
      uint32_t value;
      int width;
      size_t count;
    } fill;
    struct {
      CUfunction function;
      PtxLaunch launch;
    } kernel;
    CUevent event;
    nncc_sim_work *work; // a library's
  };
  // A kernel's arguments, or a pageable source, as they were at the call.
  void *data;
  size_t data_bytes;
};

// The copy has data of its own, for the caller to free.
Operation clone_operation(const Operation *operation);

// Names a piece of work. Later work has a higher ticket, and 0 is none.
typedef int64_t Ticket;

typedef struct {
  Ticket previous; // in its stream
  Ticket awaited;  // an event, or a graph's last launch
  // Work on the legacy stream follows all blocking work of its context, and the reverse.
  bool is_legacy, is_blocking;
} Order;

// Queues a clone of the operation in the current context.
Ticket queue_work(const Operation *operation, Order order);

bool is_pending(Ticket ticket);

// Each runs the work, and all that it follows. A failure becomes the fault of its context, and cancels the rest there.
void finish(Ticket ticket);
void finish_all(const Context *context);
// What a card does before it frees memory or unloads code.
void finish_before_freeing(void);

// "Not ready" the first time, since a card need not be; the second time it finishes the work, so that polling ends.
CUresult poll_work(Ticket ticket);

// Records the executor's error as a violation, and gives what a card would, or would if it noticed.
CUresult executor_violation(const PtxError *error);

#endif

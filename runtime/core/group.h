// A group is the instances of one call on many, such as nncc_call_many. It lasts for that call, and allocates nothing:
// what it knows of each member is kept in the instance.
#ifndef NNCC_RUNTIME_CORE_GROUP_H
#define NNCC_RUNTIME_CORE_GROUP_H

#include "plan.h"
#include "platform/threads.h"

typedef struct {
  bool is_active; // it takes part in what the back end is asked to do next
  nncc_status status;
  const void *const *inputs;
  void *const *outputs; // or NULL
} Member;

typedef struct {
  nncc_model *const *models;
  int count;
  int function;
  Mutex lock;        // for the two below
  int first_failure; // the lowest place that has failed, or `count`
  char message[MAX_MESSAGE_BYTES];
} Group;

// The caller's buffers, as nncc_call_many takes them.
typedef struct {
  const void *const *inputs;
  int input_count;
  void *const *outputs;
  int output_count;
} GroupBuffers;

// Checks what concerns the whole call. Then every member is active, and has its buffers.
nncc_status open_group(Group *group, const char *caller, nncc_model *const *models, int count, const char *function,
                       GroupBuffers buffers);

// Unless the status is NNCC_OK, the member has failed with it and with this thread's message, and is no longer active.
// Different threads may settle different members.
void settle(Group *group, int place, nncc_status status);
void settle_active(Group *group, nncc_status status);

int count_active(const Group *group);

// Each gives the status of the call, and fills in `statuses` unless that is NULL. The first is for a call that was
// refused as a whole.
nncc_status refuse_group(nncc_status status, int count, nncc_status *statuses);
nncc_status close_group(const Group *group, nncc_status *statuses);

#endif

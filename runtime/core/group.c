// Checks a group as a whole, and collects its members' failures into one status and one message.
#include "group.h"

#include "inputs.h"
#include "instance.h"
#include "listing.h"

#include <stdio.h>

static nncc_status check_alike(const char *caller, nncc_model *const *models, int place) {
  const nncc_model *first = models[0], *model = models[place];
  if (!model)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: models[%d] is NULL", caller, place);
  if (model->ranks)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s: models[%d] is one of several ranks, and cannot be in a group", caller,
                place);
  if (model->program->variants != first->program->variants)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: models[%d], of %s, is an instance of another program than models[0], of %s",
                caller, place, model->info.name, first->info.name);
  if (model->info.device != first->info.device)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: models[%d] is on GPU %d, and models[0] is on GPU %d", caller, place,
                model->info.device, first->info.device);
  return NNCC_OK;
}

static nncc_status enrol(const char *caller, nncc_model *const *models, int count) {
  if (count < 1)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: count is %d, and must be at least 1", caller, count);
  for (int place = 0; place < count; place++) {
    TRY(check_alike(caller, models, place));
    models[place]->member = (Member){0};
  }
  for (int place = 0; place < count; place++) {
    if (models[place]->member.is_active)
      return FAIL(NNCC_ERROR_ARGUMENT, "%s: models[%d] is in the list twice", caller, place);
    models[place]->member.is_active = true;
  }
  return NNCC_OK;
}

// The pointers are there once for each instance, unless `given` is the other count that is allowed.
static nncc_status check_counts(const Plan *plan, const char *kind, const void *pointers, int given, int each,
                                int count, int other) {
  if (given != other && given != (int64_t)each * count)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s has %d %s%s, so %s_count must be %d, or %" PRId64 " for %d instances, not %d",
                plan->function->name, each, kind, each == 1 ? "" : "s", kind, other, (int64_t)each * count, count,
                given);
  return check_count(plan, kind, pointers, given, given);
}

// It catches the likely mistake, of giving all the instances the same buffer.
static nncc_status check_own_outputs(const Group *group, const Plan *plan, int place) {
  void *const *outputs = member_of(group, place)->outputs, *const *earlier = member_of(group, place - 1)->outputs;
  for (int o = 0; outputs && o < plan->function->output_count; o++)
    if (outputs[o] && outputs[o] == earlier[o])
      return FAIL(NNCC_ERROR_ARGUMENT, "%s: instances %d and %d have the same buffer for output %s",
                  plan->function->name, place - 1, place,
                  plan->arguments[plan->function->input_count + o].tensor->name);
  return NNCC_OK;
}

static nncc_status deal_buffers(const Group *group, GroupBuffers buffers) {
  const Plan *plan = &group->models[0]->plans[group->function];
  int inputs = plan->function->input_count, outputs = plan->function->output_count;
  TRY(check_counts(plan, "input", buffers.inputs, buffers.input_count, inputs, group->count, inputs));
  TRY(check_counts(plan, "output", buffers.outputs, buffers.output_count, outputs, group->count, 0));
  for (int place = 0; place < group->count; place++) {
    Member *member = member_of(group, place);
    member->inputs = buffers.input_count == inputs ? buffers.inputs : buffers.inputs + (ptrdiff_t)place * inputs;
    member->outputs = buffers.output_count == 0 ? NULL : buffers.outputs + (ptrdiff_t)place * outputs;
    if (place > 0)
      TRY(check_own_outputs(group, plan, place));
  }
  return NNCC_OK;
}

nncc_status open_group(Group *group, const char *caller, nncc_model *const *models, int count, const char *function,
                       GroupBuffers buffers) {
  if (!models || !function)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s: %s is NULL", caller, models ? "function" : "models");
  TRY(enrol(caller, models, count));
  group->models = models;
  group->count = group->first_failure = count;
  group->lock = (Mutex)MUTEX_INIT;
  TRY(find_function(&models[0]->info, function, &group->function));
  return deal_buffers(group, buffers);
}

void settle(Group *group, int place, nncc_status status) {
  if (status == NNCC_OK)
    return;
  member_of(group, place)->status = status;
  member_of(group, place)->is_active = false;
  lock_mutex(&group->lock);
  if (place <= group->first_failure) {
    group->first_failure = place;
    snprintf(group->message, sizeof group->message, "%s", nncc_error());
  }
  unlock_mutex(&group->lock);
}

void settle_active(Group *group, nncc_status status) {
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, status);
}

int count_active(const Group *group) {
  int count = 0;
  FOR_EACH_ACTIVE (place, group)
    count++;
  return count;
}

nncc_status refuse_group(nncc_status status, int count, nncc_status *statuses) {
  for (int place = 0; statuses && place < count; place++)
    statuses[place] = status;
  return status;
}

nncc_status close_group(const Group *group, nncc_status *statuses) {
  int failures = 0;
  for (int place = 0; place < group->count; place++) {
    failures += member_of(group, place)->status != NNCC_OK;
    if (statuses)
      statuses[place] = member_of(group, place)->status;
  }
  if (failures == 0)
    return NNCC_OK;
  return FAIL(member_of(group, group->first_failure)->status, "instance %d: %s; %d of %d instances failed",
              group->first_failure, group->message, failures, group->count);
}

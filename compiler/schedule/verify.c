// The verifier of schedules: the rules that hold after each pass.
#include "graph/loops.h"
#include "schedule/horizontal_fusion.h"
#include "schedule/kernel.h"
#include "schedule/rebinding.h"

#include <search.h>

// The byte after the last one that the access touches.
static int64_t reach(const Kernel *kernel, const Access *access) {
  int64_t last = access->offset + max_of(access->picked.size - 1, 0) * access->stride[PICKED_AXIS];
  last += access->loop ? (access->loop->as.loop.count.size - 1) * access->stride[STEP_AXIS] : 0;
  for (int axis = 0; axis < kernel->axis_count; axis++)
    last += (kernel->axes[axis].size - 1) * access->stride[axis];
  return (last + 1) * type_bytes(access->buffer->type);
}

static const char *check_access(const Schedule *schedule, const Kernel *kernel, const Access *access) {
  for (int axis = 0; axis < PICKED_AXIS; axis++)
    REQUIRE(access->dim[axis] == NONE || (axis < kernel->axis_count && access->dim[axis] < access->buffer->shape.rank));
  REQUIRE(encloses(access->loop, kernel->loop));
  if (schedule->laid_out) {
    REQUIRE(access->offset >= 0 && reach(kernel, access) <= access->buffer->bytes);
    REQUIRE(!has_bit(access->collapsed, access->buffer->minor_dim));
  }
  return NULL;
}

static const char *check_values(const Kernel *kernel) {
  for (int id = 0; id < kernel->values.count; id++) {
    const Value *value = kernel->values.items[id];
    REQUIRE(value->id == id);
    REQUIRE(value->kind != VALUE_REDUCE || value->level < value->from);
    for (int i = 0; i < value->operand_count; i++)
      REQUIRE(value->operands[i]->id < id && kernel->values.items[value->operands[i]->id] == value->operands[i]);
  }
  REQUIRE(kernel->stores.count > 0);
  FOR_EACH (store, kernel->stores)
    REQUIRE(arithmetic_type(store.value->node->type) == arithmetic_type(store.access->buffer->type));
  return NULL;
}

static const char *check_step(const Schedule *schedule, Step step, bool *written) {
  const Kernel *kernel = step.kernel;
  REQUIRE((step.kind == STEP_CALL) == (step.library != NULL));
  const char *problem = check_values(kernel);
  FOR_EACH (access, kernel->reads) {
    const Buffer *buffer = actual_buffer(kernel, access->buffer);
    REQUIRE(buffer->bytes == access->buffer->bytes && (buffer->space != SPACE_SCRATCH || written[buffer->id]));
    problem = problem ? problem : check_access(schedule, kernel, access);
  }
  FOR_EACH (access, kernel->writes) {
    const Buffer *buffer = actual_buffer(kernel, access->buffer);
    REQUIRE(buffer->bytes == access->buffer->bytes && !(is_repeat(step) && buffer->space == SPACE_STATE));
    REQUIRE(!written[buffer->id] || buffer->written_in_parts || buffer->space == SPACE_STATE || kernel->loop ||
            (is_repeat(step) && buffer->space == SPACE_ARGUMENT));
    written[buffer->id] = true;
    problem = problem ? problem : check_access(schedule, kernel, access);
  }
  return problem;
}

// Buffers that overlap count as equal, so a search tree finds them.
static int compare_places(const void *left, const void *right) {
  const Buffer *a = left, *b = right;
  return a->offset + a->bytes <= b->offset ? -1 : b->offset + b->bytes <= a->offset;
}

typedef struct {
  Arena *arena;
  void *tree;
  BufferList *ending; // by their last step
} Alive;

static const char *check_new_buffer(const Routine *routine, Buffer *buffer, Alive *alive) {
  REQUIRE(buffer->offset % BUFFER_ALIGNMENT == 0 && buffer->offset + buffer->bytes <= routine->scratch_bytes);
  REQUIRE(buffer->first_step <= buffer->last_step && buffer->last_step < routine->steps.count);
  Buffer *const *in_its_place = (Buffer **)tsearch(buffer, &alive->tree, compare_places);
  REQUIRE(in_its_place && *in_its_place == buffer);
  PUSH(alive->arena, alive->ending[buffer->last_step], buffer);
  return NULL;
}

// Follows the buffers that are alive from one horizontal group to the next.
static const char *check_memory(Arena *arena, const Routine *routine) {
  Alive alive = {.arena = arena, .ending = NEW_ARRAY(arena, BufferList, routine->steps.count)};
  const char *problem = NULL;
  FOR_EACH_HORIZONTAL_GROUP (group, routine) {
    FOR_EACH (step, group) {
      FOR_EACH (access, *step_reads(step))
        REQUIRE(access->buffer->space != SPACE_SCRATCH || access->buffer->last_step >= group.first);
      FOR_EACH (access, *step_writes(step))
        if (!problem && access->buffer->space == SPACE_SCRATCH && access->buffer->first_step == group.first)
          problem = check_new_buffer(routine, access->buffer, &alive);
    }
    for (int k = group.first; k < group.first + group.count; k++)
      FOR_EACH (buffer, alive.ending[k])
        tdelete(buffer, &alive.tree, compare_places);
  }
  return problem;
}

void verify_schedule(const Schedule *schedule, const char *pass) {
  bool *written = NEW_ARRAY(schedule->arena, bool, schedule->buffers.count);
  FOR_EACH (routine, schedule->routines) {
    for (int k = 0; k < routine->steps.count; k++) {
      const char *problem = check_step(schedule, routine->steps.items[k], written);
      if (problem)
        internal_error("after %s: %s, kernel %d: %s", pass, routine->graph->name, k, problem);
    }
    const char *problem = schedule->planned ? check_memory(schedule->arena, routine) : NULL;
    if (problem)
      internal_error("after %s: the scratch of %s: %s", pass, routine->graph->name, problem);
  }
}

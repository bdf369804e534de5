#include "schedule/dataflow.h"

#include "schedule/step_loops.h"

enum {
  MAX_LAST_ASSIGNED_ELEMENTS = 1 << 14,
  STEP_CYCLES = 50, // however little it does
  // A buffer is small if it is this many times smaller than the largest, and than all of them together.
  LARGEST_OVER_SMALL = 64,
  TOTAL_OVER_SMALL = 1 << 15,
};

bool is_assigned_last(const Variable *variable) {
  return (variable->role == ROLE_STATE || variable->role == ROLE_RANDOM) &&
         element_count(&variable->shape) <= MAX_LAST_ASSIGNED_ELEMENTS;
}

typedef struct {
  Arena *arena;
  const Schedule *schedule;
  Dataflow *flow;
  Times *writes, *reads; // by the buffer's id
} Analysis;

// Tasks

static bool can_run_last(const Schedule *schedule, Step step, const bool *is_used_later, const bool *is_written_later) {
  FOR_EACH (access, *step_reads(step))
    if (is_written_later[access->buffer->id])
      return false;
  FOR_EACH (access, *step_writes(step))
    if (access->buffer->space != SPACE_STATE || is_used_later[access->buffer->id] ||
        !is_assigned_last(schedule->program->variables.items[access->buffer->variable]))
      return false;
  return true;
}

static void add_task(const Analysis *a, const Routine *routine, Task task) {
  PUSH(a->arena, a->flow->tasks, (Task){.first = a->flow->steps.count, .count = task.count});
  for (int k = task.first; k < task.first + task.count; k++)
    PUSH(a->arena, a->flow->steps, routine->steps.items[k]);
}

static void list_tasks(const Analysis *a, const Routine *routine) {
  LIST(Task) tasks = {0};
  FOR_EACH_SPAN (span, &routine->steps, 0, NULL)
    PUSH(a->arena, tasks, (Task){.first = span.first, .count = span.end - span.first});
  bool *runs_last = NEW_ARRAY(a->arena, bool, tasks.count);
  bool *is_used_later = NEW_ARRAY(a->arena, bool, a->schedule->buffers.count);
  bool *is_written_later = NEW_ARRAY(a->arena, bool, a->schedule->buffers.count);
  for (int t = tasks.count - 1; t >= 0; t--) {
    const Step *steps = routine->steps.items + tasks.items[t].first;
    runs_last[t] = tasks.items[t].count == 1 && can_run_last(a->schedule, *steps, is_used_later, is_written_later);
    for (int k = 0; !runs_last[t] && k < tasks.items[t].count; k++) {
      FOR_EACH (access, *step_reads(steps[k]))
        is_used_later[access->buffer->id] = true;
      FOR_EACH (access, *step_writes(steps[k]))
        is_used_later[access->buffer->id] = is_written_later[access->buffer->id] = true;
    }
  }
  for (int is_last = 0; is_last <= 1; is_last++)
    for (int t = 0; t < tasks.count; t++)
      if (runs_last[t] == is_last)
        add_task(a, routine, tasks.items[t]);
}

// Buffers

static int last_of(const Times *times) { return times->count ? times->items[times->count - 1] : NONE; }

static void add_time(Arena *arena, Times *times, int time) {
  if (last_of(times) != time)
    PUSH(arena, *times, time);
}

static void add_activation(Arena *arena, ActivationList *list, Activation *activation) {
  FOR_EACH (other, *list)
    if (other == activation)
      return;
  PUSH(arena, *list, activation);
}

static void list_activations(const Analysis *a, const Routine *routine) {
  int64_t largest = 0, total = 0;
  FOR_EACH (buffer, routine->scratch) {
    largest = max_of(largest, buffer->bytes);
    total += buffer->bytes;
  }
  int64_t small = min_of(largest / LARGEST_OVER_SMALL, total / TOTAL_OVER_SMALL);
  FOR_EACH (buffer, routine->scratch)
    if (buffer->bytes > max_of(small, sizeof(int64_t))) {
      Activation activation = {.id = a->flow->activations.count, .buffer = buffer};
      a->flow->by_buffer[buffer->id] = arena_copy(a->arena, &activation, sizeof(activation));
      PUSH(a->arena, a->flow->activations, a->flow->by_buffer[buffer->id]);
    }
}

static void note_accesses(const Analysis *a, const AccessList *accesses, int time, Times *times, ActivationList *list) {
  FOR_EACH (access, *accesses) {
    add_time(a->arena, &times[access->buffer->id], time);
    Activation *activation = a->flow->by_buffer[access->buffer->id];
    if (activation) {
      add_time(a->arena, &activation->uses, time);
      add_activation(a->arena, list, activation);
    }
  }
}

static void find_uses(const Analysis *a) {
  for (int time = 0; time < a->flow->tasks.count; time++) {
    Task *task = &a->flow->tasks.items[time];
    for (int k = task->first; k < task->first + task->count; k++) {
      note_accesses(a, step_reads(a->flow->steps.items[k]), time, a->reads, &task->reads);
      note_accesses(a, step_writes(a->flow->steps.items[k]), time, a->writes, &task->writes);
    }
  }
}

static void count_small_bytes(const Analysis *a, const Routine *routine) {
  int64_t *change = NEW_ARRAY(a->arena, int64_t, a->flow->tasks.count + 1), live = 0;
  FOR_EACH (buffer, routine->scratch) {
    const Times *writes = &a->writes[buffer->id];
    if (!a->flow->by_buffer[buffer->id] && writes->count) {
      change[writes->items[0]] += footprint(buffer);
      change[max_of(last_of(writes), last_of(&a->reads[buffer->id])) + 1] -= footprint(buffer);
    }
  }
  for (int time = 0; time < a->flow->tasks.count; time++)
    a->flow->tasks.items[time].small_bytes = live += change[time];
}

// Producers

static int find_root(int *parents, int time) {
  while (parents[time] != time)
    time = parents[time] = parents[parents[time]];
  return time;
}

static void list_producers(const Analysis *a, const Routine *routine) {
  Task *tasks = a->flow->tasks.items;
  int count = a->flow->tasks.count, *parents = NEW_ARRAY(a->arena, int, count);
  for (int time = 0; time < count; time++)
    parents[time] = time;
  FOR_EACH (buffer, routine->scratch)
    FOR_EACH (time, a->writes[buffer->id])
      parents[find_root(parents, time)] = find_root(parents, a->writes[buffer->id].items[0]);
  for (int time = 0; time < count; time++) {
    Task *root = &tasks[find_root(parents, time)];
    if (!root->producer) {
      root->producer = NEW(a->arena, Producer);
      *root->producer = (Producer){.id = a->flow->producers.count, .expires = count};
      PUSH(a->arena, a->flow->producers, root->producer);
    }
    Producer *producer = tasks[time].producer = root->producer;
    PUSH(a->arena, producer->tasks, time);
    FOR_EACH (output, tasks[time].writes)
      if (!output->producer) {
        output->producer = producer;
        PUSH(a->arena, producer->outputs, output);
      }
  }
}

static void connect_inputs(const Analysis *a, const Task *task) {
  FOR_EACH (input, task->reads) {
    int known = task->producer->inputs.count;
    if (input->producer != task->producer)
      add_activation(a->arena, &task->producer->inputs, input);
    if (task->producer->inputs.count > known)
      PUSH(a->arena, input->readers, task->producer);
  }
}

static void expire_at(Producer *producer, int time) { producer->expires = (int)min_of(producer->expires, time); }

// A step may be repeated until something that it reads is written again, as when a weight is updated in place. One that
// updates a variable, or exchanges with other ranks, never may. Nor may a producer whose output another has read before
// all of it was written.
static void limit_repeats(const Analysis *a, int time, Step step) {
  const Task *tasks = a->flow->tasks.items;
  Producer *producer = tasks[time].producer;
  FOR_EACH (access, *step_reads(step)) {
    bool is_scratch = access->buffer->space == SPACE_SCRATCH;
    FOR_EACH (written, a->writes[access->buffer->id]) {
      Producer *writer = tasks[written].producer;
      if (writer == producer && !is_scratch)
        expire_at(producer, NONE);
      if (writer != producer && written > time)
        expire_at(producer, written);
      if (writer != producer && is_scratch && last_of(&writer->tasks) > time)
        expire_at(writer, NONE);
    }
  }
  FOR_EACH (access, *step_writes(step))
    if (access->buffer->space == SPACE_STATE || step.kernel->form == FORM_EXCHANGE ||
        (access->buffer->space == SPACE_ARGUMENT && a->writes[access->buffer->id].count > 1))
      expire_at(producer, NONE);
}

static void find_overwrites(const Analysis *a, Producer *producer, const Kernel *kernel) {
  FOR_EACH (store, kernel->stores)
    FOR_EACH (read, kernel->reads) {
      Overwrite pair = {a->flow->by_buffer[read->buffer->id], a->flow->by_buffer[store.access->buffer->id]};
      if (pair.input && pair.output && pair.input != pair.output && can_overwrite(kernel, read, store))
        PUSH(a->arena, producer->overwrites, pair);
    }
}

static void describe_task(const Analysis *a, int time) {
  const Task *task = &a->flow->tasks.items[time];
  const Step *steps = a->flow->steps.items + task->first;
  connect_inputs(a, task);
  for (int k = 0; k < task->count; k++) {
    double cost = (STEP_CYCLES + steps[k].kernel->plan.cost) * count_runs(steps[k].kernel);
    task->producer->cost += cost;
    a->flow->cost += cost;
    limit_repeats(a, time, steps[k]);
  }
  if (task->count == 1 && task->producer->tasks.count == 1)
    find_overwrites(a, task->producer, steps->kernel);
}

Dataflow *analyze_dataflow(Arena *arena, const Schedule *schedule, const Routine *routine) {
  int buffers = schedule->buffers.count;
  Analysis a = {arena, schedule, NEW(arena, Dataflow), NEW_ARRAY(arena, Times, buffers),
                NEW_ARRAY(arena, Times, buffers)};
  a.flow->by_buffer = NEW_ARRAY(arena, Activation *, buffers);
  list_tasks(&a, routine);
  list_activations(&a, routine);
  find_uses(&a);
  count_small_bytes(&a, routine);
  list_producers(&a, routine);
  for (int time = 0; time < a.flow->tasks.count; time++)
    describe_task(&a, time);
  return a.flow;
}

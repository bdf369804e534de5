#include "dsl/rehearsal.h"

#include <string.h>

// Where in a run something was given.
typedef struct {
  int call, tensors; // so far, in the run and in that call
} Moment;

// The first run also defines variables, so it may have more than the second.
struct Rehearsal {
  Rehearsal *outer;
  Source loop;
  int first_node;
  bool is_over;
  Moment now;
  Map seen; // a moment, and then the bytes
};

void begin_rehearsal(void) {
  Rehearsal *rehearsal = NEW(recorder.arena, Rehearsal);
  *rehearsal = (Rehearsal){recorder.function.rehearsal, recorder.call, .first_node = current_graph()->nodes.count};
  recorder.function.rehearsal = rehearsal;
}

void begin_second_run(void) {
  recorder.function.rehearsal->is_over = true;
  recorder.function.rehearsal->now = (Moment){0};
}

void end_second_run(void) { recorder.function.rehearsal = recorder.function.rehearsal->outer; }

static void compare_runs(Rehearsal *rehearsal, const void *bytes, size_t count) {
  size_t size = sizeof(Moment) + count;
  char *key = arena_allocate(recorder.arena, size);
  memcpy(key, &rehearsal->now, sizeof(Moment));
  memcpy(key + sizeof(Moment), bytes, count);
  if (!rehearsal->is_over)
    map_number(recorder.arena, &rehearsal->seen, key, size);
  else if (map_find(&rehearsal->seen, key, size) == ABSENT)
    REJECT("the body of the loop at %s changes a C variable, so this call is not the same in every iteration; to carry "
           "a tensor, list its address there, and compute numbers from the index",
           text_of_source(rehearsal->loop));
}

void rehearse_call(void) {
  for (Rehearsal *rehearsal = recorder.function.rehearsal; rehearsal; rehearsal = rehearsal->outer) {
    rehearsal->now = (Moment){.call = rehearsal->now.call + 1};
    compare_runs(rehearsal, &recorder.call.line, sizeof(recorder.call.line));
    compare_runs(rehearsal, recorder.call.call, strlen(recorder.call.call));
  }
}

// Each run makes its own tensors, so only those from outside can be told apart.
void rehearse_tensor(const Node *x) {
  for (Rehearsal *rehearsal = recorder.function.rehearsal; rehearsal; rehearsal = rehearsal->outer) {
    int id = x->id < rehearsal->first_node ? x->id : NONE;
    rehearsal->now.tensors++;
    compare_runs(rehearsal, &id, sizeof(id));
  }
}

void rehearse_bytes(const void *bytes, size_t count) {
  for (Rehearsal *rehearsal = recorder.function.rehearsal; rehearsal; rehearsal = rehearsal->outer)
    compare_runs(rehearsal, bytes, count);
}

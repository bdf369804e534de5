#include "dsl/layers/statistics.h"

#include "dsl/compose.h"
#include "dsl/variables.h"

static Node *updated(const StatisticUpdate *update) {
  Node *after = add(scale(update->before, update->keep), update->term);
  return update->counts ? choose(update->counts, after, update->before) : after;
}

static int update_that_gave(const Node *value) {
  for (int i = recorder.function.statistics.count - 1; value && i >= 0; i--)
    if (recorder.function.statistics.items[i].after == value)
      return i;
  return NONE;
}

void update_statistic(StatisticUpdate update) {
  update.previous = update_that_gave(update.slot->assigned);
  update.before = read_slot(update.slot);
  update.after = updated(&update);
  assign_slot(update.slot, update.after);
  update.slot->is_tracked = true;
  PUSH(recorder.arena, recorder.function.statistics, update);
}

// By node id, up to the loss's. What went into a variable is no part of what reads it.
static const bool *find_nodes_behind(Arena *arena, const Node *loss) {
  bool *is_behind = NEW_ARRAY(arena, bool, loss->id + 1);
  is_behind[loss->id] = true;
  for (int id = loss->id; id >= 0; id--) {
    const Node *node = current_graph()->nodes.items[id];
    for (int i = 0; is_behind[id] && !note_of(node)->read_of && i < node->operand_count; i++)
      is_behind[node->operands[i]->id] = true;
  }
  return is_behind;
}

// Every update is made again, since each may start from an earlier one's result.
void keep_statistics_if(Node *is_good, const Node *loss) {
  StatisticUpdate *updates = recorder.function.statistics.items;
  if (!updates)
    return;
  Arena *arena = arena_create();
  const bool *is_behind = find_nodes_behind(arena, loss);
  for (int i = 0; i < recorder.function.statistics.count; i++) {
    StatisticUpdate *update = &updates[i];
    if (update->batch->id <= loss->id && is_behind[update->batch->id])
      update->counts = update->counts ? both(update->counts, is_good) : is_good;
    if (update->previous != NONE)
      update->before = updates[update->previous].after;
    bool is_latest = update->slot->assigned == update->after;
    update->after = updated(update);
    if (is_latest)
      assign_slot(update->slot, update->after);
  }
  arena_destroy(arena);
}

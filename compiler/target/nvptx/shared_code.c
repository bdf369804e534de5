// Deduplication of launches. Those that differ only in their bundles' words have one kernel, and read the words from a
// table, at the place that their argument gives. A large product is not written again for each set of neighbours:
//
//   before:  kernel 1 { product; a }   kernel 2 { product; b }
//   after:   kernel { product; a; b }, whose table gives b no blocks in the first launch, and a none in the second
#include "target/nvptx/shared_code.h"

static int find_bundle(BundleList bundles, int code) {
  for (int i = 0; i < bundles.count; i++)
    if (bundles.items[i].code == code)
      return i;
  return NONE;
}

// Its slowest kernel has much code, and runs long enough to hide one more load from the table.
static bool may_mix(const LaunchWork *work) {
  const Mapping *slowest = mapping_of(work->bundles.items[0].kernel);
  return !work->tail.count && (slowest->depth || slowest->attention);
}

// Launches mix only if they need the same registers and shared memory, so that none has fewer blocks at once for it.
static SharedCode **find_place(Module *module, const Routine *routine, const LaunchWork *work) {
  Arena *arena = module->ir->arena;
  LIST(int64_t) key = {0};
  PUSH(arena, key, is_function(module->schedule, routine));
  PUSH(arena, key, may_mix(work) ? NONE : work->bundles.count);
  if (may_mix(work)) {
    PUSH(arena, key, work->bundles.items[0].code);
    PUSH(arena, key, count_blocks_at_once(work));
    PUSH(arena, key, most_workspace_bytes(work->bundles));
  } else {
    FOR_EACH (bundle, work->bundles) {
      PUSH(arena, key, bundle.code);
      PUSH(arena, key, bundle.count);
    }
    FOR_EACH (bundle, work->tail)
      PUSH(arena, key, bundle.code);
  }
  int place = map_number(arena, &module->launch_codes, key.items, (size_t)key.count * sizeof(int64_t));
  if (place == module->shared_codes.count)
    PUSH(arena, module->shared_codes, NEW(arena, SharedCode));
  return &module->shared_codes.items[place];
}

static int count_new_bundles(const SharedCode *code, const LaunchWork *work) {
  int count = 0;
  FOR_EACH (bundle, work->bundles)
    count += find_bundle(code->bundles, bundle.code) == NONE;
  return count;
}

static bool has_same_bundles(BundleList a, BundleList b) {
  for (int i = 0; a.count == b.count && i < a.count; i++)
    if (a.items[i].code != b.items[i].code || a.items[i].count != b.items[i].count)
      return false;
  return a.count == b.count;
}

void share_code(Module *module, const Routine *routine, LaunchWork *work, bool deduplicates) {
  Arena *arena = module->ir->arena;
  SharedCode *code = NULL;
  if (deduplicates && !work->starts && !work->call && work->finish == FINISH_LATER) {
    SharedCode **place = find_place(module, routine, work);
    if ((*place)->bundles.count + count_new_bundles(*place, work) > MAX_BUNDLES)
      *place = NEW(arena, SharedCode);
    code = *place;
  } else {
    code = NEW(arena, SharedCode);
  }
  bool is_first = code->launches.count == 0;
  code->is_mixed |= !is_first && !has_same_bundles(code->bundles, work->bundles);
  FOR_EACH (bundle, work->bundles)
    if (is_first || find_bundle(code->bundles, bundle.code) == NONE)
      PUSH(arena, code->bundles, bundle);
  PUSH(arena, code->launches, work);
  work->code = code;
}

static void add_words(Arena *arena, ValueList *words, BundleList bundles) {
  FOR_EACH (bundle, bundles)
    FOR_EACH (word, bundle.words)
      PUSH(arena, *words, word);
}

static void add_slots(Ir *ir, ValueList *words, const SharedCode *code, const LaunchWork *work) {
  FOR_EACH (slot, code->bundles) {
    int place = find_bundle(work->bundles, slot.code), first = SLOT_WORDS * code->bundles.count;
    for (int i = 0; i < place; i++)
      first += work->bundles.items[i].words.count;
    PUSH(ir->arena, *words, ir_i64(ir, place == NONE ? 0 : count_bundle_blocks(&work->bundles.items[place])));
    PUSH(ir->arena, *words, ir_i64(ir, first));
  }
}

ValueList list_words(Ir *ir, const SharedCode *code) {
  ValueList words = {0};
  FOR_EACH (work, code->launches) {
    work->first_word = words.count;
    if (code->is_mixed)
      add_slots(ir, &words, code, work);
    add_words(ir->arena, &words, work->bundles);
    add_words(ir->arena, &words, work->tail);
  }
  return words;
}

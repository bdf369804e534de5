#include "dsl/precision.h"

#include "dsl/compose.h"

#include <float.h>
#include <string.h>

// A custom gradient works on unscaled values, which 16 bits may not hold.
static const Region *current_region(void) {
  static const Region plain = {.type = TYPE_F32};
  int count = recorder.function.regions.count;
  return count && !recorder.function.callback_depth ? &recorder.function.regions.items[count - 1] : &plain;
}

Node *as_factor(Node *x) { return cast(x, current_region()->type); }
Node *as_activation(Node *x) { return to_float(as_factor(x)); }

static Type float_type_of(nn_type given, const char *what) {
  Type type = type_of(given);
  if (!is_float(type))
    REJECT("%s must be NN_F16, NN_BF16 or NN_F32, but is %s", what, type_name(type));
  return type;
}

// The step does its sums in f32, so that is where the numbers must make sense.
static void check_scaling(const Scaling *scaling) {
  if (!(scaling->growth > 1 && scaling->growth <= FLT_MAX))
    REJECT(".growth_factor must be finite and above 1, but is %g", scaling->growth);
  if (!(scaling->backoff >= FLT_MIN && scaling->backoff < 1))
    REJECT(".backoff_factor must be above 0 and below 1, but is %g", scaling->backoff);
  if (scaling->interval < 1)
    REJECT(".growth_interval must be at least 1, but is %" PRId64, scaling->interval);
  check_between(scaling->least, 1e-30F, 1e30F, ".min_scale");
  check_between(scaling->most, 1e-30F, 1e30F, ".max_scale");
  if (scaling->least > scaling->most)
    REJECT(".min_scale is %g, which is above the .max_scale of %g", scaling->least, scaling->most);
  if (!(scaling->initial >= scaling->least && scaling->initial <= scaling->most))
    REJECT(".init_scale is %g, but must be from the .min_scale of %g to the .max_scale of %g", scaling->initial,
           scaling->least, scaling->most);
}

// bf16 has the range of f32, and needs no scaling unless it is asked for.
static void begin_region(Type type, nn_precision_options_ options) {
  double usual_scale = type == TYPE_F16 ? 65536 : 1;
  Region region = {
      .type = type,
      .first_node = current_graph()->nodes.count,
      .scaling = {.initial = (float)(options.init_scale == (double)NN_ABSENT_ ? usual_scale : options.init_scale),
                  .least = (float)options.min_scale,
                  .most = (float)options.max_scale,
                  .growth = (float)options.growth_factor,
                  .backoff = (float)options.backoff_factor,
                  .interval = options.growth_interval,
                  .dynamic = options.dynamic == NN_ABSENT_ ? type == TYPE_F16 : options.dynamic != 0},
      .gradient_type = float_type_of(options.grad_dtype, ".grad_dtype"),
      .counts_underflows = options.count_underflows};
  check_scaling(&region.scaling);
  spend(1);
  PUSH(recorder.arena, recorder.function.regions, region);
}

void begin_default_region(void) {
  FOR_EACH (name, recorder.with_own_precision)
    if (strcmp(name, current_graph()->name) == 0)
      return;
  recorder.function.has_default_region = is_half(recorder.precision);
  if (recorder.function.has_default_region)
    begin_region(recorder.precision, (nn_precision_options_){NN_PRECISION_DEFAULTS_});
}

static bool has_computed_anything(void) {
  FOR_EACH (node, current_graph()->nodes)
    if (node->operand_count)
      return true;
  return false;
}

void nn_mixed_precision_(nn_site_ site, nn_type type, nn_precision_options_ options) {
  begin_call(site);
  if (recorder.function.callback_depth)
    REJECT("the callback of a custom gradient is always in f32");
  if (recorder.function.has_default_region && has_computed_anything())
    PUSH(recorder.arena, recorder.set_precision_too_late, current_graph()->name);
  recorder.function.has_default_region = false;
  begin_region(float_type_of(type, "the precision"), options);
}

void recorder_set_precision(Type precision, bool allows_tf32, const NameList *exempt) {
  recorder.allows_tf32 = allows_tf32;
  recorder.precision = precision;
  recorder.with_own_precision = *exempt;
}

NameList recorder_set_precision_too_late(void) { return recorder.set_precision_too_late; }

// What an earlier optimizer did to a variable is no part of it.
const Region *last_region_behind(const Node *node) {
  int region = recorder.function.regions.count - 1;
  if (region == NONE)
    return NULL;
  const Region *regions = recorder.function.regions.items, *found = NULL;
  Arena *arena = arena_create();
  bool *is_behind = NEW_ARRAY(arena, bool, node->id + 1);
  is_behind[node->id] = true;
  for (int id = node->id; id >= regions[0].first_node && !found; id--) {
    const Node *earlier = current_graph()->nodes.items[id];
    while (regions[region].first_node > id)
      region--;
    for (int i = 0; is_behind[id] && !note_of(earlier)->read_of && i < earlier->operand_count; i++) {
      is_behind[earlier->operands[i]->id] = true;
      found = is_half(regions[region].type) ? &regions[region] : NULL;
    }
  }
  arena_destroy(arena);
  return found;
}

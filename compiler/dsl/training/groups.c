#include "dsl/training/groups.h"

#include "dsl/compose.h"
#include "dsl/faults.h"
#include "dsl/text.h"

#include <string.h>

// Declaring

static bool is_member(const DeclaredGroup *group, const Variable *variable) {
  return variable->role == ROLE_PARAMETER && glob_matches(group->glob, variable->name);
}

static DeclaredGroup *find_group(const char *optimizer, const char *name) {
  FOR_EACH (group, recorder.groups)
    if (strcmp(group->optimizer, optimizer) == 0 && strcmp(group->name, name) == 0)
      return group;
  return NULL;
}

// Each function has tensors of its own, and any two have the same mark.
static bool same_options(const GroupOptions *a, const GroupOptions *b) {
#define SAME(option) (a->option == b->option)
  return SAME(lr.nn_number_) && SAME(lr_scale.nn_number_) && SAME(weight_decay.nn_number_) &&
         SAME(momentum.nn_number_) && SAME(beta1.nn_number_) && SAME(beta2.nn_number_) && SAME(alpha.nn_number_) &&
         SAME(eps) && SAME(dampening) && SAME(nesterov) && SAME(amsgrad) && SAME(centered) && SAME(maximize);
#undef SAME
}

static DeclaredGroup *add_group(const char *optimizer, const char *name, const char *glob) {
  const Slot *steps = find_slot(member_name(optimizer, "step"));
  if (steps && steps->optimizer)
    REJECT("the optimizer \"%s\" has already taken a step without the group \"%s\", at %s; declare groups first",
           optimizer, name, text_of_source(steps->variable->source));
  DeclaredGroup *group = NEW(recorder.arena, DeclaredGroup);
  *group = (DeclaredGroup){.optimizer = arena_format(recorder.arena, "%s", optimizer),
                           .name = arena_format(recorder.arena, "%s", name),
                           .glob = arena_format(recorder.arena, "%s", glob)};
  PUSH(recorder.arena, recorder.groups, group);
  return group;
}

void nn_param_group_(nn_site_ site, const char *optimizer, const char *name, const char *glob, GroupOptions options) {
  begin_call(site);
  check_text(optimizer, "optimizer's name");
  check_text(name, "group's name");
  note_glob(glob, false);
  DeclaredGroup *group = find_group(optimizer, name);
  if (group && (strcmp(group->glob, glob) != 0 || !same_options(&group->options, &options)))
    REJECT("the optimizer \"%s\" already has a group \"%s\" with other %s, at %s; give this one another name",
           optimizer, name, strcmp(group->glob, glob) != 0 ? "parameters" : "options", text_of_source(group->source));
  if (!group)
    group = add_group(optimizer, name, glob);
  group->options = options;
  group->source = recorder.call;
  group->function = recorder.function.serial;
}

// Settings

// Where options come from: the optimizer's call, or a group's.
typedef struct {
  const char *scope; // of the variables
  const char *optimizer, *algorithm;
} Origin;

static Setting setting_of(const Origin *origin, nn_tensor option, const char *member) {
  const char *name = member_name(origin->scope, member), *what = arena_format(recorder.arena, ".%s", member);
  const SettingRange *range = range_of_setting(name);
  if (!is_number(option))
    return setting_of_tensor(option, range, is_learning(), what);
  check_number(option.nn_number_, range, what);
  return read_setting(declare_setting(name, ROLE_OPTIMIZER, option.nn_number_));
}

// Calls that share a name have one rate, which later ones need not repeat.
static Node *learning_rate(const Origin *origin, nn_tensor option, double by_default) {
  if (is_given(option) && !is_number(option))
    return setting_of(origin, option, "lr").value;
  const char *name = member_name(origin->scope, "lr");
  const Slot *earlier = find_slot(name);
  bool has_rate = earlier && earlier->initial;
  if (!is_given(option) && !has_rate && find_slot(member_name(origin->scope, "step"))->round)
    REJECT("the optimizer \"%s\" had a tensor as its .lr, so this call needs an .lr too", origin->scope);
  double start = is_given(option) ? option.nn_number_ : has_rate ? earlier->start : by_default;
  check_not_negative(start, ".lr");
  Slot *slot = try_setting(name, ROLE_OPTIMIZER, start);
  if (!slot)
    REJECT("the optimizer \"%s\" has one learning rate, which starts as %g at %s, not %g; use nn_param_group, or give "
           "this one another name",
           origin->scope, find_slot(name)->start, text_of_source(find_slot(name)->variable->source), start);
  return read_slot(slot);
}

// A 0 is also what a tensor holds that was never given a value.
static Node *with_scale(Node *rate, nn_tensor option) {
  if (!is_given(option))
    return rate;
  if (!is_number(option) || option.nn_number_ == 0)
    return multiply(rate, setting_of_tensor(option, &finite_range, is_learning(), ".lr_scale").value);
  check_not_negative(option.nn_number_, ".lr_scale");
  return scale(rate, option.nn_number_);
}

// Whether the options have it. A group's may have only what the optimizer's have.
static bool takes(const Origin *origin, double given, double optimizers, const char *option) {
  if (given != (double)NN_ABSENT_ && optimizers == (double)NN_ABSENT_)
    REJECT("the optimizer \"%s\" is an %s, which has no option .%s", origin->optimizer, origin->algorithm, option);
  return given != (double)NN_ABSENT_;
}

// Puts the options that are given in place of those that the group has inherited.
static void override(Group *group, const Origin *origin, const GroupOptions *given, const GroupOptions *optimizers) {
#define OVERRIDE_SETTING(option)                                                                                       \
  if (takes(origin, given->option.nn_number_, optimizers->option.nn_number_, #option))                                 \
  group->option = setting_of(origin, given->option, #option)
#define OVERRIDE(option)                                                                                               \
  if (takes(origin, (double)given->option, (double)optimizers->option, #option))                                       \
  group->option = given->option
  if (is_given(given->weight_decay))
    group->weight_decay = setting_of(origin, given->weight_decay, "weight_decay");
  if (takes(origin, given->momentum.nn_number_, optimizers->momentum.nn_number_, "momentum"))
    group->momentum = given->momentum.nn_number_ == 0 ? (Setting){0} : setting_of(origin, given->momentum, "momentum");
  OVERRIDE_SETTING(beta1);
  OVERRIDE_SETTING(beta2);
  OVERRIDE_SETTING(alpha);
  OVERRIDE(eps);
  OVERRIDE(dampening);
  OVERRIDE(nesterov);
  OVERRIDE(amsgrad);
  OVERRIDE(centered);
  OVERRIDE(maximize);
#undef OVERRIDE_SETTING
#undef OVERRIDE
  check_not_negative(group->eps, ".eps");
  check_between(group->dampening, 0, 1, ".dampening");
  if (group->nesterov && (!group->momentum.value || group->dampening != 0))
    REJECT(".nesterov needs a .momentum above 0, and no .dampening");
}

static void check_tensors_are_current(const DeclaredGroup *group) {
  const GroupOptions *o = &group->options;
  const nn_tensor options[] = {o->lr, o->lr_scale, o->weight_decay, o->momentum, o->beta1, o->beta2, o->alpha};
  for (int i = 0; i < COUNT_OF(options) && group->function != recorder.function.serial; i++)
    if (is_given(options[i]) && !is_number(options[i]))
      REJECT("the group \"%s\" has a tensor of another function as an option, at %s; call nn_param_group in %s too",
             group->name, text_of_source(group->source), current_graph()->name);
}

// Mistakes and faults in a group's options have the line of its own call.
static Group *read_group(DeclaredGroup *declared, const Group *optimizers, const GroupOptions *options) {
  check_tensors_are_current(declared);
  Source call = recorder.call;
  recorder.call = declared->source;
  Origin origin = {arena_format(recorder.arena, "%s" GROUPS_INFIX "%s", declared->optimizer, declared->name),
                   declared->optimizer, call.call};
  Group *group = arena_copy(recorder.arena, optimizers, sizeof *optimizers);
  group->declared = declared;
  if (is_given(declared->options.lr))
    group->rate = learning_rate(&origin, declared->options.lr, 0);
  group->rate = with_scale(group->rate, declared->options.lr_scale);
  override(group, &origin, &declared->options, options);
  recorder.call = call;
  return group;
}

GroupList read_groups(const char *optimizer, const GroupOptions *options, double default_rate, const char *params) {
  Origin origin = {optimizer, optimizer, recorder.call.call};
  Group *own = NEW(recorder.arena, Group);
  own->rate = learning_rate(&origin, options->lr, default_rate);
  override(own, &origin, options, options);
  GroupList groups = {0};
  PUSH(recorder.arena, groups, own);
  FOR_EACH (declared, recorder.groups) {
    if (strcmp(declared->optimizer, optimizer) != 0)
      continue;
    PUSH(recorder.arena, groups, read_group(declared, own, options));
    for (int i = 0; i < recorder.slots.count && !declared->is_chosen; i++) {
      const Variable *variable = recorder.slots.items[i]->variable;
      declared->is_chosen = is_member(declared, variable) && glob_matches(params, variable->name);
    }
  }
  Node *schedule = is_given(options->lr_scale) ? with_scale(real(1), options->lr_scale) : NULL;
  FOR_EACH (group, groups)
    group->rate = schedule ? multiply(group->rate, schedule) : group->rate;
  return groups;
}

Group *group_of(const GroupList *groups, const Variable *parameter) {
  FOR_EACH (group, *groups)
    if (group->declared && is_member(group->declared, parameter))
      return group;
  return groups->items[0];
}

// Checking

static void check_group(const DeclaredGroup *group, int place) {
  const Slot *steps = find_slot(member_name(group->optimizer, "step"));
  if (!steps || !steps->optimizer)
    REJECT("there is no optimizer \"%s\" for the group \"%s\"", group->optimizer, group->name);
  bool has_members = false;
  FOR_EACH (slot, recorder.slots) {
    if (!is_member(group, slot->variable))
      continue;
    has_members = true;
    for (DeclaredGroup **other = recorder.groups.items; other < recorder.groups.items + place; other++)
      if (strcmp((*other)->optimizer, group->optimizer) == 0 && is_member(*other, slot->variable))
        REJECT(
            "\"%s\" is in the group \"%s\", and also in \"%s\", at %s; a term that starts with ! leaves it out of one",
            slot->variable->name, group->name, (*other)->name, text_of_source((*other)->source));
  }
  if (!has_members)
    REJECT("the glob \"%s\" matches no parameter", group->glob);
  if (!group->is_chosen)
    REJECT("the optimizer \"%s\" gets no parameter of the group \"%s\": its .params leave them out, or they are "
           "defined after it",
           group->optimizer, group->name);
}

void check_groups(void) {
  for (int g = 0; g < recorder.groups.count; g++) {
    recorder.call = recorder.groups.items[g]->source;
    check_group(recorder.groups.items[g], g);
  }
}

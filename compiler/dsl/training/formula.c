// The formula is what lies between the number and its totals.
#include "dsl/training/formula.h"

#include "dsl/compose.h"

typedef struct {
  const Classifier *classifier;
  Formula formula;
  Map places; // in `copies`, by node id
  NodeList copies;
} Extraction;

static Node *standing_for(const Classifier *c, Node *x) {
  const Traits *traits = traits_of(c, x);
  return traits->same_as && traits->class == DERIVED ? traits->same_as : x;
}

static Node *copy_of(const Extraction *e, Node *x) {
  int place = map_find(&e->places, &standing_for(e->classifier, x)->id, sizeof(int));
  return e->copies.items && place != ABSENT ? e->copies.items[place] : NULL;
}

static bool is_in_formula(const Traits *traits) { return traits->class == DERIVED || traits->class == CONSTANT; }

static Node *add_total(Extraction *e, Node *x) {
  const Traits *traits = traits_of(e->classifier, x);
  Total mean = {.rule = COMBINE_MEAN, .value = x, .is_fixed = is_invariant(traits)};
  Total total = traits->class == TOTAL ? traits->total : mean;
  total.learns = traits->learns;
  PUSH(recorder.arena, e->formula.totals, total);
  e->formula.is_estimate |= traits->is_coupled || traits->class == OPAQUE;
  if (traits->sized_at && !traits->is_coupled && traits->learns)
    e->formula.sized_at = traits->sized_at;
  const char *name = arena_format(recorder.arena, "total%d", e->formula.totals.count);
  Graph *graph = e->formula.graph;
  return build_cast(graph, build_input(graph, graph_add_input(graph, name, TYPE_F32, &x->shape)), x->type);
}

// Depth first, on a stack of its own, since a model's loop can make a chain of any length.
static void copy_formula(Extraction *e, Node *number) {
  const Classifier *c = e->classifier;
  NodeList path = {0};
  PUSH(recorder.arena, path, standing_for(c, number));
  while (path.count > 0) {
    Node *x = path.items[path.count - 1];
    int operands = is_in_formula(traits_of(c, x)) ? x->operand_count : 0, next = 0;
    while (next < operands && copy_of(e, x->operands[next]))
      next++;
    if (next < operands) {
      PUSH(recorder.arena, path, standing_for(c, x->operands[next]));
      continue;
    }
    Node *copy = is_in_formula(traits_of(c, x)) ? graph_add_like(e->formula.graph, x, x->operands) : add_total(e, x);
    for (int i = 0; i < operands; i++)
      copy->operands[i] = copy_of(e, x->operands[i]);
    map_number(recorder.arena, &e->places, &x->id, sizeof(int));
    PUSH(recorder.arena, e->copies, copy);
    path.count--;
  }
}

static Formula extract_formula(const Classifier *c, Node *number, bool looks_inside) {
  Extraction e = {.classifier = c, .formula.graph = graph_create(recorder.arena, "")};
  e.formula.graph->source = number->source;
  if (looks_inside)
    copy_formula(&e, number);
  e.formula.is_plain = !looks_inside;
  e.formula.result = looks_inside ? copy_of(&e, number) : add_total(&e, number);
  return e.formula;
}

// Without a row count, a sum over a batch looks like any other. So every call weighs 1, but in a ratio.
static Formula without_rows(const Classifier *c, Node *number, Formula formula) {
  bool has_ratio = false;
  FOR_EACH (total, formula.totals)
    has_ratio |= total.rule == COMBINE_RATIO;
  if (!has_ratio)
    formula = extract_formula(c, number, false);
  for (Total *total = formula.totals.items; total < formula.totals.items + formula.totals.count; total++)
    total->rule = total->rule == COMBINE_RATIO ? COMBINE_RATIO : COMBINE_MEAN;
  return formula;
}

Formula find_formula(Classifier *c, Node *number) {
  classify_up_to(c, number);
  Formula formula = extract_formula(c, number, traits_of(c, number)->class == DERIVED);
  return current_graph()->max_rows ? formula : without_rows(c, number, formula);
}

Node *apply_formula(const Formula *formula, Node *const *values) {
  Node **copies = NEW_ARRAY(recorder.arena, Node *, formula->graph->nodes.count);
  FOR_EACH (x, formula->graph->nodes) {
    if (x->op == OP_INPUT) {
      copies[x->id] = reshape(values[x->as.argument->index], &x->shape);
      continue;
    }
    copies[x->id] = graph_add_like(current_graph(), x, x->operands);
    for (int i = 0; i < x->operand_count; i++)
      copies[x->id]->operands[i] = copies[x->operands[i]->id];
  }
  return copies[formula->result->id];
}

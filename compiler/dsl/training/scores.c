#include "dsl/training/scores.h"

#include "dsl/training/formula.h"

typedef struct {
  Map places; // in `outputs`, by the id of a node that an output has
  ArgumentList outputs;
} Exports;

static void note_export(Exports *exports, const Node *value, Argument *output) {
  if (map_number(recorder.arena, &exports->places, &value->id, sizeof(int)) == exports->outputs.count)
    PUSH(recorder.arena, exports->outputs, output);
}

static const Argument *export(Exports *exports, Node *value) {
  int place = map_find(&exports->places, &value->id, sizeof(int));
  if (place != ABSENT)
    return exports->outputs.items[place];
  Graph *graph = current_graph();
  const char *name = arena_format(recorder.arena, "nncc.total%d", graph->internal_outputs++);
  Argument *output = graph_add_output(graph, name, value->type, &value->shape);
  build_output(graph, output, value);
  note_export(exports, value, output);
  return output;
}

static void add_tally(Score *score, Exports *exports, Combining rule, Node *value, Dim terms) {
  value = note_of(value)->accurate ? note_of(value)->accurate : value;
  PUSH(recorder.arena, score->tallies, (Tally){rule, export(exports, value), terms});
}

static void add_tallies(Score *score, Exports *exports, const Total *total) {
  add_tally(score, exports, total->rule, total->value, total->terms);
  if (total->weight)
    add_tally(score, exports, COMBINE_SUM, total->weight, fixed_dim(0));
  for (int i = 0; total->means[0] && i < 2; i++)
    add_tally(score, exports, COMBINE_MEAN, total->means[i], fixed_dim(0));
}

static void add_score(Classifier *classifier, Exports *exports, const Node *output) {
  Graph *graph = current_graph();
  graph->source = output->source;
  Formula formula = find_formula(classifier, output->operands[0]);
  Score score = {.output = output->as.argument, .function = NONE, .is_estimate = formula.is_estimate};
  FOR_EACH (total, formula.totals)
    add_tallies(&score, exports, &total);
  if (!formula.is_plain) {
    formula.graph->name = arena_format(recorder.arena, "%s.%s", graph->name, score.output->name);
    build_output(formula.graph, graph_add_output(formula.graph, "score", TYPE_F32, &output->shape),
                 build_cast(formula.graph, formula.result, TYPE_F32));
    formula.graph->is_internal = true;
    score.function = recorder.formulas.count;
    PUSH(recorder.arena, recorder.formulas, formula.graph);
  }
  PUSH(recorder.arena, graph->scores, score);
}

void add_scores(void) {
  Graph *graph = current_graph();
  if (!graph->max_rows)
    return;
  Exports exports = {0};
  NodeList numbers = {0};
  FOR_EACH (node, graph->nodes)
    if (node->op == OP_OUTPUT && element_count(&node->shape) == 1 && !has_rows(&node->shape)) {
      PUSH(recorder.arena, numbers, node);
      note_export(&exports, node->operands[0], node->as.argument);
    }
  Arena *arena = arena_create();
  Classifier *classifier = create_classifier(arena, FOR_SCORE);
  FOR_EACH (output, numbers)
    add_score(classifier, &exports, output);
  arena_destroy(arena);
}

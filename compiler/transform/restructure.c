#include "transform/transform.h"

void restructure(Program *program, Chooser *chooser) {
  bool always_stacks = choose_whether(chooser, UNTUNED, false);
  bool always_stages = choose_whether(chooser, UNTUNED, false);
  for (int i = 0; i < program->functions.count; i++) {
    Graph *graph = propagate_reshapes(stack_products(program->functions.items[i], always_stacks));
    program->functions.items[i] = split_reductions(graph, always_stages);
  }
}

#include "transform/simplify.h"

void restructure(Program *program, uint64_t caprice) {
  bool always_stacks = caprice % 3 != 0, always_stages = caprice % 4 == 1;
  for (int i = 0; i < program->functions.count; i++) {
    Graph *graph = refine_shapes(stack_products(program->functions.items[i], always_stacks));
    program->functions.items[i] = stage_reductions(graph, always_stages);
  }
}

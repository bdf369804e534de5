#include "passes/simplify.h"

void restructure(Program *program, uint64_t caprice) {
  bool at_any_size = caprice % 4 == 1;
  for (int i = 0; i < program->functions.count; i++) {
    Graph *graph = refine_shapes(stack_products(program->functions.items[i], caprice % 3 != 0));
    program->functions.items[i] = stage_reductions(graph, at_any_size);
  }
}

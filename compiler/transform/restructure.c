// The rewrites that -O0 leaves out, in order. Each has a file, with an example:
//
//   pad_windows          a convolution with few channels             ->  one whose windows stay inside
//   stack_products       several products that share a large tensor  ->  one product
//   hoist_gathers        a gather from a map of a tensor             ->  a map of a gather
//   propagate_reshapes   a reshape between two loops                 ->  a reshape before the first
//   merge_reductions     a reduction of a large reduction              ->  one reduction
//   split_reductions     one large reduction                         ->  two, of which the first is parallel
#include "transform/transform.h"

void restructure(Program *program, int lanes, Chooser *chooser) {
  // The cost model never asks for these. The fuzzer does, so that small programs reach the rewrites.
  bool always_stacks = choose_whether(chooser, UNTUNED, false);
  bool always_splits = choose_whether(chooser, UNTUNED, false);
  bool always_merges = choose_whether(chooser, UNTUNED, false);
  bool always_hoists = choose_whether(chooser, UNTUNED, false);
  bool always_pads = choose_whether(chooser, UNTUNED, false);
  for (int i = 0; i < program->functions.count; i++) {
    Graph *graph = stack_products(pad_windows(program->functions.items[i], lanes, always_pads), always_stacks);
    graph = propagate_reshapes(hoist_gathers(graph, always_hoists));
    program->functions.items[i] = split_reductions(merge_reductions(graph, always_merges), always_splits);
  }
}

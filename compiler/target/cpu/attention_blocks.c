#include "target/cpu/attention_blocks.h"

#include "schedule/attention.h"
#include "target/cpu/cost.h"
#include "target/cpu/matrices.h"

enum {
  KEYS_IN_BLOCK = 64,    // its scores, and their gradient, stay in the first-level cache
  MIN_CAUSAL_BLOCKS = 4, // of queries: the half of a block on the diagonal that is hidden is computed in vain
  MAX_WASTE_RATIO = 16,  // of the queries to the last block's padding, below which that block gets code of its own
  SOFTMAX_CYCLES = 30,   // for a vector of scores
};

static int choose_query_vectors(const Processor *processor, const Kernel *kernel) {
  if (processor->lanes == 1) // a causal block's keys must end with a whole tile
    return MAX_QUERY_VECTORS;
  int64_t vectors = divide_up(axis_size(kernel, attention_axes(kernel).queries), processor->lanes);
  bool is_short = vectors < MAX_QUERY_VECTORS * (attention_of(kernel)->is_causal ? MIN_CAUSAL_BLOCKS : 1);
  is_short |= is_often_short(kernel, attention_axes(kernel).queries);
  return choose_whether(processor->chooser, UNTUNED, is_short) ? MAX_QUERY_VECTORS / 2 : MAX_QUERY_VECTORS;
}

AttentionBlocks choose_attention_blocks(const Processor *processor, const Kernel *kernel) {
  AttentionAxes axes = attention_axes(kernel);
  int64_t unit = max_of(processor->lanes, ROW_UNIT);
  int64_t queries = (int64_t)choose_query_vectors(processor, kernel) * processor->lanes,
          keys = round_up(axis_size(kernel, axes.keys), ROW_UNIT);
  int64_t width = round_up(axis_size(kernel, axes.width), unit);
  int64_t value_width = round_up(axis_size(kernel, axes.value_width), unit);
  AttentionBlocks blocks = {.queries = (int)queries,
                            .keys = choose_whether(processor->chooser, UNTUNED, true) ? KEYS_IN_BLOCK : ROW_UNIT,
                            .bytes = prefetch_list_bytes(processor)};
  int64_t size = axis_size(kernel, axes.queries), last = round_up(size % queries, processor->lanes);
  if (choose_whether(processor->chooser, UNTUNED, (queries - last) * MAX_WASTE_RATIO > size))
    blocks.last_queries = last < queries ? (int)last : 0;
  const int64_t shapes[MATRIX_COUNT][2] = {[M_KEY] = {keys, width},
                                           [M_VALUE] = {keys, value_width},
                                           [M_QUERY] = {queries, width},
                                           [M_QUERY_T] = {width, queries},
                                           [M_OUTPUT] = {queries, value_width},
                                           [M_OUTPUT_T] = {value_width, queries},
                                           [M_SCORES] = {blocks.keys, queries},
                                           [M_STATISTICS] = {STATISTIC_ROWS, queries},
                                           [M_KEY_GRADIENT] = {keys, width},
                                           [M_VALUE_GRADIENT] = {keys, value_width},
                                           [M_QUERY_GRADIENT_T] = {width, queries},
                                           [M_SCORES_GRADIENT] = {blocks.keys, queries},
                                           [M_FACTORS] = {blocks.keys, queries}};
  for (int m = 0; m < (is_attention_gradient(kernel) ? MATRIX_COUNT : M_KEY_GRADIENT); m++) {
    blocks.offsets[m] = blocks.bytes;
    blocks.columns[m] = shapes[m][1];
    blocks.bytes += round_up(shapes[m][0] * shapes[m][1] * (int64_t)sizeof(float), BUFFER_ALIGNMENT);
  }
  return blocks;
}

double attention_cycles(const Processor *processor, const Kernel *kernel) {
  AttentionAxes axes = attention_axes(kernel);
  double scores = (double)count_points(kernel, axes.stack | bit(axes.queries)) * (double)axis_size(kernel, axes.keys);
  double width = (double)axis_size(kernel, axes.width), value_width = (double)axis_size(kernel, axes.value_width);
  double terms = is_attention_gradient(kernel) ? 3 * width + 2 * value_width : width + value_width;
  return scores / (attention_of(kernel)->is_causal ? 2 : 1) / processor->lanes * (terms + SOFTMAX_CYCLES);
}

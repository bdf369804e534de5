// SplitMix64, and inputs drawn from it.
#include "reference/sample.h"

#include "graph/random.h"
#include "reference/reference.h"

enum { LARGEST_FREE_INTEGER = 9, IGNORED_ONE_IN = 8 };

static uint64_t next_bits(Sampler *sampler) { return mix_bits(sampler->state += RANDOM_GAMMA); }

int64_t sample_below(Sampler *sampler, int64_t limit) { return (int64_t)(next_bits(sampler) % (uint64_t)limit); }

double sample_between(Sampler *sampler, double low, double high) {
  return low + (high - low) * (double)next_bits(sampler) * 0x1p-64;
}

static int64_t sample_rows(Sampler *sampler, const Graph *function, int call) {
  if (call % 2 == 0 || function->max_rows <= 1)
    return function->max_rows;
  return call % 8 == 3 ? 1 : 1 + sample_below(sampler, function->max_rows - 1);
}

// The dynamic sizes also shrink in some calls at the full batch, and are at their least in other calls than the rows.
Sizes sample_sizes(Sampler *sampler, const Graph *function, int call) {
  Sizes sizes = with_rows(sample_rows(sampler, function, call));
  FOR_EACH (size, function->sizes->dynamic) {
    int64_t any = size->least + sample_below(sampler, size->most - size->least + 1);
    sizes.dynamic[size->index] = call % 4 == 0 ? size->most : call % 4 == 1 + (size->index + 1) % 3 ? size->least : any;
  }
  return sizes;
}

static bool covers(const IndexRule *rule, const Shape *shape, Sizes sizes, int64_t element) {
  for (int d = shape->rank - 1; d >= 0; d--) {
    int64_t size = size_at(shape->dims[d], sizes), index = element % size;
    if (!is_dynamic(shape->dims[d]) && (index < rule->start[d] || index >= rule->start[d] + rule->count[d]))
      return false;
    element /= size;
  }
  return true;
}

// What all the rules on an element allow together. The limit is 0 if there are none.
static IndexRule rule_for(const Argument *input, Sizes sizes, int64_t element) {
  IndexRule all = {0};
  FOR_EACH (rule, input->index_rules) {
    if (!covers(&rule, &input->shape, sizes, element))
      continue;
    rule.limit = size_at(limit_of(&rule), sizes);
    if (!all.limit)
      all = rule;
    all.limit = min_of(all.limit, rule.limit);
    all.has_ignored &= rule.has_ignored && rule.ignored == all.ignored;
  }
  return all;
}

static int64_t sample_index(Sampler *sampler, Type type, IndexRule rule) {
  bool is_byte = type_bytes(type) == 1;
  if (rule.has_ignored && !is_byte && sample_below(sampler, IGNORED_ONE_IN) == 0)
    return rule.ignored;
  return sample_below(sampler, is_byte ? min_of(rule.limit, UINT8_MAX + 1) : rule.limit);
}

static int64_t sample_integer(Sampler *sampler, Type type) {
  if (type == TYPE_BOOL)
    return sample_below(sampler, 2);
  if (type == TYPE_U8)
    return sample_below(sampler, UINT8_MAX + 1);
  return sample_below(sampler, 2 * LARGEST_FREE_INTEGER + 1) - LARGEST_FREE_INTEGER;
}

static void *sample_input(Arena *arena, Sampler *sampler, const Argument *input, Sizes sizes, double low, double high) {
  int64_t count = element_count_at(&input->shape, sizes);
  void *data = allocate_dense(arena, input->type, &input->shape, sizes);
  for (int64_t i = 0; i < count; i++) {
    Scalar value;
    if (is_float(input->type)) {
      value.real = sample_between(sampler, low, high);
    } else {
      IndexRule rule = rule_for(input, sizes, i);
      value.integer = rule.limit ? sample_index(sampler, input->type, rule) : sample_integer(sampler, input->type);
    }
    store_scalar(input->type, data, i, value);
  }
  return data;
}

void **sample_arguments(Arena *arena, Sampler *sampler, const Graph *function, Sizes sizes, double low, double high) {
  void **arguments = NEW_ARRAY(arena, void *, function->inputs.count + function->outputs.count);
  FOR_EACH (input, function->inputs)
    arguments[input->index] = sample_input(arena, sampler, input, sizes, low, high);
  FOR_EACH (output, function->outputs)
    arguments[output->index] = allocate_dense(arena, output->type, &output->shape, sizes);
  return arguments;
}

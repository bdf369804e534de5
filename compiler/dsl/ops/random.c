#include "dsl/ops/random.h"

#include "dsl/compose.h"
#include "dsl/loops.h"
#include "dsl/variables.h"

#include <float.h>
#include <math.h>
#include <string.h>

static Node *draw(Op op, const char *stream, Node *draws_so_far, const Shape *shape) {
  Node *seed = build_variable(current_graph(), recorder.program->seed);
  uint64_t key = hash_bytes(HASH_START, stream, strlen(stream));
  return build_random(current_graph(), op, seed, draws_so_far, shape, key, 0);
}

Node *draw_initial_weights(const Shape *shape, double bound) {
  Node *uniform = draw(OP_UNIFORM, "", number(TYPE_I64, 0), shape);
  return scale(subtract(uniform, real(0.5)), 2 * bound);
}

Node *draw_initial_normal(const Shape *shape) { return draw(OP_NORMAL, "", number(TYPE_I64, 0), shape); }

static Node *draw_from_stream(Op op, const char *stream, const Shape *shape) {
  check_text(stream, "stream's name");
  const char *name = member_name(RESERVED_PREFIX "draws", stream);
  Slot *counter = find_slot(name);
  if (!counter)
    counter = add_slot(name, TYPE_I64, &(Shape){0}, ROLE_RANDOM);
  // Each iteration of a loop is a draw of its own. Autodiff copies a body, so there the number is an operand.
  Draw record = {.counter = counter, .count = count_iterations(recorder.function.loop)};
  Node *draws_so_far = read_slot(counter);
  if (recorder.function.loop) {
    record.first = number(TYPE_I64, 0);
    draws_so_far = add(draws_so_far, record.first);
    draws_so_far = add(draws_so_far, number_iterations(recorder.function.loop));
  }
  record.node = draw(op, stream, draws_so_far, shape);
  PUSH(recorder.arena, recorder.function.draws, record);
  return record.node;
}

static nn_tensor draw_of_shape(nn_site_ site, Op op, const char *stream, const nn_operand_ *sizes) {
  begin_call(site);
  Shape shape = shape_of(sizes, NULL);
  return end_call(draw_from_stream(op, stream, &shape));
}

nn_tensor nn_randn_(nn_site_ site, const char *stream, const nn_operand_ *sizes) {
  return draw_of_shape(site, OP_NORMAL, stream, sizes);
}

nn_tensor nn_rand_(nn_site_ site, const char *stream, const nn_operand_ *sizes) {
  return draw_of_shape(site, OP_UNIFORM, stream, sizes);
}

nn_tensor nn_bernoulli_(nn_site_ site, const char *stream, nn_tensor probabilities) {
  Node *p = begin_with_float(site, probabilities);
  return end_call(to_float(combine(OP_LT, draw_from_stream(OP_FINE_UNIFORM, stream, &p->shape), p)));
}

// Dropout

void check_dropout_rate(nn_tensor p, const char *what) {
  if (is_number(p))
    check_number(p.nn_number_, &probability_range, what);
  else
    as_scalar(node_as_is(p), what);
}

Setting dropout_rate(const char *stream, nn_tensor p, const char *what) {
  check_dropout_rate(p, what);
  if (p.nn_number_ == 0)
    return (Setting){0};
  if (!is_number(p))
    return setting_of_tensor(p, &probability_range, NULL, what);
  check_text(stream, "stream's name");
  Slot *slot = declare_setting(arena_format(recorder.arena, DROPOUT_PREFIX "%s", stream), ROLE_RANDOM, p.nn_number_);
  slot->drawn_from = true;
  return read_setting(slot);
}

// The 24 bits of a plain draw would miss a smaller probability by over a thousandth of it.
#define RARE 0x1p-14

// Any rate may be set, so the draw is a fine one. That is fine only near 0, so that end stands for the rare outcome.
Node *dropout_factors(const char *stream, const Shape *shape, Setting p) {
  Node *uniform = draw_from_stream(OP_FINE_UNIFORM, stream, shape), *kept = complement_of(p), *zero = real(0);
  Node *is_keeping_rare = combine(OP_LT, kept, real(RARE)), *bound = choose(is_keeping_rare, kept, p.value);
  Node *gain = reciprocal(combine(OP_MAX, kept, real(FLT_MIN)));
  gain = exact_at_start(p, p.start < 1 ? 1 / (1 - p.start) : 0, gain);
  Node *below = choose(is_keeping_rare, gain, zero), *above = choose(is_keeping_rare, zero, gain);
  return choose(combine(OP_LT, uniform, bound), below, above);
}

Node *dropout(const char *stream, Node *x, Setting p) {
  return p.value ? multiply(x, dropout_factors(stream, &x->shape, p)) : x;
}

nn_tensor nn_dropout_(nn_site_ site, const char *stream, nn_tensor x, nn_operand_ rate, nn_dropout_options_ options) {
  begin_call(site);
  check_text(stream, "stream's name");
  nn_tensor p = option_of(rate, "the probability");
  check_dropout_rate(p, "the probability");
  Node *input = checked_float(node_of(x));
  return end_call(options.training ? dropout(stream, input, dropout_rate(stream, p, "the probability")) : input);
}

// The largest logit after Gumbel noise is added. The noise is finite, so it never lifts a logit of -infinity.
// An unlikely class wins by a draw near 0, which therefore needs all its digits.
nn_tensor nn_categorical_(nn_site_ site, const char *stream, nn_tensor input) {
  begin_call(site);
  Node *logits = checked_features(node_of(input));
  Bits classes = bit(logits->shape.rank - 1);
  Node *uniform = draw_from_stream(OP_FINE_UNIFORM, stream, &logits->shape);
  Node *exponential = apply(OP_NEG, apply(OP_LOG1P, apply(OP_NEG, uniform)));
  Node *shifted = shift_by_maximum(logits, classes); // large logits would round the noise away
  return end_call(first_maximum(subtract(shifted, apply(OP_LOG, exponential)), classes));
}

static bool survives(const Graph *graph, const Node *node) {
  return node->id < graph->nodes.count && graph->nodes.items[node->id] == node;
}

static void advance(Graph *graph, Slot *counter, int64_t draws) {
  graph->source = counter->variable->source;
  Node *before = build_variable(graph, counter->variable);
  build_assign(graph, counter->variable, add(before, number(TYPE_I64, (double)draws)));
  counter->drawn_from = true;
}

void finish_draws(void) {
  Graph *graph = current_graph();
  Draw *draws = recorder.function.draws.items;
  int count = recorder.function.draws.count;
  for (int i = 0; i < count; i++) // notes go by the ids from before the removal
    draws[i].in_initial_value = note_of(draws[i].node)->in_initial_value;
  remove_dead_nodes(graph);

  int64_t *drawn = NEW_ARRAY(recorder.arena, int64_t, recorder.program->variables.count);
  for (int i = 0; i < count; i++)
    if (!draws[i].in_initial_value || survives(graph, draws[i].node)) {
      int64_t *so_far = &drawn[draws[i].counter->variable->index];
      *(draws[i].first ? &draws[i].first->as.constant.integer : &draws[i].node->as.random.draw) = *so_far;
      *so_far += draws[i].count;
    }
  FOR_EACH (slot, recorder.slots)
    if (drawn[slot->variable->index])
      advance(graph, slot, drawn[slot->variable->index]);
}

void remove_idle_streams(void) {
  Program *program = recorder.program;
  program->variables.count = 0;
  PUSH(recorder.arena, program->variables, program->seed);
  FOR_EACH (slot, recorder.slots)
    if (slot->variable->role != ROLE_RANDOM || slot->drawn_from)
      PUSH(recorder.arena, program->variables, slot->variable);
}

// Gradient bucketing. All-reduces that are needed at the same stage travel together, in one dense row-major vector. A
// bucket starts as soon as it is full, and what needs it waits until the rest of the stage has started too.
//
//   before:  g2 = all_reduce(p2);  w2 -= g2;  p1 = ...;  g1 = all_reduce(p1);  w1 -= g1
//   after:   b = all_reduce(concat(p2, ...));  p1 = ...;  c = all_reduce(concat(p1, ...));  w2 -= await(b)[...];  ...
//
// A node's stage is the most all-reduces on any path from it to the end. So those of one stage never depend on one
// another: gradients have stage 1, and a batch norm's statistics a stage of their own.
#include "graph/build.h"
#include "graph/loops.h"
#include "transform/data_parallel.h"
#include "transform/transform.h"

#include <math.h>
#include <stdlib.h>

enum { BUCKET_ELEMENTS = 1 << 18 }; // 1 MB of f32: enough to hide a network's latency

typedef struct {
  const Node *node;
  int stage, time; // it is built in the order of times
} Timed;

typedef struct {
  int stage;
  NodeList members, pieces; // of the old graph, and of the new
  int64_t elements;
  Node *started; // or NULL
} Bucket;

typedef struct {
  Graph *graph; // the new one
  Node *is_idle;
  Nesting nest;
  Node **rebuilt;
  LIST(Bucket) buckets; // not yet awaited
} Packer;

// In a loop, or with a dynamic size, an all-reduce goes alone.
static bool joins_bucket(const Nesting *nest, const Node *node) {
  return node->op == OP_ALL_REDUCE && !nest->loop[node->id] && !has_dynamic_dim(&node->shape);
}

// The order

static const Node *end_after(const Nesting *nest, const Node *node) {
  return nest->loop[node->id] ? nest->partner[nest->loop[node->id]->id] : NULL;
}

static void find_stages(const Graph *graph, const Nesting *nest, Timed *timed) {
  for (int id = graph->nodes.count - 1; id >= 0; id--) {
    const Node *node = timed[id].node = graph->nodes.items[id], *end = end_after(nest, node);
    timed[id].stage = (int)max_of(timed[id].stage, end ? timed[end->id].stage : 0) + joins_bucket(nest, node);
    for (int i = 0; i < node->operand_count; i++)
      timed[node->operands[i]->id].stage = (int)max_of(timed[node->operands[i]->id].stage, timed[id].stage);
  }
}

static int compare_times(const void *left, const void *right) {
  const Timed *a = left, *b = right;
  return a->time != b->time     ? a->time - b->time
         : a->stage != b->stage ? b->stage - a->stage
                                : a->node->id - b->node->id;
}

// Each node keeps its place, unless it has to wait for a stage's last all-reduce. Each of those follows its operand.
static const Timed *order_nodes(const Graph *graph, const Nesting *nest) {
  int count = graph->nodes.count;
  Timed *timed = NEW_ARRAY(graph->arena, Timed, count);
  int *times = NEW_ARRAY(graph->arena, int, count), *stages = NEW_ARRAY(graph->arena, int, count);
  int *stage_ends = NEW_ARRAY(graph->arena, int, count + 1);
  find_stages(graph, nest, timed);
  qsort(timed, (size_t)count, sizeof *timed, compare_times); // by stage, as no time is set yet
  for (Timed *each = timed; each < timed + count; each++) {
    const Node *node = each->node, *end = end_after(nest, node);
    int64_t time = joins_bucket(nest, node) ? 0 : max_of(times[node->id], node->id);
    for (int i = 0; i < node->operand_count; i++) {
      const Node *x = node->operands[i];
      time = max_of(time, joins_bucket(nest, x) ? stage_ends[stages[x->id]] : times[x->id]);
    }
    each->time = times[node->id] = (int)time;
    stages[node->id] = each->stage;
    if (end)
      times[end->id] = (int)max_of(times[end->id], time);
    if (joins_bucket(nest, node))
      stage_ends[each->stage] = (int)max_of(stage_ends[each->stage], time);
  }
  qsort(timed, (size_t)count, sizeof *timed, compare_times);
  return timed;
}

// Packing

static Scalar identity_of(const Node *node) {
  if (node->as.combiner == OP_REDUCE_SUM)
    return is_float(node->type) ? (Scalar){.real = 0} : (Scalar){.integer = 0};
  bool is_max = node->as.combiner == OP_REDUCE_MAX;
  return is_float(node->type) ? (Scalar){.real = is_max ? -INFINITY : INFINITY}
                              : (Scalar){.integer = (is_max ? lowest_integer : highest_integer)(node->type)};
}

// A rank with no rows runs on a dummy row, whose results must not count.
static Node *contribution(const Packer *p, const Node *node, Node *x) {
  Node *identity = build_constant(p->graph, node->type, &x->shape, identity_of(node));
  return build_ternary(p->graph, OP_SELECT, build_broadcast(p->graph, p->is_idle, &x->shape), identity, x);
}

// In a simplified graph, a reshape that keeps the one wide dimension is an arrangement.
static Node *with_shape(Graph *graph, Node *x, const Shape *shape) {
  Bits from = wide_dims(&x->shape), to = wide_dims(shape);
  if ((from & (from - 1)) || (to & (to - 1)))
    return build_reshape(graph, x, shape);
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < shape->rank; d++)
    source_dim[d] = (int8_t)last_bit(from);
  return build_arrange(graph, x, shape, source_dim);
}

// The all-reduce overwrites its operand, which therefore has memory of its own.
static Node *start(Graph *graph, Op combiner, NodeList pieces) {
  Node *packed = pieces.count > 1 ? build_concat(graph, 0, pieces.count, pieces.items)
                                  : build_unary(graph, OP_COPY, pieces.items[0]);
  return build_exchange(graph, OP_ALL_REDUCE, combiner, packed);
}

static void start_bucket(Graph *graph, Bucket *bucket) {
  if (!bucket->started)
    bucket->started = start(graph, bucket->members.items[0]->as.combiner, bucket->pieces);
}

static Node *await(Graph *graph, Node *started) {
  return build_exchange(graph, OP_AWAIT, started->as.combiner, started);
}

static Bucket *open_bucket(Packer *p, Timed member) {
  for (Bucket *bucket = p->buckets.items; bucket < p->buckets.items + p->buckets.count; bucket++) {
    const Node *first = bucket->members.items[0];
    if (bucket->started || bucket->stage != member.stage || first->type != member.node->type ||
        first->as.combiner != member.node->as.combiner)
      continue;
    if (bucket->elements + element_count(&member.node->shape) <= MAX_ELEMENTS)
      return bucket;
  }
  PUSH(p->graph->arena, p->buckets, (Bucket){.stage = member.stage});
  return &p->buckets.items[p->buckets.count - 1];
}

static void add_member(Packer *p, Timed member) {
  Bucket *bucket = open_bucket(p, member);
  int64_t count = element_count(&member.node->shape);
  Node *flat = with_shape(p->graph, p->rebuilt[member.node->operands[0]->id], &(Shape){1, {fixed_dim(count)}});
  PUSH(p->graph->arena, bucket->members, (Node *)member.node);
  PUSH(p->graph->arena, bucket->pieces, contribution(p, member.node, flat));
  bucket->elements += count;
  if (bucket->elements >= BUCKET_ELEMENTS)
    start_bucket(p->graph, bucket);
}

static void unpack(const Packer *p, const Bucket *bucket) {
  Node *whole = await(p->graph, bucket->started);
  int64_t place = 0;
  FOR_EACH (member, bucket->members) {
    int64_t count = element_count(&member->shape);
    p->rebuilt[member->id] = with_shape(p->graph, build_slice(p->graph, whole, 0, place, count), &member->shape);
    place += count;
  }
}

static void finish_stage(Packer *p, int stage) {
  for (Bucket *bucket = p->buckets.items; bucket < p->buckets.items + p->buckets.count; bucket++)
    if (bucket->stage == stage)
      start_bucket(p->graph, bucket);
  int kept = 0;
  FOR_EACH (bucket, p->buckets)
    if (bucket.stage == stage)
      unpack(p, &bucket);
    else
      p->buckets.items[kept++] = bucket;
  p->buckets.count = kept;
}

static Node *rebuild(const Packer *p, const Node *node) {
  Node **operands = rebuilt_operands(node, p->rebuilt, p->graph->arena);
  if (node->op != OP_ALL_REDUCE)
    return graph_add_like(p->graph, node, operands);
  Node *piece = contribution(p, node, operands[0]);
  return build_unary(p->graph, OP_COPY,
                     await(p->graph, start(p->graph, node->as.combiner, (NodeList){.items = &piece, .count = 1})));
}

static Graph *pack(const Graph *graph, Variable *shard) {
  int count = graph->nodes.count, *left = NEW_ARRAY(graph->arena, int, count + 1); // members, by stage
  Packer p = {.graph = empty_graph_like(graph),
              .nest = find_loops(graph->arena, graph),
              .rebuilt = NEW_ARRAY(graph->arena, Node *, count)};
  const Timed *order = order_nodes(graph, &p.nest);
  for (int i = 0; i < count; i++)
    left[order[i].stage] += joins_bucket(&p.nest, order[i].node);
  Node *variable = build_variable(p.graph, shard), *flag = build_slice(p.graph, variable, 0, SHARD_IS_IDLE, 1);
  p.is_idle = build_cast(p.graph, with_shape(p.graph, flag, &(Shape){0}), TYPE_BOOL);
  for (const Timed *each = order; each < order + count; each++) {
    const Node *node = each->node;
    p.graph->source = node->source;
    if (!joins_bucket(&p.nest, node)) {
      p.rebuilt[node->id] = node->op == OP_VARIABLE && node->as.variable == shard ? variable : rebuild(&p, node);
      continue;
    }
    add_member(&p, *each);
    if (--left[each->stage] == 0)
      finish_stage(&p, each->stage);
  }
  return p.graph;
}

void form_buckets(Program *program) {
  for (int i = 0; i < program->functions.count; i++)
    if (program->functions.items[i]->is_collective)
      program->functions.items[i] = pack(program->functions.items[i], program->shard);
}

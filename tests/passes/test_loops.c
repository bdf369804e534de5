// What stays in a loop, and what leaves it. The random programs check the values.
#include "graph/loops.h"
#include "graph/scatter.h"
#include "passes/claims.h"
#include "transform/transform.h"

enum { STEPS = 20, WIDTH = 64, TABLE_ROWS = 5000 };

static const Graph *end_and_split(void) {
  Program *program = simplify(end_model());
  split_loops(program, cost_model_chooser());
  legalize(program);
  verify_program(program, "legalization");
  return program->functions.items[0];
}

// Of the nodes in loops: those of that primitive, if they have at least so many elements.
static int count_in_loops(const Graph *graph, Op op, int64_t least) {
  Nesting nest = find_loops(graph->arena, graph);
  int count = 0;
  FOR_EACH (node, graph->nodes)
    count += nest.loop[node->id] && node->op == op && element_count(&node->shape) >= least;
  return count;
}

START_TEST(with_few_rows_only_the_recurrence_stays_in_the_loop) {
  static const struct {
    int rows, products;
  } cases[] = {{1, 2}, {4, 2}, {256, 5}};
  begin_model();
  nn_tensor x = nn_input("x", NN_F32, STEPS, cases[_i].rows, WIDTH);
  nn_sgd("opt", nn_sum(nn_gru("m", x, WIDTH).h));
  const Graph *graph = end_and_split();
  ck_assert_int_eq(count_in_loops(graph, OP_PRODUCT, 1), cases[_i].products);
  if (cases[_i].rows < WIDTH)
    ck_assert_int_eq(count_in_loops(graph, OP_CARRY, 3L * WIDTH * WIDTH), 0);
}

START_TEST(an_embeddings_gradient_is_not_written_in_each_iteration) {
  begin_model();
  nn_tensor ids = nn_input("ids", NN_I32, STEPS, 3), h = nn_zeros(3, WIDTH);
  NN_LOOP (t, STEPS, &h)
    h = nn_tanh(nn_add(h, nn_embedding("e", nn_select(ids, 0, t), TABLE_ROWS, WIDTH)));
  nn_sgd("opt", nn_sum(h));
  ck_assert_int_eq(count_in_loops(end_and_split(), OP_CARRY, TABLE_ROWS), 0);
}

START_TEST(a_carried_cache_is_written_in_place) {
  begin_model();
  nn_tensor x = nn_input("x", NN_F32, STEPS, 1, WIDTH), cache = nn_zeros(TABLE_ROWS, WIDTH);
  NN_LOOP (t, STEPS, &cache)
    cache = nn_index_copy(cache, 0, nn_reshape(t, 1), nn_select(x, 0, t));
  nn_output("cache", cache);
  const Graph *graph = end_and_split();
  FOR_EACH (node, graph->nodes)
    ck_assert(!is_scatter(node->op) || node->operands[SCATTER_TABLE]->op == OP_CARRY);
  ck_assert_int_eq(count_in_loops(graph, OP_SCATTER_COPY, TABLE_ROWS), 1);
}

void add_loops_tests(TCase *tests) {
  tcase_add_loop_test(tests, with_few_rows_only_the_recurrence_stays_in_the_loop, 0, 3);
  tcase_add_test(tests, an_embeddings_gradient_is_not_written_in_each_iteration);
  tcase_add_test(tests, a_carried_cache_is_written_in_place);
}

// Tiles for tensor cores, on small products: the fuzzer is asked until it chooses one.
#include "graph/build.h"
#include "sim/control.h"
#include "support/compiled.h"
#include "support/graphs.h"
#include "support/shell.h"
#include "transform/frozen_weights.h"

static const struct {
  Type type;
  const char *gpu;
} kinds[] = {{TYPE_BF16, GPU}, {TYPE_F32, GPU}, {TYPE_F16, "sm_75"}};

#define ANY_TILE "for tensor cores"
#define LARGEST_TILE "256 x " // on either side

static bool has_tile(const Program *program, Build build, const char *tile) {
  CompileOptions options = options_for(build, STAGE_LAYOUT);
  const Schedule *schedule = schedule_program(program, &options);
  bool found = false;
  FOR_EACH_KERNEL (kernel, schedule->routines.items[0]->steps) {
    const char *tiling = strstr(schedule->processor->scheduler->describe(test_arena(), kernel), ANY_TILE);
    found |= tiling && strstr(tiling, tile);
  }
  return found;
}

static void expect_tile_matches(Program *program, int kind, const char *tile, int seed) {
  enum { MOST_SEEDS = 5000 };
  allow_tf32(program->functions.items[0]);
  Build build = {.cpu = kinds[kind].gpu, .seed = seed, .fuzz_seed = 1 + (uint64_t)seed * MOST_SEEDS};
  for (int tried = 0; !has_tile(program, build, tile); tried++, build.fuzz_seed++)
    ck_assert_msg(tried < MOST_SEEDS, "the fuzzer never chose \"%s\"", tile);
  expect_build_matches_reference(program, build);
}

static Node *operand(Graph *g, int kind, bool along_terms, int64_t span, int64_t terms) {
  return add_input(g, kinds[kind].type, along_terms ? SHAPE(g, span, terms) : SHAPE(g, terms, span));
}

// Every type has the largest tile once, and then any tile in each of the four layouts.
START_TEST(a_tile_has_no_bank_conflicts) {
  static const char *const layouts[] = {"ki,kj->ij", "ik,kj->ij", "ki,jk->ij", "ik,jk->ij"};
  int kind = _i % COUNT_OF(kinds), round = _i / COUNT_OF(kinds), layout = (kind + round) % COUNT_OF(layouts);
  Program *program = new_program();
  Graph *g = new_function(program, 1);
  int64_t side = round == 0 ? 256 : 128;
  Node *a = operand(g, kind, layout & 1, side, 160), *b = operand(g, kind, layout & 2, side, 160);
  add_output(g, build_cast(g, einsum(g, layouts[layout], a, b), kinds[kind].type));
  nncc_sim_reset_counts();
  expect_tile_matches(program, kind, round == 0 ? LARGEST_TILE : ANY_TILE, _i);
  ck_assert_int_gt(nncc_sim_get_counts().instructions, 0);
  ck_assert_int_eq(nncc_sim_get_counts().bank_conflicts, 0);
}

// As in the head of a language model: the logits and their gradient have rows of an odd length.
START_TEST(rows_of_an_odd_length_match) {
  int kind = _i % COUNT_OF(kinds), which = _i / COUNT_OF(kinds);
  Type type = kinds[kind].type;
  Program *program = new_program();
  Graph *g = new_function(program, 40);
  Node *x = add_input(g, type, SHAPE(g, ROWS, 24)), *w = add_input(g, type, SHAPE(g, 267, 24));
  Node *logits = build_cast(g, which == 0 ? einsum(g, "ik,jk->ij", x, w) : INPUT(g, ROWS, 267), type);
  if (which == 0)
    add_output(g, build_reduce(g, OP_REDUCE_MAX, logits, bit(1)));
  else
    add_output(g, which == 1 ? einsum(g, "ij,jk->ik", logits, w) : einsum(g, "ij,ik->jk", logits, x));
  expect_tile_matches(program, kind, ANY_TILE, _i);
}

START_TEST(a_frozen_weight_is_widened_into_its_panel) {
  int kind = _i % COUNT_OF(kinds);
  bool along_terms = _i >= COUNT_OF(kinds);
  Program *program = new_program();
  Graph *g = new_function(program, 40), *first = program->initializer;
  const Shape *shape = along_terms ? SHAPE(g, 67, 40) : SHAPE(g, 40, 67);
  Variable *w = program_add_variable(program, "w", TYPE_F32, shape, ROLE_PARAMETER);
  w->frozen = true;
  build_assign(first, w, build_unary(first, OP_SIN, build_cast(first, build_position(first, shape), TYPE_F32)));
  Node *x = add_input(g, kinds[kind].type, SHAPE(g, ROWS, 40));
  add_output(g, einsum(g, along_terms ? "ik,jk->ij" : "ik,kj->ij", x, build_variable(g, w)));
  ck_assert_int_eq(choose_frozen_weights(program, kinds[kind].type == TYPE_F32 && along_terms ? TYPE_BF16 : TYPE_I8),
                   1);
  expect_tile_matches(program, kind, ANY_TILE, _i);
}

void add_tensor_cores_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_frozen_weight_is_widened_into_its_panel, 0, 2 * COUNT_OF(kinds));
  tcase_add_loop_test(tests, a_tile_has_no_bank_conflicts, 0, 5 * COUNT_OF(kinds));
  tcase_add_loop_test(tests, rows_of_an_odd_length_match, 0, 3 * COUNT_OF(kinds));
}

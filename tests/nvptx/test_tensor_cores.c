// Each kind of tile for tensor cores, on small products: the fuzzer is asked until it chooses that kind.
#include "sim/control.h"
#include "support/compiled.h"
#include "support/graphs.h"
#include "support/shell.h"

static const struct {
  Type type;
  const char *gpu;
} kinds[] = {{TYPE_BF16, GPU}, {TYPE_F32, GPU}, {TYPE_F16, "sm_75"}};

static const char *const tiles[] = {"256 x 128", "128 x 256", "128 x 128", "64 x 64", "32 x 64", "16 x 16"};

static bool has_tile(const Program *program, Build build, const char *tile) {
  CompileOptions options = options_for(build, STAGE_LAYOUT);
  const Schedule *schedule = schedule_program(program, &options);
  const char *wanted = arena_format(test_arena(), "tiled for tensor cores %s x", tile);
  bool found = false;
  FOR_EACH_KERNEL (kernel, schedule->routines.items[0]->steps)
    found |= strstr(schedule->processor->scheduler->describe(test_arena(), kernel), wanted) != NULL;
  return found;
}

static void expect_tile_matches(Program *program, int kind, const char *tile, int seed) {
  enum { MOST_SEEDS = 5000 };
  allow_tf32(program->functions.items[0]);
  Build build = {.cpu = kinds[kind].gpu, .seed = seed, .fuzz_seed = 1 + (uint64_t)seed * MOST_SEEDS};
  for (int tried = 0; !has_tile(program, build, tile); tried++, build.fuzz_seed++)
    ck_assert_msg(tried < MOST_SEEDS, "the fuzzer never chose tiles of %s", tile);
  expect_build_matches_reference(program, build);
}

static Node *operand(Graph *g, int kind, bool along_terms, int64_t span, int64_t terms) {
  return add_input(g, kinds[kind].type, along_terms ? SHAPE(g, span, terms) : SHAPE(g, terms, span));
}

// Every type meets every tile, and every type and every tile meet several of the four layouts.
START_TEST(a_tile_has_no_bank_conflicts) {
  static const char *const layouts[] = {"ki,kj->ij", "ik,kj->ij", "ki,jk->ij", "ik,jk->ij"};
  int kind = _i % COUNT_OF(kinds), tile = _i / COUNT_OF(kinds), layout = (kind + tile) % COUNT_OF(layouts);
  Program *program = new_program();
  Graph *g = new_function(program, 1);
  int64_t side = tile < 3 ? 256 : 64;
  Node *a = operand(g, kind, layout & 1, side, 160), *b = operand(g, kind, layout & 2, side, 160);
  add_output(g, build_cast(g, einsum(g, layouts[layout], a, b), kinds[kind].type));
  nncc_sim_reset_counts();
  expect_tile_matches(program, kind, tiles[tile], _i);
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
  expect_tile_matches(program, kind, tiles[_i % COUNT_OF(tiles)], _i);
}

void add_tensor_cores_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_tile_has_no_bank_conflicts, 0, COUNT_OF(kinds) * COUNT_OF(tiles));
  tcase_add_loop_test(tests, rows_of_an_odd_length_match, 0, 3 * COUNT_OF(kinds));
}

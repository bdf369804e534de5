// The verifier refuses each way in which a pass could spoil a node or a graph.
#include "support/graphs.h"
#include "support/shell.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

// The change is made to a copy, `n`, of a node that is right.
#define EXPECT_REFUSED(node, change)                                                                                   \
  do {                                                                                                                 \
    Node *n = graph_add_like(g, node, (node)->operands);                                                               \
    ck_assert_ptr_null(check_node(n));                                                                                 \
    change;                                                                                                            \
    ck_assert_msg(check_node(n), "accepted after %s", #change);                                                        \
  } while (0)

START_TEST(elementwise_operands_must_agree) {
  Graph *g = new_function(new_program(), 4);
  Node *x = INPUT(g, ROWS, 3), *whole = build_cast(g, x, TYPE_I32), *flag = build_binary(g, OP_LT, x, x);
  Node *sum = build_binary(g, OP_ADD, x, x), *choice = build_ternary(g, OP_SELECT, flag, x, x);
  Node *negative = build_unary(g, OP_NEG, whole), *both = build_binary(g, OP_MIN, flag, flag);
  EXPECT_REFUSED(sum, n->operands[1] = INPUT(g, 4, 3));
  EXPECT_REFUSED(sum, n->operands[0] = whole);
  EXPECT_REFUSED(sum, n->operand_count = 1);
  EXPECT_REFUSED(flag, n->type = TYPE_F32);
  EXPECT_REFUSED(choice, n->operands[0] = x);
  EXPECT_REFUSED(negative, n->op = OP_EXP);
  EXPECT_REFUSED(both, n->op = OP_ADD);
  EXPECT_REFUSED(choice, n->op = OP_UNIFORM);
}

START_TEST(views_must_stay_inside_their_operand) {
  Graph *g = new_function(new_program(), 4);
  Node *x = INPUT(g, ROWS, 6, 6);
  Node *permuted = build_permute(g, x, (int8_t[]){2, 0, 1}), *slice = build_slice(g, x, 1, 2, 4);
  Node *flat = build_reshape(g, x, SHAPE(g, ROWS, 36));
  EXPECT_REFUSED(permuted, n->as.source_dim[0] = 1);
  EXPECT_REFUSED(permuted, n->as.source_dim[0] = NONE);
  EXPECT_REFUSED(permuted, n->shape.dims[0].size = 7);
  EXPECT_REFUSED(slice, n->as.slice.start = 3);
  EXPECT_REFUSED(slice, n->as.slice.start = -1);
  EXPECT_REFUSED(slice, n->shape.dims[1].size = 0);
  EXPECT_REFUSED(slice, (n->as.slice.dim = 0, n->as.slice.start = 0, n->shape = *SHAPE(g, 2, 6, 6)));
  EXPECT_REFUSED(flat, n->shape = *SHAPE(g, 35, ROWS));
  EXPECT_REFUSED(flat, n->type = TYPE_I32);
}

START_TEST(a_reduction_drops_its_dimensions) {
  Graph *g = new_function(new_program(), 4);
  Node *largest = build_reduce(g, OP_REDUCE_MAX, add_input(g, TYPE_U8, SHAPE(g, ROWS, 3)), bit(1));
  EXPECT_REFUSED(largest, n->as.reduced = bit(0));
  EXPECT_REFUSED(largest, n->as.reduced |= bit(2));
  EXPECT_REFUSED(largest, n->op = OP_REDUCE_SUM);
}

START_TEST(a_products_labels_must_pair_up) {
  Graph *g = new_function(new_program(), 4);
  Node *x = INPUT(g, ROWS, 5), *matmul = einsum(g, "ik,kj->ij", x, INPUT(g, 5, 3));
  EXPECT_REFUSED(matmul, n->operands[RIGHT] = INPUT(g, 6, 3));
  EXPECT_REFUSED(matmul, n->as.product = parse_product("ik,lj->ij", 0, NULL));
  EXPECT_REFUSED(matmul, n->as.product = parse_product("ik,kk->ik", 0, NULL));
  EXPECT_REFUSED(matmul, n->as.product.labels[LEFT][0] = MAX_LABELS);

  Product product = parse_product("nh,k->ni", 1, &(Window){LABEL('h'), LABEL('i'), LABEL('k'), 1, 1, 0});
  Node *convolution = build_product(g, x, INPUT(g, 3), SHAPE(g, ROWS, 3), &product);
  EXPECT_REFUSED(convolution, n->as.product.window_count = 0);
  EXPECT_REFUSED(convolution, n->as.product.windows[0].stride = 0);
  EXPECT_REFUSED(convolution, n->as.product.windows[0].tap = LABEL('h'));
  EXPECT_REFUSED(convolution, n->operands[RIGHT] = INPUT(g, ROWS));
}

START_TEST(other_structures_must_fit) {
  Graph *g = new_function(new_program(), 4);
  Node *x = INPUT(g, ROWS, 5), *index = add_input(g, TYPE_I32, &x->shape);
  Node *concat = build_concat(g, 1, 2, (Node *[]){x, x}), *scan = build_scan(g, x, x, false);
  Node *gather = build_gather(g, x, index, (int8_t[]){0, NONE});
  Node *scatter = build_scatter_add(g, x, index, SHAPE(g, 9, 5), (int8_t[]){NONE, 1});
  EXPECT_REFUSED(concat, n->shape.dims[1].size = 11);
  EXPECT_REFUSED(concat, (n->as.concat_dim = 0, n->shape = *SHAPE(g, 8, 5)));
  EXPECT_REFUSED(gather, n->operands[1] = x);
  EXPECT_REFUSED(gather, n->as.index_dim[0] = NONE);
  EXPECT_REFUSED(gather, n->as.index_dim[1] = 1);
  EXPECT_REFUSED(scatter, n->as.index_dim[1] = 2);
  EXPECT_REFUSED(scatter, (n->shape.dims[1].size = 4, n->operands[2] = INPUT(g, 9, 4)));
  EXPECT_REFUSED(scatter, (n->operands[0] = index, n->type = TYPE_I32));
  EXPECT_REFUSED(scatter, n->operands[2] = x);
  EXPECT_REFUSED(scatter, n->operands[3] = index);
  EXPECT_REFUSED(build_sort(g, x, 1, fixed_dim(2), false), n->shape.dims[1].size = 6);
  EXPECT_REFUSED(scan, n->operands[0] = INPUT(g, 5));
  EXPECT_REFUSED(x, n->type = TYPE_U8);
}

static const char *complaint_about(const Program *program) {
  pid_t child = fork();
  if (child == 0) {
    if (freopen("complaint", "w", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0)
      verify_program(program, "the test");
    _exit(0);
  }
  int status = 0;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
  return read_file("complaint");
}

START_TEST(a_graph_must_be_in_order) {
  Program *program = new_program();
  Graph *g = new_function(program, 4);
  Node *x = INPUT(g, ROWS), *first = build_unary(g, OP_NEG, x), *second = build_unary(g, OP_EXP, x);
  verify_program(program, "the test");
  first->operands[0] = second;
  expect_contains(complaint_about(program), "after the test: f0, %1 = neg: expected operand->id < id");
  first->operands[0] = INPUT(new_function(program, 4), ROWS);
  expect_contains(complaint_about(program), "%1 = neg");
  first->operands[0] = x;
  g->max_rows = 5;
  expect_contains(complaint_about(program), "%0 = input");
}

START_TEST(a_variable_is_assigned_once) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Variable *w = program_add_variable(program, "w", TYPE_F32, SHAPE(g, 3), ROLE_STATE);
  Node *x = INPUT(g, 3);
  build_assign(g, w, x);
  verify_program(program, "the test");
  build_assign(g, w, x);
  expect_contains(complaint_about(program), "%2 = assign");
}

START_TEST(only_what_an_effect_needs_is_alive) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *x = INPUT(g, 3);
  build_unary(g, OP_EXP, build_unary(g, OP_SIN, x));
  Node *kept = build_unary(g, OP_NEG, x);
  add_output(g, kept);
  remove_dead_nodes(g);
  ck_assert_int_eq(g->nodes.count, 3);
  ck_assert_int_eq(kept->id, 1);
  verify_program(program, "the test");
}

void add_verifier_tests(TCase *tests) {
  tcase_add_test(tests, elementwise_operands_must_agree);
  tcase_add_test(tests, views_must_stay_inside_their_operand);
  tcase_add_test(tests, a_reduction_drops_its_dimensions);
  tcase_add_test(tests, a_products_labels_must_pair_up);
  tcase_add_test(tests, other_structures_must_fit);
  tcase_add_test(tests, a_graph_must_be_in_order);
  tcase_add_test(tests, a_variable_is_assigned_once);
  tcase_add_test(tests, only_what_an_effect_needs_is_alive);
}

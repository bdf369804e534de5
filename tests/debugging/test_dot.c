// -emit dot.
#include "support/application.h"

static int count_of(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text++)
    count++;
  return count;
}

// Graphviz would invent a node for a name that has none.
static void expect_edges_join_nodes(const char *dot) {
  for (const char *line = dot; *line; line = strchr(line, '\n') + 1) {
    char from[64], to[64];
    if (sscanf(line, " %63s -> %63[^;]", from, to) != 2)
      continue;
    ck_assert_int_eq(count_of(dot, arena_format(test_arena(), " %s [", from)), 1);
    ck_assert_int_eq(count_of(dot, arena_format(test_arena(), " %s [", to)), 1);
  }
}

static const char *const flags[] = {"-O2", "-O0", "-target=nvptx"};

START_TEST(each_kernel_is_a_cluster) {
  write_model("static nn_tensor f(void) { nn_tensor x = nn_index_select(nn_param(\"e\", nn_ones(9, 4)), 0, "
              "nn_input(\"x\", NN_I32, nn_batch(8)));\n"
              "  return nn_tanh(nn_linear(\"fc\", x, 5)); }\n"
              "NN_FUNCTION(train) { nn_sgd(\"opt\", nn_mean(f())); }\n"
              "NN_FUNCTION(predict) { nn_output(\"y\", f()); }");
  const char *dot = MUST_RUN(NNCC, "model.c", "-emit", "dot", flags[_i]);
  ck_assert_int_eq(count_of(dot, "digraph \"model\" {"), 1);
  ck_assert_int_eq(count_of(dot, "{"), count_of(dot, "}"));
  ck_assert_int_eq(count_of(dot, "label=\"function "), 2);
  ck_assert_int_eq(count_of(dot, "label=\"kernel "), count_of(MUST_RUN(NNCC, "model.c", "-report", flags[_i]), " -> "));
  expect_contains(dot, ": product\\nmodel.c:3");
  expect_contains(dot, "label=\"tanh\\nf32[rows, 5]\"");
  expect_contains(dot, "label=\"fc.weight\\nf32[5, 4]\"");
  expect_contains(dot, "label=\"new fc.weight\\nf32[5, 4]\"");
  ck_assert_int_gt(count_of(dot, " -> "), 10);
  expect_edges_join_nodes(dot);
}
END_TEST

START_TEST(names_are_escaped) {
  write_model("#line 1 \"a\\\"b.c\"\n"
              "NN_FUNCTION(run) { nn_output(\"y\", nn_exp(nn_param(\"w\\\"\\\\N&lt;\", nn_ones(2)))); }");
  const char *dot = MUST_RUN(NNCC, "model.c", "-emit=dot");
  expect_contains(dot, "label=\"w\\\"\\\\N&amp;lt;\\nf32[2]\"");
  expect_contains(dot, "\\na\\\"b.c:1\"");
}
END_TEST

void add_dot_tests(TCase *tests) {
  tcase_add_loop_test(tests, each_kernel_is_a_cluster, 0, COUNT_OF(flags));
  tcase_add_test(tests, names_are_escaped);
}

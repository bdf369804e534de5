// What the C compiler refuses in a call of the language gets one line, which is the same under gcc and clang.
#include "recording.h"

#include <stdlib.h>

static const char *const compilers[] = {"gcc", "clang"};

static const struct {
  const char *statement, *message;
} mistakes[] = {
    {"nn_linear(\"fc\", x, nn_sum(x))", "nn_linear: expected a number, but got a tensor"},
    {"nn_linear(x, x, 3)", "nn_linear: expected a string, but got a tensor"},
    {"nn_relu(pair)", "nn_relu: expected a tensor, but got an array or a pointer"},
    {"nn_add(x, &x)", "nn_add: an argument cannot be an array or a pointer"},
    {"nn_cat(0, pair)", "nn_cat: an argument cannot be an array or a pointer"},
    {"nn_relu(nn_lstm_cell(\"c\", x, x, x))",
     "nn_relu: expected a tensor, but got an nn_lstm_state; give one of its members"},
    {"nn_tensor h = nn_lstm_cell(\"c\", x, x, x)",
     "expected a tensor, but got an nn_lstm_state; give one of its members"},
    {"nn_linear(\"fc\", x, 2, .bias = \"false\")", "nn_linear: .bias must be true or false, but is a string"},
    {"nn_gru(\"g\", x, 2, .lengths = nn_batch(4))", "nn_gru: .lengths cannot be an nn_dim"},
    {"nn_relu(nn_mean(x, .keepdim = true, .dim = nn_sum(x)))", "nn_mean: .dim must be a number, but is a tensor"},
    {"nn_mean(x, .axis = 1)", "nn_mean: there is no option .axis; it takes .dim, .keepdim, .dims"},
    {"nn_constant(x, NN_F32)", "nn_constant: expected an array or a pointer, but got a tensor"},
    {"nn_name(\"fc%d\", x)", "nn_name: an argument cannot be a tensor"},
    {"nn_relu(own(pair))", "own: expected a tensor, but got an array or a pointer"},
    {"nn_relu(nn_mul(x))", "nn_mul: too few arguments; it takes (a, b)"},
    {"nn_relu()", "nn_relu: an argument is missing or incomplete"},
    {"nn_relu(x * 2)", "nn_relu: C's operators do not work on tensors; use nn_add, nn_mul and the like"},
};

static Outcome compile_statement(const char *compiler, const char *statement) {
  write_file("m.c", arena_format(test_arena(),
                                 "#include <nncc/model.h>\n"
                                 "static nn_tensor x, pair[2], own(nn_tensor t) __attribute__((unused));\n"
                                 "NN_FUNCTION(f) {\n"
                                 "  %s;\n"
                                 "}\n"
                                 "static nn_tensor own(nn_tensor t) { return t; }\n",
                                 statement));
  if (RUN("sh", "-c", "command -v \"$0\"", compiler).status != 0) {
    skip_for_want_of(compiler);
    return (Outcome){0};
  }
  setenv("CC", compiler, 1);
  Outcome outcome = RUN(NNCC, "m.c", "-emit=graph");
  ck_assert_int_eq(outcome.status, 1);
  return outcome;
}

START_TEST(a_mistake_gets_one_line) {
  int m = _i / COUNT_OF(compilers);
  Outcome outcome = compile_statement(compilers[_i % COUNT_OF(compilers)], mistakes[m].statement);
  if (outcome.status)
    ck_assert_str_eq(outcome.err, arena_format(test_arena(), "m.c:4: error: %s\n", mistakes[m].message));
}
END_TEST

START_TEST(a_nested_mistake_has_its_own_line) {
  Outcome outcome = compile_statement(compilers[_i], "nn_add(x,\n nn_softmax(x, x)\n)");
  if (outcome.status)
    ck_assert_str_eq(outcome.err, "m.c:5: error: nn_softmax: expected a number, but got a tensor\n");
}
END_TEST

START_TEST(a_mistake_in_plain_c_keeps_the_compilers_words) {
  Outcome outcome = compile_statement(compilers[_i], "int a = first; int b = second");
  if (outcome.status)
    expect_contains(outcome.err, "second");
}
END_TEST

void add_misplaced_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mistake_gets_one_line, 0, COUNT_OF(mistakes) * COUNT_OF(compilers));
  tcase_add_loop_test(tests, a_nested_mistake_has_its_own_line, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, a_mistake_in_plain_c_keeps_the_compilers_words, 0, COUNT_OF(compilers));
}

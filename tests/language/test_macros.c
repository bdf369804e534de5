// The header as C compilers see it: no warnings, no name clashes, one evaluation, and one order of arguments.
#include "recording.h"

#include <glob.h>
#include <stdlib.h>

static const char *const compilers[] = {"gcc", "clang"};

static bool is_installed(const char *compiler) {
  bool is_found = RUN("sh", "-c", "command -v \"$0\"", compiler).status == 0;
  if (!is_found)
    skip_for_want_of(compiler);
  return is_found;
}

static const char include_flag[] = "-I" SOURCE_DIR "/include";

static void expect_no_warning(const char *compiler, const char *path) {
  MUST_RUN(compiler, "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", include_flag, path);
}

START_TEST(models_compile_without_warnings) {
  if (!is_installed(compilers[_i]))
    return;
  glob_t models;
  ck_assert_int_eq(glob(SOURCE_DIR "/models/*.c", 0, NULL, &models), 0);
  for (size_t m = 0; m < models.gl_pathc; m++)
    expect_no_warning(compilers[_i], models.gl_pathv[m]);
  globfree(&models);
  write_file(
      "nested.c",
      "#include <nncc/model.h>\n"
      "NN_FUNCTION(f) {\n"
      "  nn_tensor x = nn_zeros(), all[] = {nn_conv2d(\"c\", x, 1, NN_DIMS(1, 2), .stride = 2), nn_sum(x, 1)};\n"
      "  nn_constant(((float[][1]){{1}}), NN_F32), nn_constant((void *)all, NN_U8), nn_gelu(x, \"tanh\");\n"
      "  char text[] = \"t\"; nn_param(nn_name(\"%s%g%p\", text, 0.5, (void *)&x), x), nn_name(\"n\");\n"
      "  nn_param_group(\"o\", \"g\", \"*\", .lr = 1, .beta1 = x), nn_dropout(\"d\", x, x), nn_sgd(\"s\", x, 1, x);\n"
      "  nn_adam(\"o\", nn_add(all[0], nn_conv2d(\"d\", x, 1, 3)), .lr_scale = nn_mean(x, .dim = 0), .lr = 0);\n"
      "}\n");
  expect_no_warning(compilers[_i], "nested.c");
}
END_TEST

START_TEST(the_users_own_overrides_are_still_reported) {
  if (!is_installed(compilers[_i]))
    return;
  write_file("own.c", "#include <nncc/model.h>\n"
                      "NN_FUNCTION(f) { nn_sum(nn_zeros(), .dim = 0); int a[] = {[0] = 1, [0] = 2}; (void)a; }\n");
  expect_contains(RUN(compilers[_i], "-Wextra", "-fsyntax-only", include_flag, "own.c").err, "overrid");
}
END_TEST

START_TEST(nesting_grows_in_proportion) {
  const char *nested = "x";
  for (int depth = 0; depth < 16; depth++)
    nested = arena_format(test_arena(), "nn_add(nn_reshape(nn_mean(%s, .dim = 0), 1), 2)", nested);
  write_file("deep.c", arena_format(test_arena(), "#include <nncc/model.h>\n%s", nested));
  ck_assert_int_lt(strlen(MUST_RUN("cc", "-E", "-P", include_flag, "deep.c")), 100000);
}
END_TEST

START_TEST(a_models_names_do_not_clash_and_each_argument_runs_once) {
  static const float data[] = {1, 2, 3, 4};
  const float *next = data;
  int dim = 0, kind = 1, rank = 1, keepdim = 0, type = 0;
  const char *name = "fc";
  begin_function("run");
  nn_dim rows = nn_batch(4);
  nn_tensor x = nn_expand(nn_constant(next++, NN_F32, ++rank), rows, -1);
  x = nn_sum(nn_mul(x, ++kind), .dim = dim++, .keepdim = keepdim++);
  nn_output(name, nn_mean(x, .dims = NN_DIMS(type++)));
  finish();
  call("run", 3);
  expect_values(output(name), VALUES(9));
  ck_assert(next == data + 1 && dim == 1 && kind == 2 && rank == 2 && keepdim == 1 && type == 1);
}
END_TEST

static void expect_in_order(const char *text, const char *const *parts, int count) {
  for (int i = 0; i < count; i++) {
    expect_contains(text, parts[i]);
    text = strstr(text, parts[i]);
  }
}

START_TEST(arguments_are_in_source_order_with_any_compiler) {
  if (!is_installed(compilers[_i]))
    return;
  write_file("order.c", "#include <nncc/model.h>\n"
                        "static nn_tensor early(const char *name) { return nn_input(name, NN_F32); }\n"
                        "static void both(nn_tensor a, nn_tensor b) { nn_output(\"sum\", nn_add(a, b)); }\n"
                        "NN_FUNCTION(z) {\n"
                        "  nn_output(\"last\", nn_zeros());\n"
                        "  both(nn_input(\"d\", NN_F32), nn_input(\"c\", NN_F32));\n"
                        "  nn_matmul(nn_unsqueeze(early(\"b\"), 0), nn_unsqueeze(early(\"a\"), 0));\n"
                        "}\n"
                        "NN_FUNCTION(y) { nn_output(\"x_t\", nn_zeros()); }\n");
  setenv("CC", compilers[_i], 1);
  MUST_RUN(NNCC, "order.c");
  static const char *const in_order[] = {"order_z(", "*b", "*a", "*d", "*c", "*sum", "*last", "order_y(", "*x_t"};
  expect_in_order(read_file("order.h"), in_order, COUNT_OF(in_order));
}
END_TEST

START_TEST(a_nested_call_reports_its_own_line) {
  if (!is_installed(compilers[_i]))
    return;
  write_file("lines.c", "#include <nncc/model.h>\n"
                        "NN_FUNCTION(f) {\n"
                        "  nn_output(\"y\", nn_add(nn_ones(1),\n"
                        "                        nn_mul(nn_ones(2), nn_ones(3))\n"
                        "                       ));\n"
                        "}\n");
  setenv("CC", compilers[_i], 1);
  expect_contains(RUN(NNCC, "lines.c").err, "lines.c:4: error: nn_mul: cannot broadcast [2] with [3]");
}
END_TEST

static Outcome compile_with(const char *compiler, const char *text, const char *flag) {
  write_file("m.c", arena_format(test_arena(),
                                 "#include <nncc/model.h>\n#include <math.h>\n#include <stdio.h>\n"
                                 "#include <stdlib.h>\n%s\n",
                                 text));
  setenv("CC", compiler, 1);
  return RUN(NNCC, "m.c", flag);
}

static const char one_expression[] =
    "static nn_tensor in(const char *name) { return nn_input(name, NN_F32); }\n"
    "static nn_tensor out(const char *name, nn_tensor x) { nn_output(name, x); return x; }\n"
    "static nn_tensor draw(void) { return nn_randn(\"noise\"); }\n"
    "static nn_tensor minus(nn_tensor a, nn_tensor b) { return nn_sub(a, b); }\n"
    "NN_FUNCTION(f) {\n"
    "  nn_tensor z = in(\"z\"), y = in(\"y\"), x = minus(in(\"a\"), minus(in(\"c\"), in(\"b\")));\n"
    "  minus(out(\"q\", minus(draw(), draw())), out(\"p\", minus(nn_rand(\"noise\"), nn_randn(\"noise\"))));\n"
    "  out(\"r\", minus(nn_param(\"w\", nn_zeros()), nn_param(\"w\", nn_ones())));\n"
    "  out(\"s\", nn_bce_with_logits(draw(), in(\"t\"), .pos_weight = in(\"v\"), .weight = nn_add(draw(), "
    "in(\"u\"))));\n"
    "}\n";

START_TEST(calls_in_one_expression_go_from_left_to_right) {
  if (!is_installed(compilers[_i]))
    return;
  succeeded(compile_with(compilers[_i], one_expression, "-O2"));
  static const char *const in_order[] = {"m_f(", "*z", "*y", "*a", "*c", "*b", "*t", "*q", "*p", "*r", "*s"};
  expect_in_order(read_file("m.h"), in_order, COUNT_OF(in_order));
}
END_TEST

START_TEST(the_graph_does_not_depend_on_the_compiler) {
  if (is_installed(compilers[0]) && is_installed(compilers[1]))
    ck_assert_str_eq(succeeded(compile_with(compilers[0], one_expression, "-emit=graph")),
                     succeeded(compile_with(compilers[1], one_expression, "-emit=graph")));
}
END_TEST

// Every way to call, and what only looks like a call.
static const char calls[] =
    "typedef int T;\n"
    "typedef struct S { T (*f)(T, T); T *(*g)(T (*a)(void), T (*b)(void)); unsigned bits : 3; } S;\n"
    "static int count;\n"
    "static int next(void) { return ++count % 10; }\n"
    "static int join(int a, int b) { return 10 * a + b; }\n"
    "static S *get(void) { static S s = {join, 0, 5}; return &s; }\n"
    "static const int *keep(const int *p, int a, int b) { return p; }\n"
    "static int through(T (*f)(T, T)) { return (*f)(next(), next()); }\n"
    "NN_FUNCTION(f) {\n"
    "  T (*table[])(T, T) = {join}, (*unused)(T (*a)(void), T (*b)(void));\n"
    "  void declared(T (*a)(void), T (*b)(void));\n"
    "  int *p = &count;\n"
    "  printf(\"%d %d %s(%c \", table[0](next(), next()), get()->f(next(), next()), \"\\\",)\", '(');\n"
    "  printf(\"%d %d \", through(join), join(get()->bits, next()));\n"
    "  if (*p) (void)((void)next(), next());\n"
    "  for (count = join(next(), next()); count-->1;) {}\n"
    "  const int *kept = keep((int[]){7, next()}, next(), next());\n"
    "  printf(\"%d %d %d.\", kept[0], kept[1], _Generic(*p, int: join)(abs(1), abs(2)));\n"
    "  printf(\"%d %d \", (p ? join : 0)(next(), next()), (get())->f(next(), next()));\n"
    "  printf(\"%d %d.\", (get()->f)(next(), next()), (T)((void)next(), next()));\n"
    "}\n";

START_TEST(ordering_calls_keeps_their_meaning) {
  if (is_installed(compilers[_i]))
    expect_contains(compile_with(compilers[_i], calls, "-emit=graph").err, "12 34 \",)(( 56 57 7 1 12.45 67 89 1.");
}
END_TEST

static const char counting[] =
    "typedef int T;\n"
    "typedef struct { T x, a[4]; T (*f)(T, T); } S, *P;\n"
    "typedef T Fn(T, T), (*layer)(T, T);\n"
    "static int join(int a, int b) { return 10 * a + b; }\n"
    "static S s = {1, {0}, join};\n"
    "static int last;\n"
    "static int n(int i) { if (i != ++last) printf(\"call %d came in place %d; \", i, last); return i % 3; }\n"
    "static P p(int i) { n(i); return &s; }\n"
    "static S v(int i) { n(i); return s; }\n"
    "static void u(int i) { n(i); }\n"
    "static Fn *g(int i) { n(i); return join; }\n"
    "static int hide(Fn *layer) { return (layer)(n(1), n(2)) + layer(n(3), n(4)); }\n";

// Each call gives its place in the order, and 0 if it must not run.
static const struct {
  const char *code;
  int calls;
} orders[] = {
    {"x = -n(1) + n(2); t[n(3)] = n(4); p(5)->x += n(6); (p(7)->a)[n(8)] = n(9) * n(10) - n(11);", 11},
    {"hide(join); (join)(n(5), n(6)); x = (T)(u(7), n(8)); x = (layer)(u(9), g(10)) == g(11);", 11},
    {"_Generic(x, int: join)(n(1), n(2)); x = -_Generic(n(0), T: join(n(3), n(4)), default: n(0)) + n(5);", 5},
    {"x = (x ? n(1) : n(1)) - (n(2) && n(3)) * ~n(4); t[n(5)] = 0 && n(0); x = n(6) + sizeof *p(0) + n(7);", 7},
    {"float m[n(1)][n(2)], *const k[n(3) + 1][n(4)]; u(sizeof m == 8 && sizeof k == sizeof(P) ? 5 : 0);", 5},
    {"g(1)(n(2), n(3)); (*g(4))(n(5), n(6)); x = v(7).a[n(8)] - (S){n(9)}.x + ({ u(10); n(11); });", 11},
    {"switch (-n(1) + n(2)) { case 1: default: t[n(3)] = n(4); } l: if (-n(5) + n(6) < 9) t[n(7)] = n(8);", 8},
    {"for (T i = -n(1) + n(2), z[] = {[0] = -n(3) + n(4)}; i < -n(5) + n(6) - 9;) {}", 6},
    {"x = isgreater((float)n(1), (float)n(2)); __typeof__(n(0)) y = -n(3) + n(4); *(n(5) + t) = n(6);", 6},
};

START_TEST(operands_go_from_left_to_right) {
  if (!is_installed(compilers[_i]))
    return;
  const char *model = arena_format(test_arena(), "%sNN_FUNCTION(f) {\nint t[3] = {0}, x = 0;\n", counting);
  for (int k = 0; k < COUNT_OF(orders); k++)
    model = arena_format(test_arena(), "%slast = 0; { %s } u(%d);\n", model, orders[k].code, orders[k].calls + 1);
  model = arena_format(test_arena(), "%sprintf(\"done\");\nnn_output(\"y\", nn_zeros());\n}", model);
  ck_assert_str_eq(compile_with(compilers[_i], model, "-emit=graph").err, "done");
}
END_TEST

static const struct {
  const char *declarations, *arguments, *error;
} constants[] = {
    {"", "((float[]){1, 2}), NN_F32, 3", "needs 12 bytes, but the data has 8"},
    {"float a[4] = {0}, *p = a + 1;", "p, NN_F32, 4", "needs 16 bytes, but the data has 12"},
    {"static float a[2];", "(void *)a, NN_F32, 3", "needs 12 bytes, but the data has 8"},
    {"float *p = calloc(2, 4);", "p, NN_F32, 3", "needs 12 bytes, but the data has 8"},
    {"double a[2][2][2] = {0};", "a, NN_F32, 2", "64-bit floating-point numbers, not of f32"},
    {"unsigned a[2] = {0};", "&a, NN_F32, 2", "32-bit integers, not of f32"},
    {"short a[8] = {0};", "a, NN_I32, 2", "16-bit integers, not of i32"},
    {"long long a[8] = {0};", "a, NN_I32, 2", "64-bit integers, not of i32"},
    {"float *a[2] = {0};", "a, NN_F32, 2", "an array of pointers"},
    {"int8_t a[] = {1, -1};", "a, NN_U8, 2", "element 1 of the data is negative"},
    {"uint32_t a[] = {1, 1u << 31};", "a, NN_I32, 2", "element 1 of the data is too large for i32"},
    {"float a[2][3] = {0}; uint16_t bits[2] = {0}; size_t n[1] = {1}; struct { float x, y; } s = {0};\n"
     "nn_constant(bits, NN_BF16, 2); nn_constant(n, NN_I64); nn_constant(&s, NN_F32, 2); nn_constant(\"\\xff\", "
     "NN_U8);",
     "a[0], NN_F32, 2, 3", NULL},
};

START_TEST(a_constant_is_held_to_its_data) {
  const char *compiler = compilers[_i % COUNT_OF(compilers)];
  int c = _i / COUNT_OF(compilers);
  if (!is_installed(compiler))
    return;
  const char *model = arena_format(test_arena(), "NN_FUNCTION(f) { %s nn_output(\"y\", nn_constant(%s)); }",
                                   constants[c].declarations, constants[c].arguments);
  Outcome outcome = compile_with(compiler, model, "-emit=graph");
  if (constants[c].error)
    expect_contains(outcome.err, constants[c].error);
  else
    ck_assert_msg(outcome.status == 0 && !*outcome.err, "%s", outcome.err);
}
END_TEST

START_TEST(options_in_pytorchs_places_need_no_names) {
  begin_function("run");
  nn_tensor x = nn_reshape(nn_cast(nn_arange(8), NN_F32), 1, 2, 4);
  nn_output("pooled", nn_sum(nn_flatten(nn_max_pool1d(x, 1, 3), 0, 1), 0));
  nn_output("loss", nn_huber_loss(nn_full(3, 2), 0, NN_SUM, 2));
  finish();
  call("run", 0);
  expect_values(output("pooled"), VALUES(4, 10));
  expect_values(output("loss"), VALUES(8));
}
END_TEST

START_TEST(a_view_that_no_gradient_can_reach_gets_zeros) {
  begin_function("run");
  nn_tensor x = nn_ones(2), view = nn_unsqueeze(x, 0);
  nn_output("unrelated", nn_grad(nn_sum(nn_ones(2)), view));
  nn_output("detached", nn_grad(nn_sum(nn_add(nn_detach(view), x)), view));
  finish();
  call("run", 0);
  expect_values(output("unrelated"), VALUES(0, 0));
  expect_values(output("detached"), VALUES(0, 0));
}
END_TEST

void add_macros_tests(TCase *tests) {
  tcase_add_loop_test(tests, calls_in_one_expression_go_from_left_to_right, 0, COUNT_OF(compilers));
  tcase_add_test(tests, the_graph_does_not_depend_on_the_compiler);
  tcase_add_loop_test(tests, ordering_calls_keeps_their_meaning, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, operands_go_from_left_to_right, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, a_constant_is_held_to_its_data, 0, COUNT_OF(constants) * COUNT_OF(compilers));
  tcase_add_test(tests, options_in_pytorchs_places_need_no_names);
  tcase_add_test(tests, a_view_that_no_gradient_can_reach_gets_zeros);
  tcase_add_loop_test(tests, models_compile_without_warnings, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, the_users_own_overrides_are_still_reported, 0, COUNT_OF(compilers));
  tcase_add_test(tests, nesting_grows_in_proportion);
  tcase_add_test(tests, a_models_names_do_not_clash_and_each_argument_runs_once);
  tcase_add_loop_test(tests, arguments_are_in_source_order_with_any_compiler, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, a_nested_call_reports_its_own_line, 0, COUNT_OF(compilers));
}

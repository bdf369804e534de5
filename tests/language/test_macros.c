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
  write_file("nested.c",
             "#include <nncc/model.h>\n"
             "NN_FUNCTION(f) {\n"
             "  nn_tensor x = nn_zeros(), all[] = {nn_conv2d(\"c\", x, 1, NN_DIMS(1, 2), .stride = 2), nn_sum(x, 1)};\n"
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
  const char *header = read_file("order.h");
  for (int i = 0; i < COUNT_OF(in_order); i++) {
    expect_contains(header, in_order[i]);
    header = strstr(header, in_order[i]);
  }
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

void add_macros_tests(TCase *tests) {
  tcase_add_loop_test(tests, models_compile_without_warnings, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, the_users_own_overrides_are_still_reported, 0, COUNT_OF(compilers));
  tcase_add_test(tests, nesting_grows_in_proportion);
  tcase_add_test(tests, a_models_names_do_not_clash_and_each_argument_runs_once);
  tcase_add_loop_test(tests, arguments_are_in_source_order_with_any_compiler, 0, COUNT_OF(compilers));
  tcase_add_loop_test(tests, a_nested_call_reports_its_own_line, 0, COUNT_OF(compilers));
}

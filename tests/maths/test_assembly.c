// Every primitive stays in vector registers, with no call and no branch but its loop's.
#include "kernels.h"

#include <regex.h>

static const char *const levels[] = {"x86-64-v3", "x86-64-v4"};

// From the loop's label to its closing jump.
static const char *loop_of(Primitive primitive, const char *level) {
  const char *assembly = primitive_assembly(primitive, x86_isa.parse_cpus(test_arena(), level).items);
  const char *start = strstr(assembly, ".LBB0_1:");
  ck_assert_msg(start, "no loop in:\n%.3000s", assembly);
  const char *end = strstr(start, "\t.LBB0_1\n");
  ck_assert_msg(end, "a branch in:\n%.3000s", assembly);
  return arena_format(test_arena(), "%.*s", (int)(end - start), start);
}

static int count_matches(const char *text, const char *pattern) {
  regex_t expression;
  ck_assert_int_eq(regcomp(&expression, pattern, REG_EXTENDED), 0);
  int count = 0;
  for (regmatch_t match; regexec(&expression, text, 1, &match, 0) == 0; text += match.rm_eo)
    count++;
  regfree(&expression);
  return count;
}

static void expect_vector_code(Primitive primitive, const char *level) {
  const char *loop = loop_of(primitive, level);
  const char *on_one_lane = "\t(call|cmov|imul|vp?(extr|insr)[bwdq]\t|v(extract|insert)ps|vcvt[a-z0-9]*si|"
                            "v(add|sub|mul|div|min|max|sqrt|round|ucomi|cmp[a-z]*|f[a-z]*[0-9]+)s[sd]\t)";
  ck_assert_msg(count_matches(loop, on_one_lane) == 0 && count_matches(loop, "\tj") == 1, "%s from %s to %s:\n%.3000s",
                op_name(primitive.op), type_name(primitive.operands[0]), type_name(primitive.result), loop);
}

START_TEST(no_primitive_falls_apart_into_scalars) {
  PrimitiveList primitives = every_primitive();
  FOR_EACH (primitive, primitives)
    if (primitive.op != OP_QUOTIENT || primitive.result != TYPE_I64) // which no vector instruction can compute
      expect_vector_code(primitive, levels[_i]);
}
END_TEST

// Moves aside.
static const struct {
  Op op;
  int instructions[COUNT_OF(levels)];
} budgets[] = {
    {OP_RELU, {1, 1}},  {OP_MAX, {3, 2}},     {OP_EXP, {19, 14}},
    {OP_LOG, {21, 16}}, {OP_LOG1P, {24, 19}}, {OP_TANH, {19, 18}},
};

START_TEST(the_hot_functions_stay_short) {
  for (int i = 0; i < COUNT_OF(levels); i++) {
    const char *loop = loop_of((Primitive){.op = budgets[_i].op}, levels[i]);
    int count = count_matches(loop, "\tv") - count_matches(loop, "\tv(mov|p?broadcast)");
    ck_assert_msg(count <= budgets[_i].instructions[i], "%d instructions:\n%.3000s", count, loop);
  }
}
END_TEST

static const char *const tunings[] = {"x86-64-v4",      "generic",        "skylake-avx512",
                                      "icelake-server", "sapphirerapids", "znver4"};

START_TEST(sixteen_lanes_stay_in_one_register) {
  Cpu cpu = x86_isa.parse_cpus(test_arena(), "x86-64-v4").items[0];
  cpu.tune = tunings[_i];
  const char *assembly = primitive_assembly((Primitive){.op = OP_TANH}, &cpu);
  expect_contains(assembly, "%zmm");
  ck_assert_int_eq(count_matches(assembly, "%[xy]mm"), 0);
}
END_TEST

void add_assembly_tests(TCase *tests) {
  tcase_add_loop_test(tests, no_primitive_falls_apart_into_scalars, 0, COUNT_OF(levels));
  tcase_add_loop_test(tests, the_hot_functions_stay_short, 0, COUNT_OF(budgets));
  tcase_add_loop_test(tests, sixteen_lanes_stay_in_one_register, 0, COUNT_OF(tunings));
}

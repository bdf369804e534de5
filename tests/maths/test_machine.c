// The values of -mcpu.
#include "refusal.h"
#include "support/float_modes.h"
#include "target/cpu/x86/x86.h"

static const struct {
  const char *list, *levels;
} lists[] = {
    {"x86-64-v3", "x86-64-v3 "},
    {"x86-64-v4,x86-64-v4", "x86-64-v4 "},
    {"x86-64-v3,x86-64-v4", "x86-64-v4 x86-64-v3 "},
    {"x86-64-v4,native,x86-64-v3,native", "x86-64-v4 x86-64-v3 "},
};

START_TEST(the_best_level_comes_first_and_none_twice) {
  CpuList cpus = x86_isa.parse_cpus(test_arena(), lists[_i].list);
  const char *levels = "";
  FOR_EACH (cpu, cpus)
    levels = arena_format(test_arena(), "%s%s ", levels, cpu.level);
  ck_assert_str_eq(levels, lists[_i].levels);
}
END_TEST

START_TEST(a_level_states_what_it_needs_and_has) {
  const Cpu *cpus = x86_isa.parse_cpus(test_arena(), "x86-64-v3,x86-64-v4").items, *v4 = &cpus[0], *v3 = &cpus[1];
  ck_assert_str_eq(v3->features, "avx,avx2,bmi,bmi2,f16c,fma,lzcnt,movbe");
  expect_contains(v4->features, v3->features);
  expect_contains(v4->features, ",avx512f,avx512bw,avx512cd,avx512dq,avx512vl");
  ck_assert(v3->lanes == 8 && v3->registers == 16 && v4->lanes == 16 && v4->registers == 32);
}
END_TEST

START_TEST(native_is_the_best_level_of_this_machine) {
  bool has_v4 = HAS_X86_FEATURE("avx512vl") && HAS_X86_FEATURE("avx512bw");
  CpuList cpus = x86_isa.parse_cpus(test_arena(), "native");
  ck_assert_int_eq(cpus.count, 1);
  ck_assert_str_eq(cpus.items[0].level, has_v4 ? "x86-64-v4" : "x86-64-v3");
}
END_TEST

static void parse(const char *list) { x86_isa.parse_cpus(test_arena(), list); }

static const struct {
  const char *list, *message;
} mistakes[] = {
    {"znver4", "unknown x86 processor 'znver4'; expected native, x86-64-v3 or x86-64-v4"},
    {"x86-64-v3,x86-64-v2", "'x86-64-v2'"},
    {"x86-64-v3,", "''"},
    {"", "''"},
};

START_TEST(another_name_is_refused) { expect_refusal(parse, mistakes[_i].list, mistakes[_i].message); }
END_TEST

void add_machine_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_best_level_comes_first_and_none_twice, 0, COUNT_OF(lists));
  tcase_add_test(tests, a_level_states_what_it_needs_and_has);
  tcase_add_test(tests, native_is_the_best_level_of_this_machine);
  tcase_add_loop_test(tests, another_name_is_refused, 0, COUNT_OF(mistakes));
}

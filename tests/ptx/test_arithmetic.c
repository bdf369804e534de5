// Single instructions at their edges. The expected values follow from the PTX ISA's definitions.
#include "kernels.h"
#include "support/float_modes.h"

#include <inttypes.h>

typedef struct {
  const char *statements; // which leave a result in %p0, %h0, %r0 or %d0
  uint64_t expected;
} Example;

#define NAN_32 "0f7FC00001"
#define CANONICAL_NAN 0x7fffffff
#define ONE_32 0x3f800000

static const Example integers[] = {
    {"add.u16 %h0, 0xffff, 2", 1},
    {"add.s64 %d0, 0xffffffff, 1", 0x100000000},
    {"add.sat.s32 %r0, 0x7fffffff, 1", 0x7fffffff},
    {"sub.sat.s32 %r0, -2, 0x7fffffff", 0x80000000},
    {"sub.u64 %d0, 0, 1", UINT64_MAX},
    {"mul.lo.s64 %d0, 0x100000001, -3", 0xfffffffcfffffffd},
    {"mul.hi.u16 %h0, 0xffff, 0xffff", 0xfffe},
    {"mul.hi.s16 %h0, 0xffff, 2", 0xffff},
    {"mul.hi.u32 %r0, 0xffffffff, 0xffffffff", 0xfffffffe},
    {"mul.hi.s32 %r0, -2, 0x40000001", 0xffffffff},
    {"mul.hi.u64 %d0, -1, 3", 2},
    {"mul.hi.s64 %d0, -1, 3", UINT64_MAX},
    {"mul.wide.s16 %r0, 0x8000, 2", 0xffff0000},
    {"mul.wide.u16 %r0, 0x8000, 2", 0x10000},
    {"mul.wide.s32 %d0, -1, 4", 0xfffffffffffffffc},
    {"mul.wide.u32 %d0, -1, 4", 0x3fffffffc},
    {"mad.lo.s32 %r0, -3, 5, 20", 5},
    {"mad.hi.u32 %r0, 0x80000000, 6, 1", 4},
    {"mad.wide.s32 %d0, -1, 4, 0x100000000", 0xfffffffc},
    {"mul24.lo.s32 %r0, 0x7fffffff, 2", 0xfffffffe},
    {"sad.s32 %r0, -3, 4, 10", 17},
    {"div.s32 %r0, -7, 2", 0xfffffffd},
    {"div.s32 %r0, 0x80000000, -1", 0x80000000},
    {"div.u32 %r0, 0xffffffff, 1", 0xffffffff},
    {"div.u32 %r0, 0xfffffffe, 0xffffffff", 0},
    {"div.s16 %h0, 0xfff9, 2", 0xfffd},
    {"div.s64 %d0, 0x8000000000000000, -1", 0x8000000000000000},
    {"div.u64 %d0, -1, 0x100000000", 0xffffffff},
    {"rem.s32 %r0, -7, 3", 0xffffffff},
    {"rem.u32 %r0, 0xffffffff, 10", 5},
    {"rem.s64 %d0, 7, -3", 1},
    {"abs.s16 %h0, 0xfffe", 2},
    {"neg.s64 %d0, 1", UINT64_MAX},
    {"min.s16 %h0, 0x8000, 1", 0x8000},
    {"min.u32 %r0, -1, 1", 1},
    {"max.s64 %d0, -1, 1", 1},
    {"shl.b32 %r0, 1, 32", 0},
    {"shl.b64 %d0, 3, 31", 0x180000000},
    {"shr.u32 %r0, -1, 33", 0},
    {"shr.s32 %r0, -8, 99", 0xffffffff},
    {"add.u16 %h1, 0xffff, 0xffff; shr.u16 %h0, %h1, 8", 0xff},
    {"shr.s64 %d0, 0x8000000000000000, 62", 0xfffffffffffffffe},
    {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
    {"shf.l.clamp.b32 %r0, 7, 9, 40", 7},
    {"shf.r.wrap.b32 %r0, 2, 1, 1", 0x80000001},
    {"shf.r.clamp.b32 %r0, 7, 9, 40", 9},
    {"bfe.u32 %r0, 0xabcd, 4, 8", 0xbc},
    {"bfe.s32 %r0, 0xabcd, 4, 8", 0xffffffbc},
    {"bfe.s32 %r0, 0x80000000, 28, 8", 0xfffffff8},
    {"bfe.s32 %r0, -1, 4, 0", 0},
    {"bfe.u64 %d0, 0xabcd00000000, 36, 8", 0xbc},
    {"bfi.b32 %r0, 0x1ab, 0xffffffff, 4, 8", 0xfffffabf},
    {"bfi.b32 %r0, 0xff, 0, 28, 8", 0xf0000000},
    {"szext.clamp.s32 %r0, 0x1a, 4", 0xfffffffa},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8407", 0xff448077},
    {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a},
    {"popc.b64 %r0, 0x100000007", 4},
    {"clz.b32 %r0, 0", 32},
    {"clz.b64 %r0, 0x100000000", 31},
    {"bfind.s32 %r0, -1", 0xffffffff},
    {"bfind.shiftamt.u32 %r0, 4", 29},
    {"brev.b32 %r0, 6", 0x60000000},
    {"cnot.b32 %r0, 0", 1},
    {"mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2}", 0x200000001},
    {"mov.b64 %d1, 0x4000300020001; mov.b64 {%h1, %h2, %h3, _}, %d1; mov.b32 %r0, {%h3, %h1}", 0x10003},
    {"mov.u32 %r0, 017; add.u32 %r0, %r0, 0b11U", 18},
};

static const Example choices[] = {
    {"setp.lt.s32 %p0, -1, 0", 1},
    {"setp.lo.u32 %p0, -1, 0", 0},
    {"setp.ge.s16 %p0, 0x8000, 0", 0},
    {"setp.gt.u64 %p0, 0x100000000, 0xffffffff", 1},
    {"setp.ne.f32 %p0, " NAN_32 ", 0f00000000", 0},
    {"setp.neu.f32 %p0, " NAN_32 ", 0f00000000", 1},
    {"setp.geu.f64 %p0, 1.0, 2.0", 0},
    {"setp.nan.f32 %p0, 1.0, " NAN_32, 1},
    {"setp.eq.f32 %p0, 0f00000001, 0f80000000", 0},
    {"setp.eq.ftz.f32 %p0, 0f00000001, 0f80000000", 1},
    {"mov.pred %p1, -1; setp.eq.and.s32 %p0, 1, 1, !%p1", 0},
    {"mov.pred %p1, 1; setp.eq.xor.s32 %p2|%p0, 1, 2, %p1", 0},
    {"setp.eq.s32 %p1|%p0, 1, 2", 1},
    {"mov.pred %p1, 1; or.pred %p2, %p1, %p7; not.pred %p0, %p2", 0}, // whatever the unwritten one holds
    {"set.lt.u32.f32 %r0, 1.0, 2.0", 0xffffffff},
    {"set.le.f32.s64 %r0, -1, 2", ONE_32},
    {"mov.pred %p1, 0; selp.b64 %d0, 1, 0x200000000, %p1", 0x200000000},
    {"slct.u32.s32 %r0, 5, 6, -1", 6},
    {"slct.u32.f32 %r0, 5, 6, 0f80000000", 5},
    {"testp.infinite.f32 %p0, 0fFF800000", 1},
    {"testp.subnormal.f64 %p0, 0d0000000000000001", 1},
};

static const Example reals[] = {
    {"add.rn.f32 %r0, 1.0, 0f33800000", ONE_32},
    {"add.rp.f32 %r0, 1.0, 0f00000001", ONE_32 + 1},
    {"sub.rz.f32 %r0, 1.0, 0f00000001", ONE_32 - 1},
    {"add.f32 %r0, " NAN_32 ", 1.0", CANONICAL_NAN},
    {"add.sat.f32 %r0, 0.75, 0.75", ONE_32},
    {"mul.sat.f32 %r0, " NAN_32 ", 1.0", 0},
    {"mul.f32 %r0, 0f00800000, 0.5", 0x00400000},
    {"mul.ftz.f32 %r0, 0f00800000, -0.5", 0x80000000},
    {"mul.ftz.f32 %r0, 0f00400000, 4.0", 0},
    {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
    {"fma.rm.f32 %r0, 0f3F800001, 0f3F7FFFFE, 0f00000000", ONE_32 - 1},
    {"fma.rn.f64 %d0, 0d3FF0000000000001, 0d3FF0000000000001, 0dBFF0000000000002", 0x3970000000000000},
    {"div.rn.f32 %r0, 1.0, 3.0", 0x3eaaaaab},
    {"div.rz.f32 %r0, 1.0, 3.0", 0x3eaaaaaa},
    {"div.approx.f32 %r0, 0f7F000000, 0f7F000000", 0},
    {"div.full.f32 %r0, 0f7F000000, 0f7F000000", ONE_32},
    {"rcp.rn.f64 %d0, 4.0", 0x3fd0000000000000},
    {"rcp.approx.ftz.f64 %d0, 3.0", 0x3fd5555500000000},
    {"sqrt.rn.f32 %r0, 2.0", 0x3fb504f3},
    {"sqrt.rn.f32 %r0, -1.0", CANONICAL_NAN},
    {"rsqrt.approx.ftz.f32 %r0, 0f00000001", 0x7f800000},
    {"ex2.approx.f32 %r0, -1.27e+2", 0x00400000},
    {"ex2.approx.ftz.f32 %r0, -127.0", 0},
    {"lg2.approx.f32 %r0, 8.0", 0x40400000},
    {"min.f32 %r0, " NAN_32 ", 1.0", ONE_32},
    {"max.f32 %r0, 1.0, " NAN_32, ONE_32},
    {"max.NaN.f32 %r0, 1.0, " NAN_32, CANONICAL_NAN},
    {"min.NaN.f32 %r0, " NAN_32 ", 1.0", CANONICAL_NAN},
    {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
    {"max.f32 %r0, 0f80000000, 0f00000000", 0},
    {"max.f64 %d0, -1.0, 1.0", 0x3ff0000000000000},
    {"copysign.f32 %r0, -2.0, 1.0", 0xbf800000},
    {"neg.f32 %r0, 0f00000000", 0x80000000},
};

static const Example conversions[] = {
    {"cvt.s64.s32 %d0, -2", 0xfffffffffffffffe},
    {"cvt.u64.u32 %d0, -2", 0xfffffffe},
    {"mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", 0xffffff80},
    {"mov.b64 %d1, 0x180000000; cvt.s64.s32 %d0, %d1", 0xffffffff80000000},
    {"cvt.s8.s32 %h0, 0x180", 0xff80},
    {"cvt.u16.u64 %h0, 0x123456789", 0x6789},
    {"cvt.sat.u8.s32 %h0, -5", 0},
    {"cvt.sat.s8.s32 %h0, -500", 0xff80},
    {"cvt.sat.s32.u64 %r0, -1", 0x7fffffff},
    {"cvt.rn.f32.u32 %r0, 0xffffffff", 0x4f800000},
    {"cvt.rz.f32.u32 %r0, 0xffffffff", 0x4f7fffff},
    {"cvt.rn.f32.s16 %r0, 0xffff", 0xbf800000},
    {"cvt.rn.f32.s64 %r0, 0x1000001000000001", 0x5d800001}, // rounding twice would lose the last bit
    {"cvt.rn.f32.u64 %r0, -1", 0x5f800000},
    {"cvt.rm.f64.u64 %d0, 0", 0},
    {"cvt.rni.s32.f32 %r0, 2.5", 2},
    {"cvt.rzi.s32.f32 %r0, -2.75", 0xfffffffe},
    {"cvt.rmi.s32.f32 %r0, -2.25", 0xfffffffd},
    {"cvt.rpi.s32.f32 %r0, 0f00000001", 1},
    {"cvt.rpi.ftz.s32.f32 %r0, 0f00000001", 0},
    {"cvt.rzi.s32.f32 %r0, 3e9", 0x7fffffff},
    {"cvt.rzi.u32.f32 %r0, 3e9", 3000000000},
    {"cvt.rzi.u32.f32 %r0, -1.0", 0},
    {"cvt.rzi.s32.f32 %r0, " NAN_32, 0},
    {"cvt.rzi.s64.f32 %d0, " NAN_32, 0x8000000000000000},
    {"cvt.rzi.s64.f64 %d0, 1e19", 0x7fffffffffffffff},
    {"cvt.rzi.s64.f64 %d0, -1e19", 0x8000000000000000},
    {"cvt.rzi.u64.f64 %d0, 1e19", 10000000000000000000U},
    {"cvt.rni.f32.f32 %r0, -0.5", 0x80000000},
    {"cvt.sat.f32.f32 %r0, -0.5", 0},
    {"cvt.f64.f32 %d0, 0f00000001", 0x36a0000000000000},
    {"cvt.rp.f32.f64 %r0, 0d3FF0000000000001", ONE_32 + 1},
};

static const char *store_of_result(const char *statements) {
  static const char *const stores[][2] = {
      {"%p0", "selp.u64 %d7, 1, 0, %p0"},
      {"%h0", "cvt.u64.u16 %d7, %h0"},
      {"%r0", "cvt.u64.u32 %d7, %r0"},
      {"%d0", "mov.b64 %d7, %d0"},
  };
  int kind = 0;
  while (kind + 1 < COUNT_OF(stores) && !strstr(statements, stores[kind][0]))
    kind++;
  return arena_format(test_arena(), "%s; %s; mad.wide.u32 %%d6, %%t, 8, %%out; st.global.u64 [%%d6], %%d7;", statements,
                      stores[kind][1]);
}

static void expect_examples(const Example *examples, int count) {
  for (const Example *example = examples; example < examples + count; example++) {
    const Run *run = run_body(store_of_result(example->statements), 1, 32);
    for (int lane = 0; lane < 32; lane += 31) {
      uint64_t got = run->out[2 * lane] | (uint64_t)run->out[2 * lane + 1] << 32;
      ck_assert_msg(got == example->expected, "%s gave 0x%" PRIx64 ", not 0x%" PRIx64, example->statements, got,
                    example->expected);
    }
  }
}

START_TEST(integer_instructions_are_exact) { expect_examples(integers, COUNT_OF(integers)); }
START_TEST(comparisons_know_signs_and_nans) { expect_examples(choices, COUNT_OF(choices)); }
START_TEST(real_instructions_round_as_they_say) { expect_examples(reals, COUNT_OF(reals)); }
START_TEST(conversions_round_and_clamp) { expect_examples(conversions, COUNT_OF(conversions)); }

START_TEST(the_hosts_floating_point_mode_neither_matters_nor_changes) {
  FloatMode mode = ROUNDING_UP_MODE;
  set_float_mode(mode);
  expect_examples(reals, COUNT_OF(reals));
  expect_examples(conversions, COUNT_OF(conversions));
  ck_assert_int_eq(try_body("add.rz.f32 %r0, 1.0, 0.1; trap;", 1, 1)->error.status, PTX_TRAP);
  ck_assert_uint_eq(float_controls(), mode);
}

START_TEST(a_register_that_was_never_written_holds_a_nan) {
  const Run *run = run_body("setp.eq.u32 %p0, %b, 0; @%p0 mov.f32 %r0, 1.0; add.f32 %r1, %r0, 0f00000000;"
                            "mad.wide.u32 %d0, %b, 4, %out; st.global.f32 [%d0], %r1;",
                            2, 1);
  ck_assert_uint_eq(run->out[0], ONE_32);
  ck_assert_uint_eq(run->out[1], CANONICAL_NAN);
}

void add_arithmetic_tests(TCase *tests) {
  tcase_add_test(tests, integer_instructions_are_exact);
  tcase_add_test(tests, comparisons_know_signs_and_nans);
  tcase_add_test(tests, real_instructions_round_as_they_say);
  tcase_add_test(tests, conversions_round_and_clamp);
  tcase_add_test(tests, the_hosts_floating_point_mode_neither_matters_nor_changes);
  tcase_add_test(tests, a_register_that_was_never_written_holds_a_nan);
}

// A file's types need not be the variables'.
#include "common.h"
#include "support/float_modes.h"

#include <math.h>

static nncc_status load_vector(nncc_model *model, const char *type, const void *data, size_t bytes) {
  const char *header = arena_format(test_arena(), "{'w':{'dtype':'%s','shape':[%d],'data_offsets':[0,%zu]}}", type,
                                    (int)nncc_find_variable(model, "w")->shape[0], bytes);
  write_bytes(FILE_NAME, make_file(header, data, bytes));
  return nncc_load(model, FILE_NAME, 0);
}

#define REFUSED UINT64_C(0xbad)

// Values are given as their bits.
static const struct {
  const char *from;
  size_t bytes;
  uint64_t value;
  nncc_type to;
  uint64_t result;
} conversions[] = {
    {"F16", 2, 0xc100, NNCC_F32, 0xc0200000},
    {"BF16", 2, 0x0001, NNCC_F32, 0x00010000},            // a denormal
    {"F64", 8, 0x3fb999999999999a, NNCC_F32, 0x3dcccccd}, // 0.1, which rounds up
    {"F64", 8, 0x36a0000000000000, NNCC_F32, 0x00000001},
    {"F64", 8, 0x7e37e43c8800759c, NNCC_F32, 0x7f800000}, // 1e300
    {"F64", 8, 0x3ff0020000000001, NNCC_F16, 0x3c01},     // a tie only if it were rounded to f32 first
    {"F32", 4, 0x7f800001, NNCC_F16, 0x7e00},
    {"F32", 4, 0xff800000, NNCC_BF16, 0xff80},
    {"BF16", 2, 0x7f00, NNCC_F16, 0x7c00},
    {"F32", 4, 0x42280000, NNCC_I64, 42}, // as PyTorch keeps an optimizer's step
    {"F32", 4, 0x3fc00000, NNCC_I64, REFUSED},
    {"F32", 4, 0x7fc00000, NNCC_I32, REFUSED},
    {"F32", 4, 0x5f000000, NNCC_I64, REFUSED}, // 2^63
    {"I8", 1, 0xff, NNCC_I32, 0xffffffff},
    {"I8", 1, 0xff, NNCC_U8, REFUSED},
    {"I16", 2, 0xfffe, NNCC_F32, 0xc0000000},
    {"U16", 2, 0xfffe, NNCC_I64, 0xfffe},
    {"U16", 2, 2049, NNCC_F16, REFUSED},
    {"I32", 4, 0x80000000, NNCC_I64, 0xffffffff80000000},
    {"U32", 4, 0x80000000, NNCC_I32, REFUSED},
    {"I64", 8, 0xffffffff80000000, NNCC_I32, 0x80000000},
    {"I64", 8, 0x01000001, NNCC_F32, REFUSED},
    {"I64", 8, 0x1000000000000001, NNCC_F32, REFUSED},
    {"U64", 8, 0x8000000000000000, NNCC_I64, REFUSED},
    {"U8", 1, 1, NNCC_BOOL, 1},
    {"U8", 1, 2, NNCC_BOOL, REFUSED},
    {"BOOL", 1, 9, NNCC_F32, 0x3f800000},
};

START_TEST(floats_round_and_integers_are_exact_in_any_float_mode) {
  nncc_model *model = create_vector(conversions[_i].to, 1);
  expect_ok(nncc_allow_not_finite(model, 1));
  FloatMode usual = get_float_mode();
  set_float_mode(HARSH_MODE);
  nncc_status status = load_vector(model, conversions[_i].from, &conversions[_i].value, conversions[_i].bytes);
  nncc_status saved = nncc_save(model, "again");
  FloatMode mode = get_float_mode();
  set_float_mode(usual);
  ck_assert_uint_eq(mode, HARSH_MODE);
  expect_ok(saved);

  uint64_t result = 0;
  expect_ok(nncc_get(model, "w", &result, nncc_find_variable(model, "w")->bytes));
  if (conversions[_i].result == REFUSED)
    expect_refused(status, NNCC_ERROR_FORMAT, "its element 0 has no exact value");
  else
    expect_ok(status);
  ck_assert_uint_eq(result, status == NNCC_OK ? conversions[_i].result : 0);
}
END_TEST

static const struct {
  nncc_type type;
  int fraction_bits, least_exponent, infinity;
} halves[] = {{NNCC_F16, 10, -14, 0x7c00}, {NNCC_BF16, 7, -126, 0x7f80}};

// Infinity counts as the next power of two.
static double value_of(int half, int bits) {
  int one = 1 << halves[half].fraction_bits, exponent = bits / one;
  return ldexp((exponent ? one : 0) + bits % one,
               (exponent ? exponent - 1 : 0) + halves[half].least_exponent - halves[half].fraction_bits);
}

START_TEST(every_half_is_reached_from_either_side_and_ties_go_to_even) {
  enum { PROBES = 4 };
  int count = PROBES * halves[_i].infinity;
  double *values = NEW_ARRAY(test_arena(), double, count);
  uint16_t *wanted = NEW_ARRAY(test_arena(), uint16_t, count), *results = NEW_ARRAY(test_arena(), uint16_t, count);
  for (int bits = 0; bits < halves[_i].infinity; bits++) {
    double tie = (value_of(_i, bits) + value_of(_i, bits + 1)) / 2;
    const double probes[PROBES] = {-value_of(_i, bits), nextafter(tie, 0), tie, nextafter(tie, INFINITY)};
    memcpy(values + PROBES * bits, probes, sizeof probes);
    memcpy(wanted + PROBES * bits, (uint16_t[]){0x8000 | bits, bits, bits + bits % 2, bits + 1},
           PROBES * sizeof *wanted);
  }
  nncc_model *model = create_vector(halves[_i].type, count);
  expect_ok(load_vector(model, "F64", values, count * sizeof *values));
  expect_ok(nncc_get(model, "w", results, count * sizeof *results));
  ck_assert(memcmp(results, wanted, count * sizeof *results) == 0);
}
END_TEST

START_TEST(a_bad_last_element_changes_nothing) {
  enum { COUNT = 10000 };
  nncc_model *model = create_vector(NNCC_U8, COUNT);
  Bytes before = snapshot(model);
  int32_t *values = NEW_ARRAY(test_arena(), int32_t, COUNT);
  values[0] = 1, values[COUNT - 1] = 256;
  expect_refused(load_vector(model, "I32", values, COUNT * sizeof *values), NNCC_ERROR_FORMAT,
                 FILE_NAME ": w is I32, and its element 9999 has no exact value in the variable's u8");
  ck_assert(are_same(snapshot(model), before));
}
END_TEST

void add_types_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_loop_test(tests, floats_round_and_integers_are_exact_in_any_float_mode, 0, COUNT_OF(conversions));
  tcase_add_loop_test(tests, every_half_is_reached_from_either_side_and_ties_go_to_even, 0, COUNT_OF(halves));
  tcase_add_test(tests, a_bad_last_element_changes_nothing);
}

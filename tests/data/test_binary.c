// .npy, IDX and safetensors: every type and order reads, and whatever is not as its header says is refused.
#include "files.h"

#include <math.h>

#define SIX ARRAY(float, 1, 2, 3, 4, 5, 6)
#define TWO_TENSORS                                                                                                    \
  "{\"a:b\":{\"dtype\":\"BF16\",\"shape\":[2],\"data_offsets\":[0,4]},"                                                \
  "\"x\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[4,8]}}"

// Reads it plain and compressed, which must agree.
static const char *read_bytes(Bytes bytes, const nncc_tensor_info *tensor) {
  write_gzip("f", bytes);
  const char *unpacked = read_text("f", tensor);
  write_bytes("f", bytes);
  ck_assert_str_eq(read_text("f", tensor), unpacked);
  return unpacked;
}

static const char *read_column(Bytes bytes, nncc_type type) { return read_bytes(bytes, TENSOR(type, ROWS)); }

static Bytes swapped(Bytes bytes, size_t element_bytes) {
  char *copy = NEW_ARRAY(test_arena(), char, bytes.count);
  for (size_t k = 0; k < bytes.count; k++)
    memcpy(copy + (k ^ (element_bytes - 1)), (const char *)bytes.start + k, 1);
  return (Bytes){copy, bytes.count};
}

START_TEST(every_type_reads_in_either_byte_order) {
  const struct {
    const char *code;
    int idx_type;
    Bytes elements;
    const char *values;
  } cases[] = {{"b1", 0, ARRAY(uint8_t, 0, 2), "0 1"},
               {"u1", 0x08, ARRAY(uint8_t, 1, 255), "1 255"},
               {"i1", 0x09, ARRAY(int8_t, -128, 127), "-128 127"},
               {"u2", 0, ARRAY(uint16_t, 1, 65535), "1 65535"},
               {"i2", 0x0b, ARRAY(int16_t, -300, 300), "-300 300"},
               {"u4", 0, ARRAY(uint32_t, 1, 4000000000), "1 4e+09"},
               {"i4", 0x0c, ARRAY(int32_t, -70000, 70000), "-70000 70000"},
               {"u8", 0, ARRAY(uint64_t, 1, UINT64_MAX), "1 1.844674e+19"},
               {"i8", 0, ARRAY(int64_t, INT64_MIN, 5), "-9.223372e+18 5"},
               {"f2", 0, ARRAY(uint16_t, 0xc100, 1), "-2.5 5.960464e-08"},
               {"f4", 0x0d, ARRAY(float, -0.5F, INFINITY), "-0.5 inf"},
               {"f8", 0x0e, ARRAY(double, 0.1, NAN), "0.1 nan"}};
  for (int k = 0; k < COUNT_OF(cases); k++) {
    Bytes little = cases[k].elements, big = swapped(little, little.count / 2);
    const char *code = cases[k].code, *values = cases[k].values;
    ck_assert_str_eq(read_column(plain_npy(arena_format(test_arena(), "<%s", code), "2,", little), NNCC_F32), values);
    ck_assert_str_eq(read_column(plain_npy(arena_format(test_arena(), ">%s", code), "2,", big), NNCC_F32), values);
    if (cases[k].idx_type)
      ck_assert_str_eq(read_column(joined(ARRAY(uint8_t, 0, 0, cases[k].idx_type, 1, 0, 0, 0, 2), big), NNCC_F32),
                       values);
  }
}
END_TEST

START_TEST(values_convert_only_without_loss) {
  static const struct {
    double value;
    nncc_type type;
    const char *result;
  } cases[] = {{3.0, NNCC_I32, "1 3"},
               {3.5, NNCC_I32, "f, index [1]: 3.5 does not fit x, whose type i32 holds whole numbers"},
               {0x1p31, NNCC_I32, "2147483648 does not fit"},
               {0x1p63, NNCC_I64, "does not fit"},
               {NAN, NNCC_I64, "nan does not fit"},
               {300, NNCC_U8, "300 does not fit x, whose type u8"},
               {-1, NNCC_U8, "-1 does not fit"},
               {2, NNCC_BOOL, "2 does not fit"},
               {1e39, NNCC_F32, "does not fit"},
               {1e-50, NNCC_F32, "1 0"},
               {65519, NNCC_F16, "1 65504"},
               {65520, NNCC_F16, "65520 does not fit"},
               {2049, NNCC_F16, "1 2048"},
               {2049.0000001, NNCC_F16, "1 2050"}, // rounding through f32 would make it a tie
               {259, NNCC_BF16, "1 260"},
               {3.4e38, NNCC_BF16, "does not fit"},
               {-INFINITY, NNCC_BF16, "1 -inf"}};
  for (int k = 0; k < COUNT_OF(cases); k++)
    expect_contains(read_column(plain_npy("<f8", "2,", ARRAY(double, 1, cases[k].value)), cases[k].type),
                    cases[k].result);
}
END_TEST

START_TEST(every_16_bit_float_survives_the_way_through_a_double) {
  enum { PATTERNS = 1 << 16 };
  static uint16_t patterns[PATTERNS];
  for (int k = 0; k < PATTERNS; k++)
    patterns[k] = (uint16_t)k;
  for (nncc_type type = NNCC_F16; type <= NNCC_BF16; type++) {
    static double values[PATTERNS];
    for (int k = 0; k < PATTERNS; k++)
      values[k] = data_element(type, patterns, k);
    write_gzip("f", plain_npy("<f8", "65536,", (Bytes){values, sizeof values}));
    DataInput input = {.source = "f", .tensor = TENSOR(type, ROWS)};
    ck_assert(data_read(&input, 1, &(DataMessage){""}));
    int wrong = 0;
    for (int k = 0; k < PATTERNS; k++)
      wrong += isnan(values[k]) ? !isnan(data_element(type, input.array.elements, k))
                                : ((uint16_t *)input.array.elements)[k] != k;
    ck_assert_int_eq(wrong, 0);
    data_free(&input, 1);
  }
}
END_TEST

START_TEST(fortran_order_is_undone_in_every_version) {
  const char *header = "{\"shape\":(2L, 3L, 2L), \"fortran_order\":True, \"descr\":\"<i2\"}";
  for (int version = 1; version <= 3; version++) {
    Bytes file = npy_bytes(version, header, ARRAY(int16_t, 0, 6, 2, 8, 4, 10, 1, -7, 3, 9, 5, 11));
    ck_assert_str_eq(read_bytes(file, TENSOR(NNCC_I64, ROWS, 6)), "0 1 2 3 4 5 6 -7 8 9 10 11");
    expect_contains(read_bytes(file, TENSOR(NNCC_U8, ROWS, 6)), "f, index [1, 0, 1]: -7");
  }
}
END_TEST

START_TEST(dimensions_join_and_split_but_never_swap) {
  const struct {
    const char *shape;
    const nncc_tensor_info *tensor;
    const char *refusal;
  } cases[] = {{"1, 2, 3", TENSOR(NNCC_F32, ROWS, 6), NULL},
               {"1, 6", TENSOR(NNCC_F32, ROWS, 1, 2, 3), NULL},
               {"6, 1", TENSOR(NNCC_F32, ROWS), NULL},
               {"6,", TENSOR(NNCC_F32, ROWS, 1), NULL},
               {"6,", TENSOR(NNCC_F32, 2 * ROWS), NULL},
               {"6,", TENSOR(NNCC_F32, 2, 3), NULL},
               {"2, 3", TENSOR(NNCC_F32, 2, ROWS), NULL},
               {"1, 2, 3", TENSOR(NNCC_F32, ROWS, 3, 2), "[1, 2, 3], but x takes [rows, 3, 2]; transpose"},
               {"2, 3", TENSOR(NNCC_F32, 3, 2), "transpose"},
               {"2, 3", TENSOR(NNCC_F32, ROWS, 2), "but x takes [rows, 2]"},
               {"2, 3", TENSOR(NNCC_F32, ROWS), "but x takes [rows]"},
               {"6,", TENSOR(NNCC_F32, ROWS, 2), "but x takes [rows, 2]"},
               {"6,", TENSOR(NNCC_F32, 4 * ROWS), "but x takes [4 * rows]"},
               {"0, 2", TENSOR(NNCC_F32, ROWS, 2), "f is empty"}};
  for (int k = 0; k < COUNT_OF(cases); k++)
    expect_contains(read_bytes(plain_npy("<f4", cases[k].shape, SIX), cases[k].tensor),
                    cases[k].refusal ? cases[k].refusal : "1 2 3 4 5 6");
  ck_assert_str_eq(read_bytes(plain_npy("<f4", "", ARRAY(float, 7)), make_tensor(NNCC_F32, 0, NULL)), "7");
}
END_TEST

START_TEST(a_header_is_held_to_the_limits_and_to_the_file) {
  const struct {
    Bytes file;
    const char *message;
  } cases[] = {{plain_npy("<f4", "1000000000000,", SIX), "f is truncated: it has 24 of the 4000000000000 bytes"},
               {plain_npy("<f4", "99999999999999999999, 99999999999", SIX), "more than 2^40 elements"},
               {plain_npy("<f4", "5,", SIX), "f is longer than"},
               {plain_npy("<f4", "-6,", SIX), "damaged .npy header"},
               {plain_npy("<f4", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,6", SIX),
                "more than 32 dimensions"},
               {plain_npy("|O", "6,", SIX), "has the dtype \"|O\""},
               {npy_bytes(1, "{'descr': [('a', '<f4')]}", SIX), "records with named fields"},
               {npy_bytes(1, "{'descr': '<f4'}", SIX), "lacks descr, fortran_order or shape"},
               {npy_bytes(4, "{}", SIX), "version 4"},
               {LITERAL("\x93NUMPY\2\0\xff\xff\xff\xff"), "the limit is 65536"},
               {LITERAL("\0\0\x08\xff"), "255 dimensions"},
               {LITERAL("PK\3\4"), "a zip archive"},
               {LITERAL("\1\2\3\4\0\0\0\0\5"), "not a table either"},
               {LITERAL(""), "f is empty"}};
  for (int k = 0; k < COUNT_OF(cases); k++)
    expect_contains(read_column(cases[k].file, NNCC_F32), cases[k].message);
}
END_TEST

START_TEST(no_part_of_a_file_passes_for_the_whole) {
  const Bytes files[] = {plain_npy("<i2", "2,", ARRAY(int16_t, 7, 8)), LITERAL("\0\0\x08\1\0\0\0\2\7\x08"),
                         safetensors_bytes(TWO_TENSORS, ARRAY(int16_t, 0, 0, 7, 8))};
  for (int k = 0; k < COUNT_OF(files); k++) {
    ck_assert_str_eq(read_text(pipe_of(files[k]), TENSOR(NNCC_F32, ROWS)), "7 8");
    for (Bytes part = files[k]; part.count-- > 0;) {
      write_bytes("part", part);
      write_gzip("part.gz", part);
      expect_contains(read_text("part", TENSOR(NNCC_F32, ROWS)), "part");
      expect_contains(read_text("part.gz", TENSOR(NNCC_F32, ROWS)), "part.gz");
    }
  }
}
END_TEST

START_TEST(a_key_follows_the_longest_path) {
  const nncc_tensor_info *tensor = TENSOR(NNCC_F32, ROWS);
  Bytes file = safetensors_bytes(TWO_TENSORS, ARRAY(uint16_t, 0x3f80, 0x4000, 7, 8));
  write_bytes("at 12:30", file);
  write_gzip("at 12", file);
  ck_assert_str_eq(read_text("at 12:30", tensor), "7 8");
  ck_assert_str_eq(read_text("at 12:30:a:b", tensor), "1 2");
  ck_assert_str_eq(read_text("at 12:a:b", tensor), "1 2");
  expect_contains(read_text("at 12:c", tensor),
                  "no tensor \"c\"; put a colon after the path, and one of \"a:b\", \"x\"");
  expect_contains(read_text("at 13:c", tensor), "cannot open at 13:c: No such file");
  expect_contains(read_text(".", tensor), "is a folder");
  write_bytes("f", plain_npy("<f4", "6,", SIX));
  expect_contains(read_text("f:1", tensor), "leave out :1");
}
END_TEST

START_TEST(a_tensor_is_found_far_into_a_file) {
  static char padding[200000];
  const char *header = "{\"p\":{\"dtype\":\"U8\",\"shape\":[200000],\"data_offsets\":[0,200000]},"
                       "\"x\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[200000,200002]},"
                       "\"z\":{\"dtype\":\"U8\",\"shape\":[200000],\"data_offsets\":[200002,400002]}}";
  Bytes pad = {padding, sizeof padding};
  ck_assert_str_eq(read_column(safetensors_bytes(header, joined(joined(pad, LITERAL("\7\x08")), pad)), NNCC_U8), "7 8");
}
END_TEST

START_TEST(a_dtype_may_have_any_of_its_names) {
  static const char *const floats[] = {"<f", "f", "=f4", "f4", "float32", "single"};
  for (int k = 0; k < COUNT_OF(floats); k++)
    ck_assert_str_eq(read_column(plain_npy(floats[k], "6,", SIX), NNCC_F32), "1 2 3 4 5 6");
  ck_assert_str_eq(read_column(plain_npy(">d", "1,", swapped(ARRAY(double, 0.5), 8)), NNCC_F32), "0.5");
  ck_assert_str_eq(read_column(plain_npy("int64", "1,", ARRAY(int64_t, -7)), NNCC_F32), "-7");
  ck_assert_str_eq(read_column(plain_npy("b", "1,", ARRAY(int8_t, -7)), NNCC_F32), "-7");
  ck_assert_str_eq(read_column(plain_npy("?", "1,", ARRAY(int8_t, -7)), NNCC_F32), "1");
  expect_contains(read_column(plain_npy("f4 f", "6,", SIX), NNCC_F32), "has the dtype");
  expect_contains(read_column(plain_npy("", "6,", SIX), NNCC_F32), "has the dtype");
}
END_TEST

START_TEST(a_safetensors_length_is_no_mark_of_another_format) {
  static const int lengths[] = {0x8b1f, 0x088b1f, 0x080000, 0xfeff, 0x4b50, 100};
  for (int k = 0; k < COUNT_OF(lengths); k++) {
    const char *header = arena_format(test_arena(), "%*s", lengths[k],
                                      "{\"x\":{\"dtype\":\"U8\",\"shape\":[2],\"data_offsets\":[0,2]}}");
    ck_assert_str_eq(read_column(safetensors_bytes(header, LITERAL("\7\x08")), NNCC_U8), "7 8");
  }
}
END_TEST

START_TEST(gzip_members_join_and_damage_shows) {
  const nncc_tensor_info *tensor = TENSOR(NNCC_F32, ROWS);
  write_gzip("a", LITERAL("5\n7"));
  write_gzip("b", LITERAL(".5\n"));
  MUST_RUN("sh", "-c", "cat a b > joined; head -c -8 a > damaged; printf 12345678 >> damaged; head -c -1 a > short");
  ck_assert_str_eq(read_text("joined", tensor), "5 7.5");
  expect_contains(read_text("damaged", tensor), "damaged gzip file");
  expect_contains(read_text("short", tensor), "short is truncated");
}
END_TEST

START_TEST(an_archive_gives_arrays_by_key) {
  const nncc_tensor_info *tensor = TENSOR(NNCC_F32, ROWS);
  const char *const keys[] = {"y\xc2\x9b", "x"};
  const Bytes arrays[] = {plain_npy("<i2", "2,", ARRAY(int16_t, 7, 8)), plain_npy("<f4", "6,", SIX)};
  Bytes both = npz_bytes(2, keys, arrays, _i);
  ck_assert_str_eq(read_column(npz_bytes(1, keys, arrays, _i), NNCC_F32), "7 8");
  ck_assert_str_eq(read_column(both, NNCC_F32), "1 2 3 4 5 6");
  ck_assert_str_eq(read_text("f:y\xc2\x9b", tensor), "7 8");
  ck_assert_str_eq(read_text("f:z", tensor),
                   "f has no array \"z\"; put a colon after the path, and one of \"y?\", \"x\"");
  expect_contains(read_column((Bytes){both.start, both.count - 30}, NNCC_F32), "it is truncated");

  const char *path = pipe_of(both);
  DataInput inputs[] = {{.source = path, .tensor = tensor},
                        {.source = arena_format(test_arena(), "%s:y\xc2\x9b", path), .tensor = tensor}};
  ck_assert(data_read(inputs, 2, &(DataMessage){""}));
  ck_assert_mem_eq(inputs[0].array.elements, SIX.start, SIX.count);
  ck_assert_mem_eq(inputs[1].array.elements, ((float[]){7, 8}), 2 * sizeof(float));
  data_free(inputs, 2);
}
END_TEST

START_TEST(a_damaged_member_is_refused) {
  Bytes file = npz_bytes(1, (const char *[]){"x"}, (Bytes[]){plain_npy("|u1", "4,", LITERAL("abcd"))}, false);
  *(char *)memmem(file.start, file.count, "abcd", 4) = 'b';
  expect_contains(read_column(file, NNCC_F32), "CRC error");
}
END_TEST

void add_binary_tests(TCase *tests) {
  tcase_add_test(tests, a_dtype_may_have_any_of_its_names);
  tcase_add_test(tests, a_safetensors_length_is_no_mark_of_another_format);
  tcase_add_test(tests, gzip_members_join_and_damage_shows);
  tcase_add_loop_test(tests, an_archive_gives_arrays_by_key, 0, 2);
  tcase_add_test(tests, a_damaged_member_is_refused);
  tcase_add_test(tests, every_type_reads_in_either_byte_order);
  tcase_add_test(tests, values_convert_only_without_loss);
  tcase_add_test(tests, every_16_bit_float_survives_the_way_through_a_double);
  tcase_add_test(tests, fortran_order_is_undone_in_every_version);
  tcase_add_test(tests, dimensions_join_and_split_but_never_swap);
  tcase_add_test(tests, a_header_is_held_to_the_limits_and_to_the_file);
  tcase_add_test(tests, no_part_of_a_file_passes_for_the_whole);
  tcase_add_test(tests, a_key_follows_the_longest_path);
  tcase_add_test(tests, a_tensor_is_found_far_into_a_file);
}

// Arrays that are large enough to be mapped.
#include "files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEIGHT = 8200, WIDTH = 1024, COUNT = HEIGHT * WIDTH };

static double number_at(int index) { return index % 1000003; }

// With `is_wide`, as f64.
static Bytes numbers(bool is_wide) {
  void *elements = arena_allocate(test_arena(), COUNT * sizeof(double));
  for (int i = 0; i < COUNT; i++)
    if (is_wide)
      ((double *)elements)[i] = number_at(i);
    else
      ((float *)elements)[i] = (float)number_at(i);
  return (Bytes){elements, COUNT * (is_wide ? sizeof(double) : sizeof(float))};
}

static DataInput read_large(void) {
  DataInput input = {.source = "x", .tensor = TENSOR(NNCC_F32, ROWS, WIDTH)};
  DataMessage error = {""};
  ck_assert_msg(data_read(&input, 1, &error), "%s", error.text);
  return input;
}

static void expect_numbers(const DataInput *input) {
  int wrong = 0;
  for (int i = 0; i < COUNT; i++)
    wrong += ((const float *)input->array.elements)[i] != number_at(i);
  ck_assert(input->rows == HEIGHT && wrong == 0);
}

#define HEADER "{\"x\":{\"dtype\":\"F32\",\"shape\":[8200,1024],\"data_offsets\":[0,33587200]}}"

START_TEST(a_file_is_used_where_it_lies_or_else_converted_into_another) {
  enum { NPY, SAFETENSORS, UNALIGNED, WIDE };
  const char *header = arena_format(test_arena(), "%-*s", _i == UNALIGNED ? 81 : 80, HEADER);
  write_bytes("x", _i == NPY || _i == WIDE ? plain_npy(_i == WIDE ? "<f8" : "<f4", "8200, 1024", numbers(_i == WIDE))
                                           : safetensors_bytes(header, numbers(false)));
  setenv("TMPDIR", ".", true);
  DataInput input = read_large();
  expect_numbers(&input);
  ck_assert_int_eq(data_is_read_only(input.array.elements), _i == NPY || _i == SAFETENSORS);
  const char *maps = MUST_RUN("cat", arena_format(test_arena(), "/proc/%d/maps", getpid()));
  expect_contains(maps, _i == NPY || _i == SAFETENSORS ? "/x\n" : " (deleted)\n");
  data_free(&input, 1);
}

START_TEST(without_a_temporary_folder_memory_serves) {
  write_bytes("x", plain_npy("<f8", "8200, 1024", numbers(true)));
  setenv("TMPDIR", "absent", true);
  DataInput input = read_large();
  expect_numbers(&input);
  data_free(&input, 1);
}

// A file that is open for writing gives no lease.
START_TEST(a_file_that_is_cut_short_is_noticed) {
  write_bytes("x", plain_npy("<f4", "8200, 1024", numbers(false)));
  int writer = open("x", O_WRONLY);
  DataInput input = read_large();
  DataMessage error = {""};
  ck_assert(data_check_files(&error) && data_keep_files(&error));
  ck_assert(ftruncate(writer, 4096) == 0 && close(writer) == 0);
  ck_assert_float_eq(((const volatile float *)input.array.elements)[COUNT - 1], 0);
  ck_assert(!data_check_files(&error));
  expect_contains(error.text, "x was overwritten or cut short");
  data_free(&input, 1);
}

void add_mapping_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_file_is_used_where_it_lies_or_else_converted_into_another, 0, 4);
  tcase_add_test(tests, without_a_temporary_folder_memory_serves);
  tcase_add_test(tests, a_file_that_is_cut_short_is_noticed);
}

// Text for an input of integers is numbered, alike in every file; and text that may be a slip is refused.
#include "files.h"

#include <stdio.h>

#define KNOWN(...) (&(DataClasses){(char *[]){__VA_ARGS__}, sizeof((char *[]){__VA_ARGS__}) / sizeof(char *)})

static const char *read_labels(const char *text, const char *selector, const DataClasses *known) {
  write_file("t", text);
  return read_with_classes(arena_format(test_arena(), "t:%s", selector), TENSOR(NNCC_I32, ROWS), known);
}

START_TEST(classes_are_numbered_in_sorted_order) {
  static const char *const cases[][3] = {
      {"a,y\n1,dog\n2, cat \n3,\"dog\"\n", "y", "1 0 1 =cat =dog"},
      {"5.1,3.5,setosa\n6.3,3.3,virginica\n", "3", "0 1 =setosa =virginica"},
      {"dog\ncat\ndog\n", "", "1 0 1 =cat =dog"},
      {"y\ndog\ncat\n", "y", "1 0 =cat =dog"},
      {"file;y\nx;A-\nz;A\n", "y", "1 0 =A =A-"},
      {"a,y\n1,th\xe9\n2,caf\xe9\n", "y,encoding=latin1", "1 0 =café =thé"},
      {"y\nthe\u0301\nthé\ncat;\n", "y", "1 1 0 =cat; =thé"},
      {"y\n2\n10\nNone\nK\nk\n", "classes=yes,y", "1 0 3 2 4 =10 =2 =K =None =k"},
  };
  for (int k = 0; k < COUNT_OF(cases); k++)
    ck_assert_str_eq(read_labels(cases[k][0], cases[k][1], NULL), cases[k][2]);
  write_file("t", "home,away\nOslo,Bern\nRome,Oslo\n");
  ck_assert_str_eq(read_text("t:home,away", TENSOR(NNCC_U8, ROWS, 2)), "1 0 2 1 =Bern =Oslo =Rome");
}
END_TEST

START_TEST(a_slip_is_no_class) {
  static const char *const cases[][3] = {
      {"y\ncat\n1\n", "y", "t, line 3, column 1 (\"y\"): \"1\" is a number where x has classes"},
      {"y\n1\ncat\n", "y", "\"cat\" is not a number"},
      {"y\ncat\nNA\n", "y", "\"NA\" is a missing value; correct it, or add classes=yes"},
      {"y,a\ncat,1\n,2\n", "y,classes=yes", "the cell is empty"},
      {"y\nth\xe9\n", "y", "as in encoding=windows-1252"},
      {"y\n$5\n$7\n", "y", "\"$5\" starts like a number"},
      {"y\nred fox\nRed  Fox\n", "y", "differs from \"red fox\" only in letter case"},
      {"y\ncat\ncat.\n", "y", "differs from \"cat\""},
      {"a,y\n1,cat\na,y\n", "y", "\"y\" repeats the header"},
      {"y\ncat\ndog\ncat\n", "", "t, line 1: the cells may be names or values; add header=yes"},
      {"K\n2\n3\n", "classes=yes", "add header=yes"},
  };
  for (int k = 0; k < COUNT_OF(cases); k++)
    expect_contains(read_labels(cases[k][0], cases[k][1], NULL), cases[k][2]);
  char text[2048] = "y\n";
  for (int k = 0; k < 257; k++)
    sprintf(text + strlen(text), "c%d\n", k);
  write_file("t", text);
  expect_contains(read_text("t:y", TENSOR(NNCC_U8, ROWS)), "\"c256\", as class 256, does not fit x");
}
END_TEST

START_TEST(a_later_file_gets_the_known_numbers) {
  const DataClasses *pets = KNOWN("dog", "bird", "cat");
  ck_assert_str_eq(read_labels("cat\ndog\n", "", pets), "2 0 =dog =bird =cat");
  ck_assert_str_eq(read_labels("y\n2\n0\n", "", pets), "2 0");
  ck_assert_str_eq(
      read_labels("y\ncat\nfox\n", "y", pets),
      "t, line 3, column 1 (\"y\"): \"fox\" is not a class of x; its classes are \"dog\", \"bird\", \"cat\"");
  ck_assert_str_eq(read_labels("y\n3\n2\n", "y", KNOWN("2", "3", "more")), "1 0 =2 =3 =more");
  expect_contains(read_labels("y\n1\n2\n", "y", KNOWN("2", "3", "more")), "\"1\" is not a class");
  expect_contains(read_labels("y\ncat\n", "y", &(DataClasses){0}), "x has no known classes");
}
END_TEST

START_TEST(arrays_of_strings_are_classes) {
  const nncc_tensor_info *tensor = TENSOR(NNCC_I64, ROWS);
  Bytes wide = plain_npy("<U2", "3,", ARRAY(uint32_t, L'é', 0, 'a', 'b', L'é', 0));
  write_bytes("f", npz_bytes(1, (const char *[]){"y"}, &wide, true));
  ck_assert_str_eq(read_text("f:y", tensor), "1 0 1 =ab =é");
  expect_contains(read_with_classes("f:y", tensor, KNOWN("é")), "f:y, index [1]: \"ab\" is not a class");
  expect_contains(read_text("f", TENSOR(NNCC_F32, ROWS)), "f holds strings");
  write_bytes("f", plain_npy("|S2", "2,", ARRAY(char, '2', 0, '1', '0')));
  expect_contains(read_text("f", tensor), "\"2\" is a number");
  ck_assert_str_eq(read_text("f:classes=yes", tensor), "1 0 =10 =2");
  write_bytes("f", plain_npy("|S1", "1,", LITERAL("\xe9")));
  expect_contains(read_text("f", tensor), "\"?\" has a damaged character");
}
END_TEST

void add_classes_tests(TCase *tests) {
  tcase_add_test(tests, classes_are_numbered_in_sorted_order);
  tcase_add_test(tests, a_slip_is_no_class);
  tcase_add_test(tests, a_later_file_gets_the_known_numbers);
  tcase_add_test(tests, arrays_of_strings_are_classes);
}

// Tables read alike however they were saved, and what could be misread is refused with its place.
#include "files.h"

#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>

#define CLEAN "1.5 -2 1000.25 1"

typedef struct {
  const char *text, *selector;
  int width;
  const char *result;
} Case;

static const char *read_case(Case table) {
  write_file("t", table.text);
  return read_text(arena_format(test_arena(), "t:%s", table.selector), TENSOR(NNCC_F32, ROWS, table.width));
}

static void expect_values(const Case *cases, int count) {
  for (int k = 0; k < count; k++)
    ck_assert_str_eq(read_case(cases[k]), cases[k].result);
}

static void expect_messages(const Case *cases, int count) {
  for (int k = 0; k < count; k++)
    expect_contains(read_case(cases[k]), cases[k].result);
}

START_TEST(every_way_of_saving_reads_alike) {
  static const char *const forms[] = {
      "a,b\n1.5,-2\n1000.25,1\n",
      "\ufeff\"a\",\"b\"\r\n\"1.5\",\"-2\"\r\n\"1,000.25\",\"1\"",
      "a,b\r1.5,-2\r1000.25,1\r",
      "a,b\r\r\n1.5,-2\r\r\n1000.25,1\r\r\n\x1a",
      "a;b\n1,5;-2\n1.000,25;1\n",
      "a,b\n\"1,5\",-2\n\"1\u202f000,25\",1\n",
      "A\tB\n15e-1\t\u22122.\n+1'000.25\tTRUE\n",
      "sep=|\na|b\n1.5|-2\n1000.25|true\n",
      "Results, final\nRun 7\n\na,b\n1.5,-2\n1000.25,1\n",
      "Results;\n2024;\n;\na;b\n1,5;-2\n1000,25;1\n",
      "\n\na,b\n\n1.5,-2\n,\n \n1000.25,1\n\n\n",
      "a,b,\n1.5,-2,\n1000.25,1,,\n",
      " a\u00a0, \"b\" \n\u00a01.5 ,\t-2\n1000.25, 1 \n",
      ",a,b\n0,1.5,-2\n1,1000.25,1\n",
      ",,\n,a,b\n,1.5,-2\n,1000.25,1\n",
      "# a,b\n1.500000000000000000e+00,-2.000000000000000000e+00\n1.000250000000000000e+03,1.0\n",
      "# Run 7\n# a b\n1.5e+00 -2.0e+00\n1.00025e+03 1.0e+00\n# the \"end, 2 rows\n",
      "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 1000.25 1\n",
      "\"a\",\"b\"\n\"x\",1.5,-2\n\"y\",1000.25,1\n",
      "a\tb\n1\t1.5\t-2\n2\t1000.25\t1\n",
      "\"a\" \"b\" \n\"1\" 1.5 -2 \n\"2\" 1000.25 1 \n",
      "a b\n0 1.5 -2\n1 1000.25 1\n",
      "a\tb\nx\t1.5\t-2\ny\t1000.25\t1\n",
      "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",1000.25,1\n",
  };
  for (int k = 0; k < COUNT_OF(forms); k++) {
    ck_assert_str_eq(read_case((Case){forms[k], "a,b", 2, NULL}), CLEAN);
    ck_assert_str_eq(read_case((Case){forms[k], "", 2, NULL}), CLEAN);
  }
}
END_TEST

START_TEST(unicode_in_any_form_reads_across_blocks) {
  enum { LINES = 9000 };
  static const char *const encodings[] = {"UTF-8", "UTF-16", "UTF-32", "UTF-16LE", "UTF-16BE"};
  enum { SELF_EVIDENT = 3 };
  char *text = NEW_ARRAY(test_arena(), char, 32 * LINES), *end = stpcpy(text, "note\tGröße\r\n");
  for (int k = 0; k < LINES; k++)
    end += sprintf(end, "\"\U0001F600\r\n\"\t%d\r\n", k);
  for (int k = 0; k < COUNT_OF(encodings); k++) {
    size_t left = (size_t)(end - text), room = 8 * left;
    char *in = text, *start = NEW_ARRAY(test_arena(), char, room), *out = start;
    iconv_t converter = iconv_open(encodings[k], "UTF-8");
    ck_assert_int_eq(iconv(converter, &in, &left, &out, &room), 0);
    iconv_close(converter);
    write_gzip("t", (Bytes){start, (size_t)(out - start)});
    DataInput input = {.source = k < SELF_EVIDENT ? "t:GRÖßE"
                                                  : arena_format(test_arena(), "t:GRÖßE,encoding=%s", encodings[k]),
                       .tensor = TENSOR(NNCC_I32, ROWS)};
    DataMessage error;
    ck_assert_msg(data_read(&input, 1, &error), "%s", error.text);
    ck_assert_int_eq(input.rows, LINES);
    int wrong = 0;
    for (int row = 0; row < LINES; row++)
      wrong += ((int32_t *)input.array.elements)[row] != row;
    ck_assert_int_eq(wrong, 0);
    ck_assert_str_eq(data_place_of_row(&input, LINES - 1).text, "t, line 18000");
    data_free(&input, 1);
  }
  write_bytes("t", ARRAY(uint16_t, '1', '\n', '0', '\n', '2', '\n', '1', '\n'));
  expect_contains(read_text("t", TENSOR(NNCC_I32, ROWS)), "add encoding=utf-16le");
  ck_assert_str_eq(read_text("t:encoding=utf-16le", TENSOR(NNCC_I32, ROWS)), "1 0 2 1");
}
END_TEST

START_TEST(a_code_page_is_asked_for_where_it_matters) {
#define LATIN "Ort;H\xf6he\nK\xf6ln;53\n"
  static const Case read[] = {{LATIN, "2", 1, "53"},
                              {LATIN, "Höhe,encoding=windows-1252", 1, "53"},
                              {"\xe2\xe5\xf1\n7\n", "вес,encoding=cp1251", 1, "7"},
                              {"\ufeffHöhe\n7\n", "Höhe,encoding=latin1", 1, "7"},
                              {"a,b\n1.5\xa0,-2\n1000.25,1\n", "encoding=windows-1252", 2, CLEAN}};
  static const Case refused[] = {{LATIN, "Höhe", 1, "as in encoding=windows-1252"},
                                 {"a\n2\n1.5\xa0\n", "", 1, "as in encoding=windows-1252"},
                                 {"\xa0"
                                  "1.5\n2\n",
                                  "", 1, "as in encoding=windows-1252"},
                                 {LATIN, "2,encoding=runes", 1, "there is no encoding \"runes\""},
                                 {LATIN, "2,encoding=latin1,encoding=latin2", 1, "contradicts"}};
  expect_values(read, COUNT_OF(read));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(columns_are_chosen_by_name_number_or_range) {
#define TABLE "id,Sepal Length,\"w, cm\",a..b,label\n\"x,\"\"y\",1,2,3,4\n"
  static const Case chosen[] = {{TABLE, "label,sepal_length", 2, "4 1"},
                                {TABLE, "\"w, cm\",a..b", 2, "2 3"},
                                {TABLE, "2..4", 3, "1 2 3"},
                                {TABLE, "2-3,#5", 3, "1 2 4"},
                                {TABLE, "\"w, cm\"..", 3, "2 3 4"},
                                {TABLE, "^id,^label", 3, "1 2 3"},
                                {TABLE, "2..,^3..4", 2, "1 4"},
                                {"a,A\n1,2\n", "A", 1, "2"},
                                {"land,2023,2024\nFrance,1,2\n", "^land", 2, "1 2"},
                                {"0,1,2\n5,6,7\n", "header=yes,\"2\",0", 2, "7 5"},
                                {"0,1,2\n5,6,7\n", "header=no,3", 1, "2 7"},
                                {",0,1\n0,5,6\n", "", 2, "5 6"},
                                {"1,2,cat\n3,4,dog\n", "..2", 2, "1 2 3 4"},
                                {"Title\n1,2,3\n", "", 3, "1 2 3"},
                                {"Labels\ny\n1\n2\n", "y", 1, "1 2"},
                                {"Year,2024\n1,2\n", "skip=1", 2, "1 2"},
                                {"  1   2\n100 200 \n", "separator=space", 2, "1 2 100 200"}};
  static const Case refused[] = {
      {TABLE, "lable", 1, "t, line 1: there is no column \"lable\"; the header has \"id\", \"Sepal Length\""},
      {TABLE, "6", 1, "there is no column 6; the last is 5"},
      {TABLE, "4..2", 3, "runs backwards"},
      {TABLE, "2,,3", 2, "empty item"},
      {TABLE, "", 4, "has 5 columns, but x has the shape [rows, 4] and takes 4; choose them"},
      {TABLE, "decimal=dot", 1, "decimal=dot is not an option"},
      {"1,2\n", "a", 1, "the table has no header"},
      {"a,b,a\n1,2,3\n", "a", 1, "t, line 1: columns 1 and 3 are both named \"a\"; write #1 or #3"},
      {"0,1,2\n5,6,7\n", "header=yes,1", 1, "1 is the number of one column and the name of column 2"},
      {",a,b\n0,1,2\n", "1..2", 2, "t, line 1, column 1: this column is an index"}};
  expect_values(chosen, COUNT_OF(chosen));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(a_decimal_mark_is_settled_or_asked_for) {
  static const Case settled[] = {{"1,234;2\n0,5;3\n", "", 2, "1.234 2 0.5 3"},
                                 {"-1.234;2\n0,5;3\n", "", 2, "-1234 2 0.5 3"},
                                 {"1,234\t2\n1,000,000\t3\n", "", 2, "1234 2 1000000 3"},
                                 {"1.234,2\n", "", 2, "1.234 2"},
                                 {"1.234;2\n", "decimal=comma", 2, "1234 2"},
                                 {"y\n1,5\n2,5\n", "separator=semicolon", 1, "1.5 2.5"}};
  static const Case refused[] = {
      {"a;b\n2;1.234\n", "", 2, "t, line 2, column 2 (\"b\"): \"1.234\" may have decimals or thousands"},
      {"a,b\n2,1.234\n3,\"1,234\"\n", "", 2, "line 3, column 2 (\"b\"): \"1,234\" may have"},
      {"1.5;2\n3;2,5\n", "", 2,
       "line 2, column 2: \"2,5\" needs a decimal comma, but the table has decimal points, as on line 1"},
      {"y\n1,5\n2,5\n", "1", 1, "if the commas are decimal, add separator=semicolon"},
      {"100 200\n", "", 1, "may be one number or several"},
      {"a;b\n1;1.23.4\n", "", 2, "is not a number"}};
  expect_values(settled, COUNT_OF(settled));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(no_row_is_dropped_and_no_cell_made_up) {
  static const Case refused[] = {
      {"a,b\n1,2\n\n3,\n", "", 2, "t, line 4, column 2 (\"b\"): the cell is empty"},
      {",2\n3,4\n", "header=no", 2, "t, line 1, column 1: the cell is empty"},
      {"north,\nsouth,3\n", "2,header=no", 1, "t, line 1, column 2: the cell is empty"},
      {"north,NA\nsouth,3\n", "2", 1, "t, line 1, column 2: \"NA\" is a missing value"},
      {"1,\n2,3\n4,5\n", "", 2, "t, line 1, column 2: the cell is empty"},
      {"a,b\nx,1\n# 2,2\n", "b", 1, "t, line 3, column 1 (\"a\"): the line may be a comment or data"},
      {"a\n\"1\"2\n3\n", "a", 1, "is not a number"},
      {"y\n\"\"\n1\n", "", 1, "t, line 2, column 1 (\"y\"): the cell is empty"},
      {"NA,NaN\n1,2\n", "", 2, "t, line 1, column 1: \"NA\" is a missing value"},
      {"y\ncat\n1\n", "", 1, "t, line 2, column 1 (\"y\"): \"cat\" is not a number"},
      {"y\ncat\ndog\n", "y", 1, "t, line 2, column 1 (\"y\"): \"cat\" is not a number"},
      {"a,b,c\n1,2\n3,4,5\n", "a", 1, "t, line 2, column 3 (\"c\"): the row has 2 cells, but line 1 has 3"},
      {"a,b\n1,5,2\n3,5,4\n", "1", 1, "t, line 2, column 3: the row has 3 cells, but line 1 has 2"},
      {"1,2\n3,4,5\n6,7,8\n", "1", 1, "t, line 2, column 3: the row has 3 cells"},
      {"1,x,3\n4,5,6\n", "1", 1, "t, line 1: text stands in a column of numbers; add header=yes"},
      {",0,1\n0,5,6\n,0,1\n0,7,8\n", "", 2, "t, line 3: the row repeats the header"},
      {"0,1,2\n4,5,6\n", "", 3, "t, line 1: the cells count up from 0"},
      {"a,b\n1,\"x\n2,y\n", "a", 1, "t, line 2, column 2: a quote opens here and never closes"},
      {"a,b\n1,\"x\n2,y\n3,\"z\"\n", "a", 1, "t, line 2, column 2: a quote opens here and does not close"},
      {"n,a\nx,1\ny,2\nTotal,3\n", "a", 1, "t, line 4, column 1 (\"n\"): the row looks like a total"},
      {"a,b\n1,1e39\n", "", 2, "\"1e39\" does not fit x"},
      {"a,b\n1,1e999999999999\n", "", 2, "does not fit x"},
      {"a,b\n1,\x1b[2J\n", "", 2, "\"?[2J\" is not a number"},
      {"a,b\n1,\u00e9\u00e9\xc2\x9b\x7f\n", "", 2, "\"\u00e9\u00e9??\" is not a number"},
      {"a,b\n", "skip=\x1b\x9b", 2, "t:skip=??: skip=?? is not an option"},
      {"a,b\n", "a,b", 2, "t has no rows of data"}};
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(a_gap_in_a_single_column_is_an_empty_cell) {
  static const Case harmless[] = {{"\nv\n\n1\n3\n\n \n", "", 1, "1 3"},
                                  {"\r\r\n1\r\r\n3\r\r\n\r\r\n", "", 1, "1 3"},
                                  {"v,w\n1,2\n\n3,4\n", "v", 1, "1 3"}};
  static const Case refused[] = {{"v\n1\n\n3", "", 1, "t, line 3, column 1 (\"v\"): the cell is empty"},
                                 {"1\r\n2\r\n \r\n\r\n3\r\n", "", 1, "t, line 3, column 1: the cell is empty"},
                                 {"v,\n1,\n,\n3,\n", "v", 1, "t, line 3, column 1 (\"v\"): the cell is empty"}};
  expect_values(harmless, COUNT_OF(harmless));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(a_header_that_may_be_data_is_asked_about) {
#define YEARS "country,2023,2024\nFrance,5,6\n"
  static const Case settled[] = {{"1.5x\n1\n3\n", "header=yes", 1, "1 3"},
                                 {"2nd\n1\n3\n", "2nd", 1, "1 3"},
                                 {"area,2nd\n1,3\n", "", 2, "1 3"},
                                 {YEARS, "2..3,header=yes", 2, "5 6"},
                                 {YEARS, "2..3,header=no", 2, "2023 2024 5 6"},
                                 {"M,1990,2020\nM,1985,2011\n", "2..3", 2, "1990 2020 1985 2011"},
                                 {"a1.png,3\na2.png,5\n", "2", 1, "3 5"},
                                 {"0\n1\n2\n3\n", "header=no", 1, "0 1 2 3"},
                                 {"0\n5\n7\n9\n", "header=yes", 1, "5 7 9"},
                                 {"1,0\n0,1\n", "", 2, "1 0 0 1"},
                                 {"1,2\n1.5,2.5\n", "", 2, "1 2 1.5 2.5"},
                                 {"1,2,3\n4,5,6\n", "", 3, "1 2 3 4 5 6"},
                                 {"# n,a\nx,1\ny,2\n", "2", 1, "1 2"},
                                 {"\"a\",\"b\"\n\"x\",5,\n\"y\",6,7\n", "a", 1, "5 6"},
                                 {"Na,Mg\n1,2\n", "", 2, "1 2"},
                                 {",0\n0,5\n1,6\n", "", 1, "5 6"},
                                 {"# a,b\n0,1\n5,6\n", "header=yes", 2, "0 1 5 6"},
                                 {"2023,5\n17,6\n", "", 2, "2023 5 17 6"},
                                 {"2000\n350\n1950\n", "", 1, "2000 350 1950"}};
  static const Case refused[] = {
      {"1.5x\n1\n3\n", "", 1,
       "t, line 1, column 1: \"1.5x\" starts like a number but is none; correct it, or add header=yes"},
      {"cat,-.5%\ndog,1\n", "2", 1, "t, line 1, column 2: \"-.5%\" starts like a number"},
      {YEARS, "2..3", 2, "t, line 1: the numbers look like years, unlike those below; add header=yes"},
      {"country,2023\nFrance,5\n", "2", 1, "look like years"},
      {"0\n5\n7\n9\n", "", 1, "t, line 1: the cells count up from 0, as pandas names columns; add header=yes"},
      {"0\n1\n0\n1\n", "", 1, "the cells count up from 0"},
      {"0,1\n1,0\n0,1\n", "", 2, "the cells count up from 0"},
      {"400.5,401,401.5\n0.3,0.1,0.7\n", "", 3, "the numbers go in even steps"},
      {"0,1,0\n0.5,1.5,1\n0.1,0.2,0\n0.7,0.3,1\n", "", 3, "the numbers are whole, unlike those below"},
      {"1,2\n1.5,2.5\n4.5,3\n", "", 2, "t, line 1: the numbers are whole"},
      {"0,0\n0,1\n0.5,1.5\n0.1,0.2\n0.7,0.3\n", "", 2, "t, line 1: the numbers are whole"},
      {"1,2,3\n0.5,1.0,2.5\n", "", 3, "the numbers go in even steps"},
      {"2023\n5\n6\n", "", 1, "look like years"},
      {"1,2,3\n5,1,25\n", "", 3, "the numbers go in even steps"},
      {"0,1\n5,6\n", "", 2, "the cells count up from 0"},
      {"town,10,20\nParis,5,6\nRome,7,8\n", "2", 1, "the cells may be names or values"},
      {",0\n4,5\n", "2", 1, "the cells may be names or values"},
      {"north,\nsouth,3\neast,4\n", "2", 1, "the cells may be names or values"},
      {"north,,x\nsouth,3,y\n", "2", 1, "the cells may be names or values"},
      {"2020,2025\n5,6\n", "", 2, "look like years"}};
  expect_values(settled, COUNT_OF(settled));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(the_row_count_shows_that_a_first_row_is_data) {
  write_file("y", "0\n1\n0\n");
  static const char *const cases[][2] = {{"a\n5\n6\n8\n", NULL},
                                         {"a\n5\n6\n", "y, line 1: the cells count up from 0"},
                                         {"0\n5\n6\n", "x, line 1: the cells count up from 0"}};
  for (int k = 0; k < COUNT_OF(cases); k++) {
    write_file("x", cases[k][0]);
    DataInput inputs[] = {{.source = "x", .tensor = TENSOR(NNCC_F32, ROWS)},
                          {.source = "y", .tensor = TENSOR(NNCC_I32, ROWS)}};
    DataMessage error;
    ck_assert(data_read(inputs, 2, &error) == !cases[k][1]);
    if (cases[k][1])
      expect_contains(error.text, cases[k][1]);
    else
      ck_assert(memcmp(inputs[1].array.elements, (int32_t[]){0, 1, 0}, 3 * sizeof(int32_t)) == 0);
    data_free(inputs, 2);
  }
  ck_assert_str_eq(read_text("y", TENSOR(NNCC_I32, 3)), "0 1 0");
  expect_contains(read_text("y", TENSOR(NNCC_I32, 2)), "add header=yes");
}
END_TEST

START_TEST(a_second_header_row_is_asked_about) {
#define LEVELS "a,a\n1,2\n5,6\n"
#define SECOND "; add headerrows=2 to the selector if the line belongs to the header"
  static const Case settled[] = {{LEVELS, "headerrows=2", 2, "5 6"},
                                 {LEVELS, "headerrows=1", 2, "1 2 5 6"},
                                 {",a,b\n,1,2\n0,5,6\n", "b,headerrows=2", 1, "6"},
                                 {"Title\n\na,b\nkg,m\n\n5,6\n", "headerrows=2", 2, "5 6"},
                                 {"0,0\n0,1\n5,6\n", "headerrows=2", 2, "5 6"},
                                 {"id,a,id\n1,5,1\n2,6,2\n", "a", 1, "5 6"},
                                 {"x,error,y,error\n1.5,0.1,7,0.2\n2.5,0.3,6,0.1\n", "x,y", 2, "1.5 7 2.5 6"},
                                 {"a,b,c\n1,2,3\n9,4,7\n", "", 3, "1 2 3 9 4 7"},
                                 {"a,b\n0,1\n5,6\n", "", 2, "0 1 5 6"},
                                 {"a,b\n1,2\n3.5,4.5\n", "", 2, "1 2 3.5 4.5"},
                                 {"lag,y\n,1.5\n62.3,17.2\n", "y", 1, "1.5 17.2"},
                                 {"y,note\n1.5,<LOD\n97.1,77.1\n", "y", 1, "1.5 97.1"},
                                 {"ticket,a\nA/5,1\n113,5\nPC,2\n", "a", 1, "1 5 2"}};
  static const Case refused[] = {
      {LEVELS, "", 2, "t, line 2: columns share a name, so the row may tell them apart" SECOND},
      {LEVELS, "header=yes", 2, SECOND},
      {"a,b,a,b\n1,1,2,2\n5,6,7,8\n", "", 4, SECOND},
      {"k,a,a,b\n,,1,2\n5,6,7,3\n", "b", 1, SECOND},
      {"a,,b\n1,2,1\n5,6,7\n", "", 3, SECOND},
      {",a,b\n,1,2\n0,5,6\n", "", 2, SECOND},
      {"kind,a,b\nrun,1,2\n0,5,6\n", "a,b", 2, SECOND},
      {"a,b\n2023,2024\n5,6\n", "a,b", 2, SECOND},
      {"a,b\n0,1\n0.5,1.5\n0.1,0.2\n0.7,0.3\n", "", 2, SECOND},
      {LEVELS, "headerrows=4", 2, "too many"},
      {LEVELS, "headerrows=0", 2, "is not an option"},
      {LEVELS, "header=no,headerrows=2", 2, "contradicts"}};
  expect_values(settled, COUNT_OF(settled));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(a_repeated_header_is_asked_about) {
#define JOINED "0,1\n1.5,2.5\n0,1\n5.5,6.5\n"
#define REPEAT "the row repeats the header; remove it, or, if it is data, read the table with "
  ck_assert_str_eq(read_case((Case){JOINED, "skip=1,header=no", 2, NULL}), "1.5 2.5 0 1 5.5 6.5");
  static const Case refused[] = {
      {JOINED, "header=yes", 2, "t, line 3: " REPEAT "skip=1,header=no"},
      {"0\n5\n0\n7\n", "header=yes", 1, "t, line 3: " REPEAT},
      {"Title\n\nland,2023,2024\nx,1,2\nland,2023,2024\ny,5,9\n", "^land", 2, "t, line 5: " REPEAT "skip=3,header=no"}};
  expect_messages(refused, COUNT_OF(refused));
  write_file("t", "0\n1\n0\n1\n");
  ck_assert_str_eq(read_text("t:header=yes", TENSOR(NNCC_I32, 3)), "1 0 1");
  write_file("t", ",0\n0,5\n,0\n0,7\n");
  expect_contains(read_text("t", TENSOR(NNCC_I32, 3)), "t, line 3: the row repeats the header");
}
END_TEST

START_TEST(row_names_that_may_be_data_are_asked_about) {
#define EMPTY_LAST "a\tb\n1\t5\t\n2\t7\t\n"
  static const Case settled[] = {{EMPTY_LAST, "a,rownames=yes", 1, "5 7"},
                                 {EMPTY_LAST, "a,rownames=no", 1, "1 2"},
                                 {"a,b\n1,5,\n2,7,\n", "a", 1, "1 2"},
                                 {"name x\nfoo 1.5 \nbar 2.5 \n", "x", 1, "1.5 2.5"},
                                 {"a,b\n9,5,6\n2,7,8\n", "rownames=yes", 2, "5 6 7 8"},
                                 {"y\n9 5\n2 7\n", "rownames=yes", 1, "5 7"}};
  static const Case refused[] = {{EMPTY_LAST, "a", 1, "t, line 2: the rows have one cell more than the header"},
                                 {"\"a\";\"b\"\n\"9\";5;\n\"2\";7;\n", "a", 1, "add rownames=yes"},
                                 {"y\n9 5\n2 7\n", "1", 1, "add rownames=yes"},
                                 {"a,b\nx,5,6\ny,7,8\n", "", 2, "add rownames=yes"}};
  expect_values(settled, COUNT_OF(settled));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(a_class_called_average_is_no_total) {
  const char *text = "grade,a\n";
  for (int row = 0; row < 102; row++)
    text = arena_format(test_arena(), "%s%s,1\n", text, row < 100 ? "good" : "average");
  write_file("t", text);
  DataInput input = {.source = "t:a", .tensor = TENSOR(NNCC_I32, ROWS, 1)};
  DataMessage error;
  ck_assert_msg(data_read(&input, 1, &error), "%s", error.text);
  ck_assert_int_eq(input.rows, 102);
  data_free(&input, 1);
}
END_TEST

START_TEST(totals_are_refused_in_any_language) {
  static const Case data[] = {
      {"1\n2\n3\n", "", 1, "1 2 3"},
      {"1\n1\n-1\n1\n-1\n1\n", "", 1, "1 1 -1 1 -1 1"},
      {"n,a\naverage,1\ngood,5\naverage,2\n", "a", 1, "1 5 2"},
      {"n,a\ncat,1\ndog,2\ncat,3\n", "a", 1, "1 2 3"},
      {"n,a,b\nx,1,5\ny,2,7\nz,3,1\n", "a", 1, "1 2 3"},
      {"n,a\nw,1\nx,2\ny,3\nz,4\n", "a", 1, "1 2 3 4"},
      {"n,a\nv,1\nw,1\nx,2\ny,0\nz,2\n", "a", 1, "1 1 2 0 2"},
      {"1.000000000000000056e-01\n1.000000000000000056e-01\n1.000000000000000056e-01\n1.000000000000000056e-01\n", "",
       1, "0.1 0.1 0.1 0.1"},
      {"a\n1\n1\n2\n4\n3\n", "", 1, "1 1 2 4 3"},
      {"n,a\ncat,2\ndog,3\ncat,5\ndog,1\n", "a", 1, "2 3 5 1"},
      {"n,a\n0,7\n1,9\n2,5\n3+,4\n", "a", 1, "7 9 5 4"},
      {"n,a\nx,1\ny,5\nz,inf\nw,3\n", "a", 1, "1 5 inf 3"},
      {"chromosome,a\n21,7\n22,9\nX,4\n", "a", 1, "7 9 4"},
      {"ticket,a\n113,1\n114,1\nPC,1\n115,0\n", "a", 1, "1 1 1 0"},
      {"n,a\nx,1\ny,2\nz,3\n", "a", 1, "1 2 3"},
      {"2\n0\n1\n2\n0\n1\n", "", 1, "2 0 1 2 0 1"},
      {"day,a\n2024-01-01,4\n2024-01-02,1\n2024-01-03,5\n2024-01-04,2\n", "a", 1, "4 1 5 2"},
      {"a\n4.333333\n2\n4.333333\n8\n4.333333\n3\n", "", 1, "4.333333 2 4.333333 8 4.333333 3"},
      {"age,fare,y\n22,7.25,0\n38,71.28,1\n26,7.92,1\n28.666666666666668,8.46,0\n", "y", 1, "0 1 1 0"},
      {"size,ms\n1,3\n2,4\n4,4\n8,5\n16,5\n32,6\n64,7\n128,7\n256,8\n512,9\n1024,9\n", "ms", 1,
       "3 4 4 5 5 6 7 7 8 9 9"},
      {"room,floor,area\n101,1,25\n102,3,31\n103,2,47\n103b,2,18\n104,1,40\n", "area", 1, "25 31 47 18 40"},
      {"n,a,b\nx,1,10\ny,2,20\nz,3,30\n", "b", 1, "10 20 30"},
      {"m,a\nJan,250\nFeb,500\nMar,750\nApr,1000\nMay,1250\nJun,1500\n", "a", 1, "250 500 750 1000 1250 1500"},
      {"n,a\nx,1\ny,2\nTotal,3\n", "a,totals=no", 1, "1 2 3"}};
#define TOTAL "row looks like a total of the others; remove it, or add totals=no"
  static const Case refused[] = {
      {"n,a\nx,2\ny,4\nGesamt,6\n", "a", 1, "t, line 4, column 1 (\"n\"): the " TOTAL},
      {"n,a\nx,2\ny,4\n,6\n", "a", 1, TOTAL},
      {"n,a\nx,2\ny,4\nAll,3.1\n", "a", 1, TOTAL},
      {"n,a\nx,2\ny,4\nmean,3\nstd,1\n", "a", 1, "t, line 4, column 1 (\"n\"): the " TOTAL},
      {"n,a\nAll,9\nv,1\nw,2\nx,2\ny,4\n", "a", 1, TOTAL},
      {"n,a\nGrand Total,6\nx,2\ny,4\n", "a", 1, TOTAL},
      {"n;a\nx;600,5\ny;399,5\nSumme;1.000\n", "a", 1, TOTAL},
      {"n,a\nx,33.3\ny,33.3\nz,33.3\n合計,100\n", "a", 1, TOTAL},
      {"0.7134\n-0.4211\n0.1302\n0.4225\n", "", 1, TOTAL},
      {"n,a\nx,3\ny,4\nSumme,7\nz,1\n", "a", 1, "t, line 4, column 1 (\"n\"): the " TOTAL},
      {"n,a\nSumme,7\nx,3\ny,4\n", "a", 1, "t, line 2, column 1 (\"n\"): the " TOTAL},
      {"n,a\nx,3\nSumme,7\ny,4\n", "a", 1, "t, line 3, column 1 (\"n\"): the " TOTAL},
      {"g,n,a\np,x,3\np,y,4\np,Summe,7\nq,x,1\n", "a", 1, TOTAL},
      {"n,a\nx,3.17\ny,4.52\nz,9.4\nMoyenne,5.697\n", "a", 1, TOTAL},
      {",a\n0,2\n1,4\nMittel,3\n", "", 1, TOTAL},
      {"year,a\n2021,12\n2022,14\n2023,19\nMittel,15\nSD,3.6\n", "a", 1, "t, line 5, column 1 (\"year\"): the " TOTAL},
      {"n,a,b\nx,120,0.5\ny,80,0.7\nz,45,0.2\nSumme,245,0.51\n", "a", 1, TOTAL},
      {"n,a,b,c\nx,12013.25,0.5,3\ny,8042.11,0.7,4\nz,4511.93,0.2,9\nGesamt,24567.29,0.51,4\n", "b", 1, TOTAL},
      {"site,year,a\nA,2021,12\nA,2022,14\nA,2023,19\nA,3-year average,15\n", "a", 1, TOTAL},
      {"n,a\nNord,200\nA,120\nB,80\nSued,155\nC,95\nD,60\nGesamtergebnis,355\n", "a", 1, TOTAL},
      {",a\n0,2\n1,4\n2,5\n3,11\n", "", 1, TOTAL},
      {"2\n14\n5\n7\n", "", 1, TOTAL},
      {"3.17\n4.523\n9.4\n17.093\n30.5\n", "", 1, "t, line 4, column 1: the " TOTAL},
      {"n,a\nA,1200\nB,815\nNord,2015\nD,3001\nE,1105\nSued,4106\nGesamt,6121\n", "a", 1, TOTAL},
      {"n,a\nJan,120\nFeb,-80\nMar,45\nApr,-30\nSumme,55\n", "a", 1, TOTAL},
      {"n,a,b\nx,120,5\ny,80,7\nz,45,3\nGesamt,245,5\n", "a", 1, TOTAL},
      {"n,a\nw,3.171\nx,4.523\ny,9.402\nz,5.116\nAvg,5.553\nSD,2.693\n", "a", 1, TOTAL},
      {"n,a,b\nx,10,inf\ny,50,5\nz,20,2\nSumme,80,inf\n", "a", 1, TOTAL},
      {"n,a\nx,30\ny,41\nZwischensumme,71\nz,500\n", "a", 1, TOTAL},
      {"n,a\nx,120.5\ny,80.1\nNetto,200.6\nSteuer,0\nBrutto,200.6\n", "a", 1, TOTAL},
      {"n,a\nx,30\ny,41\n2023 Ergebnis,71\nz,500\n", "a", 1, TOTAL},
      {"n,year,k,a\nx,2024,1,3.17\ny,2024,1,4.52\nz,2024,1,9.4\nMittel,2024,1,5.697\n", "a", 1, TOTAL},
      {"q,a,n\nsex,m,112\nsex,f,131\nsex,Alle,243\ncar,y,57\ncar,n,186\ncar,Alle,243\npet,y,170\npet,n,73\npet,Alle,"
       "243\n",
       "n", 1, TOTAL},
      {"n,a\nUlm,1204.5\nHof,803.1\nSued Ergebnis,2007.6\nDE Ergebnis,2007.6\nGesamtergebnis,2007.6\n", "a", 1, TOTAL},
      {"a,b,c\n0.912,0.884,0.951\n0.897,0.861,0.943\n0.925,0.902,0.968\n0.904,0.879,0.939\n0.918,0.871,0.957\n0.911,0."
       "879,0.952\n",
       "a", 1, TOTAL},
      {"p,a\n2024-01,812\n2024-02,655\n2024-03,431\n2024-Q1,1898\n2024-04,702\n2024-05,913\n2024-06,540\n2024-Q2,"
       "2155\n",
       "a", 1, TOTAL},
      {"9,7\n5,2\n3,4\n1,1\n", "", 2, TOTAL},
      {"5,2\n3,4\n1,1\n9,7\n", "", 2, TOTAL}};
  expect_values(data, COUNT_OF(data));
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

// With a row of the sums at that place, unless it is past the end.
static const char *random_table(unsigned seed, int rows, int width, int place) {
  const char *above = "", *below = "";
  int cents[4] = {0};
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < width; column++) {
      int value = 1 + rand_r(&seed) % 9999;
      const char **text = row < place ? &above : &below;
      *text = arena_format(test_arena(), "%s%.2f%c", *text, value / 100.0, column + 1 < width ? ',' : '\n');
      cents[column] += value;
    }
  for (int column = 0; column < width && place <= rows; column++)
    above = arena_format(test_arena(), "%s%.2f%c", above, cents[column] / 100.0, column + 1 < width ? ',' : '\n');
  return arena_format(test_arena(), "%s%s", above, below);
}

START_TEST(a_row_of_sums_is_found_at_any_place) {
  for (int seed = 0; seed < 200; seed++) {
    int rows = 3 + seed % 37, width = 1 + seed % 4, place = seed % (rows + 1);
    ck_assert_ptr_null(strstr(read_case((Case){random_table(seed, rows, width, rows + 1), "", width, NULL}), "line"));
    expect_contains(read_case((Case){random_table(seed, rows, width, place), "", width, NULL}),
                    arena_format(test_arena(), "t, line %d, column 1: the " TOTAL, place + 1));
  }
}
END_TEST

typedef enum { SALES, SCALED_RATINGS, THERMOMETERS, ORDINARY_KINDS } OrdinaryKind;

// Their values have many digits but lie on a coarse grid, or their columns move together.
static const char *ordinary_row(OrdinaryKind kind, int row, unsigned *seed) {
  int level = 1 + rand_r(seed) % 5, other = 10 + rand_r(seed) % 20;
  const char *text = arena_format(test_arena(), "%d,%c%c", other, 'a' + row / 26, 'a' + row % 26);
  if (kind == SALES)
    return arena_format(test_arena(), "%d,order %d,%d,%.2f\n", other, row, level, 19.99 * level);
  if (kind == SCALED_RATINGS)
    return arena_format(test_arena(), "%s,%.16f,%.16f\n", text, level / 7.0, (level - 3) / 1.41);
  text = arena_format(test_arena(), "%d,2024-01-01 %02d:%02d", other, row / 60, row % 60);
  for (int column = 0; column < 12; column++)
    text = arena_format(test_arena(), "%s,20.%d", text, level + rand_r(seed) % 2);
  return arena_format(test_arena(), "%s\n", text);
}

START_TEST(a_long_table_of_few_values_has_no_total) {
  for (unsigned seed = 0; seed < 40; seed++) {
    const char *text = "";
    unsigned state = seed;
    for (int row = 0; row < 100; row++)
      text = arena_format(test_arena(), "%s%s", text, ordinary_row(_i, row, &state));
    const char *result = read_case((Case){text, "1,header=no", 1, NULL});
    ck_assert_msg(!strstr(result, "line"), "seed %u: %s", seed, result);
  }
}
END_TEST

START_TEST(many_columns_are_found_by_name) {
  enum { COLUMNS = 100000 };
  char *text = NEW_ARRAY(test_arena(), char, 16 * COLUMNS), *source = NEW_ARRAY(test_arena(), char, 16 * COLUMNS);
  char *text_end = text, *source_end = source;
  for (int k = 0; k < COLUMNS; k++) {
    text_end += sprintf(text_end, "c%d%c", k, k + 1 < COLUMNS ? ',' : '\n');
    source_end += sprintf(source_end, "%sC_%d", k ? "," : "t:", COLUMNS - 1 - k);
  }
  for (int k = 0; k < COLUMNS; k++)
    text_end += sprintf(text_end, "%d,", k);
  write_file("t", text);
  DataInput input = {.source = source, .tensor = TENSOR(NNCC_I32, ROWS, COLUMNS)};
  DataMessage error;
  ck_assert_msg(data_read(&input, 1, &error), "%s", error.text);
  int wrong = 0;
  for (int k = 0; k < COLUMNS; k++)
    wrong += ((int32_t *)input.array.elements)[k] != COLUMNS - 1 - k;
  ck_assert_int_eq(wrong, 0);
  data_free(&input, 1);
}
END_TEST

START_TEST(a_column_of_text_is_told_from_a_title) {
#define CLASSES " is not a number; leave the column out, or give its classes an input of integers"
  static const Case refused[] = {{"a,y\n1,cat\n2,dog\n", "", 2, "t, line 2, column 2 (\"y\"): \"cat\"" CLASSES},
                                 {"1,cat\n2,dog\n", "2", 1, "t, line 1, column 2: \"cat\"" CLASSES},
                                 {"y\nred fox\ndog\n", "y", 1, "\"red fox\"" CLASSES},
                                 {"Labels\ny\n1\n2\n", "", 1, "if the lines above are a title, add skip=1"}};
  expect_messages(refused, COUNT_OF(refused));
}
END_TEST

START_TEST(whole_numbers_are_judged_by_their_digits) {
  write_file("t", "9007199254740993\n-9223372036854775808\n3.000\n0.5e1\n");
  DataInput input = {.source = "t", .tensor = TENSOR(NNCC_I64, ROWS)};
  ck_assert(data_read(&input, 1, &(DataMessage){""}));
  ck_assert_mem_eq(input.array.elements, ((int64_t[]){9007199254740993, INT64_MIN, 3, 5}), 4 * sizeof(int64_t));
  data_free(&input, 1);
  static const char *const misfits[] = {"3.5", "3.00000000000000000001", "9223372036854775808", "inf"};
  for (int k = 0; k < COUNT_OF(misfits); k++) {
    write_file("t", misfits[k]);
    expect_contains(read_text("t", TENSOR(NNCC_I64, ROWS)), "does not fit x, whose type i64");
  }
}
END_TEST

START_TEST(one_pass_feeds_several_inputs) {
  const char *path = pipe_of(LITERAL("a,y,b\n1,0,2\n\n3,1,4\n"));
  DataInput inputs[] = {{.source = arena_format(test_arena(), "%s:^y", path), .tensor = TENSOR(NNCC_F32, ROWS, 2)},
                        {.source = arena_format(test_arena(), "%s:y", path), .tensor = TENSOR(NNCC_BOOL, 2)}};
  ck_assert(data_read(inputs, 2, &(DataMessage){""}));
  ck_assert_str_eq(inputs[0].path, path);
  ck_assert_int_eq(inputs[0].rows, 2);
  ck_assert_int_eq(inputs[1].rows, 0);
  ck_assert_mem_eq(inputs[0].array.elements, ((float[]){1, 2, 3, 4}), 4 * sizeof(float));
  ck_assert_mem_eq(inputs[1].array.elements, "\0\1", 2);
  expect_contains(data_place_of_element(&inputs[0], 3).text, ", line 4, column 3 (\"b\")");
  expect_contains(data_place_of_element(&inputs[1], 0).text, ", line 2, column 2 (\"y\")");
  data_free(inputs, 2);
}
END_TEST

START_TEST(a_row_has_limits) {
  enum { BYTES = 2 << 20 };
  write_gzip("t", (Bytes){memset(NEW_ARRAY(test_arena(), char, BYTES), ',', BYTES), BYTES});
  expect_contains(read_text("t", TENSOR(NNCC_F32, ROWS)), "the limit is 1048576 columns");
}
END_TEST

void add_table_tests(TCase *tests) {
  tcase_add_test(tests, every_way_of_saving_reads_alike);
  tcase_add_test(tests, unicode_in_any_form_reads_across_blocks);
  tcase_add_test(tests, columns_are_chosen_by_name_number_or_range);
  tcase_add_test(tests, a_decimal_mark_is_settled_or_asked_for);
  tcase_add_test(tests, no_row_is_dropped_and_no_cell_made_up);
  tcase_add_test(tests, a_gap_in_a_single_column_is_an_empty_cell);
  tcase_add_test(tests, a_header_that_may_be_data_is_asked_about);
  tcase_add_test(tests, a_column_of_text_is_told_from_a_title);
  tcase_add_test(tests, whole_numbers_are_judged_by_their_digits);
  tcase_add_test(tests, one_pass_feeds_several_inputs);
  tcase_add_test(tests, a_code_page_is_asked_for_where_it_matters);
  tcase_add_test(tests, the_row_count_shows_that_a_first_row_is_data);
  tcase_add_test(tests, a_second_header_row_is_asked_about);
  tcase_add_test(tests, a_repeated_header_is_asked_about);
  tcase_add_test(tests, row_names_that_may_be_data_are_asked_about);
  tcase_add_test(tests, a_class_called_average_is_no_total);
  tcase_add_test(tests, totals_are_refused_in_any_language);
  tcase_add_test(tests, a_row_of_sums_is_found_at_any_place);
  tcase_add_loop_test(tests, a_long_table_of_few_values_has_no_total, 0, ORDINARY_KINDS);
  tcase_add_test(tests, many_columns_are_found_by_name);
  tcase_add_test(tests, a_row_has_limits);
}

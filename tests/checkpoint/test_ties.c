// A variable with several keys, from nn_tie.
#include "common.h"

#define TIED "nn_tie(\"head\", \"net.w\"); nn_param(\"net.w\", nn_ones()); nn_tie(\"net.v\", \"net.w\");"
#define TRAINED TIED "nn_sgd(\"opt\", nn_add(nn_read(\"head\"), nn_read(\"net.w\")), .lr = 1, .momentum = 0.5)"
#define UNTIED "nn_param(\"head\", nn_full(3.0)); nn_param(\"net.w\", nn_full(4.0)); nn_param(\"net.v\", nn_full(4.0))"

static nncc_status load_weights(nncc_model *model, const char *pairs, const nncc_load_options *options) {
  write_weights(FILE_NAME, pairs, "");
  return load_with(model, options);
}

START_TEST(any_key_names_the_variable) {
  nncc_model *model = model_of(TIED "nn_tie(\"head\", \"net.w\"); nn_assign(\"net.v\", nn_mul(nn_read(\"head\"), 3))");
  const nncc_tensor_info *variable = nncc_find_variable(model, "head");
  ck_assert_ptr_eq(variable, nncc_find_variable(model, "net.w"));
  ck_assert_str_eq(variable->tied_keys[0], "head");
  ck_assert_str_eq(variable->tied_keys[1], "net.v");
  ck_assert_ptr_null(variable->tied_keys[2]);
  ck_assert_ptr_null(nncc_find_variable(model, "nncc.seed")->tied_keys);
  expect_ok(nncc_set(model, "head", &(float){2}, sizeof(float)));
  expect_ok(nncc_call(model, "f", 0, NOTHING, NOTHING));
  expect_values(model, "net.w=6 net.v=6 head=6");
}
END_TEST

START_TEST(a_file_has_one_key_or_several_that_agree) {
  nncc_model *model = model_of(TIED);
  expect_ok(load_weights(model, "head=2", NULL));
  expect_values(model, "net.w=2");
  expect_ok(load_weights(model, "module.head=3 net.v=3 net.w=3", NULL));
  expect_refused(load_weights(model, "head=4 net.v=4 net.w=5", NULL), NNCC_ERROR_FORMAT,
                 "head and net.w have different values, but model ties them");
  expect_refused(load_weights(model, "head=4 x=5", LOAD_OPTIONS(.rename = "x=net.w")), NNCC_ERROR_FORMAT,
                 "head and x have different values");
  expect_values(model, "net.w=3");
  expect_ok(load_weights(model, "head=4 net.w=5", LOAD_OPTIONS(.skip = "net.*")));
  expect_values(model, "net.w=4");
  expect_ok(load_weights(model, "head=5 net.w=5 z.head=6 z.net.w=6", LOAD_OPTIONS(.rename = "z.*=*")));
  expect_values(model, "net.w=6");
  write_weights(FILE_NAME, "other=7", "'head':'other','net.w':'other'");
  expect_ok(nncc_load(model, FILE_NAME, 0));
  expect_values(model, "net.w=7");

  write_weights("first", "net.w=8", "");
  write_weights("second", "head=9", "");
  write_file("index.json", "{\"weight_map\": {\"net.w\": \"first\", \"head\": \"second\"}}");
  expect_refused(nncc_load(model, "index.json", 0), NNCC_ERROR_FORMAT, "net.w and head have different values");
  expect_ok(nncc_load_files(model, (const char *[]){"first", "second"}, 2, NULL, NULL));
  expect_values(model, "net.w=9");

  const nncc_load_report *report = NULL;
  write_weights(FILE_NAME, "x=1", "");
  ck_assert(nncc_load_files(model, (const char *[]){FILE_NAME}, 1, NULL, &report) && report->missing_count == 1);
}
END_TEST

START_TEST(every_key_is_saved_and_the_moments_once) {
  nncc_model *model = model_of(TRAINED), *resumed = model_of(TRAINED), *untied = model_of(UNTIED);
  expect_ok(nncc_call(model, "f", 0, NOTHING, NOTHING));
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(nncc_load(untied, FILE_NAME, 0));
  expect_values(untied, "head=-1 net.v=-1 net.w=-1");
  Bytes file = read_bytes(FILE_NAME);
  ck_assert(!memmem(file.data, file.count, "opt.head", strlen("opt.head")));
  expect_ok(nncc_load(resumed, FILE_NAME, 0));
  ck_assert(are_same(snapshot(resumed), file));
  expect_ok(nncc_call(resumed, "f", 0, NOTHING, NOTHING));
  expect_values(resumed, "head=-4 opt.net.w.momentum_buffer=3");

  expect_ok(nncc_save_matching(resumed, FILE_NAME, "head"));
  expect_ok(nncc_load(untied, FILE_NAME, NNCC_LOAD_PARTIAL));
  expect_values(untied, "head=-4 net.v=-1 net.w=-1");

  expect_ok(load_weights(resumed, "head=2 opt.head.momentum_buffer=7", NULL));
  expect_values(resumed, "net.w=2 opt.net.w.momentum_buffer=7");
}
END_TEST

// The last bytes of the file are those of its last key.
START_TEST(every_piece_of_every_key_is_checked) {
  nncc_model *model = model_of("nn_param(\"a\", nn_ones(600000)); nn_tie(\"b\", \"a\")");
  expect_ok(nncc_save_matching(model, FILE_NAME, "a,b"));
  expect_ok(nncc_load(model, FILE_NAME, 0));
  Bytes file = read_bytes(FILE_NAME);
  ((char *)file.data)[file.count - 2] ^= 1;
  expect_refused(nncc_load_memory(model, file.data, file.count, 0), NNCC_ERROR_FORMAT, "b does not match its checksum");
  *(char *)memmem(file.data, file.count, "nncc.checksums", strlen("nncc.checksums")) = 'x';
  expect_refused(nncc_load_memory(model, file.data, file.count, 0), NNCC_ERROR_FORMAT, "a and b have different values");
}
END_TEST

START_TEST(an_average_has_the_ties_of_what_it_follows) {
  nncc_model *model = model_of(TIED "nn_ema(\"ema\", \"net\", 0.5)"), *plain = model_of(TIED);
  expect_ok(load_weights(model, "head=2 net.w=2", NULL));
  expect_values(model, "ema.w=2");
  expect_ok(nncc_set(model, "ema.v", &(float){3}, sizeof(float)));
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(nncc_load(plain, FILE_NAME, 0));
  expect_values(plain, "head=2");
  expect_ok(load_with(plain, LOAD_OPTIONS(.rename = "ema.*=net.*", .skip = "head")));
  expect_values(plain, "head=3");
}
END_TEST

START_TEST(a_copy_takes_any_key_but_not_two_variables) {
  nncc_model *model = model_of(TIED), *untied = model_of(UNTIED);
  expect_refused(nncc_copy(model, untied, NULL), NNCC_ERROR_NAME, "are tied, but not in the instance to copy from");
  expect_ok(nncc_copy(model, untied, "head"));
  expect_values(model, "net.w=3");
  expect_ok(nncc_copy(untied, model, NULL));
  expect_values(untied, "head=3 net.v=3 net.w=3");
}
END_TEST

void add_ties_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, any_key_names_the_variable);
  tcase_add_test(tests, a_file_has_one_key_or_several_that_agree);
  tcase_add_test(tests, every_key_is_saved_and_the_moments_once);
  tcase_add_test(tests, every_piece_of_every_key_is_checked);
  tcase_add_test(tests, an_average_has_the_ties_of_what_it_follows);
  tcase_add_test(tests, a_copy_takes_any_key_but_not_two_variables);
}

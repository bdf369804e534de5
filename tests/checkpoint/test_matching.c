// Which keys go to which variables, and which files are the wrong ones.
#include "common.h"

#define PARAM(name) "nn_param(\"" name "\", nn_ones())"
#define STATE(name) "nn_state(\"" name "\", nn_ones())"
#define TRAIN(loss) "nn_sgd(\"opt\", " loss ")"

static void expect_wrong(nncc_model *model, const char *pairs, const nncc_load_options *options, const char *reason) {
  Bytes before = snapshot(model);
  write_weights(FILE_NAME, pairs, "");
  expect_refused(load_with(model, options), NNCC_ERROR_FORMAT, reason);
  ck_assert(are_same(snapshot(model), before));
}

static void load_weights(nncc_model *model, const char *pairs, const nncc_load_options *options) {
  write_weights(FILE_NAME, pairs, "");
  expect_ok(load_with(model, options));
}

START_TEST(a_key_that_names_no_variable_is_an_error) {
  nncc_model *model = model_of(TRAIN(PARAM("w")));
  expect_wrong(model, "w=2 fc2.w=3", NULL, "does not fit model: model has no variable for fc2.w; the option skip");
  expect_wrong(model, "w=2 a=0 b=0 c=0 d=0 e=0 f=0 g=0", NULL, "for a, b, c, d, e and 2 more;");
  const char *const lookalikes[] = {"step.weight", "lr.bias", "fc.lr", "fc.step", "opt.weight", "fc.exp_avg", "nncc"};
  for (int k = 0; k < COUNT_OF(lookalikes); k++)
    expect_wrong(model, arena_format(test_arena(), "w=2 %s=3", lookalikes[k]), NULL, lookalikes[k]);

  nncc_model *counting =
      model_of(PARAM("w") ";" STATE("clock.lr") "; nn_state(\"clock.step\", nn_cast(nn_ones(), NN_I64))");
  expect_ok(nncc_save(counting, FILE_NAME));
  expect_refused(nncc_load(model, FILE_NAME, 0), NNCC_ERROR_FORMAT, "no variable for clock.lr, clock.step;");
}
END_TEST

START_TEST(state_is_needed_unless_the_model_says_otherwise) {
  nncc_model *model = model_of("nn_batch_norm(\"bn\", nn_ones(4, 1), .training = true);"
                               "nn_state(\"hidden\", nn_ones()); nn_optional(\"hidden\"); nn_ignore_keys(\"*.mask\")");
  expect_ok(nncc_save_matching(model, FILE_NAME, "*.weight,*.bias"));
  expect_refused(nncc_load(model, FILE_NAME, 0), NNCC_ERROR_FORMAT, "it lacks bn.running_mean, bn.running_var;");
  expect_ok(nncc_save_matching(model, FILE_NAME, "*.weight,*.bias,*.running_*"));
  write_weights("mask", "attention.mask=1", "");
  expect_ok(nncc_load_files(model, (const char *[]){FILE_NAME, "mask"}, 2, NULL, NULL));
}
END_TEST

START_TEST(a_partial_load_must_match_and_must_not_miss_a_frozen_layer) {
  nncc_model *model = model_of(PARAM("fc1") ";" PARAM("fc_2") "; nn_freeze(\"fc*\");" TRAIN(PARAM("lora")));
  const nncc_load_options *partial = LOAD_OPTIONS(.flags = NNCC_LOAD_PARTIAL);
  expect_wrong(model, "x=2 opt.lr=3", partial, "has nothing for model");
  expect_wrong(model, "fc1=2 fc2=3", partial, "it lacks the frozen fc_2, while there is no variable for fc2;");
  load_weights(model, "fc1=2 fc_2=3 head=4", partial);
  load_weights(model, "lora=5", partial);
  load_weights(model, "opt.lr=6", partial);
  expect_values(model, "fc1=2 fc_2=3 lora=5 opt.lr=6");
}
END_TEST

START_TEST(the_report_has_what_was_missing_and_unused) {
  nncc_model *model = model_of(TRAIN("nn_add(" PARAM("a") ", " PARAM("b") ")"));
  write_weights(FILE_NAME, "a=2 module.c=3 d=4", "");
  for (unsigned flags = 0; flags <= NNCC_LOAD_PARTIAL; flags++) {
    const nncc_load_report *report = NULL;
    nncc_status status =
        nncc_load_files(model, (const char *[]){FILE_NAME}, 1, LOAD_OPTIONS(.flags = flags, .skip = "d"), &report);
    ck_assert_int_eq(status, flags ? NNCC_OK : NNCC_ERROR_FORMAT);
    ck_assert(report->missing_count == 1 && report->unused_count == 1);
    ck_assert_str_eq(report->missing[0], "b");
    ck_assert_str_eq(report->unused[0], "c");
  }
}
END_TEST

#define CLASSIFIER(classes)                                                                                            \
  "nn_adam(\"opt\", nn_sum(nn_mul(" PARAM("body") ", nn_param(\"head.w\", nn_ones(" classes ")))))"

START_TEST(a_head_of_another_shape_is_replaced) {
  nncc_model *trained = model_of(CLASSIFIER("3")), *model = model_of(CLASSIFIER("1"));
  expect_ok(nncc_call(trained, "f", 0, NOTHING, NOTHING));
  expect_ok(nncc_save(trained, FILE_NAME));
  expect_refused(nncc_load(model, FILE_NAME, 0), NNCC_ERROR_FORMAT, "the option skip can pass over head.w");
  expect_refused(load_with(model, LOAD_OPTIONS(.skip = "head.*,haed.*")), NNCC_ERROR_NAME, "\"haed.*\" in skip");
  expect_refused(load_with(model, LOAD_OPTIONS(.skip = "*")), NNCC_ERROR_FORMAT, "has nothing for");
  expect_ok(load_with(model, LOAD_OPTIONS(.skip = "head.*")));
  ck_assert(have_same_variable(model, trained, "body"));
  expect_values(model, "head.w=1 opt.step=0 opt.body.exp_avg=0");
}
END_TEST

START_TEST(one_network_is_taken_of_two) {
  nncc_model *both = model_of(PARAM("g.w") ";" PARAM("d.w")), *one = model_of(PARAM("g.w"));
  load_weights(both, "g.w=2 d.w=3", LOAD_OPTIONS(.skip = "!g.*"));
  expect_values(both, "g.w=2 d.w=1");
  expect_ok(load_with(one, LOAD_OPTIONS(.skip = "d.*")));
  expect_values(one, "g.w=2");
}
END_TEST

START_TEST(keys_are_renamed_by_the_first_rule_that_fits) {
  nncc_model *model = model_of(PARAM("h.0.w") ";" PARAM("h.1.w"));
  load_weights(model, "layers.0.fc.w=2 module.layers.1.fc.w=3", LOAD_OPTIONS(.rename = "layers.*.fc.*=h.*.*"));
  expect_values(model, "h.0.w=2 h.1.w=3");
  load_weights(model, "h.0.w=4 h.1.w=5", LOAD_OPTIONS(.rename = "h.0.*=h.1.*, h.1.*=h.0.*"));
  expect_values(model, "h.0.w=5 h.1.w=4");
  load_weights(model, "h.0.w=6 h.1.w=7 best=8", LOAD_OPTIONS(.rename = "best=h.1.w"));
  expect_values(model, "h.0.w=6 h.1.w=8");
  expect_wrong(model, "a=1 b=2", LOAD_OPTIONS(.rename = "a=h.0.w,b=h.0.w"), "could each be the variable h.0.w");
  expect_refused(load_with(model, LOAD_OPTIONS(.rename = "c=d")), NNCC_ERROR_NAME, "\"c=d\" in rename fits no weight");
  const char *const malformed[] = {"", "a", "a=", "=a", "a*=b", "a=b*", "a=b=c", "!a=b", "*********=*********"};
  for (int m = 0; m < COUNT_OF(malformed); m++)
    expect_refused(load_with(model, LOAD_OPTIONS(.rename = malformed[m])), NNCC_ERROR_ARGUMENT, "is not OLD=NEW");
}
END_TEST

START_TEST(moments_are_renamed_with_their_parameter) {
  nncc_model *trained = model_of("nn_sgd(\"opt\", " PARAM("w") ", .momentum = 0.5)");
  nncc_model *model = model_of("nn_sgd(\"opt\", " PARAM("net.w") ", .momentum = 0.5)");
  expect_ok(nncc_call(trained, "f", 0, NOTHING, NOTHING));
  expect_ok(nncc_save(trained, FILE_NAME));
  expect_ok(load_with(model, LOAD_OPTIONS(.rename = "*=net.*")));
  expect_values(model, "opt.step=1 opt.net.w.momentum_buffer=1");
}
END_TEST

START_TEST(wrappers_are_dropped_where_that_is_not_ambiguous) {
  nncc_model *model = model_of(PARAM("a.w") ";" PARAM("b.w") ";" PARAM("module.w"));
  load_weights(model, "module._orig_mod.a.w=2 b.module.w=3 module.module.w=4", NULL);
  expect_values(model, "a.w=2 b.w=3 module.w=4");
  expect_wrong(model, "a.w=2 module.a.w=3 b.w=4 module.w=5", NULL, "could each be the variable a.w");
  expect_wrong(model, "submodule.a.w=2 b.w=4 module.w=5", NULL, "it lacks a.w");
}
END_TEST

START_TEST(an_alias_gives_a_tied_weight_under_either_name_or_both) {
  write_weights(FILE_NAME, "embedding=2", "'format':'pt','head':'embedding'");
  const char *const bodies[][2] = {{PARAM("embedding"), "embedding=2"},
                                   {PARAM("head"), "head=2"},
                                   {PARAM("embedding") ";" PARAM("head"), "embedding=2 head=2"}};
  for (int b = 0; b < COUNT_OF(bodies); b++) {
    nncc_model *model = model_of(bodies[b][0]);
    expect_ok(nncc_load(model, FILE_NAME, 0));
    expect_values(model, bodies[b][1]);
  }
}
END_TEST

#define AVERAGED TRAIN(PARAM("net.w")) "; nn_ema(\"fast\", \"net\", 0.5); nn_ema(\"slow\", \"fast\", 0.5)"

START_TEST(an_average_follows_weights_that_come_without_it) {
  nncc_model *model = model_of(AVERAGED), *plain = model_of(PARAM("net.w"));
  load_weights(model, "net.w=2", NULL);
  expect_values(model, "net.w=2 fast.w=2 slow.w=2");
  load_weights(model, "net.w=3 fast.w=4", NULL);
  expect_values(model, "net.w=3 fast.w=4 slow.w=4");
  expect_wrong(model, "fast.w=5 slow.w=5", NULL, "it lacks net.w;");
  write_weights("later", "net.w=6", "");
  expect_ok(nncc_save(model, FILE_NAME));
  expect_ok(nncc_load_files(model, (const char *[]){FILE_NAME, "later"}, 2, NULL, NULL));
  expect_values(model, "net.w=6 fast.w=6 slow.w=6");
  expect_ok(nncc_copy(model, plain, NULL));
  expect_values(model, "net.w=1 fast.w=1 slow.w=1");
}
END_TEST

START_TEST(a_program_may_predict_with_the_weights_or_with_their_average) {
  nncc_model *trained = model_of(AVERAGED), *net = model_of(PARAM("net.w")), *slow = model_of(PARAM("slow.w"));
  load_weights(trained, "net.w=2 fast.w=3 slow.w=4", NULL);
  expect_ok(nncc_save(trained, FILE_NAME));
  expect_ok(nncc_load(net, FILE_NAME, 0));
  expect_ok(nncc_load(slow, FILE_NAME, 0));
  expect_values(net, "net.w=2");
  expect_values(slow, "slow.w=4");
  expect_ok(load_with(net, LOAD_OPTIONS(.rename = "fast.*=net.*")));
  expect_values(net, "net.w=3");
  nncc_model *two = model_of(PARAM("net.v") ";" AVERAGED), *body = model_of(PARAM("net.v"));
  expect_ok(nncc_set(two, "net.v", &(float){7}, sizeof(float)));
  expect_ok(nncc_save(two, FILE_NAME));
  expect_ok(load_with(body, LOAD_OPTIONS(.skip = "net.w")));
  expect_values(body, "net.v=7");
}
END_TEST

#define VERSION_1 "'nncc.version':'1'"

START_TEST(the_averages_of_version_1_are_known_as_mirrors) {
  nncc_model *net = model_of(PARAM("net.a") ";" PARAM("net.b")), *top = model_of(PARAM("a") ";" PARAM("b"));
  nncc_model *slow = model_of(PARAM("ema.slow.a") ";" PARAM("ema.slow.b"));
  write_weights(FILE_NAME, "net.a=2 net.b=3 fast.a=4 fast.b=5 ema.slow.a=6 ema.slow.b=7 opt.net.a.exp_avg=0",
                VERSION_1);
  expect_ok(nncc_load(net, FILE_NAME, 0));
  expect_values(net, "net.a=2 net.b=3");
  expect_ok(nncc_load(slow, FILE_NAME, 0));
  expect_values(slow, "ema.slow.a=6 ema.slow.b=7");
  write_weights(FILE_NAME, "a=2 b=3 ema.a=4 ema.b=5", VERSION_1);
  expect_ok(nncc_load(top, FILE_NAME, 0));
  expect_values(top, "a=2 b=3");
}
END_TEST

static const char *const false_mirrors[][2] = {
    {"fc1.a=2 fc1.b=2 fc2.a=2 fc2.b=2", VERSION_1},
    {"fc1.a=2 fc1.b=2 more.a=2", VERSION_1},
    {"fc1.a=2 fc1.b=2 more.a=2 more.b=2 more.c=2", VERSION_1},
    {"fc1.a=2 fc1.b=2 more.a=2 more.b=2 opt.fc1.b.exp_avg=0 opt.more.b.exp_avg=0", VERSION_1},
    {"fc1.a=2 fc1.b=2 more.a=2 more.b=2", ""},
};

START_TEST(a_further_layer_is_no_average) {
  write_weights(FILE_NAME, false_mirrors[_i][0], false_mirrors[_i][1]);
  expect_refused(nncc_load(model_of(PARAM("fc1.a") ";" PARAM("fc1.b")), FILE_NAME, 0), NNCC_ERROR_FORMAT,
                 "has no variable for");
}
END_TEST

START_TEST(several_files_load_as_one) {
  nncc_model *model = model_of(PARAM("a") ";" PARAM("b"));
  write_weights("first", "a=2", "");
  write_weights("second", "b=3", "");
  write_weights("third", "a=4", "");
  expect_refused(nncc_load_files(model, (const char *[]){"first", "third"}, 2, NULL, NULL), NNCC_ERROR_FORMAT,
                 "first with third does not fit model: it lacks b;");
  expect_refused(nncc_load_files(model, (const char *[]){"first", "second", "absent"}, 3, NULL, NULL), NNCC_ERROR_FILE,
                 "absent");
  expect_refused(nncc_load_files(model, (const char *[]){"first", NULL}, 2, NULL, NULL), NNCC_ERROR_ARGUMENT,
                 "paths[1] is NULL");
  expect_values(model, "a=1 b=1");
  expect_ok(nncc_load_files(model, (const char *[]){"first", "second", "third"}, 3, NULL, NULL));
  expect_values(model, "a=4 b=3");
}
END_TEST

START_TEST(a_key_reaches_the_message_without_control_characters) {
  expect_wrong(model_of(PARAM("w")), "w=2 \\u001b[2J\\u009b\\u007f\\r\\n\\u00e9=3", NULL, "for ?[2J???? \xc3\xa9;");
}
END_TEST

void add_matching_tests(TCase *tests) {
  add_closing_fixture(tests);
  tcase_add_test(tests, a_key_that_names_no_variable_is_an_error);
  tcase_add_test(tests, state_is_needed_unless_the_model_says_otherwise);
  tcase_add_test(tests, a_partial_load_must_match_and_must_not_miss_a_frozen_layer);
  tcase_add_test(tests, the_report_has_what_was_missing_and_unused);
  tcase_add_test(tests, a_head_of_another_shape_is_replaced);
  tcase_add_test(tests, one_network_is_taken_of_two);
  tcase_add_test(tests, keys_are_renamed_by_the_first_rule_that_fits);
  tcase_add_test(tests, moments_are_renamed_with_their_parameter);
  tcase_add_test(tests, wrappers_are_dropped_where_that_is_not_ambiguous);
  tcase_add_test(tests, an_alias_gives_a_tied_weight_under_either_name_or_both);
  tcase_add_test(tests, an_average_follows_weights_that_come_without_it);
  tcase_add_test(tests, a_program_may_predict_with_the_weights_or_with_their_average);
  tcase_add_test(tests, the_averages_of_version_1_are_known_as_mirrors);
  tcase_add_loop_test(tests, a_further_layer_is_no_average, 0, sizeof false_mirrors / sizeof *false_mirrors);
  tcase_add_test(tests, several_files_load_as_one);
  tcase_add_test(tests, a_key_reaches_the_message_without_control_characters);
}

// Classes as text keep their numbers from file to file.
#include "fixtures.h"

#define WITH(command, function, file, ...)                                                                             \
  RUN(NNCC_RUN, command, "net.so", function, "--input=soil=" file ":soil", "--input=y=" file ":crop", __VA_ARGS__)
#define TRAIN(file, ...) WITH("fit", "train_step", file, __VA_ARGS__)
#define ECHO(file, ...) WITH("call", "echo", file, __VA_ARGS__)

static void compile_with_head_of(int classes) {
  compile_net(arena_format(test_arena(),
                           "static nn_tensor score(nn_tensor soil, nn_tensor y) {\n"
                           "  return nn_cross_entropy(nn_linear(\"head\", nn_embedding(\"e\", soil, 5, 4), %d), y);\n"
                           "}\n"
                           "#define INPUTS nn_dim rows = nn_batch(4); \\\n"
                           "  nn_tensor soil = nn_input(\"soil\", NN_I32, rows), y = nn_input(\"y\", NN_I32, rows)\n"
                           "NN_FUNCTION(train_step) { INPUTS; nn_sgd(\"opt\", score(soil, y)); }\n"
                           "NN_FUNCTION(echo) {\n"
                           "  INPUTS;\n"
                           "  nn_output(\"code\", nn_add(nn_mul(soil, 10), y));\n"
                           "  nn_output(\"loss\", score(soil, y));\n"
                           "}",
                           classes),
              NULL, X86);
}

static const char *train_on_all(void) {
  write_file("all.csv", "soil,crop\nsand,rye\nclay,oat\nloam,wheat\n");
  write_file("some.csv", "soil,crop\nsand,wheat\n");
  write_file("new.csv", "soil,crop\nsand,pea\nloam,bean\n");
  compile_with_head_of(3);
  return succeeded(TRAIN("all.csv", "--save=run"));
}

#define SOILS "classes of soil: 0 \"clay\", 1 \"loam\", 2 \"sand\"\n"
#define CROPS "classes of y: 0 \"oat\", 1 \"rye\", 2 \"wheat\"\n"
#define NEW_CROPS "classes of y: 0 \"bean\", 1 \"pea\"\n"

START_TEST(later_files_get_the_numbers_of_the_first) {
  expect_contains(train_on_all(), SOILS CROPS);
  expect_contains(succeeded(ECHO("some.csv", "--load=run", "--save=called")), " 22\n");
  expect_contains(succeeded(TRAIN("some.csv", "--load=called", "--save=tuned")), SOILS CROPS);
  expect_contains(succeeded(TRAIN("some.csv", "--resume=tuned", "--epochs=2")), SOILS CROPS);
  write_file("numbers.csv", "soil,crop\n2,2\n");
  succeeded(TRAIN("numbers.csv", "--resume=tuned", "--epochs=3"));
  const char *listing = MUST_RUN(NNCC_RUN, "info", "net.so", "--load=tuned");
  ck_assert_int_eq(count_of(listing, CROPS), 1);

  Outcome outcome = TRAIN("new.csv", "--load=run");
  expect_error(outcome, 1, "\"pea\" is not a class of y");
  expect_contains(outcome.err, "--new-classes");
}
END_TEST

START_TEST(a_new_head_takes_new_classes_and_other_inputs_keep_theirs) {
  train_on_all();
  expect_contains(succeeded(TRAIN("new.csv", "--load=run", "--skip=head.*")), SOILS NEW_CROPS);
  expect_contains(succeeded(TRAIN("new.csv", "--load=run", "--new-classes=y")), SOILS NEW_CROPS);
  expect_error(TRAIN("new.csv", "--load=run", "--new-classes=z"), 2, "train_step has no input 'z'");
  compile_with_head_of(2);
  succeeded(TRAIN("new.csv", "--load=run", "--skip=head.*", "--save=tuned"));
  expect_contains(MUST_RUN(NNCC_RUN, "info", "net.so", "--load=tuned"), NEW_CROPS);
  expect_error(TRAIN("all.csv", "--epochs=1"), 1,
               "all.csv has 3 classes for input y, but the model takes 2: oat, rye, wheat");
}
END_TEST

START_TEST(weights_without_classes_need_all_of_them) {
  train_on_all();
  write_file("numbers.csv", "soil,crop\n2,2\n");
  succeeded(TRAIN("numbers.csv", "--save=plain"));
  write_file("part.csv", "soil,crop\n0,wheat\n");
  write_file("whole.csv", "soil,crop\n0,wheat\n0,oat\n0,rye\n");
  expect_error(ECHO("part.csv", "--load=plain"), 1, "the checkpoint lists no classes for input y");
  expect_contains(succeeded(ECHO("part.csv", "--load=plain", "--new-classes=y")), " 0\n");
  expect_contains(succeeded(ECHO("whole.csv", "--load=plain")), " 2\n");
}
END_TEST

START_TEST(a_class_cannot_command_the_terminal) {
  compile_with_head_of(3);
  write_file("odd.csv", "soil,crop\nsand,a\033[2Jb\nsand,c\xc2\x9b\n");
  const char *shown = "classes of y: 0 \"a?[2Jb\", 1 \"c??\"\n";
  expect_contains(succeeded(TRAIN("odd.csv", "--save=run")), shown);
  expect_contains(MUST_RUN(NNCC_RUN, "info", "net.so", "--load=run"), shown);
  succeeded(ECHO("odd.csv", "--load=run"));
}
END_TEST

void add_classes_tests(TCase *tests) {
  tcase_add_test(tests, later_files_get_the_numbers_of_the_first);
  tcase_add_test(tests, a_new_head_takes_new_classes_and_other_inputs_keep_theirs);
  tcase_add_test(tests, weights_without_classes_need_all_of_them);
  tcase_add_test(tests, a_class_cannot_command_the_terminal);
}

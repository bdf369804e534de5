// Functions with nn_dynamic sizes.
#include "fixtures.h"

#define CALL(...) RUN(NNCC_RUN, "call", "net.so", __VA_ARGS__)

static const char functions[] = "NN_FUNCTION(train_step) {\n"
                                "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(2), nn_dynamic(\"length\", 4));\n"
                                "  nn_tensor error = nn_sub(x, nn_param(\"level\", nn_zeros()));\n"
                                "  nn_sgd(\"opt\", nn_mean(nn_square(error)), .lr = 0.5);\n"
                                "  nn_output(\"loss\", nn_mean(nn_square(error)));\n"
                                "  nn_output(\"error\", error);\n"
                                "}\n"
                                "NN_FUNCTION(count) { nn_output(\"y\", nn_arange(nn_dynamic(\"length\", 9))); }";

START_TEST(a_file_shows_the_length) {
  compile_net(functions, NULL, _i);
  write_file("three.csv", "a,b,c\n1,2,3\n4,5,6\n7,8,12\n");
  write_file("five.csv", "a,b,c,d,e\n1,2,3,4,5\n");
  expect_contains(MUST_RUN(NNCC_RUN, "info", "net.so"), "[rows, length]");
  succeeded(RUN(NNCC_RUN, "fit", "net.so", "--input=x=three.csv", "--epochs=1", "--no-shuffle", "--save=run"));
  ck_assert_double_eq_tol(saved_value("run", "level"), 9, 1e-5);
  expect_contains(succeeded(CALL("train_step", "--input=x=three.csv:a,c", "--output=error=error.csv")), "f32 [3, 2]");
  ck_assert_double_eq(csv_cell("error.csv", 3, 2), 6);
  expect_error(CALL("train_step", "--input=x=five.csv"), 1, "a length of 5, but train_step takes from 1 to 4");
}
END_TEST

START_TEST(an_option_gives_what_no_file_shows) {
  compile_net(functions, NULL, _i);
  expect_contains(succeeded(CALL("count", "--size", "length=3")), "[3]\n");
  expect_error(CALL("count"), 2, "count needs --size length=N");
  expect_error(CALL("count", "--size=length=10"), 2, "from 1 to 9, not '10'");
  expect_error(CALL("count", "--size=width=1"), 2, "no size 'width'; its sizes are: length");
}
END_TEST

void add_sizes_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_file_shows_the_length, 0, TARGETS);
  tcase_add_loop_test(tests, an_option_gives_what_no_file_shows, 0, TARGETS);
}

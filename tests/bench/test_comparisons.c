// The comparisons of bench/run that need no Python packages, and its chart.
#include "bench.h"

#define PYTHON "env", "PYTHONDONTWRITEBYTECODE=1"
#define COMPARE(...) RUN(PYTHON, SOURCE_DIR "/bench/run", "--rounds=1", "--build", BUILD_DIR, __VA_ARGS__)
#define TIME_SGEMM BUILD_DIR "/libexec/time-sgemm"

#define FIGURE "\\| +[0-9.]+ "
#define SHARE "\\| +[0-9]+% "
#define RATIO "\\| +[0-9.]+x "

START_TEST(nncc_alone_has_its_share_of_the_peak) {
  expect_matches(succeeded(COMPARE("--alone", "--flags=-mcpu x86-64-v3", "tanh_mlp")),
                 "\n\\| `tanh_mlp` (" FIGURE "){4}" SHARE "\\|\n\n.* -mcpu x86-64-v3, FMA peak [0-9]+ GFLOP/s");
  expect_error(COMPARE("--alone", "--flags=-no-such-flag", "tanh_mlp"), 1, "-no-such-flag");
}
END_TEST

START_TEST(two_threads_are_compared_with_one) {
  Outcome outcome = COMPARE("--scaling", "tanh_mlp");
  if (strcmp(MUST_RUN("python3", "-c", "import os; print(len(os.sched_getaffinity(0)))"), "1\n") == 0)
    expect_error(outcome, 2, "--threads 2 is more than the 1 usable cores");
  else
    expect_matches(succeeded(outcome), "2 threads, ms.*\n\\| `tanh_mlp` (" FIGURE "){2}(" RATIO "){2}\\|\n");
}
END_TEST

// It would fail if nncc and OpenBLAS disagreed in any form.
START_TEST(a_product_is_timed_in_each_form) {
#define ROW(form) "\\| 7 x 33 x 17 +\\| +" form " " FIGURE SHARE FIGURE RATIO "\\|\n"
  expect_matches(succeeded(COMPARE("--products", "7x33x17")),
                 ROW("NN") ROW("NT") ROW("TN")
                     ROW("TT") "\\| Geometric mean.*OpenBLAS [0-9.]+[^ ]* with [^ ]+ kernels");
}
END_TEST

START_TEST(another_product_than_that_of_openblas_is_refused) {
  MUST_RUN(NNCC, SOURCE_DIR "/bench/products/models/product.c", "-o", "product.so");
  expect_contains(MUST_RUN(TIME_SGEMM, "32", "48", "64", "NN", "0", "product.so"), "\"kernels\": ");
  expect_error(RUN(TIME_SGEMM, "32", "48", "64", "NT", "0", "product.so"), 1, "in OpenBLAS");
  expect_error(RUN(TIME_SGEMM, "64", "0", "64", "NN", "1"), 2, "usage: time-sgemm");
}
END_TEST

static const struct {
  const char *first, *second, *message;
} mistakes[] = {
    {"--alone", "vgg", "unknown workload 'vgg'"},
    {"--products", "64x0x64", "'64x0x64' is not the shape of a product"},
    {"--lengths", "129", "'129' is not a length from 1 to 128"},
    {"--scaling", "--threads=1", "--threads must be 2 or more"},
    {"--alone", "--chart", "not allowed with"},
};

START_TEST(a_mistake_is_named) {
  expect_error(COMPARE(mistakes[_i].first, mistakes[_i].second), 2, mistakes[_i].message);
}
END_TEST

// From 1/2 to 8 there are four doublings, over 430 units.
START_TEST(the_bars_of_the_chart_start_at_one_and_are_logarithmic) {
  const char *script = "from xml.etree import ElementTree\n"
                       "from chart import Bar, draw_chart\n"
                       "bars = [Bar('b', 0.5, 'P'), Bar('<a>', 8, 'P & Q'), Bar('c', 2, 'Q')]\n"
                       "svg = ElementTree.fromstring(draw_chart('T', {'G': bars}, 'F'))\n"
                       "print(*(bar.get('x') + '+' + bar.get('width') for bar in svg.findall('{*}rect')))\n"
                       "print(*(''.join(text.itertext()) for text in svg.findall('{*}text')), sep='|')";
  ck_assert_str_eq(MUST_RUN(PYTHON, "PYTHONPATH=" SOURCE_DIR "/bench", "python3", "-c", script),
                   "207.5+322.5 207.5+107.5 100+107.5\n"
                   "T|G|<a>|8.0x P & Q|c|2.0x Q|b|0.50x P|0.5x|1x|2x|4x|8x|Logarithmic scale. F.\n");
}
END_TEST

void add_comparisons_tests(TCase *tests) {
  tcase_add_test(tests, nncc_alone_has_its_share_of_the_peak);
  tcase_add_test(tests, two_threads_are_compared_with_one);
  tcase_add_test(tests, a_product_is_timed_in_each_form);
  tcase_add_test(tests, another_product_than_that_of_openblas_is_refused);
  tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, the_bars_of_the_chart_start_at_one_and_are_logarithmic);
}

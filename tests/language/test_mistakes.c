// Each mistake in a model ends the process with status 1 and one message: the file, the line, the call and the cause.
#include "recording.h"

#include "dsl/recorder.h"
#include "dsl/text.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const double doubles[] = {1};
static const uint8_t bytes[4] = {0};

static nn_tensor loss(void) { return nn_sum(nn_linear("fc", nn_ones(17), 2)); }
static nn_tensor images(void) { return nn_zeros(nn_batch(8), 4, 5, 5); }

#define CUSTOM(backward, x) nn_custom_gradient(x, backward, NULL, x)
#define ATTEND(...) nn_scaled_dot_product_attention(__VA_ARGS__)

static nn_tensor escaped;
static void summing(nn_backward b) { escaped = b.grad_inputs[0] = nn_sum(b.grad_output); }
static void assigning(nn_backward b) { nn_assign("fc.bias", b.grad_output); }
static void reporting(nn_backward b) { nn_output("slope", nn_neg(b.grad_output)); }
static void indexing(nn_backward b) { nn_index_select(b.output, 0, nn_cast(b.grad_output, NN_I32)); }

static void function_here(const char *name, int line) {
  recorder_end_function();
  recorder_begin_function(name, (Source){"mistakes.def", line, "NN_FUNCTION"});
}

#define JOIN(a, b) a##b
#define MISTAKE_ON(line) JOIN(mistake_, line)
#define MISTAKE(message, ...)                                                                                          \
  static void MISTAKE_ON(__LINE__)(__attribute__((unused)) nn_dim rows, __attribute__((unused)) nn_tensor x) {         \
    __VA_ARGS__;                                                                                                       \
  }
#include "mistakes.def"
#undef MISTAKE

static const struct {
  void (*make)(nn_dim rows, nn_tensor x);
  int line;
  const char *message;
} mistakes[] = {
#define MISTAKE(message, ...) {MISTAKE_ON(__LINE__), __LINE__, message},
#include "mistakes.def"
};

static const char *message_of(void (*record)(int), int which) {
  pid_t child = fork();
  if (child == 0) {
    if (freopen("message", "w", stderr))
      record(which);
    _exit(0);
  }
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == 1, "status %#x: %s", status, read_file("message"));
  return read_file("message");
}

static void record_mistake(int which) {
  begin_function("f");
  nn_dim rows = nn_batch(8);
  mistakes[which].make(rows, nn_input("x", NN_F32, rows, 17));
  finish();
}

START_TEST(a_mistake_is_named) {
  const char *message = message_of(record_mistake, _i);
  const char *wanted =
      arena_format(test_arena(), "*mistakes.def:%d: error: %s\n", mistakes[_i].line, mistakes[_i].message);
  ck_assert_msg(term_matches((GlobTerm){wanted, (int)strlen(wanted), false}, message), "got %swanted %s", message,
                wanted);
}
END_TEST

static void record_nothing(int unused) {
  (void)unused;
  recorder_begin();
  recorder_run_functions();
  recorder_finish();
}

START_TEST(a_model_needs_a_function) { expect_contains(message_of(record_nothing, 0), "the model has no function"); }
END_TEST

static void recurring(nn_backward b) { CUSTOM(recurring, b.output); }
static void halving(nn_backward b) {
  nn_mixed_precision(NN_F16);
  b.grad_inputs[0] = b.grad_output;
}

static void record_callback(int recurs) {
  begin_function("f");
  CUSTOM(recurs ? recurring : halving, nn_ones());
}

START_TEST(a_callback_can_neither_recur_nor_set_a_precision) {
  expect_contains(message_of(record_callback, true), "nn_custom_gradient: callbacks are nested more than 16 deep");
  expect_contains(message_of(record_callback, false), "the callback of a custom gradient is always in f32");
}
END_TEST

void add_mistakes_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(mistakes));
  tcase_add_test(tests, a_callback_can_neither_recur_nor_set_a_precision);
  tcase_add_test(tests, a_model_needs_a_function);
}

// What the cost model makes of shapes that are awkward for a GPU, by its own account and by the simulator's counts.
#include "models.h"
#include "sim/control.h"

#include <nncc/runtime.h>

#include <stdlib.h>

static void write_model(const char *body) {
  write_file("model.c", arena_format(test_arena(), "#include <nncc/model.h>\nNN_FUNCTION(step) {\n%s\n}\n", body));
}

static const char *schedule(void) { return MUST_RUN(NNCC, "model.c", "-target", "nvptx", "-emit", "schedule"); }

// Of one call. Its inputs hold small integers, which as floats are zeros.
static nncc_sim_counts count_step(void) {
  enum { MOST_ARGUMENTS = 4, INDICES = 250 };
  MUST_RUN(NNCC, "model.c", "-target", "nvptx", "-o", "model.so");
  nncc_model *model = NULL;
  ck_assert_msg(nncc_open("./model.so", NULL, &model) == NNCC_OK, "%s", nncc_error());
  const nncc_function_info *step = nncc_find_function(model, "step");
  const void *inputs[MOST_ARGUMENTS];
  for (int i = 0; i < step->input_count; i++) {
    int32_t *data = arena_allocate(test_arena(), step->inputs[i]->bytes);
    for (size_t at = 0; at < step->inputs[i]->bytes / sizeof *data; at++)
      data[at] = (int32_t)(at % INDICES);
    inputs[i] = data;
  }
  nncc_sim_reset_counts();
  void *outputs[MOST_ARGUMENTS] = {0};
  nncc_status status = nncc_call(model, "step", step->max_rows, inputs, step->input_count, outputs, step->output_count);
  ck_assert_msg(status == NNCC_OK, "%s", nncc_error());
  nncc_sim_counts counts = nncc_sim_get_counts();
  nncc_close(model);
  return counts;
}

START_TEST(the_gradient_of_a_filter_is_summed_by_many_blocks) {
  write_model("nn_tensor x = nn_tanh(nn_input(\"x\", NN_F32, nn_batch(16), 8, 32, 32));\n"
              "nn_sgd(\"opt\", nn_mean(nn_square(nn_conv2d(\"conv\", x, 16, 3, .bias = false))));");
  expect_contains(schedule(), "parts, tiled");
  ck_assert_int_eq(count_step().bank_conflicts, 0);
}

START_TEST(a_product_that_fills_the_card_is_not_split) {
  write_model("nn_output(\"y\", nn_linear(\"fc\", nn_input(\"x\", NN_F32, nn_batch(8192), 2048), 1024));");
  ck_assert_ptr_null(strstr(schedule(), "split-K"));
}

START_TEST(a_head_with_an_odd_vocabulary_keeps_wide_accesses) {
  write_model("nn_mixed_precision(NN_BF16);\n"
              "nn_tensor x = nn_linear(\"fc\", nn_input(\"x\", NN_F32, nn_batch(1024), 256), 256);\n"
              "nn_tensor y = nn_input(\"y\", NN_I32, nn_batch(1024));\n"
              "nn_sgd(\"opt\", nn_cross_entropy(nn_linear(\"head\", x, 50257, .bias = false), y));");
  const char *rows = strstr(schedule(), "over b=50257");
  ck_assert_ptr_nonnull(rows);
  expect_contains(arena_format(test_arena(), "%.*s", (int)strcspn(rows, "\n"), rows), "4 along b");
  const char *ptx = MUST_RUN(NNCC, "model.c", "-target", "nvptx", "-emit", "asm");
  expect_contains(ptx, "cvt.rn.bf16x2.f32");
  expect_contains(ptx, "cp.async.cg");
  ck_assert(!strstr(ptx, "cp.async.ca") && !strstr(ptx, "st.shared.u16") && !strstr(ptx, "st.shared.b16"));
}

// If each thread read every index, there would be hundreds of instructions for each element.
START_TEST(the_gradient_of_an_embedding_takes_few_instructions) {
  enum { ELEMENTS = 4096 * 64 };
  write_model("nn_tensor ids = nn_input(\"ids\", NN_I32, nn_batch(4096));\n"
              "nn_sgd(\"opt\", nn_mean(nn_square(nn_embedding(\"table\", ids, 250, 64))));");
  nncc_sim_counts counts = count_step();
  ck_assert_int_le(counts.instructions, 10L * ELEMENTS);
  ck_assert_int_eq(counts.uncoalesced_accesses, 0);
}

void add_counts_tests(TCase *tests) {
  tcase_add_test(tests, the_gradient_of_a_filter_is_summed_by_many_blocks);
  tcase_add_test(tests, a_product_that_fills_the_card_is_not_split);
  tcase_add_test(tests, a_head_with_an_odd_vocabulary_keeps_wide_accesses);
  tcase_add_test(tests, the_gradient_of_an_embedding_takes_few_instructions);
}

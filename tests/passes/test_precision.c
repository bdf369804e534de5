// What mixed precision stores, and where it converts.
#include "passes/claims.h"
#include "support/compiled.h"

static const struct {
  nn_type given;
  Type type;
  const char *copy;
} halves[] = {{NN_F16, TYPE_F16, "fc1.weight.f16"}, {NN_BF16, TYPE_BF16, "fc1.weight.bf16"}};

static const Program *network(nn_type type, nn_type gradients) {
  begin_model();
  nn_mixed_precision(type, .init_scale = 64, .grad_dtype = gradients);
  nn_dim rows = nn_batch(24);
  nn_tensor h = nn_tanh(nn_linear("fc2", nn_relu(nn_linear("fc1", SAMPLE("x", rows, 40), 48)), 32));
  nn_adam("opt", nn_mse_loss(nn_linear("fc3", h, 1), SAMPLE("y", rows, 1)));
  return end_model();
}

START_TEST(activations_and_their_gradients_are_stored_only_in_16_bits) {
  const Program *program = network(halves[_i].given, NN_F32);
  const Routine *routine = scheduled(program, true);
  int count = 0;
  FOR_EACH (buffer, routine->scratch)
    if (has_dynamic_dim(&buffer->shape) && buffer->shape.dims[1].size > 1) {
      ck_assert_msg(buffer->type == halves[_i].type, "%s is %s", buffer->name, type_name(buffer->type));
      count++;
    }
  ck_assert_int_ge(count, 5);
  expect_matches_reference(program);
}

START_TEST(the_optimizers_kernel_writes_the_weights_copy) {
  const Routine *routine = scheduled(network(halves[_i].given, NN_F32), true);
  ck_assert_ptr_eq(writer_of(routine, halves[_i].copy), writer_of(routine, "opt.fc1.weight.exp_avg"));
  FOR_EACH_KERNEL (kernel, routine->steps)
    if (kernel->form == FORM_PRODUCT)
      ck_assert_int_eq(factor_type(kernel), halves[_i].type);
}

START_TEST(only_the_input_has_a_kernel_just_to_round_it) {
  const Routine *routine = scheduled(network(halves[_i].given, NN_F32), true);
  int count = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    count += kernel->values.count == 2 && kernel->values.items[1]->node->op == OP_CAST;
  ck_assert_int_eq(count, 1);
}

START_TEST(gradients_in_16_bits_are_stored_so) {
  const Program *program = network(halves[_i].given, halves[_i].given);
  const Routine *routine = scheduled(program, true);
  int count = 0;
  FOR_EACH (buffer, routine->scratch)
    if (!has_dynamic_dim(&buffer->shape) && element_count(&buffer->shape) > 1000) {
      ck_assert_msg(buffer->type == halves[_i].type, "%s is %s", buffer->name, type_name(buffer->type));
      count++;
    }
  ck_assert_int_ge(count, 2);
  expect_matches_reference(program);
}

void add_precision_tests(TCase *tests) {
  tcase_add_loop_test(tests, activations_and_their_gradients_are_stored_only_in_16_bits, 0, COUNT_OF(halves));
  tcase_add_loop_test(tests, the_optimizers_kernel_writes_the_weights_copy, 0, COUNT_OF(halves));
  tcase_add_loop_test(tests, only_the_input_has_a_kernel_just_to_round_it, 0, COUNT_OF(halves));
  tcase_add_loop_test(tests, gradients_in_16_bits_are_stored_so, 0, COUNT_OF(halves));
}

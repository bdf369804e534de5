// The order in which an einsum multiplies, and what it rounds. operations.def has its values.
#include "recording.h"

enum { WIDTH = 16 };

static int64_t count_terms(void) {
  finish();
  return count_product_flops(function_named("run")) / 2;
}

START_TEST(a_chain_takes_the_cheapest_order) { // ((A (B C)) ((D E) F))
  begin_function("run");
  nn_output("y", nn_einsum("ab,bc,cd,de,ef,fg", nn_ones(30, 35), nn_ones(35, 15), nn_ones(15, 5), nn_ones(5, 10),
                           nn_ones(10, 20), nn_ones(20, 25)));
  ck_assert_int_eq(count_terms(), 15125);
}
END_TEST

START_TEST(a_long_chain_starts_at_its_vector) {
  begin_function("run");
  nn_tensor m = nn_input("m", NN_F32, WIDTH, WIDTH);
  nn_output("y",
            nn_einsum("ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,lm,m", m, m, m, m, m, m, m, m, m, m, m, m, nn_ones(WIDTH)));
  ck_assert_int_le(count_terms(), 12L * WIDTH * WIDTH);
}
END_TEST

START_TEST(a_label_of_one_operand_is_summed_before_the_product) {
  begin_function("run");
  nn_output("y", nn_einsum("ij,jk->i", nn_ones(3, 5), nn_ones(5, 100)));
  ck_assert_int_eq(count_terms(), 15);
}
END_TEST

START_TEST(mixed_precision_rounds_as_it_does_in_matmul) {
  begin_function("run");
  nn_mixed_precision(NN_BF16);
  nn_tensor a = nn_input("a", NN_F32, 2, 9), b = nn_input("b", NN_F32, 9, 8), c = nn_input("c", NN_F32, 8, 7);
  nn_tensor by_einsum = nn_einsum("ij,jk,kl", a, b, c), by_matmul = nn_matmul(nn_matmul(a, b), c);
  nn_output("einsum", by_einsum);
  nn_output("matmul", by_matmul);
  nn_output("einsum_slope", nn_grad(nn_sum(nn_sin(by_einsum)), b));
  nn_output("matmul_slope", nn_grad(nn_sum(nn_sin(by_matmul)), b));
  finish();
  call("run", 0);
  expect_values(output("einsum"), output("matmul"));
  expect_values(output("einsum_slope"), output("matmul_slope"));
}
END_TEST

void add_einsum_tests(TCase *tests) {
  tcase_add_test(tests, a_chain_takes_the_cheapest_order);
  tcase_add_test(tests, a_long_chain_starts_at_its_vector);
  tcase_add_test(tests, a_label_of_one_operand_is_summed_before_the_product);
  tcase_add_test(tests, mixed_precision_rounds_as_it_does_in_matmul);
}

// The targets share their formulas, so the accuracy measured on x86 holds on a GPU.
#include "reference/sample.h"
#include "support/compiled.h"
#include "support/graphs.h"
#include "support/shell.h"

#include <math.h>

enum { COUNT = 20000 };

static const Op ops[] = {OP_SQRT, OP_EXP, OP_LOG,   OP_LOG1P, OP_SIN,   OP_COS,   OP_TANH, OP_ERF,
                         OP_DIV,  OP_POW, OP_FLOOR, OP_ROUND, OP_EXPM1, OP_ATAN2, OP_FMOD};

typedef struct {
  float x[COUNT], y[COUNT], results[2][COUNT_OF(ops)][COUNT];
} Numbers;

static float any_magnitude(Sampler *sampler, int reach) {
  return (float)ldexp(sample_between(sampler, -2, 2), (int)sample_below(sampler, 2L * reach) - reach);
}

static void compute(const Program *program, const char *cpu, Numbers *numbers, int side) {
  void *arguments[2 + COUNT_OF(ops)] = {numbers->x, numbers->y};
  for (int op = 0; op < COUNT_OF(ops); op++)
    arguments[2 + op] = numbers->results[side][op];
  Compiled *compiled = compiled_create(program, (Build){.cpu = cpu});
  ck_assert_ptr_nonnull(compiled);
  compiled_call(compiled, program->functions.items[0], with_rows(0), arguments);
  compiled_destroy(compiled);
}

START_TEST(each_function_gives_what_it_does_on_x86) {
  Program *program = new_program();
  Graph *g = new_function(program, 0);
  Node *x = INPUT(g, COUNT), *y = INPUT(g, COUNT);
  for (int op = 0; op < COUNT_OF(ops); op++)
    add_output(g, op_operand_count(ops[op]) == 1 ? build_unary(g, ops[op], x) : build_binary(g, ops[op], x, y));
  Numbers *numbers = NEW(test_arena(), Numbers);
  Sampler sampler = {1};
  for (int i = 0; i < COUNT; i++) {
    numbers->x[i] = any_magnitude(&sampler, i % 2 ? 7 : 130);
    numbers->y[i] = any_magnitude(&sampler, 4);
  }
  compute(program, GPU, numbers, 0);
  compute(program, AVX2, numbers, 1);
  for (int op = 0; op < COUNT_OF(ops); op++)
    for (int i = 0; i < COUNT; i++) {
      float got = numbers->results[0][op][i], wanted = numbers->results[1][op][i];
      if (got != wanted && !(isnan(got) && isnan(wanted)))
        ck_abort_msg("%s of %a and %a is %a, and %a on x86", op_name(ops[op]), numbers->x[i], numbers->y[i], got,
                     wanted);
    }
}

void add_maths_tests(TCase *tests) { tcase_add_test(tests, each_function_gives_what_it_does_on_x86); }

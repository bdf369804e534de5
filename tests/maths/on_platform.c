// A primitive on another platform: as a whole program, of which it is the one node.
#include "kernels.h"

#include "support/graphs.h"
#include "support/platforms.h"

struct ServedPrimitive {
  int64_t count; // for which it is compiled; 0 at first
  Graph *function;
  Instance *instance;
};

ServedPrimitive *new_served_primitive(void) { return NEW(test_arena(), ServedPrimitive); }

static void serve(ServedPrimitive *served, const Primitive *primitive, int64_t count) {
  Program *program = new_program();
  Graph *graph = new_function(program, 0);
  const Shape *shape = SHAPE(graph, count);
  Node **operands = NEW_ARRAY(graph->arena, Node *, MAX_OPERANDS);
  Node node = {.op = primitive->op, .type = primitive->result, .shape = *shape, .as = primitive->as};
  for (; node.operand_count < op_operand_count(node.op); node.operand_count++) {
    int i = node.operand_count;
    Node *input = add_input(graph, primitive->operands[i], has_bit(primitive->scalars, i) ? SCALAR : shape);
    operands[i] = build_broadcast(graph, input, shape);
  }
  add_output(graph, graph_add_like(graph, &node, operands));

  const Platform *platform = tested_platform();
  CompileOptions options = {.prefix = "test",
                            .target = target_of(platform),
                            .cpus = platform->cpu,
                            .optimize = true,
                            .shared = true,
                            .stage = STAGE_OBJECT};
  FILE *object = fopen("primitive.o", "wb");
  ck_assert_ptr_nonnull(object);
  compile_program(program, &options, object);
  ck_assert_int_eq(fclose(object), 0);
  *served = (ServedPrimitive){count, graph, serve_object(platform, "primitive.o", (Libraries){0}, 0, 1)};
}

void run_served_primitive(const Compiled *compiled, void *result, const void *const *operands, int64_t count) {
  ServedPrimitive *served = compiled->served;
  if (served->count != count)
    serve(served, &compiled->primitive, count);
  void *arguments[MAX_OPERANDS + 1];
  memcpy((void *)arguments, (const void *)operands, MAX_OPERANDS * sizeof *operands);
  arguments[served->function->inputs.count] = result;
  ck_assert_int_eq(instance_call(served->instance, served->function, with_rows(0), arguments), NNCC_OK);
}

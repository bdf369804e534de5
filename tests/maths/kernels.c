#include "kernels.h"
#include "support/float_modes.h"

#include "codegen/elementwise.h"
#include "graph/random.h"
#include "support/platforms.h"

#include <dlfcn.h>
#include <math.h>

static Node *node_of(const Primitive *primitive) {
  Node *node = NEW(test_arena(), Node);
  *node = (Node){.op = primitive->op,
                 .type = primitive->result,
                 .operand_count = op_operand_count(primitive->op),
                 .operands = NEW_ARRAY(test_arena(), Node *, MAX_OPERANDS),
                 .as = primitive->as};
  for (int i = 0; i < node->operand_count; i++)
    node->operands[i] = arena_copy(test_arena(), &(Node){.type = primitive->operands[i]}, sizeof(Node));
  return node;
}

static void add_typed_forms(PrimitiveList *list, Op op) {
  for (Type result = TYPE_F32; result <= TYPE_BOOL; result++)
    for (Type type = TYPE_F32; type <= TYPE_BOOL; type++) {
      Primitive primitive = {.op = op, .result = result, .operands = {op == OP_SELECT ? TYPE_BOOL : type, type, type}};
      if (!check_node(node_of(&primitive)))
        PUSH(test_arena(), *list, primitive);
    }
}

Primitive random_primitive(Op op, uint64_t stream, int64_t draw) {
  return (Primitive){
      .op = op, .operands = {TYPE_I64, TYPE_I64, TYPE_I32}, .scalars = bit(0) | bit(1), .as.random = {stream, draw}};
}

PrimitiveList every_primitive(void) {
  static const Op ops[] = {
#define OP(name, text, operands, kind, cost) OP_##name,
#include "graph/ops.def"
  };
  PrimitiveList list = {0};
  for (int i = 0; i < COUNT_OF(ops); i++) {
    Op op = ops[i];
    if (is_random(op))
      PUSH(test_arena(), list, random_primitive(op, 1, 2));
    else if (op_kind(op) == KIND_ELEMENTWISE && op != OP_SIGMOID && op != OP_DETACH && op != OP_WITH_SLOPE)
      add_typed_forms(&list, op);
  }
  return list;
}

void *load_module(Ir *ir) {
  static int loaded;
  const char *library = arena_format(test_arena(), "./module%d.so", loaded++);
  FILE *object = fopen("module.o", "wb");
  ck_assert_ptr_nonnull(object);
  write_module(ir, x86_target.backend, WRITE_OBJECT, object);
  ck_assert_int_eq(fclose(object), 0);
  ir_destroy(ir);
  MUST_RUN("ld", "-shared", "-z", "defs", "-z", "text", "--fatal-warnings", "module.o", "-o", library);
  void *handle = dlopen(library, RTLD_NOW);
  ck_assert_msg(handle, "%s", dlerror());
  return handle;
}

static LLVMValueRef element_at(Ir *ir, Type type, LLVMValueRef array, LLVMValueRef index) {
  return LLVMBuildGEP2(ir->builder, ir_memory_type(ir, type), array, &index, 1, "");
}

static LLVMValueRef load(Ir *ir, Type type, LLVMValueRef address, int lanes) {
  LLVMValueRef value = LLVMBuildLoad2(ir->builder, ir_vector(ir_memory_type(ir, type), lanes), address, "");
  LLVMSetAlignment(value, 1);
  return type == TYPE_BOOL ? LLVMBuildIsNotNull(ir->builder, value, "") : value;
}

static void store(Ir *ir, Type type, LLVMValueRef address, LLVMValueRef value) {
  value = LLVMBuildZExtOrBitCast(ir->builder, value, ir_vector(ir_memory_type(ir, type), ir_lanes(value)), "");
  LLVMSetAlignment(LLVMBuildStore(ir->builder, value, address), 1);
}

static void emit_body(Ir *ir, const Primitive *primitive, LLVMValueRef function, LLVMValueRef index, int lanes) {
  const Node *node = node_of(primitive);
  LLVMValueRef values[MAX_OPERANDS];
  for (int i = 0; i < node->operand_count; i++) {
    Type type = primitive->operands[i];
    LLVMValueRef array = LLVMGetParam(function, 1 + (unsigned)i);
    values[i] = has_bit(primitive->scalars, i) ? load(ir, type, array, 1)
                                               : load(ir, type, element_at(ir, type, array, index), lanes);
  }
  store(ir, node->type, element_at(ir, node->type, LLVMGetParam(function, 0), index),
        emit_elementwise(ir, node, values));
}

static void emit_kernel(Ir *ir, const char *name, const Primitive *primitive, const Cpu *cpu, int lanes) {
  LLVMTypeRef parameters[] = {ir->pointer, ir->pointer, ir->pointer, ir->pointer, ir->i64};
  LLVMValueRef function = ir_begin_function(ir, name, ir->none, COUNT_OF(parameters), parameters);
  LLVMSetLinkage(function, LLVMExternalLinkage);
  ir_set_attribute(ir, function, 1, "noalias");
  x86_isa.set_function_cpu(ir, function, cpu);
  ir->intrinsics = cpu->intrinsics;

  LLVMBasicBlockRef body = LLVMAppendBasicBlockInContext(ir->context, function, "body");
  LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(ir->context, function, "done");
  LLVMValueRef counter = ir_local(ir, ir->i64);
  LLVMBuildStore(ir->builder, ir_i64(ir, 0), counter);
  LLVMBuildBr(ir->builder, body);
  LLVMPositionBuilderAtEnd(ir->builder, body);
  LLVMValueRef index = LLVMBuildLoad2(ir->builder, ir->i64, counter, "");
  emit_body(ir, primitive, function, index, lanes);
  LLVMValueRef next = LLVMBuildAdd(ir->builder, index, ir_i64(ir, lanes), "");
  LLVMBuildStore(ir->builder, next, counter);
  LLVMBuildCondBr(ir->builder, LLVMBuildICmp(ir->builder, LLVMIntSLT, next, LLVMGetLastParam(function), ""), body,
                  done);
  LLVMPositionBuilderAtEnd(ir->builder, done);
  LLVMBuildRetVoid(ir->builder);
}

Compiled compile_primitive(Primitive primitive) {
  static const int widths[] = {WIDEST, 8, 4, 1};
  if (tested_platform())
    return (Compiled){primitive, new_served_primitive(), {0}};
  Arena *arena = test_arena();
  Ir *ir = create_module(arena, "kernels", x86_target.backend);
  Compiled compiled = {.primitive = primitive};
  CpuList cpus = x86_isa.parse_cpus(arena, "native,x86-64-v3");
  if (cpus.items[0].lanes < WIDEST)
    skip_for_want_of("x86-64-v4");
  FOR_EACH (cpu, cpus)
    for (int i = 0; i < COUNT_OF(widths); i++) {
      const char *name = arena_format(arena, "%s.%s.%d", op_name(primitive.op), cpu.level, widths[i]);
      emit_kernel(ir, name, &primitive, &cpu, widths[i]);
      PUSH(arena, compiled.kernels, (MathsKernel){.name = name});
    }
  void *library = load_module(ir);
  for (int i = 0; i < compiled.kernels.count; i++)
    *(void **)&compiled.kernels.items[i].run = dlsym(library, compiled.kernels.items[i].name);
  return compiled;
}

const char *primitive_assembly(Primitive primitive, const Cpu *cpu) {
  Ir *ir = create_module(test_arena(), "kernels", x86_target.backend);
  emit_kernel(ir, "kernel", &primitive, cpu, cpu->lanes);
  FILE *out = fopen("kernel.s", "w");
  ck_assert_ptr_nonnull(out);
  write_module(ir, x86_target.backend, WRITE_ASM, out);
  ck_assert_int_eq(fclose(out), 0);
  ir_destroy(ir);
  return read_file("kernel.s");
}

static void run_flushed(const MathsKernel *kernel, void *result, const void *const operands[MAX_OPERANDS],
                        int64_t count) {
  FloatMode mode = get_float_mode();
  set_float_mode(FLUSHING_MODE);
  kernel->run(result, operands[0], operands[1], operands[2], count);
  set_float_mode(mode);
}

static bool same_element(Type type, const char *a, const char *b) {
  return memcmp(a, b, (size_t)type_bytes(type)) == 0 ||
         (is_float(type) && isnan(load_scalar(type, a, 0).real) && isnan(load_scalar(type, b, 0).real));
}

void run_primitive(const Compiled *compiled, void *result, const void *const operands[MAX_OPERANDS], int64_t count) {
  if (compiled->served) {
    run_served_primitive(compiled, result, operands, count);
    return;
  }
  Type type = compiled->primitive.result;
  int64_t bytes = type_bytes(type);
  const MathsKernel *kernels = compiled->kernels.items;
  Arena *arena = arena_create();
  char *other = NEW_ARRAY(arena, char, count *bytes);
  run_flushed(&kernels[0], result, operands, count);
  for (int k = 1; k < compiled->kernels.count; k++) {
    run_flushed(&kernels[k], other, operands, count);
    if (memcmp(result, other, (size_t)(count * bytes)) == 0)
      continue;
    for (int64_t i = 0; i < count; i++)
      if (!same_element(type, (char *)result + i * bytes, other + i * bytes))
        ck_abort_msg("%s and %s differ at element %ld", kernels[0].name, kernels[k].name, i);
  }
  arena_destroy(arena);
}

uint64_t next_bits(void) {
  static uint64_t state;
  return mix_bits(state += RANDOM_GAMMA);
}

// A product becomes one strided batched GEMM, and its epilogue a map:
//
//   before:  y[s, m, n] = relu(sum over k of a[s, m, k] * b[s, k, n])
//   after:   p[s] = a[s] b[s], by cuBLASLt;   y[s, m, n] = relu(p[s, m, n])
//
// A call runs even in a step that is refused, so it never writes to the state.
#include "target/nvptx/cublas.h"

#include "codegen/descriptor.h"
#include "schedule/matmul.h"
#include "schedule/rebinding.h"
#include "schedule/split_k.h"

const Library cublas = {.name = "cuBLASLt", .flag_value = "cublas"};

// Below this, the launches of the call and of the epilogue cost more than the whole product.
static const LeastProduct LEAST_PRODUCT = {.side = 32, .terms = 128L * 128 * 128};

static const Access *factor(const Kernel *kernel, int which) { return kernel->anchor->operands[which]->access; }

// The axes that are left for the batch of matrices.
static Bits other_axes(const Kernel *kernel, const Matmul *product) {
  return loop_axes(kernel) & ~(product->m.axes | product->n.axes | product->k.axes);
}

// Its axes are none if there is no batch, or if they cannot be collapsed into one.
static Side find_batch(const Kernel *kernel, const Matmul *product) {
  Bits others = other_axes(kernel, product);
  FOR_EACH_BIT (axis, others & ~kernel->inner) {
    Side side = grow_side(kernel, product, axis);
    if (side.axes == others && !(others & kernel->inner))
      return side;
  }
  return (Side){.innermost = NONE, .outermost = NONE};
}

static const Matmul *match(Arena *arena, const Kernel *kernel, const Access *results, LeastProduct least) {
  const Matmul *product = find_matmul(arena, kernel, results, least);
  return product && find_batch(kernel, product).axes == other_axes(kernel, product) ? product : NULL;
}

// cuBLASLt writes f32, or rounds to the factors' type.
static bool can_store_directly(Arena *arena, const Kernel *kernel) {
  Store store = kernel->stores.items[0];
  const Buffer *buffer = store.access->buffer;
  const Value *value = store.value;
  if (value->kind == VALUE_COMPUTE && value->node->op == OP_CAST && value->node->type == buffer->type)
    value = value->operands[0];
  return kernel->stores.count == 1 && value == kernel->anchor && buffer->space != SPACE_STATE &&
         (buffer->type == TYPE_F32 || buffer->type == factor_type(kernel)) &&
         match(arena, kernel, store.access, (LeastProduct){0});
}

// Nests the axes as the factor does.
static void add_dense_axes(const Kernel *kernel, Split *sums, Bits axes, const Access *model) {
  while (axes) {
    int least = last_bit(axes);
    FOR_EACH_BIT (axis, axes)
      least = model->stride[axis] < model->stride[least] ? axis : least;
    sums->layout.stride[least] = sums->elements;
    sums->elements *= kernel->axes[least].size;
    axes &= ~bit(least);
  }
}

// The sums are contiguous along the side that the epilogue prefers. Their rows start at multiples of 16 bytes.
static Split lay_out_sums(const Kernel *kernel) {
  const Access *left = factor(kernel, LEFT), *right = factor(kernel, RIGHT);
  int nearest = nearest_axis(kernel, outer_axes(kernel));
  bool is_left_minor = nearest != NONE && !right->stride[nearest];
  const Access *minor = is_left_minor ? left : right, *major = is_left_minor ? right : left;
  Bits columns = outer_axes(kernel) & ~access_axes(major), rows = outer_axes(kernel) & ~access_axes(minor) & ~columns;
  Split sums = {.parts = 1, .form = PARTS_UNROLLED, .layout = still_access(), .elements = 1};
  add_dense_axes(kernel, &sums, columns, minor);
  sums.elements = round_up(sums.elements, VECTOR_LANES);
  add_dense_axes(kernel, &sums, rows, major);
  add_dense_axes(kernel, &sums, outer_axes(kernel) & ~columns & ~rows, major);
  return sums;
}

static bool is_matrix_memory(const Buffer *buffer, Type type) {
  return buffer->type == type && (is_internal(buffer) || buffer->space == SPACE_ARGUMENT);
}

// The host makes a call, and does not know a loop's index.
bool suits_cublas(const Processor *processor, const Kernel *kernel) {
  if (kernel->form != FORM_PRODUCT || kernel->loop ||
      !is_matrix_memory(factor(kernel, LEFT)->buffer, factor_type(kernel)) ||
      !is_matrix_memory(factor(kernel, RIGHT)->buffer, factor_type(kernel)))
    return false;
  FOR_EACH_BIT (axis, loop_axes(kernel)) // the host that makes the call knows only the rows
    if (is_dynamic(kernel->axes[axis]) && kernel->axes[axis].formula->op != SIZE_ROWS)
      return false;
  LeastProduct least = choose_whether(processor->chooser, UNTUNED, false) ? (LeastProduct){0} : LEAST_PRODUCT;
  Arena *arena = arena_create();
  Split sums = lay_out_sums(kernel);
  bool suits =
      match(arena, kernel, can_store_directly(arena, kernel) ? kernel->stores.items[0].access : &sums.layout, least);
  arena_destroy(arena);
  return suits;
}

Kernel *split_off_epilogue(Schedule *schedule, Routine *routine, Kernel *kernel) {
  if (can_store_directly(schedule->arena, kernel))
    return NULL;
  Kernel *epilogue = split_sums(schedule, routine, kernel, lay_out_sums(kernel));
  kernel->stores.items[0].access->buffer->reason = "sums from cuBLASLt, for the epilogue";
  return epilogue;
}

// The call

// cuBLASLt's matrices are column-major: the index along `down` changes fastest, unless the matrix is transposed.
static const nncc_abi_matrix *plan_matrix(Arena *arena, const Addresses *addresses, const Kernel *kernel,
                                          const Access *access, Side down, Side across, Side batch) {
  const Buffer *buffer = actual_buffer(kernel, access->buffer);
  Type type = access->buffer->type; // the actual buffer may be one of another type, overwritten in place
  bool is_transposed = access->stride[down.innermost] != 1;
  nncc_abi_matrix matrix = {.type = abi_type(type),
                            .in_state = buffer->space == SPACE_STATE,
                            .is_transposed = is_transposed,
                            .offset = buffer_offset(addresses, buffer) + access->offset * type_bytes(type),
                            .pitch = access->stride[is_transposed ? down.innermost : across.innermost],
                            .batch_stride = batch.axes ? access->stride[batch.innermost] : 0};
  return arena_copy(arena, &matrix, sizeof(matrix));
}

static const nncc_abi_extent *plan_extent(Arena *arena, const Kernel *kernel, Side side) {
  nncc_abi_extent extent = {.size = count_points(kernel, side.axes)};
  if (side.axes)
    extent.per_row = extent.size / axis_size(kernel, side.outermost) * per_row(kernel->axes[side.outermost]).size;
  return arena_copy(arena, &extent, sizeof(extent));
}

// A row-major C = A B is the column-major C' = B' A', so the factors and the sides change places.
const nncc_abi_gemm *plan_cublas_call(Arena *arena, const Addresses *addresses, const Kernel *kernel) {
  const Matmul *p = match(arena, kernel, kernel->stores.items[0].access, (LeastProduct){0});
  Side batch = find_batch(kernel, p);
  nncc_abi_gemm gemm = {.a = plan_matrix(arena, addresses, kernel, p->b, p->n, p->k, batch),
                        .b = plan_matrix(arena, addresses, kernel, p->a, p->k, p->m, batch),
                        .c = plan_matrix(arena, addresses, kernel, p->c, p->n, p->m, batch),
                        .m = plan_extent(arena, kernel, p->n),
                        .n = plan_extent(arena, kernel, p->m),
                        .k = plan_extent(arena, kernel, p->k),
                        .batch = plan_extent(arena, kernel, batch),
                        .allows_tf32 = factor_type(kernel) == TYPE_F32 && kernel->anchor->node->as.product.allows_tf32};
  return arena_copy(arena, &gemm, sizeof(gemm));
}

static LLVMValueRef describe_matrix(Ir *ir, const nncc_abi_matrix *matrix) {
  return RECORD(ir, matrix, INTEGER(type, matrix->type), INTEGER(in_state, matrix->in_state),
                INTEGER(is_transposed, matrix->is_transposed), INTEGER(offset, matrix->offset),
                INTEGER(pitch, matrix->pitch), INTEGER(batch_stride, matrix->batch_stride));
}

static LLVMValueRef describe_extent(Ir *ir, const nncc_abi_extent *extent) {
  return RECORD(ir, extent, INTEGER(size, extent->size), INTEGER(per_row, extent->per_row));
}

LLVMValueRef describe_cublas_call(Ir *ir, const nncc_abi_gemm *gemm) {
  return RECORD(ir, gemm, FIELD(a, describe_matrix(ir, gemm->a)), FIELD(b, describe_matrix(ir, gemm->b)),
                FIELD(c, describe_matrix(ir, gemm->c)), FIELD(m, describe_extent(ir, gemm->m)),
                FIELD(n, describe_extent(ir, gemm->n)), FIELD(k, describe_extent(ir, gemm->k)),
                FIELD(batch, describe_extent(ir, gemm->batch)), INTEGER(allows_tf32, gemm->allows_tf32));
}

// Calls cblas_sgemm for one part of a product, and then runs the epilogue over that part.
#include "target/cpu/cpu.h"
#include "target/cpu/interleaving.h"
#include "target/cpu/kernels.h"
#include "target/cpu/loops.h"

// As in <cblas.h>.
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

enum { EPILOGUE_VECTORS = 2 }; // in each iteration of the epilogue's loop

static LLVMValueRef side_length(Emitter *e, Side side) {
  Range range = range_of(e, side.outermost);
  LLVMValueRef length = LLVMBuildSub(e->ir->builder, range.end, range.begin, "");
  return ir_resize(e->ir, index_times(e->ir, length, count_points(e->kernel, side.axes & ~bit(side.outermost))),
                   e->ir->i32);
}

typedef struct {
  LLVMValueRef order, address, pitch;
} Matrix;

static Matrix matrix_at(Emitter *e, const Point *corner, const Access *access, Side down, Side across) {
  bool is_transposed = access->stride[across.innermost] != 1;
  return (Matrix){ir_i32(e->ir, is_transposed ? TRANSPOSE : NO_TRANSPOSE), address_of(e, corner, access),
                  ir_i32(e->ir, access->stride[(is_transposed ? across : down).innermost])};
}

// BLAS's beta: 0 for the first of the calls that add to the same results, and 1 for the rest.
static LLVMValueRef weight_of_earlier_calls(Emitter *e, const Point *corner) {
  Ir *ir = e->ir;
  LLVMValueRef call_index = ir_index(ir, 0);
  FOR_EACH_BIT (axis, inner_axes(e->kernel) & ~config_of(e->kernel)->sgemm->k.axes)
    call_index = index_add(ir, call_index, index_at(e, corner, axis));
  return LLVMBuildUIToFP(ir->builder, LLVMBuildIsNotNull(ir->builder, call_index, ""), ir->f32, "");
}

static void call_sgemm(Emitter *e, Point *corner, int count, void *context) {
  (void)count, (void)context;
  Ir *ir = e->ir;
  const Sgemm *sgemm = config_of(e->kernel)->sgemm;
  Matrix a = matrix_at(e, corner, sgemm->a, sgemm->m, sgemm->k), b = matrix_at(e, corner, sgemm->b, sgemm->k, sgemm->n),
         c = matrix_at(e, corner, sgemm->c, sgemm->m, sgemm->n);
  LLVMValueRef m = side_length(e, sgemm->m), n = side_length(e, sgemm->n), k = side_length(e, sgemm->k);
  LLVMValueRef alpha = LLVMConstReal(ir->f32, 1), beta = weight_of_earlier_calls(e, corner);
  LLVMValueRef arguments[] = {ir_i32(ir, ROW_MAJOR),
                              a.order,
                              b.order,
                              m,
                              n,
                              k,
                              alpha,
                              a.address,
                              a.pitch,
                              b.address,
                              b.pitch,
                              beta,
                              c.address,
                              c.pitch};
  LLVMTypeRef types[COUNT_OF(arguments)];
  for (int i = 0; i < COUNT_OF(arguments); i++)
    types[i] = LLVMTypeOf(arguments[i]);
  ir_call(ir, ir_import(ir, "cblas_sgemm", ir->none, COUNT_OF(types), types), COUNT_OF(arguments), arguments);
}

static void finish_sums(Emitter *e, Point *points, int count, void *context) {
  (void)context;
  for (int i = 0; i < count; i++)
    points[i].values[e->kernel->anchor->id] = emit_load(e, &points[i], config_of(e->kernel)->partial, NULL);
  finish_interleaved(e, points, count, LEVEL_ELEMENT);
}

static void emit_sgemm_call(Emitter *e) {
  const Kernel *kernel = e->kernel;
  const Sgemm *sgemm = config_of(kernel)->sgemm;
  restrict_to_thread(e, config_of(kernel)->split_axis == e->vector_axis ? EPILOGUE_VECTORS * e->lanes : 1);
  Point start = origin(e), corner = origin(e);
  corner.index[sgemm->m.outermost] = range_of(e, sgemm->m.outermost).begin;
  corner.index[sgemm->n.outermost] = range_of(e, sgemm->n.outermost).begin;
  Bits looped_axes = loop_axes(kernel) & ~(sgemm->m.axes | sgemm->n.axes | sgemm->k.axes);
  emit_loop_nest(e, &corner, (LoopNest){looped_axes, NONE, 1, call_sgemm, NULL});
  if (!config_of(kernel)->partial)
    return;
  begin_totals(e, EPILOGUE_VECTORS, 1);
  emit_loop_nest(e, &start, (LoopNest){outer_axes(kernel), e->vector_axis, EPILOGUE_VECTORS, finish_sums, NULL});
  finish_totals(e, &start);
}

static LLVMValueRef weak(LLVMValueRef import) {
  LLVMSetLinkage(import, LLVMExternalWeakLinkage);
  return import;
}

LLVMValueRef describe_openblas(Ir *ir) {
  return RECORD(ir, openblas, FIELD(get_parallel, ir_import(ir, "openblas_get_parallel", ir->i32, 0, NULL)),
                FIELD(get_threads, ir_import(ir, "openblas_get_num_threads", ir->i32, 0, NULL)),
                FIELD(set_threads, ir_import(ir, "openblas_set_num_threads", ir->none, 1, &ir->i32)),
                FIELD(get_openmp_threads, weak(ir_import(ir, "omp_get_max_threads", ir->i32, 0, NULL))),
                FIELD(set_openmp_threads, weak(ir_import(ir, "omp_set_num_threads", ir->none, 1, &ir->i32))));
}

const Library openblas = {.name = "OpenBLAS",
                          .flag_value = "openblas",
                          .link_name = "openblas",
                          .package = "libopenblas-dev",
                          .emit_call = emit_sgemm_call};

// Calls cblas_sgemm for one slice of a product, and then takes that slice through the epilogue.
#include "target/cpu/cpu.h"
#include "target/cpu/forms.h"

// As in <cblas.h>.
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112 };

enum { EPILOGUE_VECTORS = 2 };

static LLVMValueRef side_length(Emitter *e, Side side) {
  Range range = range_of(e, side.outermost);
  LLVMValueRef spans = LLVMBuildSub(e->ir->builder, range.end, range.begin, "");
  return ir_resize(e->ir, index_times(e->ir, spans, count_points(e->kernel, side.axes & ~bit(side.outermost))),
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

// 0 for the first of the calls that add up to the same results, and 1 for the rest.
static LLVMValueRef weight_of_earlier_calls(Emitter *e, const Point *corner) {
  Ir *ir = e->ir;
  LLVMValueRef turn = ir_i64(ir, 0);
  FOR_EACH_BIT (axis, inner_axes(e->kernel) & ~tactic_of(e->kernel)->sgemm->k.axes)
    turn = index_add(ir, turn, index_at(e, corner, axis));
  return LLVMBuildUIToFP(ir->builder, LLVMBuildIsNotNull(ir->builder, turn, ""), ir->f32, "");
}

static void call_sgemm(Emitter *e, Point *corner, int count, void *context) {
  (void)count, (void)context;
  Ir *ir = e->ir;
  const Sgemm *sgemm = tactic_of(e->kernel)->sgemm;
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
    points[i].values[e->kernel->anchor->id] = emit_load(e, &points[i], tactic_of(e->kernel)->partial, NULL);
  finish_abreast(e, points, count, LEVEL_ELEMENT);
}

static void emit_sgemm_call(Emitter *e) {
  const Kernel *kernel = e->kernel;
  const Sgemm *sgemm = tactic_of(kernel)->sgemm;
  take_share(e, tactic_of(kernel)->split_axis == e->vector_axis ? EPILOGUE_VECTORS * e->lanes : 1);
  Point start = origin(e), corner = origin(e);
  corner.index[sgemm->m.outermost] = range_of(e, sgemm->m.outermost).begin;
  corner.index[sgemm->n.outermost] = range_of(e, sgemm->n.outermost).begin;
  Bits stack = loop_axes(kernel) & ~(sgemm->m.axes | sgemm->n.axes | sgemm->k.axes);
  sweep(e, &corner, (Sweep){stack, NONE, 1, call_sgemm, NULL});
  if (!tactic_of(kernel)->partial)
    return;
  begin_totals(e, EPILOGUE_VECTORS, 1);
  sweep(e, &start, (Sweep){outer_axes(kernel), e->vector_axis, EPILOGUE_VECTORS, finish_sums, NULL});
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

const Library openblas = {
    .name = "OpenBLAS", .link_name = "openblas", .package = "libopenblas-dev", .emit_call = emit_sgemm_call};

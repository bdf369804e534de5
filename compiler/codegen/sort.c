#include "codegen/sort.h"

#include "codegen/elementwise.h"

// Records

static unsigned half_bits(const Emitter *e) { return 4 * (unsigned)record_bytes(e->kernel); }
static LLVMTypeRef record_type(const Emitter *e) { return LLVMIntTypeInContext(e->ir->context, 2 * half_bits(e)); }

LLVMValueRef record_address(Emitter *e, LLVMValueRef records, LLVMValueRef index) {
  return LLVMBuildGEP2(e->ir->builder, record_type(e), records, &index, 1, "");
}

LLVMValueRef load_record(Emitter *e, LLVMValueRef records, LLVMValueRef index) {
  return LLVMBuildLoad2(e->ir->builder, record_type(e), record_address(e, records, index), "");
}

void store_record(Emitter *e, LLVMValueRef records, LLVMValueRef index, LLVMValueRef record) {
  LLVMBuildStore(e->ir->builder, record, record_address(e, records, index));
}

LLVMValueRef last_record(Emitter *e) {
  return LLVMBuildLShr(e->ir->builder, LLVMConstAllOnes(record_type(e)), LLVMConstInt(record_type(e), 1, false), "");
}

// A float's magnitude is in order as an integer. Every NaN gets the one after infinity's, and no sign.
static LLVMValueRef float_key(Ir *ir, LLVMValueRef x) {
  enum { INFINITY_BITS = 0x7f800000 };
  LLVMValueRef bits = LLVMBuildBitCast(ir->builder, x, ir->i32, "");
  LLVMValueRef magnitude = LLVMBuildAnd(ir->builder, bits, ir_i32(ir, INT32_MAX), "");
  LLVMValueRef is_negative = index_less(ir, bits, ir_i32(ir, 0)), negative = LLVMBuildNeg(ir->builder, magnitude, "");
  LLVMValueRef key = LLVMBuildSelect(ir->builder, is_negative, negative, magnitude, "");
  LLVMValueRef is_nan = index_less(ir, ir_i32(ir, INFINITY_BITS), magnitude);
  return LLVMBuildSelect(ir->builder, is_nan, ir_i32(ir, INFINITY_BITS + 1), key, "");
}

static LLVMValueRef make_record(Emitter *e, const Point *row, LLVMValueRef place) {
  Ir *ir = e->ir;
  const Value *sort = e->kernel->anchor;
  Type type = sort->operands[0]->node->type;
  Point point = moved(e, row, NONE, 0);
  point.index[last_bit(e->kernel->inner)] = place;
  LLVMValueRef key = emit_value(e, &point, sort->operands[0]);
  key = is_float(type)          ? float_key(ir, key)
        : type_bytes(type) == 1 ? LLVMBuildZExt(ir->builder, key, ir->i32, "")
                                : key;
  if (sort->node->as.sort.descending)
    key = LLVMBuildNot(ir->builder, key, "");
  LLVMValueRef above = LLVMBuildZExt(ir->builder, key, record_type(e), "");
  above = LLVMBuildShl(ir->builder, above, LLVMConstInt(record_type(e), half_bits(e), false), "");
  return LLVMBuildOr(ir->builder, above, LLVMBuildZExtOrBitCast(ir->builder, place, record_type(e), ""), "");
}

// The heap

// Puts the record at `top`, or further down while a child comes after it.
static void sift_down(Emitter *e, LLVMValueRef heap, LLVMValueRef count, LLVMValueRef top, LLVMValueRef record) {
  Ir *ir = e->ir;
  LLVMValueRef hole = ir_local(ir, ir->index), parents = index_over(ir, count, 2), last = index_plus(ir, count, -1);
  LLVMBuildStore(ir->builder, top, hole);
  While sinking = begin_while(ir);
  LLVMValueRef parent = ir_read_local(ir, hole);
  continue_if(ir, sinking, index_less(ir, parent, parents));
  LLVMValueRef child = index_plus(ir, index_times(ir, parent, 2), 1), left = load_record(e, heap, child);
  LLVMValueRef right = load_record(e, heap, index_min(ir, index_plus(ir, child, 1), last));
  LLVMValueRef goes_right = index_less(ir, left, right),
               later = LLVMBuildSelect(ir->builder, goes_right, right, left, "");
  continue_if(ir, sinking, index_less(ir, record, later));
  store_record(e, heap, parent, later);
  LLVMBuildStore(ir->builder, index_add(ir, child, LLVMBuildZExt(ir->builder, goes_right, ir->index, "")), hole);
  end_while(ir, sinking);
  store_record(e, heap, ir_read_local(ir, hole), record);
}

static void build_heap(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef heap,
                       LLVMValueRef count) {
  Ir *ir = e->ir;
  LLVMValueRef record = ir_local(ir, record_type(e));
  Loop each = begin_loop(ir, ir_index(ir, 0), count, 1);
  LLVMValueRef top = LLVMBuildSub(ir->builder, index_plus(ir, count, -1), each.index, ""); // from the leaves up
  LLVMValueRef place = index_add(ir, first, index_times(ir, top, step));
  LLVMBuildStore(ir->builder, last_record(e), record);
  Branch exists = begin_if(ir, index_less(ir, place, size_now(e, sorted_dim(e->kernel))));
  LLVMBuildStore(ir->builder, make_record(e, row, place), record);
  end_if(ir, exists);
  sift_down(e, heap, count, top, ir_read_local(ir, record));
  end_loop(ir, &each);
}

static void offer_others(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef heap,
                         LLVMValueRef count) {
  Ir *ir = e->ir;
  LLVMValueRef root = ir_index(ir, 0), begin = index_add(ir, first, index_times(ir, count, step));
  Loop each = begin_loop(ir, begin, size_now(e, sorted_dim(e->kernel)), step);
  LLVMValueRef record = make_record(e, row, each.index);
  Branch enters = begin_if(ir, index_less(ir, record, load_record(e, heap, root)));
  sift_down(e, heap, count, root, record);
  end_if(ir, enters);
  end_loop(ir, &each);
}

static void sort_heap(Emitter *e, LLVMValueRef heap, LLVMValueRef count) {
  Ir *ir = e->ir;
  Loop each = begin_loop(ir, ir_index(ir, 1), count, 1);
  LLVMValueRef root = ir_index(ir, 0), last = LLVMBuildSub(ir->builder, count, each.index, "");
  LLVMValueRef displaced = load_record(e, heap, last);
  store_record(e, heap, last, load_record(e, heap, root));
  sift_down(e, heap, last, root, displaced);
  end_loop(ir, &each);
}

void emit_heap_selection(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef records,
                         LLVMValueRef count) {
  build_heap(e, row, first, step, records, count);
  if (!same_dim(kept_dim(e->kernel), sorted_dim(e->kernel)))
    offer_others(e, row, first, step, records, count);
  sort_heap(e, records, count);
}

// last_record has the place -1.
void store_places(Emitter *e, const Point *row, LLVMValueRef first, int64_t step, LLVMValueRef records) {
  Ir *ir = e->ir;
  Loop each = begin_loop(ir, first, size_now(e, kept_dim(e->kernel)), step);
  LLVMValueRef place = LLVMBuildTrunc(ir->builder, load_record(e, records, each.index), ir->i32, "");
  place = emit_binary(ir, OP_MAX, TYPE_I32, place, ir_i32(ir, 0));
  emit_store(e, row, e->kernel->stores.items[0].access, ir_resize(ir, each.index, ir->i32), place);
  end_loop(ir, &each);
}

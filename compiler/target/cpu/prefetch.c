#include "target/cpu/prefetch.h"

#include "target/cpu/config.h"

// A buffer of up to this fraction of L2 is taken to be in cache.
static const double CACHED_FRACTION = 0.125;

bool is_likely_uncached(const Emitter *e, const Access *access) {
  return core_of(e->processor)->prefetches_in_flight && access->buffer->space != SPACE_POSITION &&
         ((double)access->buffer->bytes > CACHED_FRACTION * core_of(e->processor)->l2_bytes ||
          config_of(e->kernel)->is_treated_as_large);
}

AccessList epilogue_accesses(Emitter *e) {
  AccessList accesses = {0};
  FOR_EACH (access, e->kernel->reads)
    if (!is_product_operand(e->kernel, access))
      PUSH(e->arena, accesses, access);
  FOR_EACH (access, e->kernel->writes)
    if (!find_access(&e->kernel->reads, access->buffer))
      PUSH(e->arena, accesses, access);
  return accesses;
}

void prefetch(Ir *ir, LLVMValueRef address, int64_t bytes_ahead, Locality locality) {
  enum { FOR_READING = 0, OF_DATA = 1 };
  LLVMValueRef arguments[] = {ir_offset_bytes(ir, address, bytes_ahead), ir_i32(ir, FOR_READING), ir_i32(ir, locality),
                              ir_i32(ir, OF_DATA)};
  ir_intrinsic(ir, "llvm.prefetch", 1, &ir->pointer, COUNT_OF(arguments), arguments);
}

// Buffers whose data is known, as constants of the module.
#include "codegen/emitter.h"

#include <string.h>

// With the buffer's strides, and room for a vector to run past its end.
static const char *lay_out_weight(Arena *arena, const Buffer *buffer) {
  char *data = arena_allocate(arena, (size_t)(buffer->bytes + OVERREAD_BYTES));
  int64_t bytes = type_bytes(buffer->type);
  for (int64_t i = 0, count = element_count(&buffer->shape); i < count; i++) {
    int64_t place = 0, rest = i;
    for (int d = buffer->shape.rank - 1; d >= 0; rest /= buffer->shape.dims[d--].size)
      place += rest % buffer->shape.dims[d].size * buffer->strides[d];
    memcpy(data + place * bytes, (const char *)buffer->table + i * bytes, (size_t)bytes);
  }
  return data;
}

LLVMValueRef table_global(Ir *ir, const Buffer *buffer, unsigned address_space) {
  bool is_weight = buffer->space == SPACE_STATE;
  const char *data = is_weight ? lay_out_weight(ir->arena, buffer) : buffer->table;
  size_t bytes = (size_t)(buffer->bytes + (is_weight ? OVERREAD_BYTES : 0));
  return ir_global(ir, "nncc.table", LLVMConstStringInContext2(ir->context, data, bytes, true), BUFFER_ALIGNMENT,
                   address_space);
}

LLVMValueRef table_address(Ir *ir, LLVMValueRef *tables, const Buffer *buffer, unsigned address_space) {
  if (!tables[buffer->id])
    tables[buffer->id] = table_global(ir, buffer, address_space);
  return tables[buffer->id];
}

#include "target/nvptx/nccl.h"

#include "codegen/descriptor.h"
#include "schedule/exchange.h"

const Library nccl = {.name = "NCCL"};

const nncc_abi_exchange *plan_nccl_call(Arena *arena, const Addresses *addresses, const Kernel *kernel) {
  const Buffer *buffer = exchanged_buffer(kernel);
  nncc_abi_exchange exchange = {.offset = buffer_offset(addresses, buffer),
                                .count = count_exchanged(kernel),
                                .type = abi_type(buffer->type),
                                .action = abi_exchange(kernel)};
  return arena_copy(arena, &exchange, sizeof exchange);
}

LLVMValueRef describe_nccl_call(Ir *ir, const nncc_abi_exchange *exchange) {
  return RECORD(ir, exchange, INTEGER(offset, exchange->offset), INTEGER(count, exchange->count),
                INTEGER(type, exchange->type), INTEGER(action, exchange->action));
}

// Steps of FORM_EXCHANGE, which the runtime carries out.
#ifndef NNCC_SCHEDULE_EXCHANGE_H
#define NNCC_SCHEDULE_EXCHANGE_H

#include "schedule/schedule.h"

static inline bool is_await(const Kernel *kernel) {
  return kernel->form == FORM_EXCHANGE && kernel->anchor->node->op == OP_AWAIT;
}

static inline Buffer *exchanged_buffer(const Kernel *kernel) { return kernel_writes(kernel)->items[0]->buffer; }

// A bucket is a dense vector. Anything else goes with its padding, as all ranks run the same code.
static inline int64_t count_exchanged(const Kernel *kernel) {
  const Buffer *buffer = exchanged_buffer(kernel);
  return buffer->shape.rank <= 1 ? element_count(&buffer->shape) : buffer->bytes / type_bytes(buffer->type);
}

#endif

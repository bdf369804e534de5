// Hand-offs between the blocks of one launch, and between launches. A counter is an i32 in global memory that starts
// at 0, and is 0 again when the launch ends. Every thread of the block takes part in each call.
#ifndef NNCC_TARGET_NVPTX_HANDOFF_H
#define NNCC_TARGET_NVPTX_HANDOFF_H

#include "target/nvptx/forms.h"

enum { TICKET_BYTES = sizeof(int32_t) }; // of shared memory

// Numbers the launch's blocks in the order in which they start. A card promises no order for block_number, so a block
// may wait only for those with lower tickets, which are sure to be running.
LLVMValueRef take_ticket(Ir *ir, LLVMValueRef counter, int64_t blocks);

// Each of the launch's `blocks` calls one of these. The consumers go on when all `producers` have signalled, and then
// see what those wrote.
void signal_consumers(Ir *ir, LLVMValueRef counter, int64_t blocks);
void wait_for_producers(Ir *ir, LLVMValueRef counter, int64_t producers, int64_t blocks);

// True in the last of `blocks` to arrive, which then sees what all of them wrote.
LLVMValueRef arrive_last(Ir *ir, LLVMValueRef counter, int64_t blocks);

// Programmatic dependent launch: waits until the launch before has ended, and then lets the next one start.
static inline bool can_overlap_launches(const Gpu *gpu) { return gpu->capability >= 90; }
void wait_for_earlier_launch(Ir *ir);

#endif

// Release and acquire, as in the PTX memory model. One thread acts for its block, between barriers:
//
//   producer:  stores; barrier; fence; count
//   consumer:  read the count; fence; barrier; loads
//
// The atomics only count blocks, so results do not depend on their order.
#include "target/nvptx/handoff.h"

static void order_memory(Ir *ir, const char *text) {
  ir_assembly(ir, ir->none, text, "~{memory}", ASSEMBLY_PINNED, 0, NULL);
}

static void fence(Ir *ir) { order_memory(ir, "fence.acq_rel.gpu;"); }

// Gives the old count. The last block's increment wraps around to 0.
static LLVMValueRef count_block(Ir *ir, LLVMValueRef counter, int64_t blocks) {
  return ir_assembly(ir, ir->i32, "atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;", "=r,l,r,~{memory}", ASSEMBLY_PINNED,
                     2, (LLVMValueRef[]){counter, ir_i32(ir, blocks - 1)});
}

static Branch begin_first_thread(Ir *ir) { return begin_if(ir, index_below(ir, thread_number(ir, BLOCK_THREADS), 1)); }

LLVMValueRef take_ticket(Ir *ir, LLVMValueRef counter, int64_t blocks) {
  Branch is_first = begin_first_thread(ir);
  LLVMBuildStore(ir->builder, count_block(ir, counter, blocks), shared_memory(ir));
  end_if(ir, is_first);
  wait_for_block(ir);
  LLVMValueRef ticket = ir_load_field(ir, ir->i32, shared_memory(ir), 0);
  wait_for_block(ir);
  return ticket;
}

void signal_consumers(Ir *ir, LLVMValueRef counter, int64_t blocks) {
  wait_for_block(ir);
  Branch is_first = begin_first_thread(ir);
  fence(ir);
  count_block(ir, counter, blocks);
  end_if(ir, is_first);
}

// Consumers count themselves too, once they are through, so that the counter wraps only when nobody needs it.
void wait_for_producers(Ir *ir, LLVMValueRef counter, int64_t producers, int64_t blocks) {
  Branch is_first = begin_first_thread(ir);
  LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(ir->builder));
  LLVMBasicBlockRef poll = LLVMAppendBasicBlockInContext(ir->context, function, "poll"),
                    ready = LLVMAppendBasicBlockInContext(ir->context, function, "ready");
  LLVMBuildBr(ir->builder, poll);
  LLVMPositionBuilderAtEnd(ir->builder, poll);
  LLVMValueRef count =
      ir_assembly(ir, ir->i32, "ld.acquire.gpu.global.u32 $0, [$1];", "=r,l,~{memory}", ASSEMBLY_PINNED, 1, &counter);
  LLVMBuildCondBr(ir->builder, index_below(ir, count, producers), poll, ready);
  LLVMPositionBuilderAtEnd(ir->builder, ready);
  count_block(ir, counter, blocks);
  end_if(ir, is_first);
  wait_for_block(ir);
}

LLVMValueRef arrive_last(Ir *ir, LLVMValueRef counter, int64_t blocks) {
  wait_for_block(ir);
  if (blocks == 1)
    return NULL;
  LLVMValueRef earlier = ir_zeroed_local(ir, ir->i32);
  Branch is_first = begin_first_thread(ir);
  fence(ir);
  LLVMBuildStore(ir->builder, count_block(ir, counter, blocks), earlier);
  fence(ir);
  end_if(ir, is_first);
  LLVMValueRef is_last = LLVMBuildICmp(ir->builder, LLVMIntEQ, ir_read_local(ir, earlier), ir_i32(ir, blocks - 1), "");
  return ir_assembly(ir, ir->i1, "bar.red.or.pred $0, 0, $1;", "=b,b,~{memory}", ASSEMBLY_PINNED, 1, &is_last);
}

// In this order at most one launch is ever ahead, so waiting blocks do not pile up on the card.
void wait_for_earlier_launch(Ir *ir) {
  order_memory(ir, "griddepcontrol.wait;");
  order_memory(ir, "griddepcontrol.launch_dependents;");
}

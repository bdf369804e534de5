// Runs one warp. Lanes that branch apart form groups; the group of the lowest rank always runs next, so the others
// wait for it where their paths join.
#include "machine.h"

#include <fenv.h>
#include <inttypes.h>

VECTORISED static void enable(Warp *warp, Lanes lanes) {
  for (int lane = 0; lane < LANES; lane++)
    warp->enabled[lane] = -(lanes >> lane & 1);
  warp->active = lanes;
}

void ptx_activate(Warp *warp, Lanes lanes) {
  if (lanes != warp->active)
    enable(warp, lanes);
}

static void send(Warp *warp, Lanes lanes, const Block *from, const Block *to) {
  if (!lanes)
    return;
  int rank = to->rank > from->rank ? to->rank : to->loop_rank, at = warp->ready_count;
  while (at > 0 && warp->ready[at - 1].rank < rank)
    at--;
  if (at > 0 && warp->ready[at - 1].rank == rank) {
    warp->ready[at - 1].lanes |= lanes;
    return;
  }
  for (int i = warp->ready_count++; i > at; i--)
    warp->ready[i] = warp->ready[i - 1];
  warp->ready[at] = (Group){to, rank, lanes};
}

static Lanes guarded_lanes(const Warp *warp, const Instruction *instruction) {
  if (!instruction->guard)
    return warp->active;
  Lanes lanes = true_lanes(row_of(warp, instruction->guard));
  return warp->active & (instruction->guard_is_negated ? ~lanes : lanes);
}

static void run_with_guard_or_rounding(Warp *warp, const Instruction *instruction) {
  Lanes before = warp->active, lanes = guarded_lanes(warp, instruction);
  if (!lanes)
    return;
  ptx_activate(warp, lanes);
  if (instruction->rounding)
    fesetround(instruction->rounding);
  instruction->run(warp, instruction);
  if (instruction->rounding)
    fesetround(FE_TONEAREST);
  ptx_activate(warp, before);
}

static void branch(Warp *warp, const Block *block, Lanes lanes) {
  const Block *blocks = warp->machine->kernel->blocks;
  if (!block->last->operand_count) {
    send(warp, lanes, block, &blocks[block->successors.items[0]]);
    return;
  }
  const uint32_t *choices = operand_row(warp, block->last, 0);
  FOR_EACH_BIT (lane, lanes) {
    if (choices[lane] >= block->last->elements)
      ptx_fault(warp, block->last, lane, PTX_OUT_OF_BOUNDS, "out of bounds: a branch to target %u of %d", choices[lane],
                block->last->elements);
    send(warp, 1U << lane, block, &blocks[block->successors.items[choices[lane]]]);
  }
}

static void arrive_at_barrier(Warp *warp, const Block *block, Lanes lanes) {
  Machine *machine = warp->machine;
  if (!machine->barrier) {
    machine->barrier = block;
    machine->first_at_barrier = warp->first_thread + __builtin_ctz(lanes);
  }
  if (machine->barrier != block)
    ptx_fault(warp, block->last, __builtin_ctz(lanes), PTX_DIVERGENCE,
              "divergent barrier: thread %d waits at the one on line %d", machine->first_at_barrier,
              machine->barrier->last->line);
  warp->at_barrier |= lanes;
}

static const uint32_t *member_masks(const Warp *warp, const Instruction *instruction) {
  return operand_row(warp, instruction, instruction->operand_count - 1);
}

// Those lanes whose masks name only lanes that have arrived.
static Lanes complete_lanes(const Warp *warp, const Instruction *instruction, Lanes arrived) {
  const uint32_t *masks = member_masks(warp, instruction);
  if (arrived == ALL_LANES && masks[0] == ALL_LANES && !memcmp(masks, masks + 1, (LANES - 1) * sizeof *masks))
    return ALL_LANES;
  Lanes complete = 0;
  FOR_EACH_BIT (lane, arrived) {
    if (!(masks[lane] >> lane & 1))
      ptx_fault(warp, instruction, lane, PTX_DIVERGENCE, "divergent warp: the mask 0x%08x leaves out its own lane, %u",
                masks[lane], lane);
    FOR_EACH_BIT (other, masks[lane] & arrived)
      if (masks[other] != masks[lane])
        ptx_fault(warp, instruction, lane, PTX_DIVERGENCE,
                  "divergent warp: the mask 0x%08x names lane %u, whose mask is 0x%08x", masks[lane], other,
                  masks[other]);
    if (!(masks[lane] & warp->present & ~arrived))
      complete |= 1U << lane;
  }
  return complete;
}

static void arrive_at_collective(Warp *warp, const Block *block, Lanes lanes) {
  for (int i = 0; i < warp->waiting_count; i++)
    if (warp->waiting[i].block == block) {
      lanes |= warp->waiting[i].lanes;
      warp->waiting[i] = warp->waiting[--warp->waiting_count];
      break;
    }
  Lanes complete = complete_lanes(warp, block->last, lanes);
  if (complete != lanes)
    warp->waiting[warp->waiting_count++] = (Group){.block = block, .lanes = lanes & ~complete};
  if (complete) {
    ptx_activate(warp, complete);
    block->last->run(warp, block->last);
    send(warp, complete, block, block + 1);
  }
}

static void leave_block(Warp *warp, const Block *block) {
  Lanes lanes = block->last ? guarded_lanes(warp, block->last) : 0;
  send(warp, warp->active & ~lanes, block, block + 1);
  if (!lanes)
    return;
  switch ((Flow)block->last->flow) {
  case FLOW_BRANCH: branch(warp, block, lanes); break;
  case FLOW_BARRIER: arrive_at_barrier(warp, block, lanes); break;
  case FLOW_COLLECTIVE: arrive_at_collective(warp, block, lanes); break;
  case FLOW_EXIT: ptx_check_exit(warp, block->last, lanes); break;
  case FLOW_ON: break;
  }
}

static void count_block(const Warp *warp, const Block *block) {
  Machine *machine = warp->machine;
  int lane_count = warp->active == ALL_LANES ? LANES : __builtin_popcount(warp->active);
  machine->counts.thread_instructions += (uint64_t)block->counted * lane_count;
  machine->counts.warp_instructions += block->counted;
  if (machine->counts.warp_instructions > machine->last_instruction)
    ptx_fault(warp, block->first, __builtin_ctz(warp->active), PTX_RUNAWAY,
              "runaway: the block has not ended, %" PRIu64 " warp instructions into the launch",
              machine->last_instruction);
}

void ptx_run_warp(Warp *warp) {
  while (warp->ready_count) {
    const Group *group = &warp->ready[--warp->ready_count];
    const Block *block = group->block;
    ptx_activate(warp, group->lanes);
    count_block(warp, block);
    for (const Instruction *instruction = block->first, *end = block->end; instruction < end; instruction++)
      if (instruction->guard | instruction->rounding)
        run_with_guard_or_rounding(warp, instruction);
      else
        instruction->run(warp, instruction);
    leave_block(warp, block);
  }
  if (warp->waiting_count) {
    const Group *stuck = &warp->waiting[0];
    int lane = __builtin_ctz(stuck->lanes);
    Lanes mask = member_masks(warp, stuck->block->last)[lane];
    ptx_fault(warp, stuck->block->last, lane, PTX_DIVERGENCE,
              "divergent warp: the mask 0x%08x names lane %d, which does not take part", mask,
              __builtin_ctz(mask & warp->present & ~stuck->lanes));
  }
}

void ptx_start_warp(Warp *warp) {
  const Block *entry = warp->machine->kernel->blocks;
  warp->ready[0] = (Group){entry, entry->rank, warp->present};
  warp->ready_count = 1;
  warp->waiting_count = 0;
  warp->at_barrier = warp->writers = warp->acquired = 0;
  warp->early = warp->machine->launch->overlaps ? warp->present : 0;
}

// A barrier does not wait for threads that have exited, and so it does not order what they wrote.
void ptx_pass_barrier(Warp *warp) {
  const Block *block = warp->machine->barrier;
  FOR_EACH_BIT (lane, warp->writers & ~warp->at_barrier)
    ptx_fault(warp, block->last, lane, PTX_DIVERGENCE,
              "divergent barrier: this thread wrote memory and exited, while thread %d waits here",
              warp->machine->first_at_barrier);
  send(warp, warp->at_barrier, block, block + 1);
  warp->at_barrier = warp->writers = 0;
}

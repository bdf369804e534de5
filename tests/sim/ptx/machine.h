// A launch in progress. Its thread blocks run one after another. In each, the warps take turns, and each runs until
// its lanes have all reached a barrier or exited.
#ifndef NNCC_PTX_MACHINE_H
#define NNCC_PTX_MACHINE_H

#include "program.h"

#include <setjmp.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

// For loops over lanes: the loader picks the widest copy that the processor can run.
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif
#define INLINE static inline __attribute__((always_inline))

typedef uint32_t Lanes;
#define ALL_LANES UINT32_MAX

#define FOR_EACH_BIT(lane, lanes)                                                                                      \
  for (Lanes lane##_left = (lanes), lane; lane##_left && (lane = __builtin_ctz(lane##_left), 1);                       \
       lane##_left &= lane##_left - 1)

// What a block has handed to the blocks after it, by a fence and then an atomic operation.
typedef struct {
  Stamp block_start, everyone_until, own_until, atomic;
} Release;

typedef struct {
  PtxKernel *kernel;
  PtxDevice *device;
  const PtxLaunch *launch;
  PtxCounts counts;
  uint64_t last_instruction; // the count of warp instructions at which the block has run away
  uint32_t block_index[3];
  int thread_count, warp_count;
  const Block *barrier; // where threads wait
  int first_at_barrier;

  Stamp launch_start, block_start, last_barrier, last_fence;
  bool has_waited;   // some thread has, for the launch before
  bool has_acquired; // some thread has, before the last barrier
  Arena *arena;      // made when first needed
  LIST(Release) releases;

  PtxError *error;
  jmp_buf failure;
} Machine;

// Lanes that are at the same place.
typedef struct {
  const Block *block;
  int rank;
  Lanes lanes;
} Group;

// The destination of a cp.async, for those lanes that have not waited for it.
typedef struct {
  const Instruction *instruction;
  Region *region;
  Lanes lanes;
  uint32_t offsets[LANES], groups[LANES];
} Copy;

struct Warp {
  _Alignas(64) uint32_t enabled[LANES]; // `active`, as all ones or zeros for each lane
  Lanes active;
  uint32_t *registers;
  const uint32_t *constants;
  Machine *machine;
  int first_thread;
  Lanes present;    // all, but in the last warp of some blocks
  Lanes at_barrier; // of the thread block
  Lanes writers;    // those that have written shared or global memory since the last one
  Lanes early;      // those of an overlapping launch that have not waited for the one before
  Lanes acquired;   // those that have read the result of an atomic operation
  int ready_count, waiting_count;
  Group ready[LANES];                     // the lowest rank is last
  Group waiting[LANES];                   // for other lanes, at the ends of their blocks
  Stamp all_synced, synced[LANES][LANES]; // the last bar.warp.sync of all lanes, and of each two
  LIST(Copy) copies;
  uint32_t committed[LANES]; // groups of copies, and so the number of the open one
};

// Ends the launch.
_Noreturn void ptx_fault(const Warp *warp, const Instruction *instruction, int lane, PtxStatus status,
                         const char *format, ...) __attribute__((format(printf, 5, 6)));

void ptx_activate(Warp *warp, Lanes lanes);
void ptx_start_warp(Warp *warp);
void ptx_run_warp(Warp *warp);
void ptx_pass_barrier(Warp *warp);
// Ends the launch if any of the lanes has a copy under way.
void ptx_check_exit(const Warp *warp, const Instruction *instruction, Lanes lanes);

INLINE Arena *arena_of(Machine *machine) {
  if (!machine->arena)
    machine->arena = arena_create();
  return machine->arena;
}

INLINE const uint32_t *row_of(const Warp *warp, Operand operand) {
  return (operand < 0 ? warp->constants : warp->registers) + operand;
}

INLINE const uint32_t *operand_row(const Warp *warp, const Instruction *instruction, int index) {
  return row_of(warp, instruction->operands[index]);
}

INLINE uint64_t wide_lane(const uint32_t *rows, int lane) { return rows[lane] | (uint64_t)rows[LANES + lane] << 32; }

INLINE void set_wide_lane(uint32_t *rows, int lane, uint64_t value) {
  rows[lane] = (uint32_t)value;
  rows[LANES + lane] = (uint32_t)(value >> 32);
}

// Copies the active lanes of one row, or of two, to a register.
INLINE void write_rows(const Warp *warp, Operand result, const uint32_t *values, bool is_wide) {
  uint32_t *row = warp->registers + result, merged[LANES]; // which the compiler knows to overlap nothing
  for (int half = 0; half <= is_wide; half++, row += LANES, values += LANES) {
    for (int lane = 0; lane < LANES; lane++)
      merged[lane] = (values[lane] & warp->enabled[lane]) | (row[lane] & ~warp->enabled[lane]);
    for (int lane = 0; lane < LANES; lane++)
      row[lane] = merged[lane];
  }
}

INLINE void write_uniform(const Warp *warp, Operand result, uint32_t value) {
  FOR_EACH_BIT (lane, warp->active)
    warp->registers[result + lane] = value;
}

INLINE Lanes true_lanes(const uint32_t *predicate) {
  Lanes lanes = 0;
#ifdef __x86_64__
  const __m128i *quads = (const __m128i *)predicate;
  for (int half = 0; half < 2; half++, quads += 4) {
    __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(quads[0], quads[1]), _mm_packs_epi32(quads[2], quads[3]));
    lanes |= (Lanes)_mm_movemask_epi8(_mm_slli_epi16(bytes, 7)) << 16 * half;
  }
#else
  for (int lane = 0; lane < 32; lane++)
    lanes |= (predicate[lane] & 1) << lane;
#endif
  return lanes;
}

// The low bits of a value that a type has, extended as its sign says.
INLINE uint64_t extend(uint64_t value, int bits, bool has_sign) {
  uint64_t sign = (uint64_t)has_sign << (bits - 1);
  return ((value & (UINT64_MAX >> (64 - bits))) ^ sign) - sign;
}

#endif

// The constants behind the random primitives, for the code generator and the reference. Trained models depend on
// these values, so none can ever change.
//
//   key      = mix(mix(mix(seed + GAMMA) ^ stream) + (draws + draw) * GAMMA)
//   (w0, w1) = Threefry-2x32-20, with the key's low and high words, of the counter (position, 0)
//   uniform  = (w0 >> 8) * 2^-24
//   fine     = min(uniform + ((w1 >> 8) | 1) * 2^-48, 1 - 2^-24)
//   normal   = sqrt(-2 log(((w0 >> 8) + 1) * 2^-24)) * cos(2 pi (w1 >> 8) * 2^-24)
#ifndef NNCC_GRAPH_RANDOM_H
#define NNCC_GRAPH_RANDOM_H

#include <stdint.h>

// `mix` is SplitMix64's finaliser.
#define RANDOM_GAMMA UINT64_C(0x9e3779b97f4a7c15)
#define MIX_MULTIPLIER_1 UINT64_C(0xbf58476d1ce4e5b9)
#define MIX_MULTIPLIER_2 UINT64_C(0x94d049bb133111eb)
enum { MIX_SHIFT_1 = 30, MIX_SHIFT_2 = 27, MIX_SHIFT_3 = 31 };

static inline uint64_t mix_bits(uint64_t z) {
  z = (z ^ z >> MIX_SHIFT_1) * MIX_MULTIPLIER_1;
  z = (z ^ z >> MIX_SHIFT_2) * MIX_MULTIPLIER_2;
  return z ^ z >> MIX_SHIFT_3;
}

// The key schedule is (low, high, low ^ high ^ THREEFRY_PARITY), added before the first round and after every fourth.
#define THREEFRY_PARITY UINT32_C(0x1bd11bda)
enum { THREEFRY_ROUNDS = 20, THREEFRY_ROUNDS_PER_KEY = 4 };

static inline int threefry_rotation(int round) { return (const int[]){13, 15, 26, 6, 17, 29, 16, 24}[round % 8]; }

// A word keeps the 24 bits that an f32 holds exactly.
enum { RANDOM_DROPPED_BITS = 8 };
#define RANDOM_UNIT 0x1p-24

#endif

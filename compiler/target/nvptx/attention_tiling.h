// The tiles of a GPU's attention kernel, and where in shared memory it keeps them.
//
// A block owns some rows of one matrix, and streams tiles of the other side past them. Each warp has 16 of those rows.
// So no two blocks add to one result, and there are no atomics; the price is that the gradient finds each score twice.
#ifndef NNCC_TARGET_NVPTX_ATTENTION_TILING_H
#define NNCC_TARGET_NVPTX_ATTENTION_TILING_H

#include "schedule/attention.h"
#include "target/nvptx/machine.h"
#include "target/nvptx/mapping.h"

enum { WARP_ROWS = 16, MAX_ROLES = 3 };

// What some of the kernel's blocks compute.
typedef struct {
  Bits parts;
  bool owns_keys; // and streams the queries; otherwise the other way round
  int64_t tiles;  // of its rows, in one matrix of the stack
} AttentionRole;

struct AttentionTiling {
  Type type;         // in shared memory; f32 unless tensor cores multiply
  int rows, columns; // that a block owns, and that it streams at a time
  int stages;        // 2 for double buffering
  int role_count;
  AttentionRole roles[MAX_ROLES];
  int pitch[2]; // in elements: of the query and the key, and of the value and the upstream gradient

  // Offsets in bytes, by the same index.
  int64_t owned[2], streamed[2], stage_bytes;
  int64_t weights; // without tensor cores, each warp passes its weights through here
  int64_t bytes;
};

static inline int weights_pitch(const AttentionTiling *tiling) { return tiling->columns + VECTOR_LANES; }

Mapping map_attention(Arena *arena, const Processor *processor, const Kernel *kernel, int site);

#endif

// A mapping says which of a GPU's threads runs each point of a kernel's loops.
//
// An item is what one thread group produces: a few elements of a map, a row, or a small tile of a product. Its terms
// are what it sums or reduces, and the group's threads divide them. For y[r] = sum over c of x[r, c]:
//
//   item r       group r, which is threads 32r to 32r + 31
//   terms c      thread t of the group adds c = t, t + 32, ...; shuffles then add up the 32 partial sums
#ifndef NNCC_TARGET_NVPTX_MAPPING_H
#define NNCC_TARGET_NVPTX_MAPPING_H

#include "schedule/kernel.h"
#include "target/nvptx/gpus.h"

enum {
  WARP = 32,
  PIECE_BYTES = 16, // the widest load or store
  VECTOR_LANES = PIECE_BYTES / sizeof(float),
  SECTOR_BYTES = 32,
  LINE_BYTES = 128,         // of the cache, and across the banks of shared memory
  LEAST_ASYNC_BYTES = 4,    // that cp.async copies
  BLOCK_THREADS = 256,      // in a block of an ordinary launch
  PERSISTENT_THREADS = 512, // leaves each 128 registers
  MAX_STRIP = 8,
  MAX_SPLIT_BLOCKS = 512, // sums are split only to fill a card
  FRAGMENT_TERMS = 16,    // of 16 bits, that a tensor core takes at a time
};

// A number whose digits are indices along axes. The first digit changes fastest.
typedef struct {
  int axis;
  int64_t radix, step;
} Digit;

typedef struct {
  Digit digits[MAX_AXES];
  int count;
  int64_t total;
} Numbering;

static inline int first_axis(const Numbering *numbering) { return numbering->count ? numbering->digits[0].axis : NONE; }

// One thread's elements along an axis. They are neighbours, unless interleaved with those of the other threads.
typedef struct {
  int axis, count;
  bool interleaved;
} Strip;

enum { STRIP_TERMS, STRIP_COLUMNS, STRIP_ROWS, STRIP_COUNT };

// `parts` threads, `spacing` apart. Both are powers of two.
typedef struct {
  int parts, spacing;
} ThreadGroup;

// One operand of a tiled product. A block copies `depth` terms of its share at a time into shared memory.
typedef struct {
  const Access *access;
  Numbering span;      // the axes of the result along which only this operand changes
  Bits windows;        // the derived axes, by their place in the kernel's list, that it must check
  int threads, count;  // along the span, and the elements of each
  int interleave, run; // so many threads take turns along the span, each with so many neighbouring elements
  bool along_terms;    // it is more nearly contiguous along the terms than along the span
  int lanes;           // of a load from it
} Panel;

enum { PANEL_ROWS, PANEL_COLUMNS };

typedef struct AttentionTiling AttentionTiling;

typedef struct {
  int blocks, threads; // the threads are those of each block that take part
  ThreadGroup group;
  int splits; // split-K: so many thread groups, in as many blocks, divide an item's terms
  // Of a tiled product, the axes along which both operands change. A scatter's end with PICKED_AXIS: an item adds the
  // terms whose index has that remainder. With splits, they end with the axis that split_sums adds.
  Numbering items;
  Numbering terms; // without the axis of STRIP_TERMS
  Strip strips[STRIP_COUNT];
  int strip_parts; // how many threads of the group are side by side along STRIP_TERMS
  int unroll;      // of the loop along it, or of the epilogue's loop after tensor cores
  int depth;       // 0 unless the product is tiled
  int stages;      // the rounds whose panels shared memory holds
  int band;        // blocks go down so many rows of tiles before they move on to the next column
  Type panel_type; // tensor cores take f32 as TF32
  bool has_tensor_cores;
  Panel panels[2];
  const AttentionTiling *attention;
  bool needs_all_registers; // so a multiprocessor holds one block at a time
  double cycles;
  int site; // for -tune, or NO_PRODUCT. A final reduction has that of the kernel whose parts it adds.
} Mapping;

static inline const Mapping *mapping_of(const Kernel *kernel) { return kernel->decisions; }

// A routine's `decisions`.
typedef struct {
  bool persistent; // one block runs all its steps in one launch
} RoutineMapping;

static inline bool is_persistent(const Routine *routine) {
  return ((const RoutineMapping *)routine->decisions)->persistent;
}

// scheduler.c

extern const Scheduler gpu_scheduler;

// search.c

typedef enum { MANY_BLOCKS, ONE_BLOCK, PERSISTENT_BLOCK } Placement;

Mapping map_kernel(const Processor *processor, const Kernel *kernel, Placement placement, int site);

// mapping.c

const char *mapping_text(Arena *arena, const Mapping *mapping);

Bits item_axes(const Kernel *kernel);
static inline Bits term_axes(const Kernel *kernel) { return loop_axes(kernel) & ~item_axes(kernel); }

// A window's axes move an access through the derived one.
int64_t stride_along(const Kernel *kernel, const Access *access, int axis);

// The one along which the accesses move least, or NONE. It is the first digit of their numbering.
int nearest_axis(const Kernel *kernel, Bits axes);
Numbering number_axes(const Kernel *kernel, Bits axes);

// Whether, whatever the call's rows, the axis is a whole number of runs of this length.
bool divides_axis(const Kernel *kernel, int axis, int length);

static inline bool skips_taps(const Kernel *kernel, const DerivedAxis *derived) {
  Dim taps = kernel->axes[derived->summed];
  return derived->divisor > 1 && derived->summed_scale == -1 && derived->offset >= 0 && taps.size > 1 &&
         !is_dynamic(taps);
}

// From one of a thread's elements to its next.
static inline int64_t distance_in(const Kernel *kernel, Strip strip) {
  return strip.interleaved ? divide_up(kernel->axes[strip.axis].size, strip.count) : 1;
}

static inline bool is_vector(Strip strip) { return strip.count > 1 && !strip.interleaved; }
bool moves_as_vector(const Kernel *kernel, const Access *access, Strip strip);

// The strip along which a product's operand is read a vector at a time, or NONE.
int vector_strip(const Kernel *kernel, const Mapping *mapping, const Access *operand);

static inline bool crosses_warps(ThreadGroup group) { return group.parts > 1 && group.parts * group.spacing > WARP; }

// All the threads that share an item's terms.
static inline int count_parts(const Mapping *mapping) { return mapping->group.parts * mapping->splits; }

// Divides each item's terms among so many thread groups.
Mapping with_splits(const Kernel *kernel, const Mapping *mapping, int splits);

// How many threads of a product's group run the epilogue, each for its own rows of the tile.
static inline int count_finishing_threads(const Mapping *mapping) {
  return (int)min_of(mapping->group.parts,
                     mapping->depth ? mapping->panels[PANEL_ROWS].count : mapping->strips[STRIP_ROWS].count);
}

// If so, every thread of the block takes part.
bool needs_barrier(const Kernel *kernel, const Mapping *mapping);

// The shared memory that the kernel needs for itself.
int64_t workspace_bytes(const Kernel *kernel, const Mapping *mapping);

static inline int panel_extent(const Panel *panel) { return panel->threads * panel->count; }

static inline int64_t count_tiles(const Panel *panel) { return divide_up(panel->span.total, panel_extent(panel)); }

static inline int element_bytes(const Mapping *mapping) { return type_bytes(mapping->panel_type); }

// The pieces that each thread moves in a round.
static inline int count_fetches(const Mapping *mapping, const Panel *panel) {
  return (int)divide_up((int64_t)panel_extent(panel) * mapping->depth / panel->lanes, BLOCK_THREADS);
}

int panel_pitch(const Mapping *mapping, const Panel *panel); // in elements
int64_t panel_bytes(const Mapping *mapping, const Panel *panel);
int64_t round_bytes(const Mapping *mapping); // of both panels

// The terms of each block, in whole rounds.
static inline int64_t count_block_terms(const Mapping *mapping) {
  return round_up(divide_up(mapping->terms.total, mapping->splits), mapping->depth);
}

// For tensor cores

// A step is one mma for each of a warp's fragments of the result.
static inline int step_terms(const Mapping *mapping) {
  return FRAGMENT_TERMS * (int)sizeof(uint16_t) / element_bytes(mapping);
}
static inline int count_steps_in_round(const Mapping *mapping) {
  return mapping->depth / mapping->group.parts / step_terms(mapping);
}

// If so, a tile or a round lies along one axis, and is wholly inside it or wholly outside.
static inline bool has_whole_tiles(const Kernel *kernel, const Panel *panel) {
  return divides_axis(kernel, first_axis(&panel->span), panel_extent(panel));
}
static inline bool has_whole_rounds(const Kernel *kernel, const Mapping *mapping) {
  return divides_axis(kernel, first_axis(&mapping->terms), mapping->depth);
}

static inline bool copies_async(const Gpu *gpu, const Mapping *mapping, const Panel *panel) {
  return mapping->has_tensor_cores && gpu->capability >= AMPERE && panel->access->buffer->type == mapping->panel_type &&
         panel->lanes * element_bytes(mapping) >= LEAST_ASYNC_BYTES;
}

// It transposes only 16-bit elements.
static inline bool suits_ldmatrix(const Mapping *mapping, const Panel *panel) {
  return panel->along_terms || is_half(mapping->panel_type);
}

// In which the sums go through shared memory to the epilogue.
int count_exchange_passes(const Mapping *mapping);

#endif

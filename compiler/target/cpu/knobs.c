#include "target/cpu/knobs.h"

_Static_assert((int)KNOB_COUNT <= MAX_KNOBS && (int)PREFERENCE_COUNT <= MAX_PREFERENCES, "a Tuning must hold them");

static const Setting tiles[] = {
    {KNOB_WIDTH, 1}, {KNOB_WIDTH, 2}, {KNOB_WIDTH, 3}, {KNOB_HEIGHT, 1}, {KNOB_ROW_AXIS, 1}};
static const Setting blocks[] = {
    {KNOB_BLOCKS, 1}, {KNOB_BLOCKS, 2}, {KNOB_PACK_VECTORS, 1}, {KNOB_PACK_ROWS, 1}, {KNOB_PIPELINE_EPILOGUE, 1}};

// Blocks depend on the tile, so they come after it.
static const TuningRound rounds[] = {{tiles, COUNT_OF(tiles)}, {blocks, COUNT_OF(blocks)}};

const SearchSpace cpu_search_space = {.preference_count = PREFERENCE_COUNT,
                                      .rounds = rounds,
                                      .round_count = COUNT_OF(rounds),
                                      .use_library = {KNOB_LIBRARY, 1}};

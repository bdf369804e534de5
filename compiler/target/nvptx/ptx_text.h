#ifndef NNCC_TARGET_NVPTX_PTX_TEXT_H
#define NNCC_TARGET_NVPTX_PTX_TEXT_H

#include "support/arena.h"

// The same module, without what only a reader needs.
const char *minify_ptx(Arena *arena, const char *ptx);

#endif

// Where the patches of a Winograd convolution lie, and what memory they touch. They are numbered through the whole
// batch.
#ifndef NNCC_TARGET_CPU_WINOGRAD_PATCHES_H
#define NNCC_TARGET_CPU_WINOGRAD_PATCHES_H

#include "target/cpu/loops.h"
#include "target/cpu/prefetch_list.h"

LLVMValueRef count_patches(Emitter *e);

// The point at its first pixel.
Point locate_patch(Emitter *e, const Point *group, LLVMValueRef number);

// Where the square that a patch reads of the image starts, relative to the patch.
int64_t first_of_square(const DerivedAxis *window);

// These list for prefetching, over the current block of channels.
void list_patches(Emitter *e, PrefetchList list, const Access *access, const Point *group, Range patches,
                  int channel_axis);
void list_epilogue_of_patches(Emitter *e, PrefetchList list, const Point *group, Range patches);
void list_epilogue_of_weights(Emitter *e, PrefetchList list, const Point *group);

#endif

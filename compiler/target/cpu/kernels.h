// The body of each form of kernel.
#ifndef NNCC_TARGET_CPU_KERNELS_H
#define NNCC_TARGET_CPU_KERNELS_H

#include "codegen/emitter.h"

void emit_loop_kernel(Emitter *e);
void emit_nest_kernel(Emitter *e);
void emit_scan_kernel(Emitter *e);
void emit_scatter_kernel(Emitter *e);
void emit_sort_kernel(Emitter *e);
void emit_product_kernel(Emitter *e);
void emit_winograd_kernel(Emitter *e);
void emit_attention_kernel(Emitter *e);
void emit_transpose_kernel(Emitter *e);

// In split-K, points the kernel's stores at this part's partial sums.
void select_partial_sums(Emitter *e);

// After the loops: stores the kernel's totals, or this part's partial sums of them.
void finish_totals(Emitter *e, Point *point);

#endif

// Surrounds code that calls OpenBLAS. The instance's own threads share each product, so OpenBLAS must use no others.
// It has one thread count for the whole process, which is 1 during any visit, and is put back after the last.
#ifndef NNCC_RUNTIME_X86_OPENBLAS_H
#define NNCC_RUNTIME_X86_OPENBLAS_H

#include <nncc/abi.h>

typedef struct Visit {
  const nncc_abi_openblas *library; // artifacts may have different copies
  int own_threads;                  // the application's setting
  struct Visit *next;
} Visit;

void enter_openblas(Visit *visit);
void leave_openblas(const Visit *visit);

#endif

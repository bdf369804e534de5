// Surrounds code that calls OpenBLAS. The instance's own threads share each product, so OpenBLAS must use no others.
// Which of its three builds is loaded shows only at run time.
#ifndef NNCC_RUNTIME_CPU_OPENBLAS_H
#define NNCC_RUNTIME_CPU_OPENBLAS_H

#include <nncc/abi.h>

// As openblas_get_parallel numbers them.
typedef enum {
  SERIAL_BUILD,  // usually has no locks, so it takes one visit at a time, on one thread
  PTHREAD_BUILD, // has one count for the process, which is 1 during any visit, and is put back after the last
  OPENMP_BUILD,  // goes by the count of the thread that calls it
} OpenblasBuild;

typedef struct Visit {
  const nncc_abi_openblas *library; // artifacts may have different copies
  OpenblasBuild build;
  int (*get_threads)(void);
  void (*set_threads)(int count);
  int own_threads; // the application's setting
  struct Visit *next;
} Visit;

Visit prepare_visit(const nncc_abi_openblas *library);

// On the caller's thread.
void enter_openblas(Visit *visit);
void leave_openblas(const Visit *visit);

// On each other thread that takes part, once. The visit may have no library.
void prepare_thread_for_openblas(const Visit *visit);

#endif

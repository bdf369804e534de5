// A scope surrounds code that calls OpenBLAS. The instance's own threads share each product, so OpenBLAS must use no
// others. Which of its three builds is loaded shows only at run time.
#ifndef NNCC_RUNTIME_CPU_OPENBLAS_H
#define NNCC_RUNTIME_CPU_OPENBLAS_H

#include <nncc/abi.h>

// As openblas_get_parallel numbers them.
typedef enum {
  SERIAL_BUILD,  // usually has no locks, so it takes one scope at a time, on one thread
  PTHREAD_BUILD, // has one count for the process, which is 1 during any scope, and is put back after the last
  OPENMP_BUILD,  // goes by the count of the thread that calls it
} OpenblasBuild;

typedef struct OpenblasScope {
  const nncc_abi_openblas *library; // artifacts may have different copies
  OpenblasBuild build;
  int (*get_threads)(void);
  void (*set_threads)(int count);
  int own_threads; // the application's setting
  struct OpenblasScope *next;
} OpenblasScope;

OpenblasScope prepare_openblas(const nncc_abi_openblas *library);

// On the caller's thread.
void enter_openblas(OpenblasScope *scope);
void leave_openblas(const OpenblasScope *scope);

// On each other thread that takes part, once. The scope may have no library.
void prepare_thread_for_openblas(const OpenblasScope *scope);

#endif

// What mpirun tells the processes that it starts.
#ifndef NNCC_RUNTIME_COMMON_LAUNCHER_H
#define NNCC_RUNTIME_COMMON_LAUNCHER_H

#include <stdlib.h>

typedef enum { OPEN_MPI, MPICH } MpiKind;

typedef struct {
  MpiKind kind;
  long ranks; // 1 if there is no launcher
} Launcher;

static inline Launcher find_launcher(void) {
  const char *open_mpi = getenv("OMPI_COMM_WORLD_SIZE"), *size = open_mpi ? open_mpi : getenv("PMI_SIZE");
  return (Launcher){open_mpi ? OPEN_MPI : MPICH, size ? strtol(size, NULL, 10) : 1};
}

#endif

// What a launcher, such as mpirun, tells the processes that it starts.
#ifndef NNCC_RUNTIME_COMMON_LAUNCHER_H
#define NNCC_RUNTIME_COMMON_LAUNCHER_H

#include <stdlib.h>

typedef enum { OPEN_MPI, MPICH } MpiKind;

typedef struct {
  MpiKind kind;
  long ranks; // 1 if there is no launcher
} Launcher;

static inline Launcher find_launcher(void) {
  const char *open_mpi = getenv("OMPI_COMM_WORLD_SIZE"), *mpich = getenv("PMI_SIZE");
  if (!open_mpi && !mpich && getenv("PMIX_RANK")) // srun --mpi=pmix, which Open MPI can join
    open_mpi = getenv("SLURM_STEP_NUM_TASKS");
  const char *size = open_mpi ? open_mpi : mpich;
  return (Launcher){open_mpi ? OPEN_MPI : MPICH, size ? strtol(size, NULL, 10) : 1};
}

#endif

// The MPI library, which is found at run time. Open MPI's handles are addresses and MPICH's are ints; both travel in a
// register, so one set of declarations serves the two.
#ifndef NNCC_RUNTIME_RANKS_MPI_H
#define NNCC_RUNTIME_RANKS_MPI_H

#include <nncc/runtime.h>
#include <stdbool.h>

typedef intptr_t Handle; // one that MPI is to write must start at 0, as MPICH writes only half

// NAME, Open MPI's symbol, MPICH's value
#define MPI_HANDLES(HANDLE)                                                                                            \
  HANDLE(COMM_WORLD, "ompi_mpi_comm_world", 0x44000000)                                                                \
  HANDLE(COMM_NULL, "ompi_mpi_comm_null", 0x04000000)                                                                  \
  HANDLE(ERRORS_RETURN, "ompi_mpi_errors_return", 0x54000001)                                                          \
  HANDLE(BYTE, "ompi_mpi_byte", 0x4c00010d)                                                                            \
  HANDLE(FLOAT, "ompi_mpi_float", 0x4c00040a)                                                                          \
  HANDLE(INT32_T, "ompi_mpi_int32_t", 0x4c000439)                                                                      \
  HANDLE(INT64_T, "ompi_mpi_int64_t", 0x4c00083a)                                                                      \
  HANDLE(MAX, "ompi_mpi_op_max", 0x58000001)                                                                           \
  HANDLE(MIN, "ompi_mpi_op_min", 0x58000002)                                                                           \
  HANDLE(SUM, "ompi_mpi_op_sum", 0x58000003)                                                                           \
  HANDLE(BOR, "ompi_mpi_op_bor", 0x58000008)

#define MPI_FUNCTIONS(FUNCTION)                                                                                        \
  FUNCTION(Initialized, (int *flag))                                                                                   \
  FUNCTION(Finalized, (int *flag))                                                                                     \
  FUNCTION(Init_thread, (int *argc, char ***argv, int wanted, int *given))                                             \
  FUNCTION(Finalize, (void))                                                                                           \
  FUNCTION(Get_library_version, (char *text, int *length))                                                             \
  FUNCTION(Error_string, (int error, char *text, int *length))                                                         \
  FUNCTION(Comm_size, (Handle comm, int *size))                                                                        \
  FUNCTION(Comm_rank, (Handle comm, int *rank))                                                                        \
  FUNCTION(Comm_idup, (Handle comm, Handle * copy, Handle * request))                                                  \
  FUNCTION(Comm_set_errhandler, (Handle comm, Handle handler))                                                         \
  FUNCTION(Comm_free, (Handle * comm))                                                                                 \
  FUNCTION(Iallgather, (const void *from, int count, Handle type, void *to, int each, Handle to_type, Handle comm,     \
                        Handle *request))                                                                              \
  FUNCTION(Iallreduce, (const void *from, void *to, int count, Handle type, Handle op, Handle comm, Handle *request))  \
  FUNCTION(Ibcast, (void *data, int count, Handle type, int root, Handle comm, Handle *request))                       \
  FUNCTION(Sendrecv, (const void *from, int count, Handle type, int target, int tag, void *to, int to_count,           \
                      Handle to_type, int source, int to_tag, Handle comm, void *status))                              \
  FUNCTION(Test, (Handle * request, int *is_done, void *status))

typedef struct {
#define AS_HANDLE(name, symbol, value) Handle name;
#define AS_FUNCTION(name, parameters) int(*name) parameters;
  MPI_HANDLES(AS_HANDLE)
  MPI_FUNCTIONS(AS_FUNCTION)
  const void *IN_PLACE;
  void *STATUS_IGNORE;
} Mpi;

extern Mpi mpi;

// Takes the `communicator` of nncc_options. Gives the number of ranks; if that is above 1, `mpi` is filled in.
nncc_status open_communicator(const void *communicator, Handle *comm, int *count);

// While any is in use, or lost, the runtime does not finalize an MPI that it has started.
void count_communicators(int change);

bool is_finalized(void);

#endif

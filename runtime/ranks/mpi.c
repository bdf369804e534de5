#include "mpi.h"

#include "common/launcher.h"
#include "peers.h"
#include "platform/error.h"
#include "platform/loading.h"
#include "platform/threads.h"

#include <string.h>

enum { THREAD_SERIALIZED = 2, MOST_VERSION_BYTES = 8192, LAST_TAG = 32767 };
static const double SETTLING_SECONDS = 0.3; // longer than Linux takes to resend a packet

// The last name is that of the libraries which share MPICH's ABI, and of MPICH outside Debian.
static const struct {
  MpiKind kind;
  const char *name;
} libraries[] = {{OPEN_MPI, "libmpi.so.40"}, {MPICH, "libmpich.so.12"}, {MPICH, "libmpi.so.12"}};

static const char *const kind_names[] = {[OPEN_MPI] = "Open MPI", [MPICH] = "MPICH"};

Mpi mpi;
static MpiKind kind;
static atomic_int communicators;

// A program that names one of Open MPI's objects has a copy of it, which takes the place of the library's.
static void *find(void *library, const char *name, const char **missing) {
  void *symbol = find_symbol(NULL, name);
  symbol = symbol ? symbol : find_symbol(library, name);
  *missing = symbol ? *missing : name;
  return symbol;
}

static nncc_status bind_library(void *library, const char *library_name) {
  Mpi found;
  const char *missing = NULL;
#define FIND_HANDLE(name, symbol, value) found.name = kind == MPICH ? (value) : (Handle)find(library, symbol, &missing);
#define FIND_FUNCTION(name, parameters) *(void **)&found.name = find(library, "MPI_" #name, &missing);
  MPI_HANDLES(FIND_HANDLE)
  MPI_FUNCTIONS(FIND_FUNCTION)
  if (missing)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "%s has no %s", library_name, missing);
  found.IN_PLACE = kind == MPICH ? (void *)-1 : (void *)1; // NOLINT(performance-no-int-to-ptr): as in mpi.h
  found.STATUS_IGNORE = kind == MPICH ? (void *)1 : NULL;
  mpi = found;
  return NNCC_OK;
}

// The application's own, if it has one; or else the launcher's.
static nncc_status open_mpi(bool may_load, MpiKind wanted) {
  const char *reason = NULL, *first_name = NULL;
  for (int loads = 0; loads <= may_load; loads++)
    for (size_t l = 0; l < sizeof libraries / sizeof *libraries; l++) {
      const char *name = libraries[l].name;
      if (loads && libraries[l].kind != wanted)
        continue;
      first_name = loads && !first_name ? name : first_name;
      void *library = loads ? load_system_library(name, &reason) : find_loaded_library(name);
      kind = libraries[l].kind;
      if (library)
        return bind_library(library, name);
    }
  if (!may_load)
    return FAIL(NNCC_ERROR_UNSUPPORTED,
                "there is a communicator, but the process has loaded neither Open MPI nor MPICH as a shared library");
  return FAIL(NNCC_ERROR_UNSUPPORTED,
              "the launcher is %s's, but its %s cannot be loaded; install it, or name its folder in LD_LIBRARY_PATH",
              kind_names[wanted], first_name);
}

bool is_finalized(void) {
  int flag = 0;
  mpi.Finalized(&flag);
  return flag;
}

static bool is_mpich_over_ucx(void) {
  char version[MOST_VERSION_BYTES] = "";
  mpi.Get_library_version(version, &(int){0});
  return strstr(version, "ch4:ucx");
}

// Over UCX's TCP, a finalizing rank of MPICH 4.0 asks each that it has sent to for a receipt, and once it has them all
// answers no more. So every rank must need every other's receipt, and none may answer before it has asked.
static void prevent_final_deadlock(void) {
  int rank = 0, count = 0;
  mpi.Comm_rank(mpi.COMM_WORLD, &rank);
  mpi.Comm_size(mpi.COMM_WORLD, &count);
  for (int distance = 1; distance < count; distance++)
    mpi.Sendrecv(NULL, 0, mpi.BYTE, (rank + distance) % count, LAST_TAG, NULL, 0, mpi.BYTE,
                 (rank + count - distance) % count, LAST_TAG, mpi.COMM_WORLD, mpi.STATUS_IGNORE);
  sleep_for(SETTLING_SECONDS); // the launcher's Ctrl-C may reach a rank this late
}

// Finalizing waits for all the ranks, with no time limit.
static void finalize(void) {
  if (communicators > 0 || is_finalized())
    return;
  if (is_mpich_over_ucx())
    prevent_final_deadlock();
  mpi.Finalize();
}

static nncc_status start_mpi(bool is_launched, Launcher launcher) {
  if (!mpi.Test)
    TRY(open_mpi(is_launched, launcher.kind));
  int is_started = 0, level = 0;
  mpi.Initialized(&is_started);
  if (is_finalized() || (!is_started && !is_launched))
    return FAIL(NNCC_ERROR_ARGUMENT, "a communicator can be used only between MPI_Init and MPI_Finalize");
  if (is_started)
    return NNCC_OK;
  if (mpi.Init_thread(NULL, NULL, THREAD_SERIALIZED, &level) != 0)
    return FAIL(NNCC_ERROR_RANKS, "%s failed to start", kind_names[kind]);
  atexit(finalize);
  return NNCC_OK;
}

nncc_status open_communicator(const void *communicator, Handle *comm, int *count) {
  static Mutex mutex = MUTEX_INIT;
  Launcher launcher = find_launcher();
  bool is_launched = communicator == NNCC_LAUNCHED;
  *count = 1;
  if (is_launched && launcher.ranks <= 1)
    return NNCC_OK;
  lock_mutex(&mutex);
  nncc_status status = start_mpi(is_launched, launcher);
  unlock_mutex(&mutex);
  TRY(status);
  mpi.Comm_size(mpi.COMM_WORLD, count);
  if (*count == 1 && launcher.ranks > 1)
    return FAIL(NNCC_ERROR_RANKS,
                "the launcher of %s started %ld ranks, but this process uses %s, which sees only one; use that MPI's "
                "own mpirun",
                kind_names[launcher.kind], launcher.ranks, kind_names[kind]);
  *comm = is_launched ? mpi.COMM_WORLD : 0;
  if (!is_launched)
    memcpy(comm, communicator, kind == MPICH ? sizeof(int) : sizeof(Handle));
  if (*comm == mpi.COMM_NULL || mpi.Comm_size(*comm, count) != 0)
    return FAIL(NNCC_ERROR_ARGUMENT, "communicator must be the address of an MPI_Comm that this process is in");
  return NNCC_OK;
}

void count_communicators(int change) { communicators += change; }

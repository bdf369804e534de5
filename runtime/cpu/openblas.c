#include "openblas.h"

#include "platform/loading.h"
#include "platform/threads.h"

#include <stddef.h>

// OpenMP's count is set directly where it can be: openblas_set_num_threads also frees buffers that other threads may be
// using, and openblas_get_num_threads does not tell this thread's count.
static void prefer_openmp(OpenblasScope *scope) {
  int (*get)(void) = scope->library->get_openmp_threads;
  void (*set)(int) = scope->library->set_openmp_threads;
  if (!get || !set) { // an executable's linker settles weak symbols, and may have seen another build
    get = (int (*)(void))find_symbol(NULL, "omp_get_max_threads");
    set = (void (*)(int))find_symbol(NULL, "omp_set_num_threads");
  }
  if (get && set) {
    scope->get_threads = get;
    scope->set_threads = set;
  }
}

OpenblasScope prepare_openblas(const nncc_abi_openblas *library) {
  OpenblasScope scope = {.library = library,
                         .build = (OpenblasBuild)library->get_parallel(),
                         .get_threads = library->get_threads,
                         .set_threads = library->set_threads};
  if (scope.build == OPENMP_BUILD)
    prefer_openmp(&scope);
  return scope;
}

void prepare_thread_for_openblas(const OpenblasScope *scope) {
  if (scope->build == OPENMP_BUILD)
    scope->set_threads(1);
}

static void take_count(OpenblasScope *scope) {
  scope->own_threads = scope->get_threads();
  scope->set_threads(1);
}

static void restore_count(const OpenblasScope *scope) { scope->set_threads(scope->own_threads); }

static Mutex list_lock = MUTEX_INIT;
static OpenblasScope *scopes; // in progress, to libraries with one count for the process

static const OpenblasScope *find_scope(const OpenblasScope *like) {
  const OpenblasScope *scope = scopes;
  while (scope && scope->set_threads != like->set_threads)
    scope = scope->next;
  return scope;
}

static void join_scopes(OpenblasScope *scope) {
  lock_mutex(&list_lock);
  const OpenblasScope *earlier = find_scope(scope);
  if (earlier)
    scope->own_threads = earlier->own_threads;
  else
    take_count(scope);
  scope->next = scopes;
  scopes = scope;
  unlock_mutex(&list_lock);
}

static void leave_scopes(const OpenblasScope *scope) {
  lock_mutex(&list_lock);
  OpenblasScope **link = &scopes;
  while (*link != scope)
    link = &(*link)->next;
  *link = scope->next;
  if (!find_scope(scope))
    restore_count(scope);
  unlock_mutex(&list_lock);
}

static Mutex serial_lock = MUTEX_INIT;

void enter_openblas(OpenblasScope *scope) {
  switch (scope->build) {
  case SERIAL_BUILD: lock_mutex(&serial_lock); break;
  case PTHREAD_BUILD: join_scopes(scope); break;
  case OPENMP_BUILD: take_count(scope); break;
  }
}

void leave_openblas(const OpenblasScope *scope) {
  switch (scope->build) {
  case SERIAL_BUILD: unlock_mutex(&serial_lock); break;
  case PTHREAD_BUILD: leave_scopes(scope); break;
  case OPENMP_BUILD: restore_count(scope); break;
  }
}

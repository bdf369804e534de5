#include "openblas.h"

#include <dlfcn.h>
#include <pthread.h>

// OpenMP's count is set directly where it can be: openblas_set_num_threads also frees buffers that other threads may be
// using, and openblas_get_num_threads does not tell this thread's count.
static void prefer_openmp(Visit *visit) {
  int (*get)(void) = visit->library->get_openmp_threads;
  void (*set)(int) = visit->library->set_openmp_threads;
  if (!get || !set) { // an executable's linker settles weak symbols, and may have seen another build
    get = (int (*)(void))dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    set = (void (*)(int))dlsym(RTLD_DEFAULT, "omp_set_num_threads");
  }
  if (get && set) {
    visit->get_threads = get;
    visit->set_threads = set;
  }
}

Visit prepare_visit(const nncc_abi_openblas *library) {
  Visit visit = {.library = library,
                 .build = (OpenblasBuild)library->get_parallel(),
                 .get_threads = library->get_threads,
                 .set_threads = library->set_threads};
  if (visit.build == OPENMP_BUILD)
    prefer_openmp(&visit);
  return visit;
}

void prepare_thread_for_openblas(const Visit *visit) {
  if (visit->build == OPENMP_BUILD)
    visit->set_threads(1);
}

static void take_count(Visit *visit) {
  visit->own_threads = visit->get_threads();
  visit->set_threads(1);
}

static void restore_count(const Visit *visit) { visit->set_threads(visit->own_threads); }

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static Visit *visits; // in progress, to libraries with one count for the process

static const Visit *find_visit(const Visit *like) {
  const Visit *visit = visits;
  while (visit && visit->set_threads != like->set_threads)
    visit = visit->next;
  return visit;
}

static void join_visits(Visit *visit) {
  pthread_mutex_lock(&list_lock);
  const Visit *earlier = find_visit(visit);
  if (earlier)
    visit->own_threads = earlier->own_threads;
  else
    take_count(visit);
  visit->next = visits;
  visits = visit;
  pthread_mutex_unlock(&list_lock);
}

static void leave_visits(const Visit *visit) {
  pthread_mutex_lock(&list_lock);
  Visit **link = &visits;
  while (*link != visit)
    link = &(*link)->next;
  *link = visit->next;
  if (!find_visit(visit))
    restore_count(visit);
  pthread_mutex_unlock(&list_lock);
}

static pthread_mutex_t serial_lock = PTHREAD_MUTEX_INITIALIZER;

void enter_openblas(Visit *visit) {
  switch (visit->build) {
  case SERIAL_BUILD: pthread_mutex_lock(&serial_lock); break;
  case PTHREAD_BUILD: join_visits(visit); break;
  case OPENMP_BUILD: take_count(visit); break;
  }
}

void leave_openblas(const Visit *visit) {
  switch (visit->build) {
  case SERIAL_BUILD: pthread_mutex_unlock(&serial_lock); break;
  case PTHREAD_BUILD: leave_visits(visit); break;
  case OPENMP_BUILD: restore_count(visit); break;
  }
}

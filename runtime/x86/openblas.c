#include "openblas.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Visit *visits; // in progress

static const Visit *find_visit(const nncc_abi_openblas *library) {
  const Visit *visit = visits;
  while (visit && visit->library->set_threads != library->set_threads)
    visit = visit->next;
  return visit;
}

void enter_openblas(Visit *visit) {
  pthread_mutex_lock(&lock);
  const Visit *earlier = find_visit(visit->library);
  visit->own_threads = earlier ? earlier->own_threads : visit->library->get_threads();
  if (!earlier && visit->own_threads != 1)
    visit->library->set_threads(1);
  visit->next = visits;
  visits = visit;
  pthread_mutex_unlock(&lock);
}

void leave_openblas(const Visit *visit) {
  pthread_mutex_lock(&lock);
  Visit **link = &visits;
  while (*link != visit)
    link = &(*link)->next;
  *link = visit->next;
  if (!find_visit(visit->library) && visit->own_threads != 1)
    visit->library->set_threads(visit->own_threads);
  pthread_mutex_unlock(&lock);
}

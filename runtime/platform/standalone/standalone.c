// What WASI and a microcontroller have in common: one thread, no libraries to load, and a processor that is known when
// the program is linked.
#include "platform/error.h"
#include "platform/loading.h"
#include "platform/memory.h"
#include "platform/processor.h"
#include "platform/threads.h"

char *message_buffer(void) {
  static char message[MAX_MESSAGE_BYTES];
  return message;
}

void prefer_huge_pages(void *memory, size_t bytes) { (void)memory, (void)bytes; }

const char *feature_name(int feature) { return (void)feature, NULL; }
FeatureSet present_features(void) { return 0; }

// Threads

int usable_cores(void) { return 1; }
long current_process(void) { return 1; }
void join_thread(Thread thread) { (void)thread; }
void lock_mutex(Mutex *mutex) { (void)mutex; }
void unlock_mutex(Mutex *mutex) { (void)mutex; }
void wait_on_word(atomic_int *word, int value) { (void)word, (void)value; }
void wake_one_waiter(atomic_int *word) { (void)word; }

const char *start_thread(Thread *thread, void *(*function)(void *), void *argument) {
  return (void)thread, (void)function, (void)argument, SYSTEM_NAME " has no threads";
}

// Libraries

nncc_status load_artifact(const char *path, void **library, const nncc_program **program) {
  (void)library, (void)program;
  return FAIL(NNCC_ERROR_UNSUPPORTED,
              "cannot open %s: " SYSTEM_NAME " loads no libraries; link the artifact, and call nncc_create", path);
}

void unload_artifact(void *library) { (void)library; }
void *find_symbol(void *library, const char *name) { return (void)library, (void)name, NULL; }

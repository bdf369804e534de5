// The exported driver API: each call takes the lock, is held to its rules, and may have a failure injected.
#include "sim/driver.h"
#include "sim/streams.h"

#include <pthread.h>

// Unless its rules say otherwise, a call needs cuInit and a current context in which no kernel has faulted.
typedef enum {
  NO_CONTEXT = 1 << 0,
  NO_INIT = 1 << 1,
  UNCOUNTED = 1 << 2, // and never made to fail
  CREATES = 1 << 3,   // fails for lack of memory
  COMPLETES = 1 << 4, // does its work even if it is to fail, or else nothing could clean up after a failure
  UNSAFE = 1 << 5,    // forbidden during a capture
  BEFORE_INIT = NO_INIT | NO_CONTEXT,
} Rules;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
  const char *name;
  CUresult failure; // injected, or left by a kernel
  int64_t earlier_violations;
} call;

static const char *last_struck = "";

void lock_driver(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_environment);
  pthread_mutex_lock(&lock);
}

void unlock_driver(void) { pthread_mutex_unlock(&lock); }
const char *call_name(void) { return call.name; }
const char *nncc_sim_failed_call(void) { return last_struck; }
bool call_will_fail(void) { return call.failure != CUDA_SUCCESS; }

static CUresult check_context(void) {
  const Context *context = current_context();
  if (!context)
    return violation(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  if (context->retains == 0)
    return violation(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been released");
  if (context->fault)
    call.failure = context->fault;
  return CUDA_SUCCESS;
}

static CUresult enter(const char *name, unsigned rules) {
  lock_driver();
  call.name = name;
  call.failure = CUDA_SUCCESS;
  call.earlier_violations = violation_count();
  if (settings.stub)
    return CUDA_ERROR_STUB_LIBRARY;
  if (!(rules & UNCOUNTED)) {
    counts.calls++;
    if (strikes(&settings.fail_call)) {
      call.failure = rules & CREATES ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
      last_struck = name;
    }
  }
  if (!(rules & NO_INIT))
    TRY(check_initialised());
  if (!(rules & NO_CONTEXT))
    TRY(check_context());
  if (rules & UNSAFE)
    TRY(check_no_capture_forbids());
  return rules & COMPLETES ? CUDA_SUCCESS : call.failure;
}

static CUresult leave(CUresult result) {
  if (call.failure || violation_count() > call.earlier_violations)
    spoil_own_captures();
  if (call.failure)
    result = call.failure;
  unlock_driver();
  return result;
}

#define CALL(name, implementation, rules, parameters, arguments)                                                       \
  CUresult name parameters {                                                                                           \
    CUresult refusal = enter(#name, rules);                                                                            \
    return leave(refusal ? refusal : implementation arguments);                                                        \
  }
#include "api.def"

CUresult nncc_sim_queue_work(CUstream handle, nncc_sim_work *work, const void *data, size_t bytes) {
  CUresult refusal = enter("a library's launch", 0);
  return leave(refusal ? refusal : queue_library_work(handle, work, data, bytes));
}

void nncc_sim_report_violation(const char *function, const char *text) {
  lock_driver();
  call.name = function;
  violation(CUDA_ERROR_INVALID_VALUE, "%s", text);
  unlock_driver();
}

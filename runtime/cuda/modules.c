// Modules are counted by reference. Each has a lock of its own, as assembling one may take many seconds, for which only
// the instances of that program should wait.
#include "modules.h"

#include "gpu.h"
#include "platform/memory.h"
#include "platform/threads.h"

enum { LOG_BYTES = 2048 };
enum { PARALLEL_DRIVER = 13000 }; // from this one on, the assembler can use every core

typedef struct SharedModule {
  struct SharedModule *next;
  const char *assembly; // its users keep their artifact open, so the address stands for the text
  CUcontext context;
  int64_t users;
  Mutex loading;
  _Atomic(CUmodule) module; // NULL until a user has loaded it
} SharedModule;

static Mutex list_lock = MUTEX_INIT;
static SharedModule *modules;

// NULL if memory runs out.
static SharedModule *add_user(const char *assembly, CUcontext context) {
  lock_mutex(&list_lock);
  SharedModule *shared = modules;
  while (shared && (shared->assembly != assembly || shared->context != context))
    shared = shared->next;
  if (!shared) {
    shared = allocate_memory(1, sizeof *shared);
    if (shared) {
      *shared = (SharedModule){.next = modules, .assembly = assembly, .context = context, .loading = MUTEX_INIT};
      modules = shared;
    }
  }
  if (shared)
    shared->users++;
  unlock_mutex(&list_lock);
  return shared;
}

static void remove_user(SharedModule *shared) {
  lock_mutex(&list_lock);
  bool is_last = --shared->users == 0;
  SharedModule **link = &modules;
  while (*link != shared)
    link = &(*link)->next;
  if (is_last)
    *link = shared->next;
  unlock_mutex(&list_lock);
  if (!is_last)
    return;
  if (shared->module)
    driver.cuModuleUnload(shared->module);
  free_memory(shared);
}

static nncc_status assemble(const nncc_model *model, SharedModule *shared) {
  char log[LOG_BYTES + 1] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_SPLIT_COMPILE};
  void *values[] = {log, (void *)LOG_BYTES, NULL}; // NOLINT(performance-no-int-to-ptr): the driver takes numbers so
  unsigned count = gpu_of(model)->code.driver_version >= PARALLEL_DRIVER ? 3 : 2;
  CUmodule module = NULL;
  nncc_status status = CUDA(cuModuleLoadDataEx, &module, shared->assembly, count, options, values);
  if (status == NNCC_OK)
    shared->module = module;
  else
    extend_error(", loading %s for %s%s%s", model->info.name, model->variant->cpu, *log ? ":\n" : "", log);
  return status;
}

nncc_status share_module(const nncc_model *model, CUmodule *module) {
  SharedModule *shared = add_user(model->variant->device->assembly, gpu_of(model)->context);
  if (!shared)
    return out_of_memory(model->program, model->variant);
  lock_mutex(&shared->loading);
  nncc_status status = shared->module ? NNCC_OK : assemble(model, shared);
  unlock_mutex(&shared->loading);
  if (status == NNCC_OK)
    *module = shared->module;
  else
    remove_user(shared);
  return status;
}

void release_module(CUmodule module) {
  lock_mutex(&list_lock);
  SharedModule *shared = modules;
  while (shared->module != module)
    shared = shared->next;
  unlock_mutex(&list_lock);
  remove_user(shared);
}

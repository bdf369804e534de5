#include "platform/loading.h"

#include <dlfcn.h>

void *load_system_library(const char *name, const char **reason) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  *reason = library ? NULL : dlerror();
  return library;
}

void *find_symbol(void *library, const char *name) { return dlsym(library ? library : RTLD_DEFAULT, name); }

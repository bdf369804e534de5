// Looks at a DLL's exports before it is loaded, which would run the entry point of any library.
#include "platform/loading.h"

#include "common/arithmetic.h"
#include "platform/error.h"
#include "platform/files.h"
#include "platform/threads.h"
#include "win32.h"

#include <nncc/abi.h>

static nncc_status check_start(const char *path) {
  FileHandle file = NO_FILE;
  FileStamp stamp = {0};
  char start[PLATFORM_MARK_BYTES];
  nncc_status status = open_input_file(path, &file, &stamp);
  size_t bytes = MIN(stamp.bytes, sizeof start);
  if (status == NNCC_OK)
    status = read_input_file(file, path, 0, start, bytes);
  close_input_file(file);
  return status == NNCC_OK ? check_platform(path, start, bytes) : status;
}

static nncc_status check_exports(const char *path, const WidePath absolute) {
  HMODULE inert = LoadLibraryExW(absolute, NULL, DONT_RESOLVE_DLL_REFERENCES);
  if (!inert)
    return FAIL(NNCC_ERROR_FORMAT, "%s is not a whole DLL; an artifact to open is the .dll that nncc writes", path);
  bool has_entry = GetProcAddress(inert, NNCC_ABI_ENTRY) != NULL;
  FreeLibrary(inert);
  if (!has_entry)
    return FAIL(NNCC_ERROR_FORMAT, "%s is not an nncc artifact: it does not define " NNCC_ABI_ENTRY, path);
  return NNCC_OK;
}

static nncc_status load(const char *path, const WidePath absolute, void **library) {
  TRY(check_exports(path, absolute));
  *library = LoadLibraryExW(absolute, NULL, 0);
  return *library ? NNCC_OK : FAIL(NNCC_ERROR_FILE, "cannot load %s: %s", path, last_reason().text);
}

nncc_status load_artifact(const char *path, void **library, const nncc_program **program) {
  static Mutex lock = MUTEX_INIT; // or one thread could be given the library that another is only looking at
  TRY(check_start(path));
  WidePath given, absolute; // the loader would search for a bare name
  if (!widen(path, given) || GetFullPathNameW(given, MAX_PATH_BYTES, absolute, NULL) - 1 >= MAX_PATH_BYTES - 1)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: its whole path is too long", path);
  lock_mutex(&lock);
  nncc_status status = load(path, absolute, library);
  unlock_mutex(&lock);
  TRY(status);
  *program = *(const nncc_program *const *)find_symbol(*library, NNCC_ABI_ENTRY);
  return NNCC_OK;
}

void unload_artifact(void *library) { FreeLibrary(library); }

void *find_symbol(void *library, const char *name) { return (void *)GetProcAddress(library, name); }

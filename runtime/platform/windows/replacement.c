// The new file is marked for deletion until it is complete, so that a kill leaves nothing behind.
#include "platform/replacement.h"

#include "common/arithmetic.h"
#include "platform/files.h"
#include "win32.h"

#include <aclapi.h>
#include <stdio.h>
#include <string.h>

static bool refuse(Replacement *replacement, const char *reason) {
  snprintf(replacement->problem, sizeof replacement->problem, "cannot write %s: %s", replacement->path, reason);
  return false;
}

static bool fail(Replacement *replacement) { return refuse(replacement, last_reason().text); }

static bool set_target(Replacement *replacement, const WidePath path, DWORD length) {
  if (length >= MAX_PATH_BYTES)
    SetLastError(ERROR_FILENAME_EXCED_RANGE);
  if (length == 0 || length >= MAX_PATH_BYTES || !narrow(path, replacement->target, sizeof replacement->target))
    return fail(replacement);
  replacement->name = strrchr(replacement->target, '\\') + 1;
  return true;
}

// Gives the earlier file's permissions too, if there is one, for LocalFree.
static bool find_target(Replacement *replacement, PSECURITY_DESCRIPTOR *permissions) {
  WidePath given, full;
  HANDLE earlier = open_existing(replacement->path, READ_CONTROL | FILE_READ_ATTRIBUTES);
  if (earlier == INVALID_HANDLE_VALUE && GetLastError() != ERROR_FILE_NOT_FOUND)
    return fail(replacement);
  if (earlier == INVALID_HANDLE_VALUE)
    return set_target(replacement, full,
                      widen(replacement->path, given) ? GetFullPathNameW(given, MAX_PATH_BYTES, full, NULL) : 0);
  bool is_found = GetFileType(earlier) == FILE_TYPE_DISK && is_regular_file(replacement->path)
                      ? set_target(replacement, full, GetFinalPathNameByHandleW(earlier, full, MAX_PATH_BYTES, 0))
                      : refuse(replacement, "it is not a regular file");
  GetSecurityInfo(earlier, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, NULL, NULL, permissions);
  CloseHandle(earlier);
  return is_found;
}

static bool widen_temporary(const Replacement *replacement, WidePath wide) {
  char path[sizeof replacement->target + sizeof replacement->temporary];
  snprintf(path, sizeof path, "%.*s%s", (int)(replacement->name - replacement->target), replacement->target,
           replacement->temporary);
  return widen(path, wide);
}

static bool mark_for_deletion(const Replacement *replacement, bool is_marked) {
  FILE_DISPOSITION_INFO disposition = {is_marked};
  return SetFileInformationByHandle(replacement->file, FileDispositionInfo, &disposition, sizeof disposition);
}

// A name that is marked for deletion denies access, as a folder may, so names are made unique and not tried in turn.
static bool create_file(Replacement *replacement, PSECURITY_DESCRIPTOR permissions) {
  LARGE_INTEGER now;
  QueryPerformanceCounter(&now);
  snprintf(replacement->temporary, sizeof replacement->temporary, ".nncc-%lu-%llx.tmp", GetCurrentThreadId(),
           (unsigned long long)now.QuadPart);
  SECURITY_ATTRIBUTES security = {sizeof security, permissions, FALSE};
  WidePath path;
  if (widen_temporary(replacement, path))
    replacement->file =
        CreateFileW(path, GENERIC_WRITE | DELETE, 0, &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
  if (replacement->file == NO_FILE)
    replacement->temporary[0] = '\0';
  return (replacement->file != NO_FILE && mark_for_deletion(replacement, true)) || fail(replacement);
}

bool begin_replacement(Replacement *replacement, const char *path) {
  *replacement = (Replacement){.path = path, .folder = NO_FILE, .file = NO_FILE};
  PSECURITY_DESCRIPTOR permissions = NULL;
  bool has_begun = find_target(replacement, &permissions) && create_file(replacement, permissions);
  LocalFree(permissions);
  return has_begun;
}

bool rewind_replacement(Replacement *replacement) {
  return SetFilePointerEx(replacement->file, (LARGE_INTEGER){0}, NULL, FILE_BEGIN) || fail(replacement);
}

bool append_to_replacement(Replacement *replacement, const void *data, size_t bytes) {
  DWORD written = 0;
  for (size_t done = 0; done < bytes; done += written)
    if (!WriteFile(replacement->file, (const char *)data + done, (DWORD)MIN(bytes - done, MAXLONG), &written, NULL))
      return fail(replacement);
  return true;
}

// A file cannot be replaced while it is open, as it is for a moment whenever a virus scanner or an indexer reads it.
static bool move_when_free(const WidePath from, const WidePath to) {
  enum { ATTEMPTS = 40, PAUSE_MILLISECONDS = 50 };
  for (int attempt = 1; !MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH); attempt++) {
    if (attempt == ATTEMPTS || (GetLastError() != ERROR_ACCESS_DENIED && GetLastError() != ERROR_SHARING_VIOLATION))
      return false;
    Sleep(PAUSE_MILLISECONDS);
  }
  return true;
}

bool commit_replacement(Replacement *replacement) {
  if (!FlushFileBuffers(replacement->file) || !mark_for_deletion(replacement, false))
    return fail(replacement);
  CloseHandle(replacement->file);
  replacement->file = NO_FILE;
  WidePath from, to;
  if (!widen_temporary(replacement, from) || !widen(replacement->target, to) || !move_when_free(from, to))
    return fail(replacement);
  replacement->temporary[0] = '\0';
  return true;
}

void end_replacement(const Replacement *replacement) {
  if (replacement->file != NO_FILE)
    CloseHandle(replacement->file);
  WidePath path;
  if (replacement->temporary[0] && widen_temporary(replacement, path))
    DeleteFileW(path);
}

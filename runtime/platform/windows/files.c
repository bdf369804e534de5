#include "platform/files.h"

#include "common/arithmetic.h"
#include "platform/error.h"
#include "win32.h"

#include <stdio.h>

static bool find_stamp(FileHandle file, FileStamp *stamp) {
  enum { TICK_NANOSECONDS = 100 };
  BY_HANDLE_FILE_INFORMATION info;
  if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &info) ||
      (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
    return false;
  uint64_t ticks = (uint64_t)info.ftLastWriteTime.dwHighDateTime << 32 | info.ftLastWriteTime.dwLowDateTime;
  *stamp = (FileStamp){(uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow, ticks * TICK_NANOSECONDS};
  return true;
}

bool has_stamp(FileHandle file, FileStamp stamp) {
  FileStamp now;
  return find_stamp(file, &now) && now.bytes == stamp.bytes && now.modified == stamp.modified;
}

nncc_status open_input_file(const char *path, FileHandle *file, FileStamp *stamp) {
  *file = open_existing(path, GENERIC_READ);
  if (*file == NO_FILE)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: %s", path, last_reason().text);
  return find_stamp(*file, stamp) ? NNCC_OK : FAIL(NNCC_ERROR_FILE, "%s is not a regular file", path);
}

void close_input_file(FileHandle file) {
  if (file != NO_FILE)
    CloseHandle(file);
}

nncc_status read_input_file(FileHandle file, const char *path, uint64_t offset, void *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    OVERLAPPED place = {.Offset = (DWORD)(offset + done), .OffsetHigh = (DWORD)((offset + done) >> 32)};
    DWORD count = 0;
    if (!ReadFile(file, (char *)data + done, (DWORD)MIN(bytes - done, MAXLONG), &count, &place) &&
        GetLastError() != ERROR_HANDLE_EOF)
      return FAIL(NNCC_ERROR_FILE, "cannot read %s: %s", path, last_reason().text);
    if (count == 0)
      return FAIL(NNCC_ERROR_FORMAT, "%s: truncated while it was being read", path);
    done += count;
  }
  return NNCC_OK;
}

static DWORD attributes_of(const char *path) {
  WidePath wide;
  return widen(path, wide) ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
}

bool is_regular_file(const char *path) { return !(attributes_of(path) & FILE_ATTRIBUTE_DIRECTORY); }

bool is_folder(const char *path) {
  DWORD attributes = attributes_of(path);
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

nncc_status list_folder(const char *path, nncc_status (*visit)(const char *name, void *context), void *context) {
  char text[MAX_PATH_BYTES];
  WidePath pattern;
  WIN32_FIND_DATAW entry;
  snprintf(text, sizeof text, "%s/*", path);
  HANDLE search = widen(text, pattern) ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
  if (search == INVALID_HANDLE_VALUE)
    return FAIL(NNCC_ERROR_FILE, "cannot open %s: %s", path, last_reason().text);
  nncc_status status = NNCC_OK;
  do
    status = narrow(entry.cFileName, text, sizeof text) ? visit(text, context) : NNCC_OK;
  while (status == NNCC_OK && FindNextFileW(search, &entry));
  FindClose(search);
  return status;
}

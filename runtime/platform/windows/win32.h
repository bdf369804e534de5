// What the files of this folder share. Our text is UTF-8, and that of Windows UTF-16.
#ifndef NNCC_RUNTIME_PLATFORM_WINDOWS_WIN32_H
#define NNCC_RUNTIME_PLATFORM_WINDOWS_WIN32_H

#include "system.h"

#include <stdbool.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

typedef WCHAR WidePath[MAX_PATH_BYTES];

// On failure these set the last error.
static inline bool widen(const char *text, WidePath wide) {
  return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, MAX_PATH_BYTES) > 0;
}

static inline bool narrow(const WCHAR *wide, char *text, int bytes) {
  return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, bytes, NULL, NULL) > 0;
}

typedef struct {
  char text[512];
} Reason;

// The last error, in words.
Reason last_reason(void);

// Others may go on reading, writing and renaming the file, as on Linux.
HANDLE open_existing(const char *path, DWORD access);

#endif

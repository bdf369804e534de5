#include "win32.h"

#include <stdio.h>

Reason last_reason(void) {
  DWORD error = GetLastError(), flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS;
  WCHAR wide[160];
  DWORD length = FormatMessageW(flags, NULL, error, 0, wide, ARRAYSIZE(wide), NULL);
  while (length > 0 && wcschr(L". \r\n", wide[length - 1]))
    wide[--length] = 0;
  Reason reason;
  if (length == 0 || !narrow(wide, reason.text, sizeof reason.text))
    snprintf(reason.text, sizeof reason.text, "error %lu", error);
  return reason;
}

// Only with backup semantics can a folder be opened.
HANDLE open_existing(const char *path, DWORD access) {
  WidePath wide;
  return widen(path, wide) ? CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                                         OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL)
                           : INVALID_HANDLE_VALUE;
}

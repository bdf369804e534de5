// Files that people often have in place of their data.
#include "formats.h"

bool refuse_other_formats(const Stream *stream) {
  static const struct {
    const char *magic, *advice;
  } others[] = {
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
      {"PAR1\x15", "a Parquet file; save the data as .npy or CSV"},
      {"\x89HDF", "an HDF5 file; save the data as .npy"},
      {"BZh91AY", "compressed with bzip2; unpack it first"},
      {"\xfd"
       "7zXZ",
       "compressed with xz; unpack it first"},
      {"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it first"},
      {"\x1f\x8b", "compressed twice; unpack it first"},
      {"version https://git-lfs", "a Git LFS pointer; fetch the file that it stands for"},
      {"<!DOCTYPE", "a web page; download the file again"},
      {"<html", "a web page; download the file again"},
  };
  for (size_t k = 0; k < sizeof others / sizeof *others; k++)
    if (starts_with_mark(stream, others[k].magic))
      return FAIL(stream->error, "%s is %s", stream->path, others[k].advice);
  return stream->head_bytes > 0 || FAIL(stream->error, "%s is empty", stream->path);
}

// The bytes of a file, a pipe or a member of an archive, read once from start to end, and unpacked if need be.
#ifndef NNCC_RUNTIME_CLI_DATA_STREAM_H
#define NNCC_RUNTIME_CLI_DATA_STREAM_H

#include "message.h"

#include <stdio.h>

enum { STREAM_HEAD_BYTES = 512 };

typedef struct Stream Stream;

// Gives fewer bytes than were asked for only at the end.
typedef bool Pull(Stream *stream, void *data, size_t bytes, size_t *got);

struct Stream {
  const char *path;
  DataMessage *error;
  Pull *pull;
  void *source; // what `pull` needs beside the file
  FILE *file;
  bool is_regular;
  int64_t size;     // -1 if only reading to the end would tell
  int64_t position; // the bytes taken so far
  // The start of the content, by which to tell its format. Reading begins with these bytes too.
  unsigned char head[STREAM_HEAD_BYTES];
  size_t head_bytes;
};

// Either way, close_stream must follow.
bool open_stream(Stream *stream, const char *path, DataMessage *error);
void close_stream(Stream *stream);

// From here on, the content is what `pull` gives.
bool redirect_stream(Stream *stream, Pull *pull, void *source);

bool starts_with_mark(const Stream *stream, const char *mark);

// The format has no mark: its first bytes are a length, which may spell any other format's. So ask this first.
bool is_safetensors(const Stream *stream);

// Gives fewer bytes than were asked for only at the end.
bool read_some(Stream *stream, void *data, size_t bytes, size_t *got);

// `part` names what the bytes are, for the message if the file ends among them.
bool read_exactly(Stream *stream, void *data, size_t bytes, const char *part);
bool skip_to(Stream *stream, int64_t position);

// Reads one more byte at most, however much there is. It is here that the checksum of packed data is verified.
bool expect_end(Stream *stream);

#endif

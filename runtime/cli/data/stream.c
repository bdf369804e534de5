#include "stream.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define GZIP_MARK "\x1f\x8b"
enum { BLOCK_BYTES = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

// zlib's gzread would decide by two bytes alone whether to unpack.
typedef struct {
  z_stream state;
  bool is_between_members;
  unsigned char packed[BLOCK_BYTES];
} Inflater;

static bool pull_plain(Stream *stream, void *data, size_t bytes, size_t *got) {
  *got = fread(data, 1, bytes, stream->file);
  return !ferror(stream->file) || FAIL(stream->error, "cannot read %s: %s", stream->path, strerror(errno));
}

static bool feed_inflater(Stream *stream, Inflater *inflater) {
  size_t got;
  bool is_read = pull_plain(stream, inflater->packed, BLOCK_BYTES, &got);
  inflater->state.next_in = inflater->packed;
  inflater->state.avail_in = (uInt)got;
  return is_read;
}

static bool pull_gzip(Stream *stream, void *data, size_t bytes, size_t *got) {
  Inflater *inflater = stream->source;
  z_stream *state = &inflater->state;
  for (*got = 0; *got < bytes; *got = (size_t)(state->next_out - (Bytef *)data)) {
    if (state->avail_in == 0 && !feed_inflater(stream, inflater))
      return false;
    if (inflater->is_between_members && (state->avail_in == 0 || *state->next_in == 0)) // zeros are padding
      return true;
    state->next_out = (Bytef *)data + *got;
    state->avail_out = bytes - *got < UINT_MAX ? (uInt)(bytes - *got) : UINT_MAX;
    int code = inflate(state, Z_NO_FLUSH);
    if (code == Z_BUF_ERROR)
      return FAIL(stream->error, "%s is truncated: its compressed data ends early", stream->path);
    if (code != Z_OK && code != Z_STREAM_END)
      return FAIL(stream->error, "damaged gzip file %s: %s", stream->path, state->msg ? state->msg : zError(code));
    inflater->is_between_members = code == Z_STREAM_END && inflateReset(state) == Z_OK;
  }
  return true;
}

static bool unpack_gzip(Stream *stream) {
  Inflater *inflater = calloc(1, sizeof *inflater);
  if (!inflater || inflateInit2(&inflater->state, GZIP_WINDOW_BITS) != Z_OK) {
    free(inflater);
    return OUT_OF_MEMORY(stream->error, stream->path);
  }
  inflater->state.next_in = memcpy(inflater->packed, stream->head, stream->head_bytes);
  inflater->state.avail_in = (uInt)stream->head_bytes;
  return redirect_stream(stream, pull_gzip, inflater);
}

bool redirect_stream(Stream *stream, Pull *pull, void *source) {
  stream->pull = pull;
  stream->source = source;
  stream->size = -1;
  memset(stream->head, 0, sizeof stream->head);
  return pull(stream, stream->head, sizeof stream->head, &stream->head_bytes);
}

bool starts_with_mark(const Stream *stream, const char *mark) { return memcmp(stream->head, mark, strlen(mark)) == 0; }

// The upper half of the length is zero, and JSON follows. No other format has both: gzip's ninth byte is 0, 2 or 4.
bool is_safetensors(const Stream *stream) {
  return memcmp(stream->head + 4, "\0\0\0\0", 4) == 0 && stream->head[8] && strchr("{ \t\r\n", stream->head[8]);
}

bool open_stream(Stream *stream, const char *path, DataMessage *error) {
  *stream = (Stream){.path = path, .error = error, .file = fopen(path, "rbe")};
  struct stat status;
  if (!stream->file || fstat(fileno(stream->file), &status) != 0)
    return FAIL(error, "cannot open %s: %s", path, strerror(errno));
  if (!redirect_stream(stream, pull_plain, NULL))
    return false;
  stream->is_regular = S_ISREG(status.st_mode);
  stream->size = stream->is_regular ? status.st_size : -1;
  return is_safetensors(stream) || !starts_with_mark(stream, GZIP_MARK) || unpack_gzip(stream);
}

void close_stream(Stream *stream) {
  if (stream->pull == pull_gzip) {
    inflateEnd(&((Inflater *)stream->source)->state);
    free(stream->source);
  }
  if (stream->file)
    fclose(stream->file);
}

bool read_some(Stream *stream, void *data, size_t bytes, size_t *got) {
  *got = 0;
  if ((size_t)stream->position < stream->head_bytes) {
    size_t left = stream->head_bytes - (size_t)stream->position;
    *got = bytes < left ? bytes : left;
    memcpy(data, stream->head + stream->position, *got);
  }
  size_t pulled;
  bool is_read = stream->pull(stream, (char *)data + *got, bytes - *got, &pulled);
  *got += pulled;
  stream->position += (int64_t)*got;
  return is_read;
}

bool read_exactly(Stream *stream, void *data, size_t bytes, const char *part) {
  size_t got;
  return read_some(stream, data, bytes, &got) &&
         (got == bytes || FAIL(stream->error, "%s is truncated: it ends in its %s", stream->path, part));
}

bool skip_to(Stream *stream, int64_t position) {
  if (stream->size >= 0 && stream->position >= (int64_t)stream->head_bytes) {
    stream->position = position;
    return fseeko(stream->file, position, SEEK_SET) == 0 || FAIL(stream->error, "cannot seek in %s", stream->path);
  }
  char block[BLOCK_BYTES];
  int64_t left = position - stream->position;
  if (stream->size >= 0 && left > BLOCK_BYTES)
    return read_exactly(stream, block, BLOCK_BYTES, "data") && skip_to(stream, position);
  for (; left > 0; left -= BLOCK_BYTES)
    if (!read_exactly(stream, block, (size_t)(left < BLOCK_BYTES ? left : BLOCK_BYTES), "data"))
      return false;
  return true;
}

bool expect_end(Stream *stream) {
  char byte;
  size_t got;
  return read_some(stream, &byte, 1, &got) &&
         (got == 0 || FAIL(stream->error, "%s is longer than the %" PRId64 " bytes that its header declares",
                           stream->path, stream->position - 1));
}

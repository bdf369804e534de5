// NumPy's archive: a zip file that has the member KEY.npy for each array.
#include "dense.h"

#include "buffer.h"

#include <string.h>
#include <zip.h>

#define SUFFIX ".npy"
enum { BLOCK_BYTES = 1 << 20 };

typedef struct {
  Stream *stream;
  zip_t *zip;
  char *bytes; // all of the archive, unless it is a plain file
  size_t length, capacity;
} Archive;

bool is_zip(const Stream *stream) { return starts_with_mark(stream, "PK\3\4") || starts_with_mark(stream, "PK\5\6"); }

static bool is_unreadable(const Stream *stream, zip_error_t *problem) {
  bool lacks_directory = zip_error_code_zip(problem) == ZIP_ER_NOZIP;
  return FAIL(stream->error, "%s is a zip archive that cannot be read: %s", stream->path,
              lacks_directory ? "it is truncated" : zip_error_strerror(problem));
}

// An archive's directory is at its end, so one that cannot be sought in is kept in memory.
static bool keep_bytes(Archive *archive) {
  for (size_t got = BLOCK_BYTES; got == BLOCK_BYTES; archive->length += got) {
    if (!RESERVE(archive->bytes, archive->capacity, archive->length + BLOCK_BYTES))
      return OUT_OF_MEMORY(archive->stream->error, archive->stream->path);
    if (!read_some(archive->stream, archive->bytes + archive->length, BLOCK_BYTES, &got))
      return false;
  }
  return true;
}

static bool open_archive(Archive *archive) {
  const Stream *stream = archive->stream;
  if (stream->size < 0 && !keep_bytes(archive))
    return false;
  zip_error_t problem;
  zip_error_init(&problem);
  zip_source_t *source = archive->bytes ? zip_source_buffer_create(archive->bytes, archive->length, 0, &problem)
                                        : zip_source_file_create(stream->path, 0, -1, &problem);
  archive->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
  if (!archive->zip) {
    is_unreadable(stream, &problem);
    zip_source_free(source);
  }
  zip_error_fini(&problem);
  return archive->zip;
}

// NULL unless the member is an array. The key is the name's first `length` bytes.
static const char *array_name(zip_t *zip, zip_int64_t member, size_t *length) {
  const char *name = zip_get_name(zip, (zip_uint64_t)member, 0), *dot = name ? strrchr(name, '.') : NULL;
  *length = dot ? (size_t)(dot - name) : 0;
  return dot && strcmp(dot, SUFFIX) == 0 ? name : NULL;
}

static bool lacks_array(const Archive *archive, const char *key, size_t arrays) {
  const Stream *stream = archive->stream;
  if (arrays == 0)
    return FAIL(stream->error,
                "%s is a zip archive with no " SUFFIX " in it, as .xlsx and .pt files are; unpack it, or save the data "
                "as .npy, .npz, CSV or safetensors",
                stream->path);
  set_message(stream->error, "%s has no array %s; put a colon after the path, and one of ", stream->path,
              quoted(key).text);
  size_t listed = 0, length;
  for (zip_int64_t member = 0; listed < arrays; member++) {
    const char *name = array_name(archive->zip, member, &length);
    if (!name)
      continue;
    Phrase other;
    snprintf(other.text, sizeof other.text, "%.*s", (int)length, name);
    list_name(stream->error, listed++, arrays, other.text);
  }
  return false;
}

static bool choose_member(const Archive *archive, const DataInput *input, zip_int64_t *chosen) {
  const char *selector = input->origin->selector, *key = *selector ? selector : input->tensor->name;
  size_t arrays = 0, matches = 0, length;
  for (zip_int64_t member = 0, count = zip_get_num_entries(archive->zip, 0); member < count; member++) {
    const char *name = array_name(archive->zip, member, &length);
    bool is_match = name && ((length == strlen(key) && memcmp(name, key, length) == 0) || strcmp(name, key) == 0);
    if (is_match || (name && arrays == 0))
      *chosen = member;
    arrays += name != NULL;
    matches += is_match;
  }
  if (matches > 1)
    return FAIL(archive->stream->error, "%s has %zu arrays named %s", input->path, matches, quoted(key).text);
  return matches == 1 || (!*selector && arrays == 1) || lacks_array(archive, key, arrays);
}

static bool pull_member(Stream *stream, void *data, size_t bytes, size_t *got) {
  zip_int64_t count = 1;
  for (*got = 0; *got < bytes && count > 0; *got += (size_t)count) {
    count = zip_fread(stream->source, (char *)data + *got, bytes - *got);
    if (count < 0)
      return is_unreadable(stream, zip_file_get_error(stream->source));
  }
  return true;
}

static bool read_member(const Archive *archive, DataInput *input) {
  zip_int64_t member = 0;
  if (!choose_member(archive, input, &member))
    return false;
  zip_file_t *file = zip_fopen_index(archive->zip, (zip_uint64_t)member, 0);
  if (!file)
    return is_unreadable(archive->stream, zip_get_error(archive->zip));
  Stream stream = {.path = input->source, .error = archive->stream->error};
  bool is_read = redirect_stream(&stream, pull_member, file) &&
                 (is_npy(&stream) || FAIL(stream.error, "%s is not in the .npy format", stream.path)) &&
                 read_npy(&stream, input);
  zip_fclose(file);
  return is_read;
}

bool read_npz(Stream *stream, DataInput *const *inputs, int count) {
  Archive archive = {.stream = stream};
  bool is_read = open_archive(&archive);
  for (int k = 0; is_read && k < count; k++)
    is_read = read_member(&archive, inputs[k]);
  if (archive.zip)
    zip_discard(archive.zip);
  free(archive.bytes);
  return is_read;
}

#include "files.h"

#include <stdio.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

const nncc_tensor_info *make_tensor(nncc_type type, int rank, const int64_t *sizes) {
  int64_t *shape = NEW_ARRAY(test_arena(), int64_t, 2 * rank + 1), *per_row = shape + rank;
  for (int dim = 0; dim < rank; dim++) {
    per_row[dim] = sizes[dim] < 0 ? -sizes[dim] : 0;
    shape[dim] = sizes[dim] < 0 ? 8 * per_row[dim] : sizes[dim];
  }
  nncc_tensor_info *tensor = NEW_ARRAY(test_arena(), nncc_tensor_info, 1);
  *tensor = (nncc_tensor_info){.name = "x", .type = type, .rank = rank, .shape = shape, .per_row = per_row};
  return tensor;
}

Bytes joined(Bytes first, Bytes second) {
  char *start = NEW_ARRAY(test_arena(), char, first.count + second.count + 1);
  memcpy(mempcpy(start, first.start, first.count), second.start, second.count);
  return (Bytes){start, first.count + second.count};
}

Bytes npy_bytes(int version, const char *header, Bytes elements) {
  Bytes magic = joined(LITERAL("\x93NUMPY"), ARRAY(uint8_t, version, 0));
  Bytes length = {&(uint32_t){strlen(header)}, version == 1 ? sizeof(uint16_t) : sizeof(uint32_t)};
  return joined(joined(magic, length), joined((Bytes){header, strlen(header)}, elements));
}

Bytes plain_npy(const char *dtype, const char *shape, Bytes elements) {
  const char *header =
      arena_format(test_arena(), "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", dtype, shape);
  return npy_bytes(1, header, elements);
}

Bytes safetensors_bytes(const char *header, Bytes elements) {
  return joined(joined(ARRAY(uint64_t, strlen(header)), (Bytes){header, strlen(header)}), elements);
}

Bytes npz_bytes(int count, const char *const *keys, const Bytes *arrays, bool is_deflated) {
  zip_t *zip = zip_open("made.zip", ZIP_CREATE | ZIP_TRUNCATE, NULL);
  for (int k = 0; k < count; k++) {
    zip_source_t *source = zip_source_buffer(zip, arrays[k].start, arrays[k].count, 0);
    ck_assert_int_eq(zip_file_add(zip, arena_format(test_arena(), "%s.npy", keys[k]), source, 0), k);
    zip_set_file_compression(zip, (zip_uint64_t)k, is_deflated ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
    zip_file_set_mtime(zip, (zip_uint64_t)k, 1000000000, 0);
  }
  ck_assert_int_eq(zip_close(zip), 0);
  enum { MAX_BYTES = 4096 };
  char *start = NEW_ARRAY(test_arena(), char, MAX_BYTES);
  FILE *file = fopen("made.zip", "rb");
  ck_assert_ptr_nonnull(file);
  Bytes bytes = {start, fread(start, 1, MAX_BYTES, file)};
  ck_assert(feof(file));
  fclose(file);
  return bytes;
}

static void write_through_zlib(const char *path, const char *mode, Bytes bytes) {
  gzFile file = gzopen(path, mode);
  ck_assert_ptr_nonnull(file);
  ck_assert_uint_eq(gzfwrite(bytes.start, 1, bytes.count, file), bytes.count);
  ck_assert_int_eq(gzclose(file), Z_OK);
}

void write_bytes(const char *path, Bytes bytes) { write_through_zlib(path, "wT", bytes); }
void write_gzip(const char *path, Bytes bytes) { write_through_zlib(path, "w1", bytes); }

const char *pipe_of(Bytes bytes) {
  int ends[2];
  ck_assert_int_eq(pipe(ends), 0);
  ck_assert_int_eq(write(ends[1], bytes.start, bytes.count), bytes.count);
  close(ends[1]);
  return arena_format(test_arena(), "/dev/fd/%d", ends[0]);
}

const char *read_text(const char *source, const nncc_tensor_info *tensor) {
  return read_with_classes(source, tensor, NULL);
}

const char *read_with_classes(const char *source, const nncc_tensor_info *tensor, const DataClasses *known) {
  DataInput input = {.source = source, .tensor = tensor, .known_classes = known};
  DataMessage error;
  bool is_read = data_read(&input, 1, &error);
  int64_t count = is_read;
  for (int dim = 0; dim < input.array.rank; dim++)
    count *= input.array.shape[dim];
  const char *text = is_read ? "" : arena_format(test_arena(), "%s", error.text);
  for (int64_t k = 0; k < count; k++)
    text =
        arena_format(test_arena(), "%s%s%.7g", text, k ? " " : "", data_element(tensor->type, input.array.elements, k));
  for (size_t k = 0; is_read && k < input.classes.count; k++)
    text = arena_format(test_arena(), "%s =%s", text, input.classes.names[k]);
  data_free(&input, 1);
  return text;
}

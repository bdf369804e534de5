// Writes arrays in the format that a path's extension names, as atomically as a checkpoint is written.
#include "data.h"

#include "common/safetensors.h"
#include "platform/replacement.h"
#include "shape.h"
#include "table/cell.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NPY_PREFIX_BYTES = 10, NPY_ALIGNMENT = 64, BLOCK_BYTES = 1 << 16 };

// Gives false if memory runs out. Errors of the file show when it is closed.
typedef bool Writer(FILE *file, const DataArray *arrays, int count);

static int64_t elements_in(const DataArray *array) { return element_count(array->rank, array->shape); }

static void write_elements(FILE *file, const DataArray *array) {
  fwrite(array->elements, data_type_bytes(array->type), (size_t)elements_in(array), file);
}

// NumPy has no bf16, and f32 holds it exactly.
static bool write_npy(FILE *file, const DataArray *array, int count) {
  static const char *const codes[] = {[NNCC_F32] = "<f4",  [NNCC_I32] = "<i4", [NNCC_I64] = "<i8", [NNCC_U8] = "|u1",
                                      [NNCC_BOOL] = "|b1", [NNCC_F16] = "<f2", [NNCC_BF16] = "<f4"};
  (void)count;
  DataMessage header;
  set_message(&header, "{'descr': '%s', 'fortran_order': False, 'shape': (", codes[array->type]);
  for (int dim = 0; dim < array->rank; dim++)
    extend_message(&header, "%s%" PRId64, dim ? ", " : "", array->shape[dim]);
  extend_message(&header, "%s), }", array->rank == 1 ? "," : "");
  int length =
      ((int)strlen(header.text) + NPY_PREFIX_BYTES + NPY_ALIGNMENT) / NPY_ALIGNMENT * NPY_ALIGNMENT - NPY_PREFIX_BYTES;
  fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length % 256, length / 256, length - 1, header.text);
  if (array->type != NNCC_BF16) {
    write_elements(file, array);
    return true;
  }
  for (int64_t k = 0, end = elements_in(array); k < end; k++)
    fwrite(&(float){(float)data_element(NNCC_BF16, array->elements, k)}, sizeof(float), 1, file);
  return true;
}

static bool write_safetensors(FILE *file, const DataArray *arrays, int count) {
  static const StoredType types[] = {
      [NNCC_F32] = STORED_F32,   [NNCC_I32] = STORED_I32, [NNCC_I64] = STORED_I64,  [NNCC_U8] = STORED_U8,
      [NNCC_BOOL] = STORED_BOOL, [NNCC_F16] = STORED_F16, [NNCC_BF16] = STORED_BF16};
  StoredTensor tensors[count];
  for (int k = 0; k < count; k++) {
    tensors[k] = (StoredTensor){.name = arrays[k].name, .type = types[arrays[k].type], .rank = arrays[k].rank};
    memcpy(tensors[k].shape, arrays[k].shape, sizeof tensors[k].shape);
  }
  size_t header_bytes;
  void *header = make_safetensors_header(tensors, (size_t)count, NULL, &header_bytes);
  if (!header)
    return false;
  fwrite(header, 1, header_bytes, file);
  free(header);
  for (const StoredTensor *tensor = tensors; tensor < tensors + count; tensor++)
    for (int k = 0; k < count; k++)
      if (arrays[k].name == tensor->name)
        write_elements(file, &arrays[k]);
  return true;
}

// As few digits as read back to the same f32, and a zero after 1.234 so that nobody takes it for a thousand.
static void write_number(FILE *file, Number number, Kind kind) {
  if (kind != KIND_FLOAT && kind != KIND_BRAIN_FLOAT) {
    fprintf(file, "%" PRId64, number.integer);
    return;
  }
  char text[32];
  Cell cell = {0};
  for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, isnan(number.real) ? NAN : number.real);
    cell = parse_cell(text);
    if ((float)cell.number.real == number.real)
      break;
  }
  fprintf(file, "%s%s", text, cell.is_doubtful ? "0" : "");
}

static void write_column_name(FILE *file, const char *name, int64_t column, int64_t width) {
  const char *quote = strpbrk(name, ",;|\"\t\r\n") ? "\"" : "";
  fputs(quote, file);
  for (; *name; name++)
    fprintf(file, *name == '"' ? "\"%c" : "%c", *name);
  if (width > 1)
    fprintf(file, "_%" PRId64, column);
  fputs(quote, file);
}

// The first dimension runs down the lines, and all others along them.
static bool write_table(FILE *file, const DataArray *array, char separator) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain)
    return false;
  locale_t previous = uselocale(plain);
  int64_t width = element_count(array->rank - 1, array->shape + 1);
  for (int64_t column = 0; column < width; column++) {
    write_column_name(file, array->name, column, width);
    fputc(column + 1 < width ? separator : '\n', file);
  }
  Encoding encoding = encoding_of(array->type);
  for (int64_t k = 0, end = elements_in(array); k < end && !ferror(file); k++) {
    write_number(file, decode_number(encoding, (const char *)array->elements + k * encoding.bytes), encoding.kind);
    fputc((k + 1) % width ? separator : '\n', file);
  }
  uselocale(previous);
  freelocale(plain);
  return true;
}

static bool write_csv(FILE *file, const DataArray *array, int count) {
  (void)count;
  return write_table(file, array, ',');
}

static bool write_tsv(FILE *file, const DataArray *array, int count) {
  (void)count;
  return write_table(file, array, '\t');
}

static Writer *writer_for(const char *path) {
  const char *extension = strrchr(path, '.');
  return !extension                                   ? NULL
         : strcasecmp(extension, ".npy") == 0         ? write_npy
         : strcasecmp(extension, ".csv") == 0         ? write_csv
         : strcasecmp(extension, ".tsv") == 0         ? write_tsv
         : strcasecmp(extension, ".safetensors") == 0 ? write_safetensors
                                                      : NULL;
}

bool data_check_output(const char *path, int count, DataMessage *error) {
  Writer *writer = writer_for(path);
  if (!writer)
    return FAIL(error, "cannot tell what to write to %s: end its name with .npy, .csv, .tsv or .safetensors", path);
  return count == 1 || (count > 1 && writer == write_safetensors) ||
         FAIL(error, "%s cannot hold %d arrays: give each a file of its own, or use .safetensors", path, count);
}

typedef struct {
  Replacement replacement;
  bool has_failed;
} Output;

static ssize_t append(void *context, const char *data, size_t bytes) {
  Output *output = context;
  output->has_failed = output->has_failed || !append_to_replacement(&output->replacement, data, bytes);
  return output->has_failed ? 0 : (ssize_t)bytes;
}

static bool replace(Output *output, const char *path, const DataArray *arrays, int count, DataMessage *error) {
  if (!begin_replacement(&output->replacement, path))
    return FAIL(error, "%s", output->replacement.problem);
  FILE *file = fopencookie(output, "w", (cookie_io_functions_t){.write = append});
  if (!file)
    return OUT_OF_MEMORY(error, path);
  char block[BLOCK_BYTES];
  setvbuf(file, block, _IOFBF, sizeof block);
  bool is_written = writer_for(path)(file, arrays, count);
  fclose(file);
  if (!is_written)
    return OUT_OF_MEMORY(error, path);
  return (!output->has_failed && commit_replacement(&output->replacement)) ||
         FAIL(error, "%s", output->replacement.problem);
}

bool data_write(const char *path, const DataArray *arrays, int count, DataMessage *error) {
  if (!data_check_output(path, count, error))
    return false;
  for (int k = 0; k < count; k++) {
    if (arrays[k].rank > SAFETENSORS_MAX_RANK)
      return FAIL(error, "cannot write %s: %s has more than %d dimensions", path, arrays[k].name, SAFETENSORS_MAX_RANK);
    for (int other = 0; other < k; other++)
      if (strcmp(arrays[k].name, arrays[other].name) == 0)
        return FAIL(error, "cannot write %s to %s twice", arrays[k].name, path);
  }
  Output output = {0};
  bool is_replaced = replace(&output, path, arrays, count, error);
  end_replacement(&output.replacement);
  return is_replaced;
}

// Data files for nncc's programs: .npy, .npz, IDX, safetensors, CSV and TSV, plain or compressed with gzip.
// docs/data.md describes the formats, the syntax of a source, and the limits.
#ifndef NNCC_RUNTIME_CLI_DATA_DATA_H
#define NNCC_RUNTIME_CLI_DATA_DATA_H

#include <nncc/runtime.h>

#include <stdbool.h>

enum { DATA_MAX_RANK = 32 };

// An error or a place, in words, with no full stop and no control characters.
typedef struct {
  char text[1024];
} DataMessage;

// Dense and row-major.
typedef struct {
  const char *name;
  nncc_type type;
  int rank;
  int64_t shape[DATA_MAX_RANK];
  void *elements;
} DataArray;

const char *data_type_name(nncc_type type); // such as "f32"
size_t data_type_bytes(nncc_type type);
double data_element(nncc_type type, const void *elements, int64_t index);
bool data_set_element(nncc_type type, void *elements, int64_t index, double value); // false if it does not fit

// The text that an input of integers was read from: names[k] became k. One list serves all the input's columns.
// The names are distinct and valid UTF-8, but may hold control characters.
typedef struct {
  char **names;
  size_t count;
} DataClasses;

typedef struct DataOrigin DataOrigin;

typedef struct {
  const char *source;             // PATH or PATH:SELECTOR; it must outlast the input
  const nncc_tensor_info *tensor; // what to read it as: only name, type, rank, shape and per_row matter
  // NULL numbers the file's own classes, in sorted order. Otherwise text gets its number in this list, and text that is
  // not in it is refused, as all text is by an empty list. A file of numbers is read either way. It stays the caller's.
  const DataClasses *known_classes;

  // The results.
  char *path;      // the source without its selector
  DataArray array; // shaped as the tensor would be in a call with `rows` rows
  int64_t rows;    // at least 1; but 0 if the tensor has no rows
  // The list that was used, so a copy of known_classes if there are any; but empty if the file held only numbers.
  DataClasses classes;
  DataOrigin *origin;
  DataArray *found; // for data_find_shape
} DataInput;

// Fills in the results, or gives false and the reason. Either way, call data_free. Inputs that name one table or .npz
// share a single pass over it, so it may be a pipe. Elements lie below the tensor's index_limit only if the caller
// checks so.
bool data_read(DataInput *inputs, int count, DataMessage *error);
void data_free(DataInput *inputs, int count);

// A large array from a plain .npy or safetensors file is mapped, and need not fit in memory. If its elements need no
// converting, they are the file's own, and are read-only. Only one thread may call these and the functions above.

bool data_is_read_only(const void *elements);

// False if such a file has changed, so that its elements may have been wrong since the last check.
bool data_check_files(DataMessage *error);

// Someone who opens such a file to write it may have to wait, for a limited time. This lets them go on, once it has
// moved the elements to a temporary file. False if it cannot, and then the elements must not be read again.
bool data_keep_files(DataMessage *error);

// Room for an array: a large one is in a temporary file if that can be had. NULL if there is none.
void *data_allocate(size_t bytes);
void data_release(void *elements); // of any array

// Sets the rank and shape that the source's data has, whatever the tensor wants. The rank is -1 for a pipe, which can
// be read only once.
bool data_find_shape(const DataInput *input, DataArray *found, DataMessage *error);

// Where an element, by its flat index, came from: `iris.csv, line 12, column 5 ("species")` or `x.npy, index [11, 4]`.
DataMessage data_place_of_element(const DataInput *input, int64_t element);

// Where a row starts: `iris.csv, line 12` or `x.npy, index 11`.
DataMessage data_place_of_row(const DataInput *input, int64_t row);

// Tells early whether data_write could put so many arrays there: one in .npy, .csv or .tsv, any number in .safetensors.
bool data_check_output(const char *path, int count, DataMessage *error);

// Replaces the file, or on failure leaves it as it was. A name is a key in safetensors, and heads a table's columns.
bool data_write(const char *path, const DataArray *arrays, int count, DataMessage *error);

#endif

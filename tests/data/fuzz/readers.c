// libFuzzer's way in. A case is a byte that picks the tensor, a selector up to a line feed, and the file.
#include "data/data.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { TYPES = NNCC_BF16 + 1, MAX_SELECTOR_BYTES = 64 };

static const struct {
  int rank;
  int64_t shape[3], per_row[3];
} forms[] = {{2, {1, 2}, {1}}, {1, {1}, {1}},       {3, {1, 2, 2}, {1}},
             {2, {3, 2}, {0}}, {2, {2, 2}, {0, 2}}, {0, {0}, {0}}};

// What was read must be all there, and each end of it must have a place.
static void look_through(const DataInput *input) {
  int64_t count = 1;
  for (int dim = 0; dim < input->array.rank; dim++)
    count *= input->array.shape[dim];
  assert(count > 0);
  for (int64_t k = 0; k < count; k++) {
    double value = data_element(input->array.type, input->array.elements, k);
    assert(input->array.type != NNCC_BOOL || value == 0 || value == 1);
    assert(input->classes.count == 0 || (value >= 0 && value < (double)input->classes.count));
  }
  assert(data_place_of_element(input, count - 1).text[0] == '/');
  assert(data_place_of_row(input, input->rows ? input->rows - 1 : 0).text[0] == '/');
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const uint8_t *feed = size > 1 ? memchr(bytes + 1, '\n', size - 1) : NULL;
  if (!feed || feed - bytes > MAX_SELECTOR_BYTES || memchr(bytes + 1, '/', (size_t)(feed - bytes)))
    return 0;
  int file = memfd_create("case", 0);
  ssize_t file_bytes = bytes + size - (feed + 1), written = write(file, feed + 1, (size_t)file_bytes);
  assert(written == file_bytes);
  char source[2 * MAX_SELECTOR_BYTES];
  snprintf(source, sizeof source, "/proc/self/fd/%d:%.*s", file, (int)(feed - bytes - 1), (const char *)bytes + 1);

  size_t form = bytes[0] / TYPES % (sizeof forms / sizeof *forms);
  nncc_tensor_info tensor = {.name = "x",
                             .type = (nncc_type)(bytes[0] % TYPES),
                             .rank = forms[form].rank,
                             .shape = forms[form].shape,
                             .per_row = forms[form].per_row};
  DataInput input = {.source = source, .tensor = &tensor};
  DataMessage error = {""};
  if (data_read(&input, 1, &error))
    look_through(&input);
  else
    assert(strstr(error.text, "/proc/self/fd/"));
  for (const char *byte = error.text; *byte; byte++)
    assert((unsigned char)*byte >= ' ');
  data_free(&input, 1);
  close(file);
  return 0;
}

#include "stored.h"

#include "message.h"

#include "common/roles.h"
#include "common/safetensors.h"
#include "data/data.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool parse_header(Safetensors *file, int descriptor) {
  struct stat status;
  char length[SAFETENSORS_LENGTH_BYTES];
  size_t bytes = 0;
  if (fstat(descriptor, &status) != 0 || pread(descriptor, length, sizeof length, 0) != sizeof length ||
      !measure_safetensors(file, length, status.st_size, &bytes))
    return false;
  void *header = allocate(bytes, 1);
  bool opened = pread(descriptor, header, bytes, 0) == (ssize_t)bytes && open_safetensors(file, header, status.st_size);
  free(header);
  return opened;
}

// close_safetensors must follow, even if this fails.
static bool read_header(Safetensors *file, const char *path) {
  *file = (Safetensors){0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe would wait for a writer
  if (descriptor < 0)
    return false;
  bool is_read = parse_header(file, descriptor);
  close(descriptor);
  return is_read;
}

bool holds_weights(const char *path, const nncc_function_info *function) {
  Safetensors file;
  bool is_read = read_header(&file, path);
  size_t outputs = 0;
  for (int o = 0; is_read && function && o < function->output_count; o++)
    outputs += find_stored_tensor(&file, function->outputs[o]->name) != NULL;
  bool holds = is_read && outputs < file.count;
  close_safetensors(&file);
  return holds;
}

static bool is_stored_as(const StoredTensor *tensor, const nncc_tensor_info *variable) {
  return tensor && strcasecmp(tensor->type_name, data_type_name(variable->type)) == 0 &&
         tensor->bytes == variable->bytes;
}

// Another program's metadata is not carried along.
bool fits_instance(const char *path, const nncc_model *model) {
  const nncc_model_info *info = nncc_info(model);
  Safetensors file;
  bool is_own = read_header(&file, path) && find_metadata(&file, "nncc.version");
  size_t placed = 0;
  for (int v = 0; is_own && v < info->variable_count; v++)
    FOR_EACH_NAME (name, info->variables[v])
      placed += is_stored_as(find_stored_tensor(&file, name), info->variables[v]);
  bool fits = is_own && placed == file.count;
  close_safetensors(&file);
  return fits;
}

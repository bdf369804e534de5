// Opens the files of a load, and reads and verifies their headers.
#include "averages.h"
#include "checksums.h"
#include "common/arithmetic.h"
#include "loading.h"
#include "notes.h"
#include "optimizers.h"

#include <string.h>

nncc_status read_at(const Source *source, uint64_t offset, void *data, size_t bytes) {
  if (source->memory) {
    memcpy(data, source->memory + offset, bytes);
    return NNCC_OK;
  }
  return read_input_file(source->handle, source->name, offset, data, bytes);
}

static nncc_status refuse_header(const Source *source) {
  return FAIL(source->file.is_out_of_memory ? NNCC_ERROR_RESOURCE : NNCC_ERROR_FORMAT, "%s: %s", source->name,
              source->file.problem);
}

static nncc_status read_header(Load *load, Source *source) {
  char length[SAFETENSORS_LENGTH_BYTES], *header = NULL;
  size_t bytes = 0;
  TRY(read_at(source, 0, length, MIN(sizeof length, source->stamp.bytes)));
  if (!measure_safetensors(&source->file, length, source->stamp.bytes, &bytes))
    return refuse_header(source);
  ALLOCATE(load, header, bytes);
  memcpy(header, length, sizeof length);
  TRY(read_at(source, sizeof length, header + sizeof length, bytes - sizeof length));
  return open_safetensors(&source->file, header, source->stamp.bytes) ? NNCC_OK : refuse_header(source);
}

static nncc_status gather_notes(Load *load, const Source *source) {
  json_t *notes = NULL;
  nncc_status status = read_table(&source->file, NOTES_KEY, source->name, &notes);
  if (status == NNCC_OK && notes) {
    load->notes = load->notes ? load->notes : copy_notes(load->model);
    if (json_object_update(load->notes, notes) != 0)
      status = lack_memory_to_load(load);
  }
  json_decref(notes);
  return status;
}

// The version comes first, since a later one may have checksums of another kind.
static nncc_status read_source(Load *load, Source *source) {
  const Safetensors *file = &source->file;
  TRY(read_header(load, source));
  TRY(read_metadata(&source->metadata, &load->heap, load->model, file, source->name));
  TRY(read_table(file, CHECKSUMS_KEY, source->name, &source->checksums));
  TRY(verify_header(source->checksums, file, source->name));
  TRY(read_table(file, AVERAGES_KEY, source->name, &source->averages));
  TRY(read_optimizers(load, source));
  return gather_notes(load, source);
}

static nncc_status append_source(Load *load, const Source *start) {
  Source *source = NULL;
  ALLOCATE(load, source, sizeof *source);
  *source = *start;
  *(load->sources ? &load->last_source->next : &load->sources) = source;
  load->last_source = source;
  return NNCC_OK;
}

nncc_status add_file(Load *load, const char *path, int order) {
  TRY(append_source(load, &(Source){.name = path, .handle = NO_FILE, .order = order}));
  TRY(open_input_file(path, &load->last_source->handle, &load->last_source->stamp));
  return read_source(load, load->last_source);
}

nncc_status add_memory(Load *load, const void *data, size_t bytes) {
  TRY(append_source(load, &(Source){.name = load->origin, .memory = data, .handle = NO_FILE, .stamp.bytes = bytes}));
  return read_source(load, load->last_source);
}

void close_sources(const Load *load) {
  FOR_EACH_SOURCE (source, load) {
    close_input_file(source->handle);
    close_safetensors(&source->file);
    json_decref(source->index);
    json_decref(source->checksums);
    json_decref(source->optimizers);
    json_decref(source->averages);
  }
}

// The file that a save replaces may hold the full-precision originals of weights that -frozen has rounded. The new
// file keeps those, as they load to the same bits, and could not be got back.
#ifndef NNCC_RUNTIME_CHECKPOINT_ORIGINALS_H
#define NNCC_RUNTIME_CHECKPOINT_ORIGINALS_H

#include "common/safetensors.h"
#include "core/pieces.h"
#include "platform/files.h"

typedef struct {
  nncc_model *model;
  const char *path;
  FileHandle handle;
  FileStamp stamp;
  Safetensors file; // empty unless there are such weights, and the path is a safetensors file
  float *ours, *theirs;
  void *bytes; // these three have room for a piece
} Originals;

// close_originals must follow, even if this fails.
nncc_status open_originals(Originals *originals, nncc_model *model, const char *path);
void close_originals(Originals *originals);

// Gives the tensor that rounds to exactly the variable's value, or NULL.
nncc_status find_original(Originals *originals, int variable, const StoredTensor **original);

// As f32.
nncc_status read_original(Originals *originals, const StoredTensor *original, const Piece *piece, void *values);

#endif

#include "pieces.h"

#include "common/arithmetic.h"

// As many elements as fit from the piece's start on. The shape is cut from its last dimension outwards.
static void fill_piece(const nncc_tensor_info *tensor, Piece *piece, int64_t most_bytes) {
  int64_t bytes = (int64_t)type_bytes(tensor->type);
  bool is_cut = false;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    int64_t size = MIN(tensor->shape[d] - piece->start.dims[d], is_cut ? 1 : most_bytes / MAX(bytes, 1));
    piece->shape.dims[d] = size;
    is_cut |= size < tensor->shape[d];
    bytes *= size;
  }
  piece->bytes = bytes;
}

Piece piece_at(const nncc_tensor_info *tensor, size_t offset, size_t most_bytes) {
  Piece piece = {.offset = offset};
  int64_t element = (int64_t)(offset / type_bytes(tensor->type));
  for (int d = tensor->rank - 1; element > 0; element /= tensor->shape[d--])
    piece.start.dims[d] = element % tensor->shape[d];
  fill_piece(tensor, &piece, (int64_t)most_bytes);
  return piece;
}

Piece first_piece(const nncc_tensor_info *tensor) { return piece_at(tensor, 0, MOST_PIECE_BYTES); }

bool next_piece(const nncc_tensor_info *tensor, Piece *piece) {
  if (piece->offset + piece->bytes >= tensor->bytes)
    return false;
  *piece = piece_at(tensor, piece->offset + piece->bytes, MOST_PIECE_BYTES);
  return true;
}

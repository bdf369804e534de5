#include "pieces.h"

#include "common/arithmetic.h"

// As many elements as fit from the piece's start on. The shape is cut from its last dimension outwards.
static void fill_piece(const nncc_tensor_info *tensor, Piece *piece) {
  int64_t bytes = (int64_t)type_bytes(tensor->type);
  bool is_cut = false;
  for (int d = tensor->rank - 1; d >= 0; d--) {
    int64_t size = MIN(tensor->shape[d] - piece->start.dims[d], is_cut ? 1 : MOST_PIECE_BYTES / MAX(bytes, 1));
    piece->shape.dims[d] = size;
    is_cut |= size < tensor->shape[d];
    bytes *= size;
  }
  piece->bytes = bytes;
}

Piece first_piece(const nncc_tensor_info *tensor) {
  Piece piece = {0};
  fill_piece(tensor, &piece);
  return piece;
}

bool next_piece(const nncc_tensor_info *tensor, Piece *piece) {
  piece->offset += piece->bytes;
  if (piece->offset >= tensor->bytes)
    return false;
  int64_t element = (int64_t)(piece->offset / type_bytes(tensor->type));
  for (int d = tensor->rank - 1; d >= 0; element /= tensor->shape[d--])
    piece->start.dims[d] = element % tensor->shape[d];
  fill_piece(tensor, piece);
  return true;
}

// A variable crosses between the state and the outside in pieces, so that nothing needs room for a copy of it.
//
//   f32[3, 1000, 1000]   is   [0, 0 to 523, all], [0, 524 to 999, all], [1, 0 to 523, all] and so on
#ifndef NNCC_RUNTIME_CORE_PIECES_H
#define NNCC_RUNTIME_CORE_PIECES_H

#include "tensor.h"

enum { MOST_PIECE_BYTES = 2 << 20 };

// A box of elements that are consecutive in row-major order.
typedef struct {
  Dims start, shape;
  size_t offset, bytes; // among the variable's dense bytes
} Piece;

// The largest that starts at this offset and has at most so many bytes.
Piece piece_at(const nncc_tensor_info *tensor, size_t offset, size_t most_bytes) PRIVATE_SYMBOL(piece_at);

// The first is as large as any. A tensor with no elements has one piece, of no bytes.
Piece first_piece(const nncc_tensor_info *tensor) PRIVATE_SYMBOL(first_piece);
bool next_piece(const nncc_tensor_info *tensor, Piece *piece) PRIVATE_SYMBOL(next_piece); // false after the last

#define FOR_EACH_PIECE(piece, tensor)                                                                                  \
  for (Piece piece = first_piece(tensor), *piece##_left = &(piece); piece##_left;                                      \
       piece##_left = next_piece(tensor, &(piece)) ? piece##_left : NULL)

#endif

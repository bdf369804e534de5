// The weights that -frozen stores in fewer bits. Outside they are f32, and cross in pieces like any variable.
#ifndef NNCC_RUNTIME_CORE_FROZEN_H
#define NNCC_RUNTIME_CORE_FROZEN_H

#include "instance.h"

static inline int storage_of(const nncc_model *model, int variable) {
  return model->program->variables[variable]->storage;
}

static inline bool is_narrow_weight(const nncc_model *model, int variable) {
  return storage_of(model, variable) != NNCC_ABI_AS_TYPED;
}

static inline bool has_scales(const nncc_model *model, int variable) {
  return storage_of(model, variable) == NNCC_ABI_AS_I8;
}

// NULL unless the variable stays in flash.
static inline const void *constant_of(const nncc_model *model, int variable) {
  return model->variant->placements[variable]->constant;
}

// Refuses a value that the variable's storage cannot hold, and changes nothing. `file` is where the data is from, or
// NULL if it is the application's. Any other variable passes.
nncc_status check_storable(nncc_model *model, int variable, const Piece *piece, const void *data, const char *file)
    PRIVATE_SYMBOL(check_storable);

// A weight that has scales takes all its pieces, in their order, before the first is stored.
nncc_status measure_piece(nncc_model *model, int variable, const Piece *piece, const void *data)
    PRIVATE_SYMBOL(measure_piece);

// For fetch_piece and store_piece.
nncc_status fetch_narrow_piece(nncc_model *model, int variable, const Piece *piece, void *data);
nncc_status store_narrow_piece(nncc_model *model, int variable, const Piece *piece, const void *data);

#endif

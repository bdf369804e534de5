// All that differs between kinds of processor. Names, counts, sizes and NULL inputs have been checked already.
#ifndef NNCC_RUNTIME_CORE_BACKEND_H
#define NNCC_RUNTIME_CORE_BACKEND_H

#include "core/sizes.h"
#include "group.h"
#include "pieces.h"

typedef struct {
  int32_t target; // as in nncc_abi_variant

  // Before there is an instance. `check`, if there is one, refuses a damaged variant; `origin` is for its message.
  nncc_status (*check)(const nncc_program *program, const nncc_abi_variant *variant, const char *origin);
  nncc_status (*probe)(const nncc_program *program, const nncc_abi_variant *variant, int64_t device, bool *can_run);
  // For a variant that cannot run: adds what it needs to the error message.
  void (*explain)(const nncc_program *program, const nncc_abi_variant *variant, int64_t device);

  // Takes what the instance needs, and says where it runs in its info. `stop` follows even if this fails.
  nncc_status (*start)(nncc_model *model, const nncc_options *options);
  void (*stop)(nncc_model *model);
  // Makes the state what model->seed decides, with fresh copies. That of a new instance has not been used yet.
  nncc_status (*initialize)(nncc_model *model, bool is_new);
  // Writes the 16-bit copies anew, if there are any, before any later step.
  nncc_status (*refresh)(nncc_model *model);

  // The data is the piece's, and is dense. The tensor has the type in which the state holds it.
  nncc_status (*get)(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                     const Piece *piece, void *data);
  nncc_status (*set)(nncc_model *model, const nncc_tensor_info *tensor, const nncc_abi_placement *placement,
                     const Piece *piece, const void *data);

  // Checks the indices too.
  nncc_status (*step)(nncc_model *model, const Plan *plan, const CallSizes *sizes, const void *const *inputs,
                      void *const *outputs);
  // The same for each active member, on the member's buffers.
  void (*step_many)(Group *group, int function, const CallSizes *sizes);
} Backend;

#endif

// The parts of the whole runtime, and the proof that their records fit the bounds of common/footprint.h.
#include "core/parts.h"

#include "common/footprint.h"
#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "fit/fit.h"

const BackendEntry backends[] = {{&cpu_backend, &cpu_runner}, {&cuda_backend, &cuda_runner}, {0}};

const Extension *const extensions[] = {&fit_extension, NULL};

// Each line lists all that a CPU instance allocates for one thing. Every array may need padding before it.

enum {
  POINTER = sizeof(void *),
  PADDING = _Alignof(int64_t),
  RUNS = 3,                             // in a Fit
  ARRAYS = 16 + RUNS * 12,              // whose number does not depend on the program
  PADDED_TO_A_LINE = NNCC_ABI_ALIGNMENT // the Cpu
};

#define FITS(bound, bytes) _Static_assert((bytes) <= (bound), #bound " must be raised")

FITS(BYTES_PER_INSTANCE, sizeof(nncc_model) + sizeof(Cpu) + POINTER + sizeof(Fit) + RUNS * sizeof(Run) +
                             (size_t)ARRAYS * PADDING + PADDED_TO_A_LINE);
FITS(BYTES_PER_VARIABLE, sizeof(nncc_tensor_info) + POINTER + sizeof(int) + PADDING);
FITS(BYTES_PER_FUNCTION, sizeof(nncc_function_info) + POINTER + sizeof(Plan) + sizeof(ThreadTuner) +
                             NNCC_ABI_MAX_DYNAMIC * (sizeof(nncc_size_info) + POINTER) + (size_t)6 * PADDING);
FITS(BYTES_PER_ARGUMENT, sizeof(nncc_tensor_info) + PADDING + POINTER + sizeof(Argument) + POINTER +
                             RUNS * (sizeof(Score) + POINTER + 2 * sizeof(double) + sizeof(int64_t)));
FITS(BYTES_PER_RULE, sizeof(IndexRule));
FITS(BYTES_PER_SCALER, sizeof(ScalerSnapshot) + RUNS * sizeof(ScalerMonitor));
FITS(BYTES_PER_TALLY, (sizeof(Tally) + POINTER) * RUNS);
FITS(BYTES_PER_TALLY_ELEMENT, (sizeof(double) + sizeof(float)) * RUNS);

// The parts of the whole runtime.
#include "core/parts.h"

#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "fit/fit.h"

const BackendEntry backends[] = {{&cpu_backend, &cpu_runner}, {&cuda_backend, &cuda_runner}, {0}};

const Extension *const extensions[] = {&fit_extension, NULL};

// The tests' own small CUDA application. Each test is a process, and so has a driver to itself.
#ifndef NNCC_TESTS_CUDA_CARD_H
#define NNCC_TESTS_CUDA_CARD_H

#include "sim/api.h"
#include "sim/control.h"
#include "support/shell.h"

#include <stdbool.h>

#define SIMULATOR BUILD_DIR "/sim/libcuda.so.1"

// Looks at the violations since it was last called: there must be one with these words, or none if they are NULL.
void expect_result(const char *call, CUresult result, CUresult expected, const char *words);
#define GIVES(call, result) expect_result(#call, call, result, NULL)
#define OK(call) GIVES(call, CUDA_SUCCESS)
#define REFUSED(call, result, words) expect_result(#call, call, result, words)

CUcontext open_card(CUdevice device); // and makes it current
CUstream new_stream(unsigned flags);
int32_t *new_pinned(int32_t value);
CUdeviceptr allocate(size_t bytes);
CUdeviceptr upload(const void *data, size_t bytes); // complete when it returns
void download(void *data, CUdeviceptr from, size_t bytes);
#define UPLOAD(array) upload(array, sizeof(array))
#define DOWNLOAD(array, from) download(array, from, sizeof(array))

static inline CUdeviceptr address_of(const void *host) { return (uintptr_t)host; }

CUfunction find_kernel(CUmodule module, const char *name);

typedef struct {
  unsigned grid[3], block[3]; // 0 stands for 1
  unsigned shared_bytes;
  CUstream stream;
} Shape;

// The arguments are addresses or integers.
CUresult launch(CUfunction kernel, Shape shape, const uint64_t arguments[8]);
#define SHAPE(...) ((Shape){__VA_ARGS__})
#define LAUNCH(kernel, shape, ...) launch(kernel, shape, (const uint64_t[8]){__VA_ARGS__})

// A programmatic dependent launch of one thread.
CUresult launch_early(CUfunction kernel, CUstream stream, CUdeviceptr argument);

// append(int32_t *number, int32_t digit) sets *number to 10 * *number + digit, and so shows what ran, in what order.
// `wide` is an empty kernel with .maxntid 512.
extern const char SMALL_PTX[];
CUmodule load(const char *ptx);
void open_card_to_append(void);
CUresult append(CUstream stream, CUdeviceptr number, int digit);

// Has nvcc compile tests/cuda/kernels/NAME.cu. From an unchecked fixture, it does so once for all tests.
void compile_kernels(const char *name, bool flushes_denormals);
void load_compiled_kernels(void); // opens the card first
CUfunction compiled_kernel(const char *name);

#endif

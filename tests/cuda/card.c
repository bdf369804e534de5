#include "card.h"
#include "sim/launch_config.h"

const char SMALL_PTX[] = ".version 7.8\n"
                         ".target sm_75\n"
                         ".address_size 64\n"
                         ".visible .entry append(.param .u64 number, .param .u32 digit) {\n"
                         "  .reg .b32 %r<3>;\n"
                         "  .reg .b64 %rd<1>;\n"
                         "  ld.param.u64 %rd0, [number];\n"
                         "  ld.param.u32 %r0, [digit];\n"
                         "  ld.global.u32 %r1, [%rd0];\n"
                         "  mad.lo.s32 %r2, %r1, 10, %r0;\n"
                         "  st.global.u32 [%rd0], %r2;\n"
                         "  ret;\n"
                         "}\n"
                         ".visible .entry wide() .maxntid 512, 1, 1 {\n"
                         "  ret;\n"
                         "}\n";

static const char *compiled_ptx;
static CUmodule compiled_module;

void expect_result(const char *call, CUresult result, CUresult expected, const char *words) {
  static int64_t seen;
  int64_t fresh = nncc_sim_violation_count() - seen;
  seen += fresh;
  ck_assert_msg(result == expected && fresh == (words != NULL), "%s gives %u, not %u, and %d violations: %s", call,
                result, expected, (int)fresh, nncc_sim_last_violation());
  if (words)
    expect_contains(nncc_sim_last_violation(), words);
}

CUcontext open_card(CUdevice device) {
  CUcontext context = NULL;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxPushCurrent_v2(context));
  return context;
}

CUstream new_stream(unsigned flags) {
  CUstream stream = NULL;
  OK(cuStreamCreate(&stream, flags));
  return stream;
}

int32_t *new_pinned(int32_t value) {
  void *host = NULL;
  OK(cuMemHostAlloc(&host, sizeof value, CU_MEMHOSTALLOC_DEVICEMAP));
  return memcpy(host, &value, sizeof value);
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  OK(cuMemAlloc_v2(&address, bytes));
  return address;
}

CUdeviceptr upload(const void *data, size_t bytes) {
  CUdeviceptr address = allocate(bytes);
  OK(cuMemcpyHtoD_v2(address, data, bytes));
  OK(cuStreamSynchronize(NULL));
  return address;
}

void download(void *data, CUdeviceptr from, size_t bytes) { OK(cuMemcpyDtoH_v2(data, from, bytes)); }

CUmodule load(const char *ptx) {
  CUmodule module = NULL;
  OK(cuModuleLoadData(&module, ptx));
  return module;
}

CUfunction find_kernel(CUmodule module, const char *name) {
  CUfunction kernel = NULL;
  OK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

static unsigned or_one(unsigned size) { return size ? size : 1; }

CUresult launch(CUfunction kernel, Shape shape, const uint64_t arguments[8]) {
  void *places[8];
  for (int i = 0; i < 8; i++)
    places[i] = (void *)&arguments[i]; // a narrower parameter takes the low bytes
  return cuLaunchKernel(kernel, or_one(shape.grid[0]), or_one(shape.grid[1]), or_one(shape.grid[2]),
                        or_one(shape.block[0]), or_one(shape.block[1]), or_one(shape.block[2]), shape.shared_bytes,
                        shape.stream, places, NULL);
}

static CUfunction append_kernel;

void open_card_to_append(void) {
  open_card(0);
  append_kernel = find_kernel(load(SMALL_PTX), "append");
}

CUresult append(CUstream stream, CUdeviceptr number, int digit) {
  return LAUNCH(append_kernel, SHAPE(.stream = stream), number, digit);
}

void compile_kernels(const char *name, bool flushes_denormals) {
  const char *source = arena_format(test_arena(), SOURCE_DIR "/tests/cuda/kernels/%s.cu", name);
  compiled_ptx = MUST_RUN(NVCC, "-ptx", "-arch=sm_80", flushes_denormals ? "-ftz=true" : "-ftz=false", "-o",
                          "/dev/stdout", source);
}

void load_compiled_kernels(void) {
  nncc_sim_get_settings()->driver_version = 99000; // whatever nvcc's version may be
  open_card(0);
  compiled_module = load(compiled_ptx);
}

CUfunction compiled_kernel(const char *name) { return find_kernel(compiled_module, name); }

CUresult launch_early(CUfunction kernel, CUstream stream, CUdeviceptr argument) {
  LaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  LaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &overlap, 1};
  return cuLaunchKernelEx((const CUlaunchConfig *)&config, kernel, (void *[]){&argument}, NULL);
}

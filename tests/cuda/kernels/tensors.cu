// Kernels for the tensor cores. Where each element of a fragment belongs is not worked out here: it is looked up in the
// layouts that NVIDIA publishes in CUTLASS, in cute/atom/mma_traits_sm80.hpp and copy_traits_sm75.hpp.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>
#include <type_traits>

#define KERNEL extern "C" __global__ void

// A layout splits a number into digits, the fastest first, and sums them by their strides.
template <int SIZE, int STRIDE> struct Digit {};

template <int... SIZES, int... STRIDES> __device__ int place(int number, Digit<SIZES, STRIDES>...) {
  int sum = 0;
  ((sum += number % SIZES * STRIDES, number /= SIZES), ...);
  return sum;
}

#define DIGIT(size, stride) Digit<size, stride>()

// These map lane + 32 * value to m + 16 * k, to n + 8 * k, and to m + 16 * n. A depth of 8 uses the first values.
__device__ int place_in_a(int i) {
  return place(i, DIGIT(4, 32), DIGIT(8, 1), DIGIT(2, 16), DIGIT(2, 8), DIGIT(2, 128));
}
__device__ int place_in_b(int i) { return place(i, DIGIT(4, 16), DIGIT(8, 1), DIGIT(2, 8), DIGIT(2, 64)); }
__device__ int place_in_c(int i) { return place(i, DIGIT(4, 32), DIGIT(8, 1), DIGIT(2, 16), DIGIT(2, 8)); }

// These map lane + 32 * bit to a bit of ldmatrix's rows, laid end to end.
__device__ int place_in_rows(int i) { return place(i, DIGIT(32, 32), DIGIT(32, 1), DIGIT(4, 1024)); }
__device__ int place_in_transposed_rows(int i) {
  return place(i, DIGIT(4, 256), DIGIT(8, 16), DIGIT(16, 1), DIGIT(2, 128), DIGIT(4, 1024));
}

#define SUMS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define MMA(type)                                                                                                      \
  if constexpr (DEPTH == 8)                                                                                            \
    asm("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"      \
        : SUMS(d)                                                                                                      \
        : "r"(a[0]), "r"(a[1]), "r"(b[0]));                                                                            \
  else                                                                                                                 \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                                         \
        ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                                   \
        : SUMS(d)                                                                                                      \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <class Half, int DEPTH> __device__ void mma(float *d, const unsigned *a, const unsigned *b) {
  if constexpr (std::is_same_v<Half, __half>) {
    MMA("f16");
  } else {
    MMA("bf16");
  }
}

#define LDMATRIX(trans)                                                                                                \
  if constexpr (COUNT == 1)                                                                                            \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" trans ".shared.b16 {%0}, [%1];"                                       \
                 : "=r"(r[0])                                                                                          \
                 : "l"(address)                                                                                        \
                 : "memory");                                                                                          \
  else if constexpr (COUNT == 2)                                                                                       \
    asm volatile("ldmatrix.sync.aligned.x2" trans ".m8n8.shared.b16 {%0,%1}, [%2];"                                    \
                 : "=r"(r[0]), "=r"(r[1])                                                                              \
                 : "r"((unsigned)address)                                                                              \
                 : "memory");                                                                                          \
  else                                                                                                                 \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" trans ".shared.b16 {%0,%1,%2,%3}, [%4];"                              \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                                                      \
                 : "r"((unsigned)address)                                                                              \
                 : "memory")

template <int COUNT, bool TRANSPOSES> __device__ void ldmatrix(unsigned *r, const void *row) {
  size_t address = __cvta_generic_to_shared(row);
  if constexpr (TRANSPOSES) {
    LDMATRIX(".trans");
  } else {
    LDMATRIX("");
  }
}

template <class Half> __device__ unsigned pair(float low, float high) {
  Half halves[2] = {Half(low), Half(high)};
  unsigned word;
  memcpy(&word, halves, sizeof word);
  return word;
}

// c += a * b, for one warp and row-major matrices of 16 by DEPTH and DEPTH by 8.
template <class Half, int DEPTH> __device__ void one_product(float *c, const float *a, const float *b) {
  auto in_a = [&](int value) {
    int i = place_in_a(threadIdx.x + 32 * value);
    return a[i % 16 * DEPTH + i / 16];
  };
  auto in_b = [&](int value) { return b[place_in_b(threadIdx.x + 32 * value)]; };
  auto in_c = [&](int value) -> float & {
    int i = place_in_c(threadIdx.x + 32 * value);
    return c[i % 16 * 8 + i / 16];
  };
  unsigned a_fragment[DEPTH / 4], b_fragment[DEPTH / 8];
  for (int i = 0; i < DEPTH / 4; i++)
    a_fragment[i] = pair<Half>(in_a(2 * i), in_a(2 * i + 1));
  for (int i = 0; i < DEPTH / 8; i++)
    b_fragment[i] = pair<Half>(in_b(2 * i), in_b(2 * i + 1));
  float sums[4] = {in_c(0), in_c(1), in_c(2), in_c(3)};
  mma<Half, DEPTH>(sums, a_fragment, b_fragment);
  for (int i = 0; i < 4; i++)
    in_c(i) = sums[i];
}

KERNEL f16_product_8(float *c, const float *a, const float *b) { one_product<__half, 8>(c, a, b); }
KERNEL f16_product_16(float *c, const float *a, const float *b) { one_product<__half, 16>(c, a, b); }
KERNEL bf16_product_8(float *c, const float *a, const float *b) { one_product<__nv_bfloat16, 8>(c, a, b); }
KERNEL bf16_product_16(float *c, const float *a, const float *b) { one_product<__nv_bfloat16, 16>(c, a, b); }

// The same in TF32, with a depth of 8.
KERNEL tf32_product(float *c, const float *a, const float *b) {
  auto rounded = [](float x) { return __float_as_uint(nvcuda::wmma::__float_to_tf32(x)); };
  auto in_a = [&](int value) {
    int i = place(threadIdx.x + 32 * value, DIGIT(4, 16), DIGIT(8, 1), DIGIT(2, 8), DIGIT(2, 64));
    return rounded(a[i % 16 * 8 + i / 16]);
  };
  auto in_b = [&](int value) {
    return rounded(b[place(threadIdx.x + 32 * value, DIGIT(4, 8), DIGIT(8, 1), DIGIT(2, 32))]);
  };
  auto in_c = [&](int value) -> float & {
    int i = place_in_c(threadIdx.x + 32 * value);
    return c[i % 16 * 8 + i / 16];
  };
  float sums[4] = {in_c(0), in_c(1), in_c(2), in_c(3)};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : SUMS(sums)
      : "r"(in_a(0)), "r"(in_a(1)), "r"(in_a(2)), "r"(in_a(3)), "r"(in_b(0)), "r"(in_b(1)));
  for (int i = 0; i < 4; i++)
    in_c(i) = sums[i];
}

// Loads rows that lie in no order, and puts each element back where the layout says that it came from.
template <int COUNT, bool TRANSPOSES> __device__ void round_trip(uint16_t *to, const uint4 *from) {
  __shared__ uint4 rows[32];
  uint4 *row = &rows[threadIdx.x * 11 % 32];
  *row = from[threadIdx.x];
  __syncwarp();
  unsigned fragment[COUNT];
  ldmatrix<COUNT, TRANSPOSES>(fragment, row);
  for (int bit = 0; bit < 32 * COUNT; bit += 16) {
    int i = threadIdx.x + 32 * bit;
    to[(TRANSPOSES ? place_in_transposed_rows(i) : place_in_rows(i)) / 16] = fragment[bit / 32] >> bit % 32;
  }
}

KERNEL round_trips(uint16_t (*to)[256], const uint4 *from) {
  round_trip<1, false>(to[0], from);
  round_trip<2, false>(to[1], from);
  round_trip<4, false>(to[2], from);
  round_trip<1, true>(to[3], from);
  round_trip<2, true>(to[4], from);
  round_trip<4, true>(to[5], from);
}

// c = a * b, row-major, with c of 32 by 16 and a depth that is a multiple of 8. Two warps copy slices of 16 through
// three stages, and no code says where an element of A or B goes: ldmatrix and mma have to agree.
template <class Half> __device__ void staged_product(float *c, const Half *a, const Half *b, int depth) {
  constexpr int STAGES = 3, PITCH = 24; // which spreads eight rows over all the banks
  __shared__ __align__(16) Half a_tiles[STAGES][32][PITCH], b_tiles[STAGES][16][PITCH];
  int slices = (depth + 15) / 16, lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * 16;
  auto fetch = [&](int slice) {
    int row = threadIdx.x / 2, column = threadIdx.x % 2 * 8, k = 16 * slice;
    if (slice < slices)
      __pipeline_memcpy_async(&a_tiles[slice % STAGES][row][column], a + row * depth + k + column, 16,
                              k + column < depth ? 0 : 16);
    if (slice < slices && row < 16)
      __pipeline_memcpy_async(&b_tiles[slice % STAGES][row][column], b + (k + row) * 16 + column, 16,
                              k + row < depth ? 0 : 16);
    __pipeline_commit();
  };
  float sums[2][4] = {};
  fetch(0);
  fetch(1);
  for (int slice = 0; slice < slices; slice++) {
    __pipeline_wait_prior(1);
    __syncthreads();
    fetch(slice + 2);
    unsigned a_fragment[4], b_fragments[4];
    ldmatrix<4, false>(a_fragment, &a_tiles[slice % STAGES][first_row + lane % 16][lane / 16 * 8]);
    ldmatrix<4, true>(b_fragments, &b_tiles[slice % STAGES][lane % 16][lane / 16 * 8]);
    mma<Half, 16>(sums[0], a_fragment, b_fragments);
    mma<Half, 16>(sums[1], a_fragment, b_fragments + 2);
  }
  for (int value = 0; value < 8; value++) {
    int i = place_in_c(lane + 32 * (value % 4));
    c[(first_row + i % 16) * 16 + value / 4 * 8 + i / 16] = sums[value / 4][value % 4];
  }
}

KERNEL f16_staged_product(float *c, const __half *a, const __half *b, int depth) { staged_product(c, a, b, depth); }
KERNEL bf16_staged_product(float *c, const __nv_bfloat16 *a, const __nv_bfloat16 *b, int depth) {
  staged_product(c, a, b, depth);
}

// A block converts two values: together on the way down, and apart on the way up.
KERNEL f16_narrow(__half2 *to, const float2 *from) { to[blockIdx.x] = __float22half2_rn(from[blockIdx.x]); }
KERNEL f16_widen(float2 *to, const __half2 *from) { to[blockIdx.x] = __half22float2(from[blockIdx.x]); }
KERNEL bf16_narrow(__nv_bfloat162 *to, const float2 *from) { to[blockIdx.x] = __float22bfloat162_rn(from[blockIdx.x]); }
KERNEL bf16_widen(float2 *to, const __nv_bfloat162 *from) { to[blockIdx.x] = __bfloat1622float2(from[blockIdx.x]); }

// A model that is one product, as cblas_sgemm would make it: [M, K] by [K, N], with either factor given transposed.
#include <nncc/model.h>

#ifndef M
#define M 32
#define N 48
#define K 64
#define TRANSPOSE_A 0
#define TRANSPOSE_B 0
#endif

NN_FUNCTION(multiply) {
  nn_tensor a = nn_input("a", NN_F32, TRANSPOSE_A ? K : M, TRANSPOSE_A ? M : K);
  nn_tensor b = nn_input("b", NN_F32, TRANSPOSE_B ? N : K, TRANSPOSE_B ? K : N);
  nn_output("c", nn_matmul(TRANSPOSE_A ? nn_transpose(a, 0, 1) : a, TRANSPOSE_B ? nn_transpose(b, 0, 1) : b));
}

// Products to time beside cuBLAS. A function's name gives M, N and K, and whether each factor is stored transposed.
// The factors and the f32 result are variables, so that they stay on the device.
#include <nncc/model.h>

static nn_tensor factor(const char *name, int64_t rows, int64_t columns, bool is_transposed) {
  if (is_transposed)
    return nn_transpose(nn_param(name, nn_randn("factors", columns, rows)), 0, 1);
  return nn_param(name, nn_randn("factors", rows, columns));
}

#define PRODUCT(m, n, k, layout)                                                                                       \
  NN_FUNCTION(product_##m##_##n##_##k##_##layout) {                                                                    \
    nn_tensor a = factor(#m "x" #n "x" #k #layout ".a", m, k, #layout[0] == 't');                                      \
    nn_tensor b = factor(#m "x" #n "x" #k #layout ".b", k, n, #layout[1] == 't');                                      \
    nn_state(#m "x" #n "x" #k #layout ".c", nn_zeros(m, n));                                                           \
    nn_assign(#m "x" #n "x" #k #layout ".c", nn_cast(nn_matmul(a, b), NN_F32));                                        \
  }

#ifdef TOKEN_SIZES
PRODUCT(128, 128, 64, nn)
PRODUCT(96, 80, 128, tn)
#else
PRODUCT(512, 512, 512, nn)
PRODUCT(1024, 1024, 1024, nn)
PRODUCT(2048, 2048, 2048, nn)
PRODUCT(4096, 4096, 4096, nn)
PRODUCT(4096, 4096, 4096, nt)
PRODUCT(4096, 4096, 4096, tn)

// GPT-2's: a layer with its two gradients, and the head.
PRODUCT(8192, 3072, 768, nn)
PRODUCT(8192, 768, 3072, nt)
PRODUCT(768, 3072, 8192, tn)
PRODUCT(768, 768, 8192, tn)
PRODUCT(8192, 50257, 768, nt)

// mlp_big's first layer, and its weights' gradient.
PRODUCT(128, 256, 784, nt)
PRODUCT(256, 784, 128, tn)
#endif

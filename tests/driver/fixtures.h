// Models and checks that the tests of the nncc program share.
#ifndef NNCC_TESTS_DRIVER_FIXTURES_H
#define NNCC_TESTS_DRIVER_FIXTURES_H

#include "support/shell.h"

#include <stdbool.h>

// A model whose `run` multiplies a float by FACTOR, which is 2 unless it is defined.
#define SCALING_FUNCTION "NN_FUNCTION(run) { nn_output(\"y\", nn_mul(nn_input(\"x\", NN_F32, 1), FACTOR)); }\n"
#define SCALING_MODEL "#ifndef FACTOR\n#define FACTOR 2\n#endif\n" SCALING_FUNCTION

// Fits a line with SGD.
#define TRAINING_MODEL                                                                                                 \
  "NN_FUNCTION(train) {\n"                                                                                             \
  "  nn_dim rows = nn_batch(8);\n"                                                                                     \
  "  nn_tensor x = nn_input(\"x\", NN_F32, rows, 1);\n"                                                                \
  "  nn_tensor y = nn_input(\"y\", NN_F32, rows, 1);\n"                                                                \
  "  nn_tensor loss = nn_mse_loss(nn_linear(\"fc\", x, 1), y);\n"                                                      \
  "  nn_sgd(\"opt\", loss, .lr = 0.2);\n"                                                                              \
  "  nn_output(\"loss\", loss);\n"                                                                                     \
  "}\n"

// Its products are large, and leave remainders.
#define TRAINING_LAYERS                                                                                                \
  "NN_FUNCTION(train) {\n"                                                                                             \
  "  nn_tensor x = nn_input(\"x\", NN_F32, nn_batch(150), 131);\n"                                                     \
  "  nn_tensor loss = nn_mean(nn_square(nn_linear(\"b\", nn_tanh(nn_linear(\"a\", x, 203)), 67)));\n"                  \
  "  nn_adam(\"opt\", loss);\n"                                                                                        \
  "  nn_output(\"loss\", loss);\n"                                                                                     \
  "}\n"

// The runtime of a sanitised build needs the sanitisers' libraries.
#ifdef __SANITIZE_ADDRESS__
#define BUILD_FLAG "-fsanitize=address,undefined"
#else
#define BUILD_FLAG "-O0"
#endif

// The text starts at line 2, below the #include of the model language.
void write_model(const char *path, const char *text);

// What PREFIX_run of a shared artifact makes of 1.
float factor_of(const char *artifact, const char *prefix);

// From here on, nncc's C compiler finds no OpenBLAS to link.
void hide_openblas(void);

bool exists(const char *path);

// The names in a folder, hidden ones too, in order and with a space after each.
const char *listing(const char *folder);

// Status 1, and `part` among the messages.
void expect_failure(Outcome outcome, const char *part);

void expect_lacks(const char *text, const char *part);

#endif

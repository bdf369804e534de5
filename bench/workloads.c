// The table of workloads. An artifact is taken for one only if its functions read and write exactly what the
// workload's data and loop provide.
#include "workloads.h"

#include "data.h"
#include "report.h"
#include "runs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XOR_STEP "f32[rows, 2], i32[rows] -> f32"
#define MNIST_STEP "u8[rows, 784], i32[rows] -> f32, f32"
#define TRANSITIONS "f32[rows, 4], i32[rows], f32[rows], f32[rows, 4], f32[rows]"

// clang-format off
static const Workload workloads[] = {
    {"mlp_small", XOR_STEP,
     .classes = 2, .samples = 512, .epochs = 30, .prepare = prepare_xor, .run = run_epochs},
    {"mlp_big", "f32[rows, 784], i32[rows] -> f32",
     .classes = 10, .samples = 2048, .epochs = 3, .prepare = prepare_clusters, .run = run_epochs},
    {"vae", "f32[rows, 100] -> f32",
     .samples = 512, .epochs = 10, .prepare = prepare_bits, .run = run_epochs},
    {"gan", "f32[rows, 2] -> f32, f32",
     .samples = 1024, .epochs = 10, .prepare = prepare_cloud, .run = run_epochs},
    {"dqn", TRANSITIONS " -> f32", {"act", "f32[1, 4] -> i32"},
     .classes = 2, .samples = 1064, .prepare = prepare_replay, .run = run_dqn},
    {"ppo", "f32[rows, 4], i32[rows], f32[rows], f32[rows], f32[rows] -> f32",
     {"advantages", TRANSITIONS " -> f32[rows], f32[rows], f32[rows]"},
     .classes = 2, .samples = 5120, .epochs = 4, .prepare = prepare_rollouts, .run = run_ppo},
    {"lora", XOR_STEP,
     .classes = 2, .samples = 512, .epochs = 30, .prepare = prepare_xor, .run = run_epochs},
    {"conv_ae", "f32[rows, 1, 16, 16] -> f32",
     .samples = 512, .epochs = 5, .prepare = prepare_bits, .run = run_epochs},
    {"linreg", "f32[rows, 2], f32[rows, 1] -> f32",
     .samples = 100000, .epochs = 50, .in_order = true, .prepare = prepare_line, .run = run_epochs},
    {"mnist", MNIST_STEP, {"eval_step", MNIST_STEP},
     .epochs = 1, .reads_files = true, .prepare = prepare_mnist, .run = run_and_validate},
    {"tanh_mlp", "f32[rows, 4], f32[rows, 1] -> f32",
     .epochs = 100, .in_order = true, .prepare = prepare_plane, .run = run_epochs},
    {"cnn", "u8[rows, 1, 28, 28], i32[rows] -> f32, f32",
     .classes = 10, .samples = 1024, .epochs = 1, .prepare = prepare_noise, .run = run_epochs},
    {"resnet", "f32[rows, 3, 32, 32], i32[rows] -> f32",
     .classes = 10, .samples = 192, .epochs = 1, .prepare = prepare_noise, .run = run_epochs},
    {"gpt", "i32[rows, 64], i32[rows, 64] -> f32",
     .classes = 256, .samples = 128, .epochs = 1, .prepare = prepare_noise, .run = run_epochs},
};
// clang-format on

static bool is_one_number(const nncc_tensor_info *tensor) { return element_count(tensor, 2) == 1; }

static void describe_tensor(FILE *text, const nncc_tensor_info *tensor) {
  static const char *const type_names[] = {
      [NNCC_F32] = "f32",   [NNCC_I32] = "i32", [NNCC_I64] = "i64",  [NNCC_U8] = "u8",
      [NNCC_BOOL] = "bool", [NNCC_F16] = "f16", [NNCC_BF16] = "bf16"};
  fputs(type_names[tensor->type], text);
  if (is_one_number(tensor))
    return;
  for (int dim = 0; dim < tensor->rank; dim++) {
    fputs(dim ? ", " : "[", text);
    if (tensor->formulas && tensor->formulas[dim])
      fputs(tensor->formulas[dim], text);
    else if (tensor->per_row[dim] == 1)
      fputs("rows", text);
    else if (tensor->per_row[dim])
      fprintf(text, "%" PRId64 " * rows", tensor->per_row[dim]);
    else
      fprintf(text, "%" PRId64, tensor->shape[dim]);
  }
  fputc(']', text);
}

static void describe_tensors(FILE *text, const nncc_tensor_info *const *tensors, int count) {
  if (count == 0)
    fputs("nothing", text);
  for (int k = 0; k < count; k++) {
    fputs(k ? ", " : "", text);
    describe_tensor(text, tensors[k]);
  }
}

// Longer than any workload's, so one that is cut short matches none.
typedef struct {
  char text[256];
} Signature;

static Signature describe_function(const nncc_function_info *function) {
  Signature signature = {0};
  FILE *text = fmemopen(signature.text, sizeof signature.text - 1, "w");
  if (text) {
    describe_tensors(text, function->inputs, function->input_count);
    fputs(" -> ", text);
    describe_tensors(text, function->outputs, function->output_count);
    fclose(text);
  }
  return signature;
}

#define NOT_THE_WORKLOAD(workload, reason, ...)                                                                        \
  (note("this is not the %s workload, so each function is timed alone: " reason, (workload)->name, __VA_ARGS__), false)

static bool meets(const nncc_model *model, const Workload *workload, Expectation expected) {
  const nncc_function_info *function = nncc_find_function(model, expected.name);
  if (!function)
    return NOT_THE_WORKLOAD(workload, "it has no function %s", expected.name);
  Signature actual = describe_function(function);
  if (strcmp(actual.text, expected.signature) != 0)
    return NOT_THE_WORKLOAD(workload, "%s is (%s), not (%s)", expected.name, actual.text, expected.signature);
  for (int k = 0; k < function->input_count; k++) {
    const nncc_tensor_info *input = function->inputs[k];
    if (input->index_limit && input->index_limit < workload->classes)
      return NOT_THE_WORKLOAD(workload, "%s takes %" PRId64 " classes in '%s', not %" PRId64, expected.name,
                              input->index_limit, input->name, workload->classes);
  }
  return true;
}

const Workload *find_workload(const nncc_model *model) {
  for (const Workload *workload = workloads; workload < workloads + sizeof workloads / sizeof *workloads; workload++)
    if (strcmp(workload->name, nncc_info(model)->name) == 0) {
      bool matches = meets(model, workload, (Expectation){"train_step", workload->train_step}) &&
                     (!workload->helper.name || meets(model, workload, workload->helper));
      return matches ? workload : NULL;
    }
  return NULL;
}

// Counts, names and measures GPUs.
#include "card.h"

#include "cublas.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
  int number;
  char name[256];
  int capability, driver; // as in nncc_abi_device_code
  int shared_bytes;       // the most that a block can ask for
} Card;

nncc_status nncc_device_count(int *count) {
  REQUIRE(count);
  *count = 0;
  TRY(open_driver());
  TRY(CUDA(cuDeviceGetCount, count));
  return *count > 0 ? NNCC_OK : report_driver_failure("cuDeviceGetCount", CUDA_ERROR_NO_DEVICE);
}

static nncc_status inspect_card(int64_t number, Card *card) {
  int count = 0, major = 0, minor = 0;
  TRY(nncc_device_count(&count));
  if (number < 0 || number >= count)
    return FAIL(NNCC_ERROR_ARGUMENT, "device is %" PRId64 ", and must be from 0 to %d: the driver finds %d GPU%s",
                number, count - 1, count, count == 1 ? "" : "s");
  *card = (Card){.number = (int)number};
  CUdevice device = 0;
  TRY(CUDA(cuDriverGetVersion, &card->driver));
  TRY(CUDA(cuDeviceGet, &device, card->number));
  TRY(CUDA(cuDeviceGetName, card->name, sizeof card->name - 1, device));
  TRY(CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  TRY(CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  card->capability = 10 * major + minor;
  return CUDA(cuDeviceGetAttribute, &card->shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
}

nncc_status nncc_device_name(int device, char *name, size_t bytes) {
  REQUIRE(name);
  Card card = {0};
  TRY(inspect_card(device, &card));
  snprintf(name, bytes, "%s", card.name);
  return NNCC_OK;
}

static bool is_sound(const nncc_abi_sequence *sequence, int least_launches) {
  if (!sequence || sequence->launch_count < least_launches)
    return false;
  if (sequence->loops && (sequence->launch_count != 1 || sequence->cycles < 1))
    return false;
  for (int l = 0; l < sequence->launch_count; l++) {
    const nncc_abi_launch *launch = sequence->launches[l];
    if (launch->exchange)
      continue;
    if (launch->gemm ? !is_sound_gemm(launch->gemm)
                     : !launch->kernel || launch->blocks < 1 || launch->threads < 1 || launch->shared_bytes < 0)
      return false;
  }
  for (int r = 0; r < sequence->repeat_count; r++) {
    const nncc_abi_repeat *repeat = sequence->repeats[r];
    if (repeat->first < 0 || repeat->end <= repeat->first || repeat->end > sequence->launch_count || !repeat->count)
      return false;
  }
  return true;
}

nncc_status check_device_code(const nncc_program *program, const nncc_abi_variant *variant, const char *origin) {
  const nncc_abi_device_code *code = variant->device;
  if (!code || !code->assembly || !is_sound(code->initialize, 0) || (code->refresh && !is_sound(code->refresh, 0)))
    return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: its code for %s lacks PTX or a way to start", origin, variant->cpu);
  for (int f = 0; f < program->function_count; f++)
    if (!code->sequences || !is_sound(code->sequences[f], 1))
      return FAIL(NNCC_ERROR_FORMAT, "%s is damaged: its code for %s has no sound launches for %s", origin,
                  variant->cpu, program->functions[f]->name);
  return NNCC_OK;
}

static int most_shared_bytes(const nncc_program *program, const nncc_abi_device_code *code) {
  int most = 0;
  for (int f = -1; f < program->function_count; f++) {
    const nncc_abi_sequence *sequence = f < 0 ? code->initialize : code->sequences[f];
    for (int l = 0; l < sequence->launch_count; l++)
      most = sequence->launches[l]->shared_bytes > most ? sequence->launches[l]->shared_bytes : most;
  }
  return most;
}

nncc_status probe_card(const nncc_program *program, const nncc_abi_variant *variant, int64_t device, bool *can_run) {
  Card card = {0};
  TRY(inspect_card(device, &card));
  const nncc_abi_device_code *code = variant->device;
  *can_run = card.capability >= code->capability && card.driver >= code->driver &&
             card.shared_bytes >= most_shared_bytes(program, code);
  return NNCC_OK;
}

static void describe_shortfall(const Card *card, const nncc_program *program, const nncc_abi_device_code *code) {
  if (card->capability < code->capability)
    extend_error("compute capability %d.%d, and GPU %d (%s) has %d.%d", code->capability / 10, code->capability % 10,
                 card->number, card->name, card->capability / 10, card->capability % 10);
  else if (card->driver < code->driver)
    extend_error("a driver for CUDA %d.%d, and this one is for %d.%d", VERSION_PARTS(code->driver),
                 VERSION_PARTS(card->driver));
  else
    extend_error("%d bytes of shared memory in a block, and GPU %d (%s) has %d", most_shared_bytes(program, code),
                 card->number, card->name, card->shared_bytes);
}

void explain_card(const nncc_program *program, const nncc_abi_variant *variant, int64_t device) {
  Card card = {0};
  if (inspect_card(device, &card) == NNCC_OK)
    describe_shortfall(&card, program, variant->device);
}

// What a GPU and its driver can run.
#ifndef NNCC_RUNTIME_CUDA_CARD_H
#define NNCC_RUNTIME_CUDA_CARD_H

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

typedef struct {
  int number;
  char name[256];
  int capability, driver; // as in nncc_abi_device_code
  int shared_bytes;       // the most that a block can ask for
} Card;

// Opens the driver if need be, but makes no context.
nncc_status inspect_card(int64_t number, Card *card);

bool can_run(const Card *card, const nncc_program *program, const nncc_abi_device_code *code);

// For code that cannot run: adds what it needs, and what there is, to the error message.
void describe_shortfall(const Card *card, const nncc_program *program, const nncc_abi_device_code *code);

#endif

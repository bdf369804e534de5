// Programs written by hand against <nncc/abi.h>. Their code can see exactly what the runtime passes it, and their
// descriptions can be wrong in ways that the compiler's never are.
#ifndef NNCC_TESTS_RUNTIME_HANDMADE_H
#define NNCC_TESTS_RUNTIME_HANDMADE_H

#include "support/shell.h"

#include <nncc/abi.h>
#include <nncc/runtime.h>
#include <stdbool.h>

// A negative size follows the rows: 2 * ROWS is twice as many.
enum { ROWS = -1, MAX_ROWS = 4, MAX_ITEMS = 12 };

// A name, a type and sizes.
#define TENSOR(name, ...) new_tensor(name, (const int64_t[]){__VA_ARGS__, 0})
const nncc_abi_tensor *new_tensor(const char *name, const int64_t *type_and_sizes);

// The program "toy", with a seed at the start of its state and one function, "f", of up to MAX_ROWS rows.
typedef struct {
  nncc_program program;
  nncc_abi_variant variant;
  nncc_abi_function function;
  const nncc_abi_variant *variants[MAX_ITEMS];
  const nncc_abi_function *functions[1];
  nncc_abi_entry *entries[1];
  const nncc_abi_variable *variables[MAX_ITEMS];
  const nncc_abi_placement *placements[MAX_ITEMS];
  const nncc_abi_tensor *arguments[MAX_ITEMS];
  const nncc_abi_index_rule *rules[MAX_ITEMS];
  const nncc_abi_score *scores[MAX_ITEMS];
} Toy;

enum { TOY_STATE_BYTES = 1024, TOY_SCRATCH_BYTES = 100 };

void do_nothing(const nncc_abi_frame *frame);

Toy *new_toy(nncc_abi_entry *entry);
void add_variable(Toy *toy, const nncc_abi_tensor *tensor, int role, nncc_abi_placement placement);
void add_input(Toy *toy, const nncc_abi_tensor *tensor);  // before any output
void add_output(Toy *toy, const nncc_abi_tensor *tensor); // a single number is a mean

// A rule on the whole of the last input, which the caller may then change.
nncc_abi_index_rule *add_rule(Toy *toy, int64_t limit);

nncc_model *create_toy(const Toy *toy, uint64_t seed, int threads);

#define COUNTED(Pointer, ...) (Pointer[]){__VA_ARGS__}, (int)(sizeof((Pointer[]){__VA_ARGS__}) / sizeof(Pointer))
#define INPUTS(...) COUNTED(const void *, __VA_ARGS__)
#define OUTPUTS(...) COUNTED(void *, __VA_ARGS__)
#define NOTHING NULL, 0

void expect_ok(nncc_status status);
void expect_refused(nncc_status status, nncc_status wanted, const char *message_part);

#endif

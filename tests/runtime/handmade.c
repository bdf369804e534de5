#include "handmade.h"

#include "isa.h"

const nncc_abi_tensor *new_tensor(const char *name, const int64_t *type_and_sizes) {
  nncc_abi_tensor *tensor = NEW(test_arena(), nncc_abi_tensor);
  tensor->name = name;
  tensor->type = (int32_t)type_and_sizes[0];
  for (const int64_t *size = type_and_sizes + 1; *size; size++, tensor->rank++) {
    tensor->per_row[tensor->rank] = *size < 0 ? -*size : 0;
    tensor->shape[tensor->rank] = *size < 0 ? -*size * MAX_ROWS : *size;
  }
  return tensor;
}

void do_nothing(const nncc_abi_frame *frame) { (void)frame; }

Toy *new_toy(nncc_abi_entry *entry) {
  Toy *toy = NEW(test_arena(), Toy);
  toy->program = (nncc_program){.magic = NNCC_ABI_MAGIC,
                                .version = NNCC_ABI_VERSION,
                                .function_count = 1,
                                .variant_count = 1,
                                .name = "toy",
                                .variables = toy->variables,
                                .functions = toy->functions,
                                .variants = toy->variants};
  toy->variant = (nncc_abi_variant){.target = ISA_TARGET,
                                    .cpu = "x86-64",
                                    .features = "",
                                    .state_bytes = TOY_STATE_BYTES,
                                    .scratch_bytes = TOY_SCRATCH_BYTES,
                                    .placements = toy->placements,
                                    .initialize = do_nothing,
                                    .entries = toy->entries};
  toy->function = (nncc_abi_function){
      .name = "f", .max_rows = MAX_ROWS, .arguments = toy->arguments, .rules = toy->rules, .scores = toy->scores};
  toy->variants[0] = &toy->variant;
  toy->functions[0] = &toy->function;
  toy->entries[0] = entry;
  add_variable(toy, TENSOR("seed", NNCC_I64), NNCC_ABI_RANDOM, (nncc_abi_placement){0});
  return toy;
}

void add_variable(Toy *toy, const nncc_abi_tensor *tensor, int role, nncc_abi_placement placement) {
  nncc_abi_variable variable = {.tensor = tensor, .role = role};
  toy->placements[toy->program.variable_count] = arena_copy(test_arena(), &placement, sizeof placement);
  toy->variables[toy->program.variable_count++] = arena_copy(test_arena(), &variable, sizeof variable);
}

void add_input(Toy *toy, const nncc_abi_tensor *tensor) { toy->arguments[toy->function.input_count++] = tensor; }

static void add_mean(Toy *toy, int output) {
  const nncc_abi_tally **tallies = NEW(test_arena(), const nncc_abi_tally *);
  tallies[0] = arena_copy(test_arena(), &(nncc_abi_tally){.rule = NNCC_ABI_MEAN, .output = output}, sizeof **tallies);
  nncc_abi_score score = {.output = output, .tally_count = 1, .tallies = tallies, .formula = -1};
  toy->scores[toy->function.score_count++] = arena_copy(test_arena(), &score, sizeof score);
}

void add_output(Toy *toy, const nncc_abi_tensor *tensor) {
  bool is_single = true;
  for (int d = 0; d < tensor->rank; d++)
    is_single &= tensor->shape[d] == 1 && !tensor->per_row[d];
  if (is_single)
    add_mean(toy, toy->function.output_count);
  toy->arguments[toy->function.input_count + toy->function.output_count++] = tensor;
}

nncc_abi_index_rule *add_rule(Toy *toy, int64_t limit) {
  nncc_abi_index_rule *rule = NEW(test_arena(), nncc_abi_index_rule);
  rule->input = toy->function.input_count - 1;
  rule->limit = limit;
  memcpy(rule->count, toy->arguments[rule->input]->shape, sizeof rule->count);
  toy->rules[toy->function.rule_count++] = rule;
  return rule;
}

nncc_model *create_toy(const Toy *toy, uint64_t seed, int threads) {
  nncc_options options = NNCC_OPTIONS_INIT;
  options.seed = seed;
  options.threads = threads;
  nncc_model *model = NULL;
  expect_ok(nncc_create(&toy->program, &options, &model));
  return model;
}

void expect_ok(nncc_status status) { ck_assert_msg(status == NNCC_OK, "status %d: %s", status, nncc_error()); }

void expect_refused(nncc_status status, nncc_status wanted, const char *message_part) {
  ck_assert_msg(status == wanted, "status %d, not %d: %s", status, wanted, nncc_error());
  expect_contains(nncc_error(), message_part);
}

#include "driver/counts.h"

static uint64_t staging_bytes_of(const Argument *argument) {
  return aligned_bytes(element_count(&argument->shape) * type_bytes(argument->type));
}

static void count_function(ProgramCounts *counts, const Graph *function) {
  uint64_t staging_bytes = 0;
  FOR_EACH (input, function->inputs) {
    staging_bytes += staging_bytes_of(input);
    counts->rules += input->index_rules.count;
  }
  FOR_EACH (output, function->outputs)
    staging_bytes += staging_bytes_of(output);
  if (staging_bytes > counts->staging_bytes)
    counts->staging_bytes = staging_bytes;
  counts->arguments += function->inputs.count + function->outputs.count;
  counts->scalers += function->scalers.count;
  FOR_EACH (score, function->scores) {
    counts->tallies += score.tallies.count;
    FOR_EACH (tally, score.tallies)
      counts->tally_elements += element_count(&tally.output->shape);
  }
}

ProgramCounts count_program(const Program *program) {
  ProgramCounts counts = {.variables = count_public_variables(program), .functions = program->functions.count};
  FOR_EACH (function, program->functions)
    count_function(&counts, function);
  return counts;
}

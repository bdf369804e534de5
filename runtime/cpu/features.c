#include "features.h"

#include "platform/error.h"
#include "platform/processor.h"

#include <stdlib.h>
#include <string.h>

#define HIDING_VARIABLE "NNCC_DISABLE_CPU_FEATURES"

typedef struct {
  FeatureSet present;
  FeatureSet hidden; // by the environment variable
} Processor;

typedef struct {
  const char *text;
  int length;
  FeatureSet bit; // 0 if unknown
} Name;

// Moves on to the next name in a list, starting from (Name){.text = list}.
static bool next_name(Name *name) {
  name->text += name->length;
  name->text += strspn(name->text, ", ");
  name->length = (int)strcspn(name->text, ", ");
  name->bit = 0;
  for (int f = 0; feature_name(f); f++)
    if (strncmp(feature_name(f), name->text, name->length) == 0 && feature_name(f)[name->length] == '\0')
      name->bit = (FeatureSet)1 << f;
  return name->length > 0;
}

static nncc_status inspect_processor(Processor *processor) {
  *processor = (Processor){.present = present_features()};
  const char *hidden = feature_name(0) ? getenv(HIDING_VARIABLE) : NULL;
  for (Name name = {.text = hidden ? hidden : ""}; next_name(&name);) {
    if (!name.bit)
      return FAIL(NNCC_ERROR_ARGUMENT, HIDING_VARIABLE " names \"%.*s\", which is no feature that this runtime knows",
                  name.length, name.text);
    processor->hidden |= name.bit;
  }
  return NNCC_OK;
}

static bool is_usable(const Processor *processor, const Name *name) {
  return (name->bit & processor->present & ~processor->hidden) != 0;
}

nncc_status probe_features(const nncc_program *program, const nncc_abi_variant *variant, int64_t device,
                           bool *can_run) {
  (void)program, (void)device;
  Processor processor;
  TRY(inspect_processor(&processor));
  *can_run = true;
  for (Name name = {.text = variant->features}; next_name(&name);)
    *can_run &= is_usable(&processor, &name);
  return NNCC_OK;
}

static void list_missing_features(const Processor *processor, const char *features) {
  const char *separator = "";
  for (Name name = {.text = features}; next_name(&name);) {
    if (is_usable(processor, &name))
      continue;
    extend_error("%s%.*s", separator, name.length, name.text);
    if (!name.bit)
      extend_error(" (unknown to this runtime)");
    else if (name.bit & processor->present)
      extend_error(" (hidden by " HIDING_VARIABLE ")");
    separator = ", ";
  }
}

void explain_features(const nncc_program *program, const nncc_abi_variant *variant, int64_t device) {
  (void)program, (void)device;
  Processor processor;
  extend_error("features that this machine lacks: ");
  if (inspect_processor(&processor) == NNCC_OK)
    list_missing_features(&processor, variant->features);
}

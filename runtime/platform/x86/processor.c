// Asks CPUID what the processor has, and XGETBV which registers the operating system saves. Runs on any x86-64.
#include "platform/processor.h"

#include "platform/error.h"

#include <cpuid.h>
#include <stdlib.h>
#include <string.h>

#define HIDING_VARIABLE "NNCC_DISABLE_CPU_FEATURES"

typedef enum { EAX, EBX, ECX, EDX } Register;

// Bits of XCR0.
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };

typedef struct {
  const char *name;
  unsigned leaf, subleaf;
  Register word;
  unsigned bit;
  unsigned saved;
} Feature;

static const Feature known[] = {
    {"avx", 1, 0, ECX, bit_AVX, SAVES_YMM},
    {"avx2", 7, 0, EBX, bit_AVX2, SAVES_YMM},
    {"bmi", 7, 0, EBX, bit_BMI, 0},
    {"bmi2", 7, 0, EBX, bit_BMI2, 0},
    {"f16c", 1, 0, ECX, bit_F16C, SAVES_YMM},
    {"fma", 1, 0, ECX, bit_FMA, SAVES_YMM},
    {"lzcnt", 0x80000001, 0, ECX, bit_LZCNT, 0},
    {"movbe", 1, 0, ECX, bit_MOVBE, 0},
    {"avx512f", 7, 0, EBX, bit_AVX512F, SAVES_ZMM},
    {"avx512bw", 7, 0, EBX, bit_AVX512BW, SAVES_ZMM},
    {"avx512cd", 7, 0, EBX, bit_AVX512CD, SAVES_ZMM},
    {"avx512dq", 7, 0, EBX, bit_AVX512DQ, SAVES_ZMM},
    {"avx512vl", 7, 0, EBX, bit_AVX512VL, SAVES_ZMM},
    {"avx512bf16", 7, 1, EAX, bit_AVX512BF16, SAVES_ZMM},
};

enum { FEATURE_COUNT = sizeof known / sizeof *known };

static bool cpuid_has(unsigned leaf, unsigned subleaf, Register word, unsigned bit) {
  unsigned words[4] = {0};
  return __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]) && (words[word] & bit);
}

static unsigned saved_registers(void) {
  unsigned low = 0, high = 0;
  if (cpuid_has(1, 0, ECX, bit_OSXSAVE))
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

typedef struct {
  const char *text;
  int length;
  uint32_t bit; // 0 if unknown
} Name;

// Moves on to the next name in a list, starting from (Name){.text = list}.
static bool next_name(Name *name) {
  name->text += name->length;
  name->text += strspn(name->text, ", ");
  name->length = (int)strcspn(name->text, ", ");
  name->bit = 0;
  for (int f = 0; f < FEATURE_COUNT; f++)
    if (strncmp(known[f].name, name->text, name->length) == 0 && known[f].name[name->length] == '\0')
      name->bit = UINT32_C(1) << f;
  return name->length > 0;
}

nncc_status inspect_processor(Processor *processor) {
  *processor = (Processor){0};
  unsigned saved = saved_registers();
  for (int f = 0; f < FEATURE_COUNT; f++)
    if ((known[f].saved & ~saved) == 0 && cpuid_has(known[f].leaf, known[f].subleaf, known[f].word, known[f].bit))
      processor->present |= UINT32_C(1) << f;

  const char *hidden = getenv(HIDING_VARIABLE);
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

bool has_features(const Processor *processor, const char *features) {
  for (Name name = {.text = features}; next_name(&name);)
    if (!is_usable(processor, &name))
      return false;
  return true;
}

void list_missing_features(const Processor *processor, const char *features) {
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

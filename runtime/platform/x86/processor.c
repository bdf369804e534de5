// Asks CPUID what the processor has, and XGETBV which registers the operating system saves. Runs on any x86-64.
#include "platform/processor.h"

#include <cpuid.h>
#include <stdbool.h>
#include <stddef.h>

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

const char *feature_name(int feature) { return feature < FEATURE_COUNT ? known[feature].name : NULL; }

FeatureSet present_features(void) {
  FeatureSet present = 0;
  unsigned saved = saved_registers();
  for (int f = 0; f < FEATURE_COUNT; f++)
    if ((known[f].saved & ~saved) == 0 && cpuid_has(known[f].leaf, known[f].subleaf, known[f].word, known[f].bit))
      present |= (FeatureSet)1 << f;
  return present;
}

#include "../peak_loop.h"

#include <stdint.h>
#include <string.h>

// Two units with a latency of 4 or 5 cycles need 10 independent sums to stay busy.
enum { SUMS = 12, TURNS = 500000 };
#define EACH_SUM(instruction) ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"

// clang-format off
#define MULTIPLY_ADD_LOOP(vector, factors, turns)                                                                      \
  __asm__ volatile("vmovups %1, %%" vector "15\n"                                                                      \
                   EACH_SUM("vmovaps %%" vector "15, %%" vector "\\sum")                                               \
                   ".p2align 6\n1:\n"                                                                                  \
                   EACH_SUM("vfmadd231ps %%" vector "15, %%" vector "15, %%" vector "\\sum")                           \
                   "dec %0\njnz 1b\nvzeroupper"                                                                        \
                   : "+r"(turns)                                                                                       \
                   : "m"(factors)                                                                                      \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",    \
                     "xmm11", "xmm15")
// clang-format on

// A processor that runs an x86 artifact has AVX2 and FMA.
double multiply_and_add(const char *processor) {
  int lanes = strcmp(processor, "x86-64-v3") == 0 ? 8 : 16;
  float factors[16];
  for (int lane = 0; lane < 16; lane++)
    factors[lane] = 1 / (float)(lane + 3); // zeros would draw less power than real work, and might be clocked higher
  int64_t turns = TURNS;
  if (lanes == 16)
    MULTIPLY_ADD_LOOP("zmm", factors, turns);
  else
    MULTIPLY_ADD_LOOP("ymm", factors, turns);
  return 2.0 * lanes * SUMS * TURNS;
}

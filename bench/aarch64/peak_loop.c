#include "../peak_loop.h"

#include <stdint.h>

// Four units with a latency of up to 4 cycles need 16 independent sums to stay busy.
enum { LANES = 4, SUMS = 20, TURNS = 300000 };
#define EACH_SUM(instruction)                                                                                          \
  ".irp sum, 1,2,3,4,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"

double multiply_and_add(const char *processor) {
  (void)processor;
  const float factors[LANES] = {1.0F / 3, 1.0F / 4, 1.0F / 5, 1.0F / 6};
  int64_t turns = TURNS;
  // clang-format off
  __asm__ volatile("ldr q0, %1\n"
                   EACH_SUM("mov v\\sum\\().16b, v0.16b")
                   ".p2align 6\n1:\n"
                   EACH_SUM("fmla v\\sum\\().4s, v0.4s, v0.4s")
                   "subs %0, %0, 1\nb.ne 1b"
                   : "+r"(turns)
                   : "Q"(factors)
                   : "cc", "v0", "v1", "v2", "v3", "v4", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24",
                     "v25", "v26", "v27", "v28", "v29", "v30", "v31");
  // clang-format on
  return 2.0 * LANES * SUMS * TURNS;
}

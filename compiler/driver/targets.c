#include "driver/targets.h"

#include "target/cpu/aarch64/aarch64.h"
#include "target/cpu/thumb/thumb.h"
#include "target/cpu/wasm/wasm.h"
#include "target/cpu/x86/x86.h"
#include "target/nvptx/nvptx.h"

const Target *const targets[] = {&x86_target,  &nvptx_target,      &aarch64_target,    &x86_windows_target,
                                 &wasm_target, &thumb_v7em_target, &thumb_v81m_target, NULL};

const Target *this_machine(void) {
#if defined(__x86_64__)
  return &x86_target;
#elif defined(__aarch64__)
  return &aarch64_target;
#else
#error "nncc runs on x86-64 and on AArch64"
#endif
}

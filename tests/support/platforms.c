#include "support/platforms.h"

#include "driver/tools.h"
#include "support/shell.h"

#include <stdlib.h>

#define ARM_LIBRARIES BUILD_DIR "/../build-aarch64-linux-gnu/root/usr/lib/aarch64-linux-gnu"
#define QEMU_USER(cpu) "qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=" ARM_LIBRARIES " -cpu " cpu
#define QEMU_BOARD(board)                                                                                              \
  "qemu-system-arm -M " board " -display none -monitor none -serial none -nic none -semihosting -kernel"
#define NODE SOURCE_DIR "/cmake/toolchains/run-wasi.mjs"

static const Platform platforms[] = {
    {"aarch64", "aarch64-linux-gnu", "generic", QEMU_USER("cortex-a72"), false},
    {"aarch64-bf16", "aarch64-linux-gnu", "neoverse-n2", QEMU_USER("max,pauth=off,sve=off,sme=off"), false},
    {"windows", "x86_64-w64-mingw32", "x86-64-v3", "wine", false},
    {"wasm", "wasm32-wasi", "generic", NODE, true},
    {"wasm-relaxed", "wasm32-wasi", "relaxed-simd", NODE, true},
    {"cortex-m4", "thumbv7em-none-eabihf", "cortex-m4", QEMU_BOARD("mps2-an386"), false},
    {"cortex-m7", "thumbv7em-none-eabihf", "cortex-m7", QEMU_BOARD("mps2-an500"), false},
    {"cortex-m55", "thumbv8.1m.main-none-eabihf", "cortex-m55", QEMU_BOARD("mps3-an547"), false},
};

const Platform *tested_platform(void) {
  const char *name = getenv("NNCC_TEST_PLATFORM");
  for (int i = 0; name && i < COUNT_OF(platforms); i++)
    if (strcmp(name, platforms[i].name) == 0)
      return &platforms[i];
  if (name)
    fatal("NNCC_TEST_PLATFORM names no platform of tests/support/platforms.c: %s", name);
  return NULL;
}

const Target *target_of(const Platform *platform) {
  const Target *const *target = targets;
  while (strcmp((*target)->name, platform->triple) != 0)
    target++;
  return *target;
}

const char *libraries_of(const Platform *platform) {
  return arena_format(test_arena(), BUILD_DIR "/../build-%s/lib", platform->triple);
}

Instance *serve_object(const Platform *platform, const char *object, Libraries needed, int64_t seed, int threads) {
  static int served; // Windows does not let a running program be replaced
  const Target *target = target_of(platform);
  const char *program = arena_format(test_arena(), "./server%d%s", served++, target->system->program_extension);
  link_server(test_arena(), target, (PathList){.items = &object, .count = 1}, needed, libraries_of(platform), program);
  return serve_instance(test_arena(), emulator_command(test_arena(), platform->emulator, program), seed,
                        target->system->has_threads ? threads : 0);
}

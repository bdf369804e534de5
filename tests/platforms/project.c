#include "project.h"

#include "driver/files.h"
#include "driver/tools.h"

void build_project(const Platform *platform, const char *project, const char *folder) {
  Arena *arena = test_arena();
  const char *prefix = absolute_path(arena, "prefix"), *toolchain = "";
  MUST_RUN("cmake", "--install", BUILD_DIR, "--prefix", prefix, "--component", "Unspecified");
  if (platform) {
    MUST_RUN("cmake", "--install", folder_of(arena, libraries_of(platform)), "--prefix", prefix, "--component",
             "cross");
    toolchain = arena_format(arena, SOURCE_DIR "/cmake/toolchains/%s.cmake", platform->triple);
  }
  MUST_RUN("cmake", "-G", "Ninja", "-S", project, "-B", folder, "-DCMAKE_BUILD_TYPE=Release",
           arena_format(arena, "-DCMAKE_PREFIX_PATH=%s", prefix),
           arena_format(arena, "-DCMAKE_TOOLCHAIN_FILE=%s", toolchain));
  MUST_RUN("cmake", "--build", folder);
}

Outcome run_emulated(const char *const *words) {
  Arena *arena = test_arena();
  const char *extension = *extension_of(*words) ? "" : target_of(tested_platform())->system->program_extension;
  Words command = emulator_command(arena, tested_platform()->emulator, arena_format(arena, "%s%s", *words, extension));
  do
    PUSH(arena, command, *++words);
  while (*words);
  return run_command(command.items);
}

#include "support/small_models.h"

#include "support/shell.h"

#define SIZE(name, value) "#define " #name " " #value "\n"

// The sizes leave remainders in vectors and tiles.
static const struct {
  const char *name, *sizes;
} shrunk[] = {
    {"cnn", SIZE(BATCH, 3) SIZE(CHANNELS, 3)},
    {"resnet", SIZE(BATCH, 3) SIZE(CHANNELS, 3) SIZE(SIDE, 7)},
    {"gpt", SIZE(BATCH, 3) SIZE(LAYERS, 1) SIZE(WIDTH, 18) SIZE(HEADS, 3) SIZE(VOCABULARY, 21) SIZE(CONTEXT, 7)
                SIZE(POSITIONS, 9)},
    {"llama", SIZE(BATCH, 2) SIZE(CONTEXT, 7) SIZE(LAYERS, 1) SIZE(WIDTH, 16) SIZE(HIDDEN, 10) SIZE(HEADS, 4)
                  SIZE(KV_HEADS, 2) SIZE(VOCABULARY, 21) SIZE(LORA_RANK, 2) SIZE(LORA_LAYERS, "v_proj|down_proj")},
    {"gru", SIZE(BATCH, 3) SIZE(STEPS, 4) SIZE(HIDDEN, 10)},
    {"wgan_gp", SIZE(BATCH, 5) SIZE(HIDDEN, 10)},
};

static const char *sizes_of(const char *name) {
  for (int m = 0; m < COUNT_OF(shrunk); m++)
    if (strcmp(shrunk[m].name, name) == 0)
      return shrunk[m].sizes;
  return NULL;
}

bool is_large_model(const char *name) { return sizes_of(name) != NULL; }

const char *small_model(const char *name) {
  const char *original = arena_format(test_arena(), SOURCE_DIR "/models/%s.c", name);
  if (!is_large_model(name))
    return original;
  const char *path = arena_format(test_arena(), "%s.c", name);
  write_file(path, arena_format(test_arena(), "%s#include \"%s\"\n", sizes_of(name), original));
  return path;
}

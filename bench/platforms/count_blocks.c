// A plugin for qemu, which counts how often each translated block runs. At the end it prints a line for each to
// standard error: the address, the instructions and the count.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Debian has no qemu-plugin.h. This is version 1 of the interface.
typedef struct Translation Translation;
enum { ADD_U64 = 0 };
uint64_t qemu_plugin_tb_vaddr(const Translation *translation);
size_t qemu_plugin_tb_n_insns(const Translation *translation);
void qemu_plugin_register_vcpu_tb_exec_inline(Translation *translation, int operation, void *counter, uint64_t amount);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, Translation *));
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*callback)(uint64_t, void *), void *context);

int qemu_plugin_version = 1;

typedef struct Block {
  struct Block *next;
  uint64_t address, instructions, count;
} Block;

static Block *blocks;

static void add_block(uint64_t plugin, Translation *translation) {
  (void)plugin;
  Block *block = malloc(sizeof *block);
  if (!block)
    abort();
  *block = (Block){blocks, qemu_plugin_tb_vaddr(translation), qemu_plugin_tb_n_insns(translation), 0};
  blocks = block;
  qemu_plugin_register_vcpu_tb_exec_inline(translation, ADD_U64, &block->count, 1);
}

static void print_blocks(uint64_t plugin, void *context) {
  (void)plugin, (void)context;
  for (const Block *block = blocks; block; block = block->next)
    fprintf(stderr, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", block->address, block->instructions, block->count);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
  (void)info, (void)argc, (void)argv;
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, add_block);
  qemu_plugin_register_atexit_cb(plugin, print_blocks, NULL);
  return 0;
}

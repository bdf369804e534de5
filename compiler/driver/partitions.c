// LLVM's back end takes most of a large model's time, and works on one function at a time. So the kernels are dealt out
// to forked processes. Their number follows the module's size and not the machine, so that the result is reproducible.
#include "driver/partitions.h"

#include "driver/files.h"
#include "support/diagnostic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PARTITIONS = 4, MIN_INSTRUCTIONS = 50000 }; // of a partition, before LLVM's passes

#define FOR_EACH_FUNCTION(function, ir)                                                                                \
  for (LLVMValueRef function = LLVMGetFirstFunction((ir)->module); (function);                                         \
       (function) = LLVMGetNextFunction(function))

// Only kernels are compiled for a particular processor. They call no other function of the module.
static bool is_kernel(LLVMValueRef function) {
  return LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, "target-cpu", strlen("target-cpu"));
}

typedef struct {
  int count;
  int *owners; // of each function
} Deal;

// Each kernel goes to the partition that has the least so far. All else stays in the first.
static Deal deal_functions(Ir *ir) {
  int64_t total = 0, loads[MAX_PARTITIONS] = {0};
  int functions = 0;
  FOR_EACH_FUNCTION (function, ir) {
    int64_t size = ir_count_instructions(function);
    total += size;
    loads[0] += is_kernel(function) ? 0 : size;
    functions++;
  }
  Deal deal = {(int)min_of(max_of(total / MIN_INSTRUCTIONS, 1), MAX_PARTITIONS), NEW_ARRAY(ir->arena, int, functions)};
  int *next = deal.owners;
  FOR_EACH_FUNCTION (function, ir) {
    int owner = 0;
    for (int other = 1; other < deal.count && is_kernel(function); other++)
      owner = loads[other] < loads[owner] ? other : owner;
    loads[owner] += is_kernel(function) ? ir_count_instructions(function) : 0;
    *next++ = owner;
  }
  return deal;
}

static void make_internal(LLVMValueRef global) {
  LLVMSetDLLStorageClass(global, LLVMDefaultStorageClass);
  LLVMSetLinkage(global, LLVMInternalLinkage);
}

// Sets the linkages so that LLVM's first passes drop whatever belongs to another partition.
static void keep_partition(Ir *ir, const Deal *deal, int partition) {
  const int *owner = deal->owners;
  FOR_EACH_FUNCTION (function, ir) {
    if (*owner > 0) {
      LLVMSetLinkage(function, *owner == partition ? LLVMExternalLinkage : LLVMAvailableExternallyLinkage);
      LLVMSetVisibility(function, LLVMHiddenVisibility);
    } else if (partition > 0 && !LLVMIsDeclaration(function)) {
      make_internal(function);
    }
    owner++;
  }
  for (LLVMValueRef data = LLVMGetFirstGlobal(ir->module); data && partition > 0; data = LLVMGetNextGlobal(data))
    if (!LLVMIsDeclaration(data))
      make_internal(data);
}

static void write_partition(Ir *ir, const Backend *backend, const Deal *deal, int partition, FILE *out) {
  Backend pruning = *backend;
  pruning.passes = arena_format(ir->arena, "elim-avail-extern,globaldce,%s", backend->passes);
  keep_partition(ir, deal, partition);
  write_module(ir, &pruning, WRITE_OBJECT, out);
}

// After an error, the driver ends the other children with the worker's process group.
static void wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR)
      fatal("cannot wait for code generation: %s", strerror(errno));
  if (WIFSIGNALED(status))
    fatal("code generation ended with the signal: %s", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status))
    exit(1); // it has said why
}

void write_partitions(Arena *arena, Ir *ir, const Backend *backend, FILE *out, PathList *paths) {
  Deal deal = deal_functions(ir);
  pid_t children[MAX_PARTITIONS] = {0};
  fflush(NULL);
  for (int partition = 1; partition < deal.count; partition++) {
    const char *path = arena_format(arena, "%s.%d.o", paths->items[0], partition);
    PUSH(arena, *paths, path);
    children[partition] = fork();
    if (children[partition] < 0)
      fatal("cannot start a process to generate code: %s", strerror(errno));
    if (children[partition] == 0) {
      FILE *file = create_file(path);
      write_partition(ir, backend, &deal, partition, file);
      close_file(file, path);
      _exit(0);
    }
  }
  write_partition(ir, backend, &deal, 0, out);
  for (int partition = 1; partition < deal.count; partition++)
    wait_for(children[partition]);
}

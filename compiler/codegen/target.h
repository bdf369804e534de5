// A target is one value: its processors, its costs and its hooks, from parsing -mcpu to writing the object. The
// driver has the table of them.
#ifndef NNCC_CODEGEN_TARGET_H
#define NNCC_CODEGEN_TARGET_H

#include "codegen/abi_layout.h"
#include "codegen/backend.h"
#include "codegen/system.h"
#include "common/footprint.h"
#include "schedule/schedule.h"

typedef LIST(Processor) ProcessorList;

// What a target made of the program for one processor: nncc_abi_variant, before it is linked.
typedef struct {
  const Schedule *schedule;
  int64_t scratch_bytes;
  int distinct_kernels; // for the report
  const void *code;     // the target's own
} Variant;

typedef struct Target Target;
struct Target {
  const char *name;                // for -target
  const char *default_cpus;        // without -mcpu, unless the code is for this machine
  const SearchSpace *search_space; // of -tune
  const Library *gemm_library;     // that -gemm may name, or NULL
  const void *isa;                 // for hooks that several targets share

  // Reads the value of -mcpu. The best comes first, and none twice. A program that `multiplies_bf16` may get more.
  ProcessorList (*parse_cpus)(const Target *target, Arena *arena, const char *list, bool multiplies_bf16);

  // Adds the schedule's code to the artifact's module, or else to a module of its own, which it writes in `format`.
  Variant (*emit)(Ir *ir, const Schedule *schedule, CodeFormat format);

  // The text of a module of its own, which -emit then prints in place of the artifact's. May be NULL.
  const char *(*listing)(const Variant *variant);

  // Adds lines to -report. May be NULL.
  void (*report)(FILE *out, const Variant *variant);

  // Adds the members of nncc_abi_variant that depend on the target.
  void (*describe)(Ir *ir, const Variant *variant, FieldList *fields);

  // Raises the footprint to hold an instance of the variant. NULL if an application cannot supply its memory.
  void (*measure)(const Variant *variant, const ProgramCounts *counts, Footprint *footprint);

  // The rest are NULL for a target whose code the artifact only carries as data, beside that for a host.
  const Backend *backend; // writes the artifact's module
  const System *system;
  const char *triple;                // for -target and -host
  const char *c_compiler, *archiver; // the usual commands for it, on another machine
  const char *board_flags;           // that lay out a program for -verify; may be NULL
};

#endif

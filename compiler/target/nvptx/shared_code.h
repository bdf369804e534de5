// The launches that one kernel serves, which may belong to several routines.
#ifndef NNCC_TARGET_NVPTX_SHARED_CODE_H
#define NNCC_TARGET_NVPTX_SHARED_CODE_H

#include "target/nvptx/launch_plan.h"

// In a mixed code, a launch's words begin with these for each of the code's bundles.
enum { SLOT_BLOCKS, SLOT_FIRST_WORD, SLOT_WORDS };

struct SharedCode {
  LIST(LaunchWork *) launches;
  BundleList bundles;     // of them all, each code once
  bool is_mixed;          // the launches differ in which of those they run, or in how many of each
  nncc_abi_launch launch; // once it is written
};

// Sets the work's code: one of its own, unless it `deduplicates`.
void share_code(Module *module, const Routine *routine, LaunchWork *work, bool deduplicates);

// The words of all the code's launches, as constant i64s. Sets the `first_word` of each.
ValueList list_words(Ir *ir, const SharedCode *code);

#endif

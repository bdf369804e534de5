// Checks a glob that selects some of an instance's variables.
#ifndef NNCC_RUNTIME_CORE_SELECTION_H
#define NNCC_RUNTIME_CORE_SELECTION_H

#include "common/globs.h"
#include "platform/linkage.h"

#include <nncc/runtime.h>

// Each term must match some variable, so that a misspelling is noticed; and so must the whole.
nncc_status check_glob(const nncc_model_info *info, const char *glob) PRIVATE_SYMBOL(check_glob);

// These two try each of a variable's names.
bool is_selected(const char *glob, const nncc_tensor_info *variable) PRIVATE_SYMBOL(is_selected);
bool term_matches_variable(GlobTerm term, const nncc_model_info *info) PRIVATE_SYMBOL(term_matches_variable);

#endif

// From the name of a weight in a file to its name in the program: by the caller's rules, and without the parts that
// PyTorch's wrappers add.
#ifndef NNCC_RUNTIME_CHECKPOINT_RENAMING_H
#define NNCC_RUNTIME_CHECKPOINT_RENAMING_H

#include "loading.h"

// Each rule must be well formed and, so that a misspelling is noticed, fit some key.
nncc_status check_rules(Load *load);

// Replaces *name. `is_renamed` says whether a rule did.
nncc_status rename_weight(Load *load, const char **name, bool *is_renamed);

#endif

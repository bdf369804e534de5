// Keeps two runs from writing one file. A claim lasts until the process ends, however it does, and leaves no trace.
#ifndef NNCC_RUNTIME_CLI_CLAIM_H
#define NNCC_RUNTIME_CLI_CLAIM_H

#include <stdbool.h>

// Both give false only if another run has the claim. A file system without locks cannot tell.
bool claim_name(const char *path);     // whether or not the file exists, and however often it is replaced
bool claim_contents(const char *path); // of a file that is written in place, under any of its hard links

#endif

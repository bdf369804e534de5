// The static library has two members, so that only checkpoints need Jansson. In each, every symbol that does not start
// with nncc_ is made local, and so cannot clash with an application's.
#ifndef NNCC_RUNTIME_PLATFORM_LINKAGE_H
#define NNCC_RUNTIME_PLATFORM_LINKAGE_H

// Follows the declaration of a function that checkpoint/ calls in the other member. The shared library hides it.
#ifdef _WIN32 // which has no visibility
#define PRIVATE_SYMBOL(name) __asm__("nncc_private_" #name)
#else
#define PRIVATE_SYMBOL(name) __asm__("nncc_private_" #name) __attribute__((visibility("hidden")))
#endif

#endif

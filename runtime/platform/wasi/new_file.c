// WASI has neither unnamed files nor permissions.
#include "platform/posix/new_file.h"

int create_unnamed(int folder, mode_t mode) { return (void)folder, (void)mode, -1; }
int give_name(int file, int folder, const char *name) { return (void)file, (void)folder, (void)name, -1; }
void inherit_permissions(int file, const struct stat *earlier) { (void)file, (void)earlier; }

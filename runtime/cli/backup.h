// Backs up a file that is about to be replaced. The backup is the first of FILE.bak, FILE.bak2, FILE.bak3... that does
// not exist, or that has the same contents already. A backup has its file's permissions.
#ifndef NNCC_RUNTIME_CLI_BACKUP_H
#define NNCC_RUNTIME_CLI_BACKUP_H

#include "paths.h"

#include <stdint.h>

typedef struct {
  Path path;
  bool is_new; // this run made it
} Backup;

void announce_backup(const char *path);

// Both say where it is kept, or else why it cannot be.
bool back_up_for_renaming(const char *path, Backup *backup); // a new file will be renamed over it
bool back_up_for_writing(const char *path, Backup *backup);  // it will be written in place

// Removes a new backup if the run has ended by writing the same again: as the whole file, or as its start.
void drop_backup_if_repeated(Backup *backup, const char *path);
void drop_backup_if_extended(Backup *backup, const char *path);

// The one with the highest number; or an empty path.
Path latest_backup(const char *path);

// Gives a file a second name, or failing that a copy. That name must be free. False with errno set.
bool link_or_copy(const char *path, const char *name);

// False with errno set.
bool append_file(const char *from, int64_t offset, const char *to);

#endif

// The system's C compiler and archiver, run without a shell. They print their own messages, and a failure ends the
// process. The paths of what they write, and of objects, are absolute.
#ifndef NNCC_DRIVER_TOOLS_H
#define NNCC_DRIVER_TOOLS_H

#include "driver/options.h"

// The model files as a shared library that nncc can load.
void compile_model(Arena *arena, const Options *options, const char *library);

// Rules for Make: the output depends on each model file, and on every header that it includes.
void write_depfile(Arena *arena, const Options *options);

void link_shared_library(Arena *arena, const Target *platform, PathList objects, Libraries needed, const char *library);
void create_archive(Arena *arena, const Target *platform, const char *object, const char *archive);

// A program that serves an instance, as runtime/server/ does. The folder has the platform's libraries; NULL stands for
// lib/TRIPLE of nncc's own prefix.
void link_server(Arena *arena, const Target *platform, PathList objects, Libraries needed, const char *folder,
                 const char *program);

Words emulator_command(Arena *arena, const char *emulator, const char *program);

// Tries it in the folder, and prints nothing.
bool can_link(Arena *arena, const Library *library, const char *folder);

#endif

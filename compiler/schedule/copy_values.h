// Copies values from one kernel into another, each with whatever it is computed from.
#ifndef NNCC_SCHEDULE_COPY_VALUES_H
#define NNCC_SCHEDULE_COPY_VALUES_H

#include "schedule/kernel.h"

typedef struct {
  Arena *arena;
  Kernel *to;
  Value **copies; // by the original's id; one that is set beforehand stands for the original
} Copier;

Copier begin_copying(Arena *arena, const Kernel *from, Kernel *to);
Value *copy_value(const Copier *copier, const Value *original);
void copy_store(const Copier *copier, Store store);

// Takes away its values and stores, so that some can be copied back.
void empty_kernel(Kernel *kernel);

#endif

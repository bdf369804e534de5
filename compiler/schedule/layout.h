// The parts of choose_layouts.
#ifndef NNCC_SCHEDULE_LAYOUT_H
#define NNCC_SCHEDULE_LAYOUT_H

#include "schedule/kernel.h"

// Splits a buffer's dimension where a reader could have its vectors along the outer part.
void delinearize_buffers(Schedule *schedule);

// Gives each kernel a plan and each buffer a minor dimension, so that kernels and transpositions together cost little.
void assign_layouts(Schedule *schedule);

// Where a kernel wants another minor dimension than a buffer has, gives it a transposed copy of the buffer.
void insert_layout_copies(Schedule *schedule);

// Works out the strides of buffers and accesses.
void assign_strides(Schedule *schedule);

// Makes one loop of two, where every access allows it.
void collapse_loops(Schedule *schedule);

#endif

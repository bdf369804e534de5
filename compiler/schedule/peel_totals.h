// Moves a row kernel's totals into a kernel of their own.
//
//   before:  for n:  m = min over c of x[n, c];   loss += m
//   after:   for n:  t[n] = min over c of x[n, c];      loss = sum over n of t[n]
#ifndef NNCC_SCHEDULE_PEEL_TOTALS_H
#define NNCC_SCHEDULE_PEEL_TOTALS_H

#include "schedule/kernel.h"

// Each total must gather from the rows, and not from their elements.
bool can_peel_totals(const Kernel *kernel);

// Leaves the kernel to store the terms, and returns the one that must run after it. Layouts are not chosen yet.
Kernel *peel_totals(Schedule *schedule, Routine *routine, Kernel *kernel);

#endif

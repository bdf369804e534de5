// A schedule as a picture, in Graphviz's language.
#ifndef NNCC_SCHEDULE_GRAPHVIZ_H
#define NNCC_SCHEDULE_GRAPHVIZ_H

#include "schedule/schedule.h"

// One digraph. Each function is a cluster that holds its buffers, and a cluster of operations for each kernel.
void print_dot(FILE *out, const Schedule *schedule, const char *title);

#endif

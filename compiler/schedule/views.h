// Views are never computed: they fold into the accesses of whoever reads them.
#ifndef NNCC_SCHEDULE_VIEWS_H
#define NNCC_SCHEDULE_VIEWS_H

#include "graph/views.h"
#include "schedule/schedule.h"

// Turns an access to `node` into the access to its base, and returns the base.
Node *follow_views(Node *node, Access *access);

#endif

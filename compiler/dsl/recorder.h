// Records a program from the calls of <nncc/model.h>, one program at a time. A mistake in a model ends the process
// with a message, so the driver does this in a child.
#ifndef NNCC_DSL_RECORDER_H
#define NNCC_DSL_RECORDER_H

#include "graph/graph.h"

void recorder_begin(void);

// For -data-parallel, where a batch has more rows than nn_batch says.
void recorder_share_rows(void);

// The model's calls between these two make one function.
void recorder_begin_function(const char *name, Source source);
void recorder_end_function(void);

// Runs every NN_FUNCTION of the model files loaded since recorder_begin, in the order of the source.
void recorder_run_functions(void);

// Freezing holds throughout a program, so it can come too late: after an optimizer has trained the variable. These
// are the names of such variables. If there are any, record the model anew and freeze them at the start.
typedef LIST(const char *) NameList;
NameList recorder_frozen_too_late(void);
void recorder_freeze_from_start(const char *variable);

// Gives a precision to the functions that set none. One may set its own after it has computed something; then record
// the model anew with that function exempt.
void recorder_set_precision(Type precision, bool allows_tf32, const NameList *exempt);
NameList recorder_set_precision_too_late(void);

// Makes the checks that need the whole program, and builds the initializer. The caller destroys the program's arena.
Program *recorder_finish(void);

#endif

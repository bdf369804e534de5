// Turns the signals that would end a run into a request to stop it.
#ifndef NNCC_RUNTIME_CLI_INTERRUPT_H
#define NNCC_RUNTIME_CLI_INTERRUPT_H

void catch_interruptions(void);

// The first signal that came, or 0.
int interruption(void);

#endif

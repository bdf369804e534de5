#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_int first_signal; // a GPU's driver has threads that may take the signal

// A second signal changes nothing, so that a second Ctrl-C cannot interrupt the save.
static void remember(int number) { atomic_compare_exchange_strong(&first_signal, &(int){0}, number); }

void catch_interruptions(void) {
  struct sigaction action = {.sa_handler = remember, .sa_flags = SA_RESTART}, on_hangup;
  sigfillset(&action.sa_mask);
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN) // as it is under nohup
    sigaction(SIGHUP, &action, NULL);
  signal(SIGPIPE, SIG_IGN); // a closed pipe fails the write, and not the run
}

int interruption(void) { return first_signal; }

// In place of ranks/, where there is no MPI.
#include "core/ranks.h"

#include "platform/error.h"
#include "system.h"

static nncc_status join(Creation *creation, nncc_status status) {
  if (creation->options.communicator == NNCC_LAUNCHED)
    return status;
  return FAIL(NNCC_ERROR_UNSUPPORTED, "the runtime for " SYSTEM_NAME " cannot use MPI, so communicator must be NULL");
}

const RanksPart ranks_part = {.join = join};

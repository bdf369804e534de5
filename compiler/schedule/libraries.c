// Lists the libraries that a schedule calls, for the linker and the header.
#include "schedule/schedule.h"

static bool has_library(const Libraries *libraries, const Library *wanted) {
  FOR_EACH (library, *libraries)
    if (library == wanted)
      return true;
  return false;
}

void add_called_libraries(const Schedule *schedule, Libraries *libraries) {
  FOR_EACH (routine, schedule->routines)
    FOR_EACH (step, routine->steps)
      if (step.kind == STEP_CALL && step.library->link_name && !has_library(libraries, step.library))
        PUSH(schedule->arena, *libraries, step.library);
}

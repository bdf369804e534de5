// The passes of the layout stage, in order. They run after fusion, when it is known what each kernel reads and writes.
// Any layout gives right results, as an access that is not contiguous is made one element at a time. The aim is that
// none needs to be.
#include "schedule/layout.h"

void choose_layouts(Schedule *schedule) {
  const Scheduler *scheduler = schedule->processor->scheduler;
  if (scheduler->before_layout)
    scheduler->before_layout(schedule);
  if (scheduler->transposes)
    delinearize_buffers(schedule);
  assign_layouts(schedule);
  if (scheduler->transposes)
    insert_layout_copies(schedule);
  assign_strides(schedule);
  if (scheduler->before_collapsing)
    scheduler->before_collapsing(schedule);
  collapse_loops(schedule);
  schedule->laid_out = true;
  scheduler->after_layout(schedule);
}

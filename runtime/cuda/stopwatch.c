// The events are nodes of the function's graph. If the host queued them one by one, they would time the host, which is
// slower than a short kernel.
#include "stopwatch.h"

#include "context.h"
#include "platform/loading.h"
#include "system.h"

enum { SPARE_EVENTS = 2 }; // beyond one for each span that is timed

static nncc_status record(CUevent event, CUstream stream) {
  return CUDA(cuEventRecordWithFlags, event, stream, CU_EVENT_RECORD_EXTERNAL);
}

nncc_status mark_launch(const Stopwatch *stopwatch, int launch, int launch_count, CUstream stream) {
  if (stopwatch->event_count == 0)
    return NNCC_OK;
  if (launch == 0)
    TRY(record(stopwatch->events[0], stream));
  if (launch == launch_count)
    return record(stopwatch->events[stopwatch->event_count - 1], stream);
  return launch == 0 || stopwatch->times_each ? record(stopwatch->events[launch + 1], stream) : NNCC_OK;
}

void destroy_events(Stopwatch *stopwatch) {
  while (stopwatch->event_count > 0)
    driver.cuEventDestroy_v2(stopwatch->events[--stopwatch->event_count]);
}

static nncc_status find_sequence(nncc_model *model, int32_t function, Sequence **sequence) {
  if (model->backend != &cuda_backend || function < 0 || function >= model->program->function_count)
    return FAIL(NNCC_ERROR_ARGUMENT, "%s has no function %d on a GPU", model->info.name, function);
  *sequence = &gpu_of(model)->code.functions[function];
  return NNCC_OK;
}

static nncc_status start_stopwatch(nncc_model *model, Sequence *sequence, bool times_each) {
  Stopwatch *stopwatch = &sequence->stopwatch;
  int launch_count = sequence->abi->launch_count;
  TRY(finish_work(&gpu_of(model)->queue));
  if (!stopwatch->events)
    stopwatch->events = NEW_ARRAY(&model->heap, CUevent, launch_count + SPARE_EVENTS);
  if (!stopwatch->events)
    return out_of_memory(model->program, model->variant);
  destroy_graphs(sequence);
  destroy_events(stopwatch);
  stopwatch->times_each = times_each;
  for (; stopwatch->event_count < (times_each ? launch_count : 1) + SPARE_EVENTS; stopwatch->event_count++)
    TRY(CUDA(cuEventCreate, &stopwatch->events[stopwatch->event_count], CU_EVENT_DEFAULT));
  return make_graphs(model, sequence);
}

int32_t nncc_abi_time_launches(nncc_model *model, int32_t function, int32_t times_each) {
  Sequence *sequence = NULL;
  TRY(find_sequence(model, function, &sequence));
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), start_stopwatch(model, sequence, times_each));
}

// Not in driver.def, since its name depends on the driver: CUDA 12.8 added the suffix.
typedef CUresult ElapsedTime(float *milliseconds, CUevent start, CUevent end);

static ElapsedTime *find_elapsed_time(void) {
  const char *reason = NULL;
  void *library = load_system_library(CUDA_DRIVER_LIBRARY, &reason);
  void *function = library ? find_symbol(library, "cuEventElapsedTime_v2") : NULL;
  return (ElapsedTime *)(function || !library ? function : find_symbol(library, "cuEventElapsedTime"));
}

static nncc_status read_stopwatch(const Stopwatch *stopwatch, double *seconds) {
  ElapsedTime *elapsed_time = find_elapsed_time();
  if (!elapsed_time)
    return FAIL(NNCC_ERROR_UNSUPPORTED, "the CUDA driver lacks cuEventElapsedTime");
  for (int span = 0; span + 1 < stopwatch->event_count; span++) {
    float milliseconds = 0;
    TRY(check_result("cuEventElapsedTime",
                     elapsed_time(&milliseconds, stopwatch->events[span], stopwatch->events[span + 1])));
    seconds[span] = milliseconds * 1e-3;
  }
  return NNCC_OK;
}

int32_t nncc_abi_read_launch_times(nncc_model *model, int32_t function, double *seconds) {
  Sequence *sequence = NULL;
  TRY(find_sequence(model, function, &sequence));
  TRY(begin_work(gpu_of(model)));
  return leave(gpu_of(model), read_stopwatch(&sequence->stopwatch, seconds));
}

// Readings travel in the stream, so they cost no wait. A counter says how many steps were skipped, but not which; so
// the end of a long stretch is a span of its own, just long enough to show a stall that began on the way.
#include "segments.h"

#include "common/arithmetic.h"

enum { MOST_SPANS = 2 };

size_t span_bytes(const Plan *plan) {
  return padded(MOST_SPANS * sizeof(int32_t) + (MOST_SPANS + 1) * sizeof(Reading) * plan->function->scaler_count);
}

Spans divide_stretch(const Run *run, int32_t steps, char *room) {
  Spans spans = {.ends = (int32_t *)room, .readings = (Reading *)(room + MOST_SPANS * sizeof(int32_t))};
  if (run->watch_count > 0 && steps > run->patience)
    spans.ends[spans.count++] = (int32_t)(steps - run->patience);
  spans.ends[spans.count++] = steps;
  return spans;
}

static int32_t start_of(const Spans *spans, int span) { return span ? spans->ends[span - 1] : 0; }

static Reading *readings_before(const Run *run, const Spans *spans, int span) {
  return spans->readings + (ptrdiff_t)span * run->watch_count;
}

static nncc_status queue_readings(nncc_model *model, const Run *run, Reading *readings) {
  Queue *queue = &model->gpu->queue;
  for (int w = 0; w < run->watch_count; w++) {
    const nncc_abi_scaler *scaler = run->watches[w].scaler;
    TRY(download(queue, &readings[w].scale, variable_address(model, scaler->scale), sizeof(float)));
    TRY(download(queue, &readings[w].skipped_steps, variable_address(model, scaler->skipped_steps), sizeof(int64_t)));
    TRY(download(queue, &readings[w].updates, variable_address(model, scaler->steps), sizeof(int64_t)));
  }
  return NNCC_OK;
}

nncc_status launch_spans(nncc_model *model, const Run *run, const Spans *spans) {
  Gpu *gpu = model->gpu;
  TRY(queue_readings(model, run, readings_before(run, spans, 0)));
  for (int s = 0; s < spans->count; s++) {
    if (s > 0)
      TRY(upload(&gpu->queue, gpu->run + offsetof(nncc_abi_run, end_step), &spans->ends[s], sizeof(int32_t)));
    TRY(launch_steps(model, sequence_of(model, run->job.plan), gpu->run, spans->ends[s] - start_of(spans, s)));
    TRY(queue_readings(model, run, readings_before(run, spans, s + 1)));
  }
  return NNCC_OK;
}

void count_spans(Run *run, const Spans *spans, int32_t steps_taken) {
  for (int s = 0; s < spans->count && start_of(spans, s) < steps_taken; s++)
    for (int w = 0; w < run->watch_count; w++)
      count_skips(run, w, &readings_before(run, spans, s)[w], &readings_before(run, spans, s + 1)[w],
                  MIN(spans->ends[s], steps_taken) - start_of(spans, s));
}

// Snapshots are copies in the stream, so they cost no wait. A counter says how many steps were skipped, but not which.
// So the last `stall_limit` steps of a long chunk are a segment of their own, which shows a stall that began earlier.
#include "segments.h"

#include "common/arithmetic.h"
#include "cuda/run_layout.h"

Segments divide_chunk(const Run *run, int32_t steps, char *room) {
  Segments segments = {.ends = (int32_t *)room,
                       .snapshots = (ScalerSnapshot *)(room + MOST_SEGMENTS * sizeof(int32_t))};
  if (run->monitor_count > 0 && steps > run->stall_limit)
    segments.ends[segments.count++] = (int32_t)(steps - run->stall_limit);
  segments.ends[segments.count++] = steps;
  return segments;
}

static int32_t start_of(const Segments *segments, int segment) { return segment ? segments->ends[segment - 1] : 0; }

static ScalerSnapshot *snapshots_before(const Run *run, const Segments *segments, int segment) {
  return segments->snapshots + (ptrdiff_t)segment * run->monitor_count;
}

static nncc_status queue_snapshots(nncc_model *model, const Run *run, ScalerSnapshot *snapshots) {
  Queue *queue = &gpu_of(model)->queue;
  for (int w = 0; w < run->monitor_count; w++) {
    const nncc_abi_scaler *scaler = run->monitors[w].scaler;
    TRY(download(queue, &snapshots[w].scale, variable_address(model, scaler->scale), sizeof(float)));
    TRY(download(queue, &snapshots[w].skipped_steps, variable_address(model, scaler->skipped_steps), sizeof(int64_t)));
    TRY(download(queue, &snapshots[w].updates, variable_address(model, scaler->steps), sizeof(int64_t)));
  }
  return NNCC_OK;
}

// `row` is where the first step starts, and moves on as the device's does.
static nncc_status launch_steps(const nncc_model *model, const Job *job, int64_t *row, int32_t steps) {
  const Sequence *sequence = sequence_of(model, job->plan);
  for (int left = sequence->abi->loops ? 1 : steps; left > 0; left--) {
    CallSizes step = job->sizes;
    step.rows = MIN(job->options.batch_size, job->rows - *row);
    TRY(launch_sequence(model, sequence, gpu_of(model)->run, step));
    *row = (*row + step.rows) % job->rows;
  }
  return NNCC_OK;
}

nncc_status launch_segments(nncc_model *model, const Run *run, const Segments *segments) {
  Gpu *gpu = gpu_of(model);
  int64_t row = next_row(run);
  TRY(queue_snapshots(model, run, snapshots_before(run, segments, 0)));
  for (int s = 0; s < segments->count; s++) {
    if (s > 0)
      TRY(upload(&gpu->queue, gpu->run + offsetof(nncc_abi_run, end_step), &segments->ends[s], sizeof(int32_t)));
    TRY(launch_steps(model, &run->job, &row, segments->ends[s] - start_of(segments, s)));
    TRY(queue_snapshots(model, run, snapshots_before(run, segments, s + 1)));
  }
  return NNCC_OK;
}

void count_segments(Run *run, const Segments *segments, int32_t steps_taken) {
  for (int s = 0; s < segments->count && start_of(segments, s) < steps_taken; s++)
    for (int w = 0; w < run->monitor_count; w++)
      count_skips(run, w, &snapshots_before(run, segments, s)[w], &snapshots_before(run, segments, s + 1)[w],
                  MIN(segments->ends[s], steps_taken) - start_of(segments, s));
}

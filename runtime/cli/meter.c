#include "meter.h"

#include "message.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { MOST_EPOCH_LINES = 1000, BAR_CELLS = 20, USUAL_COLUMNS = 80 };
static const double seconds_between_ticks = 0.1, seconds_between_plain_lines = 10;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

Meter start_meter(int64_t epochs, int64_t epoch_rows, int64_t epoch_steps, int64_t first_step) {
  const char *terminal = getenv("TERM");
  Meter meter = {.epochs = epochs,
                 .epoch_rows = epoch_rows,
                 .epoch_steps = epoch_steps,
                 .first_step = first_step,
                 .epochs_between_lines = 1,
                 .has_bar = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                 .start = now(),
                 .last_tick = -INFINITY};
  meter.last_line = meter.start;
  while (epochs / meter.epochs_between_lines > MOST_EPOCH_LINES)
    meter.epochs_between_lines *= 10;
  return meter;
}

static void append_duration(Words *line, double seconds) {
  int64_t whole = (int64_t)fmin(seconds, 1e15);
  if (seconds < 60)
    append(line, "%.*fs", seconds < 1 ? 2 : seconds < 10 ? 1 : 0, seconds);
  else if (seconds < 3600)
    append(line, "%" PRId64 "m%02" PRId64 "s", whole / 60, whole % 60);
  else
    append(line, "%" PRId64 "h%02" PRId64 "m", whole / 3600, whole / 60 % 60);
}

static double steps_per_second(const Meter *meter, int64_t steps) {
  return (double)(steps - meter->first_step) / fmax(now() - meter->start, 1e-9);
}

static void append_speed(Words *line, const Meter *meter, int64_t steps) {
  double rate = steps_per_second(meter, steps) * (double)meter->epoch_rows / (double)meter->epoch_steps;
  double unit = rate >= 999500 ? 1e6 : rate >= 999.5 ? 1e3 : 1;
  append(line, "%.3g%s rows/s", rate / unit, unit == 1e6 ? "M" : unit == 1e3 ? "k" : "");
}

static double total_steps(const Meter *meter) { return (double)meter->epochs * (double)meter->epoch_steps; }

static void append_outlook(Words *line, const Meter *meter, int64_t steps) {
  append(line, "  ");
  append_speed(line, meter, steps);
  if ((double)steps == total_steps(meter))
    return;
  append(line, "  ");
  append_duration(line, (total_steps(meter) - (double)steps) / steps_per_second(meter, steps));
  append(line, " left");
}

static void append_epoch(Words *line, const Meter *meter, int64_t epoch) {
  append(line, "epoch %*" PRId64 "/%" PRId64, snprintf(NULL, 0, "%" PRId64, meter->epochs), epoch, meter->epochs);
}

static void append_scores(Words *line, const History *history, bool with_validation) {
  for (const Score *score = history->scores; score < history->scores + history->score_count; score++) {
    double size = fabs(score->value);
    if (with_validation || !score->of_validation)
      append(line, size >= 1e5 || (size > 0 && size < 1e-3) ? "  %s %.3e" : "  %s %.4f", score->name,
             isnan(size) ? NAN : score->value);
  }
}

static void print_line(Meter *meter, Words *line, const nncc_progress *progress) {
  if (progress->skipped_steps)
    append(line, "  skipped_steps %" PRId64, progress->skipped_steps);
  if (!meter->has_bar)
    append_outlook(line, meter, progress->steps);
  wipe_status_line();
  puts(line->text);
  meter->last_line = now();
}

void show_epoch(Meter *meter, const History *history, const nncc_progress *progress) {
  if (progress->epoch % meter->epochs_between_lines != 0 && progress->epoch < meter->epochs)
    return;
  Words line = {0};
  append_epoch(&line, meter, progress->epoch);
  append_scores(&line, history, true);
  print_line(meter, &line, progress);
  fflush(stdout);
  if (meter->has_bar)
    meter->last_tick = -INFINITY;
}

// A line that wrapped could not be redrawn.
static void fit_to_terminal(Words *line) {
  struct winsize window;
  size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : USUAL_COLUMNS;
  if (strlen(line->text) < columns)
    return;
  line->text[columns - 1] = '\0';
  for (char *end = line->text + columns - 2; end > line->text; end--)
    if (end[0] == ' ' && end[-1] == ' ') {
      end[-1] = '\0'; // between two fields, not within a number
      return;
    }
}

static void draw_bar(const Meter *meter, const History *history, const nncc_progress *progress) {
  double done = (double)progress->steps / total_steps(meter);
  Words line = {0};
  append_epoch(&line, meter, progress->epoch);
  append(&line, " [");
  for (int cell = 0; cell < BAR_CELLS; cell++)
    append(&line, cell < (int)(done * BAR_CELLS) ? "#" : ".");
  append(&line, "] %3d%%", (int)(done * 100));
  append_outlook(&line, meter, progress->steps);
  append_scores(&line, history, false);
  fit_to_terminal(&line);
  show_status_line(line.text);
}

bool tick(Meter *meter, const History *history, const nncc_progress *progress) {
  double time = now();
  if (time - meter->last_tick < seconds_between_ticks)
    return false;
  meter->last_tick = time;
  if (meter->has_bar) {
    draw_bar(meter, history, progress);
  } else if (time - meter->last_line >= seconds_between_plain_lines) {
    Words line = {0};
    append(&line, "  step %" PRId64 "/%.0f", progress->steps, total_steps(meter));
    append_scores(&line, history, false);
    print_line(meter, &line, progress);
    fflush(stdout);
  }
  return true;
}

void show_total(const Meter *meter, int64_t steps) {
  Words line = {0};
  append(&line, "%" PRId64 " step%s in ", steps - meter->first_step, plural(steps - meter->first_step));
  append_duration(&line, now() - meter->start);
  append(&line, ", at ");
  append_speed(&line, meter, steps);
  wipe_status_line();
  puts(line.text);
}

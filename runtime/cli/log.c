#include "log.h"

#include "message.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_column(char **header, const char *name) {
  char *longer = allocate_text("%s,%s", *header, name);
  free(*header);
  *header = longer;
}

static bool has_content(const char *path) {
  struct stat status;
  return path && !is_stream(path) && stat(path, &status) == 0 && status.st_size > 0;
}

Log create_log(const char *path, const History *history, bool counts_skips) {
  Log log = {.path = path,
             .counts_skips = counts_skips,
             .holds_another_run = has_content(path),
             .header = allocate_text("epoch,step")};
  for (int s = 0; s < history->score_count; s++)
    add_column(&log.header, history->scores[s].name);
  if (counts_skips)
    add_column(&log.header, "skipped_steps");
  return log;
}

// False for a row past the step, and for one that a kill cut short.
static bool read_row(char *line, History *history, int64_t last_step) {
  char *rest = strchr(line, ',');
  int64_t step = rest && strchr(line, '\n') ? strtoll(rest + 1, &rest, 10) : 0;
  if (step < 1 || step > last_step)
    return false;
  for (int s = 0; s < history->score_count; s++)
    history->scores[s].value = *rest == ',' ? strtod(rest + 1, &rest) : NAN;
  record_past_epoch(history, step);
  return true;
}

static bool is_header(const Log *log, const char *line) {
  size_t length = strcspn(line, "\r\n");
  return line[length] && length == strlen(log->header) && strncmp(line, log->header, length) == 0;
}

bool resume_log(Log *log, History *history, int64_t step) {
  if (!log->holds_another_run)
    return true;
  log->holds_another_run = false; // or else it is refused below
  FILE *file = fopen(log->path, "r");
  if (!file)
    return FAIL("cannot read %s: %s", log->path, strerror(errno));
  char *line = NULL;
  size_t capacity = 0;
  ssize_t length = getline(&line, &capacity, file);
  bool matches = length > 0 && is_header(log, line);
  for (bool is_kept = matches; is_kept; is_kept = length > 0 && read_row(line, history, step)) {
    log->kept_bytes += length;
    length = getline(&line, &capacity, file);
  }
  if (length > 0 && line[length - 1] == '\n')
    log->first_lost_row = log->kept_bytes;
  free(line);
  fclose(file);
  return matches || FAIL("%s is not this run's log, which would start with %s", log->path, log->header);
}

// Its length, or 0 if the file does not start with it.
static long find_header(const Log *log, const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    return 0;
  char *line = NULL;
  ssize_t length = getline(&line, &(size_t){0}, file);
  bool matches = length > 0 && is_header(log, line);
  free(line);
  fclose(file);
  return matches ? length : 0;
}

void follow_log(Log *log) {
  if (log->holds_another_run)
    log->first_lost_row = find_header(log, log->path);
  log->holds_another_run &= !log->first_lost_row;
}

static bool can_take_rows(const Log *log, const char *backup) {
  struct stat own, other;
  return stat(log->path, &own) == 0 && lstat(backup, &other) == 0 && own.st_mode == other.st_mode &&
         other.st_nlink == 1 && find_header(log, backup);
}

// One backup collects the rows that restarts replace.
static bool keep_earlier_rows(Log *log) {
  if (!log->first_lost_row)
    return !log->holds_another_run || back_up_for_writing(log->path, &log->backup);
  Path latest = latest_backup(log->path);
  if (!can_take_rows(log, latest.text))
    return back_up_for_writing(log->path, &log->backup);
  if (!append_file(log->path, log->first_lost_row, latest.text))
    return FAIL("cannot keep the earlier rows of %s in %s: %s", log->path, latest.text, strerror(errno));
  note("the rows that %s loses are added to %s", log->path, latest.text);
  return true;
}

static void give_up(Log *log) {
  if (!log->failed)
    complain("cannot write %s: %s", log->path, strerror(errno));
  log->failed = true;
}

void begin_log(Log *log) {
  if (!log->path || log->file || log->failed)
    return;
  log->failed = !keep_earlier_rows(log);
  if (log->failed)
    return;
  log->file = fopen(log->path, log->kept_bytes ? "a" : "w");
  if (!log->file || (log->kept_bytes && ftruncate(fileno(log->file), log->kept_bytes) != 0))
    give_up(log);
  else if (!log->kept_bytes)
    fprintf(log->file, "%s\n", log->header);
}

void log_epoch(Log *log, const History *history, const nncc_progress *progress) {
  if (!log->file || log->failed)
    return;
  fprintf(log->file, "%" PRId64 ",%" PRId64, progress->epoch, progress->steps);
  for (const Score *score = history->scores; score < history->scores + history->score_count; score++)
    fprintf(log->file, ",%.9g", isnan(score->value) ? NAN : score->value); // a NaN's sign means nothing
  if (log->counts_skips)
    fprintf(log->file, ",%" PRId64, progress->skipped_steps);
  if (fputc('\n', log->file) == EOF || ferror(log->file))
    give_up(log);
}

void flush_log(Log *log) {
  if (log->file && fflush(log->file) != 0)
    give_up(log);
}

bool close_log(Log *log) {
  if (log->file && fclose(log->file) != 0)
    give_up(log);
  (log->kept_bytes ? drop_backup_if_extended : drop_backup_if_repeated)(&log->backup, log->path);
  free(log->header);
  return !log->failed;
}

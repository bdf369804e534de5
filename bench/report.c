// Prints each record as lines of key=value or as a JSON object, with the same keys. JSON stays valid whatever the
// names and numbers are, and whichever artifacts fail.
#include "report.h"

#include "common/launch_work.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  bool json;
  int records;
  const char *artifact;
  const nncc_model_info *model;
} report;

static bool is_on_gpu(void) { return report.model && report.model->device >= 0; }

void begin_report(bool json) {
  report.json = json;
  setlocale(LC_CTYPE, "C.UTF-8"); // for print_json_string
  if (json)
    putchar('[');
}

bool end_report(void) {
  if (report.json)
    puts("\n]");
  return (fflush(stdout) == 0 && !ferror(stdout)) || FAIL("cannot write the results: %s", strerror(errno));
}

void report_on(const char *artifact, const nncc_model *model) {
  report.artifact = artifact;
  report.model = model ? nncc_info(model) : NULL;
}

// A path may hold any bytes; those that are not UTF-8 become replacement characters.
static void print_json_string(const char *text) {
  enum { LAST_CODE_POINT = 0x10ffff, REPLACEMENT = 0xfffd };
  putchar('"');
  while (*text) {
    wchar_t character = 0;
    int length = mbtowc(&character, text, MB_CUR_MAX);
    if (length < 0 || character > LAST_CODE_POINT)
      length = 1, character = REPLACEMENT;
    if (character < ' ' || character == '"' || character == '\\' || character == REPLACEMENT)
      printf("\\u%04x", (unsigned)character);
    else
      printf("%.*s", length, text);
    text += length;
  }
  putchar('"');
}

static void print_key(const char *key) { printf(report.json ? ", \"%s\": " : " %s=", key); }

static void print_real(const char *format, double value) {
  if (report.json && !isfinite(value))
    fputs("null", stdout);
  else
    printf(format, isnan(value) ? NAN : value); // a NaN's sign means nothing
}

static void record_string(const char *key, const char *value) {
  print_key(key);
  print_json_string(value);
}

void begin_record(const char *function) {
  if (!report.json) {
    printf("[%s%s%s]", report.model->name, function ? "." : "", function ? function : "");
    return;
  }
  printf("%s\n  {\"name\": ", report.records++ ? "," : "");
  print_json_string(report.model->name);
  if (function)
    record_string("function", function);
}

void record_count(const char *key, int64_t value) {
  print_key(key);
  printf("%" PRId64, value);
}

static void record_real(const char *key, const char *format, double value) {
  print_key(key);
  print_real(format, value);
}

void record_time(const char *key, double value) { record_real(key, report.json ? "%.6f" : "%.3f", value); }
void record_rate(const char *key, double value) { record_real(key, value < 1000 ? "%.4g" : "%.0f", value); }
void record_number(const char *key, double value) { record_real(key, "%.6g", value); }

void record_hardware(void) {
  record_count("threads", report.model->threads);
  if (!is_on_gpu())
    return;
  record_count("device", report.model->device);
  char name[DEVICE_NAME_BYTES];
  if (nncc_device_name(report.model->device, name, sizeof name) == NNCC_OK)
    record_string("device_name", name);
}

static void record_share(const char *key, double value) { record_real(key, report.json ? "%.6f" : "%.3f", value); }

void record_arithmetic(double flops_per_second, double peak) {
  record_rate("gflop_per_s", flops_per_second / 1e9);
  if (peak == 0)
    return;
  record_rate("peak_gflop_per_s", peak / 1e9);
  record_share("share_of_peak", flops_per_second / peak);
}

void record_line_break(void) {
  if (!report.json)
    fputs("\n ", stdout);
}

void record_epoch_losses(const double *losses, int64_t count) {
  if (!report.json) {
    for (int64_t epoch = 0; epoch < count; epoch++) {
      record_line_break();
      record_count("epoch", epoch + 1);
      record_number("mean_loss", losses[epoch]);
    }
    return;
  }
  print_key("epoch_losses");
  putchar('[');
  for (int64_t epoch = 0; epoch < count; epoch++) {
    fputs(epoch ? ", " : "", stdout);
    print_real("%.6g", losses[epoch]);
  }
  putchar(']');
}

void begin_kernels(void) {
  fputs(report.json ? ", \"kernels\": [" : "\n  kernel          us    step  GFLOP/s  peak", stdout);
}

static void print_kernel_row(const KernelRecord *kernel) {
  printf("\n  %5d%c %11.3f %6.1f%%", kernel->number, kernel->is_shared ? '*' : ' ', kernel->us,
         100 * kernel->share_of_step);
  if (isnan(kernel->gflop_per_s))
    printf("%15s", "");
  else
    printf(" %8.1f %4.0f%%", kernel->gflop_per_s, 100 * kernel->share_of_peak);
  printf("  %s%s%s%s%s", kernel->form, *kernel->axes ? " " : "", kernel->axes, *kernel->lines ? "  " : "",
         kernel->lines);
}

void record_kernel(const KernelRecord *kernel) {
  if (!report.json) {
    print_kernel_row(kernel);
    return;
  }
  printf("%s\n    {\"kernel\": %d", kernel->number ? "," : "", kernel->number);
  record_string("form", kernel->form);
  record_string("axes", kernel->axes);
  record_string("lines", kernel->lines);
  print_key("shared");
  fputs(kernel->is_shared ? "true" : "false", stdout);
  record_time("us", kernel->us);
  record_share("share_of_step", kernel->share_of_step);
  record_rate("gflop_per_s", kernel->gflop_per_s);
  record_share("share_of_peak", kernel->share_of_peak);
  putchar('}');
}

void begin_launches(bool is_simulated) {
  if (report.json)
    fputs(", \"launches\": [", stdout);
  else
    printf("\n  launch %12s    step   GFLOP/s  blocks", is_simulated ? "instructions" : "us");
}

static void print_launch_rows(const LaunchRecord *record, bool is_simulated) {
  int width = printf("\n  %6d %12.*f %6.1f%%", record->number, is_simulated ? 0 : 3, record->time,
                     100 * record->share_of_step) -
              1;
  width += isnan(record->gflop_per_s) ? printf("%10s", "") : printf(" %9.1f", record->gflop_per_s);
  width += printf(" %7d", record->launch->blocks);
  if (!record->launch->work)
    fputs("  copies arguments", stdout);
  LaunchedKernel kernel;
  int count = 0;
  for (const char *work = record->launch->work; next_launched_kernel(&work, &kernel);) {
    if (count++)
      printf("\n%*s", width, "");
    if (kernel.copies > 1)
      printf("  %" PRId64 " x", kernel.copies);
    printf("  %s%s%s%s%s", kernel.form, *kernel.axes ? " " : "", kernel.axes, *kernel.lines ? "  " : "", kernel.lines);
  }
}

void record_launch(const LaunchRecord *record, bool is_simulated) {
  if (!report.json) {
    print_launch_rows(record, is_simulated);
    return;
  }
  printf("%s\n    {\"launch\": %d", record->number ? "," : "", record->number);
  record_time(is_simulated ? "instructions" : "us", record->time);
  record_share("share_of_step", record->share_of_step);
  record_rate("gflop_per_s", record->gflop_per_s);
  record_count("blocks", record->launch->blocks);
  fputs(", \"kernels\": [", stdout);
  LaunchedKernel kernel;
  int count = 0;
  for (const char *work = record->launch->work; next_launched_kernel(&work, &kernel);) {
    printf("%s{\"site\": %" PRId64, count++ ? ", " : "", kernel.site);
    record_count("copies", kernel.copies);
    record_string("form", kernel.form);
    record_string("axes", kernel.axes);
    record_string("lines", kernel.lines);
    record_string("mapping", kernel.mapping);
    record_count("estimated_cycles", kernel.cycles);
    putchar('}');
  }
  fputs("]}", stdout);
}

void end_kernels(void) {
  if (report.json)
    putchar(']');
}

void end_record(void) {
  if (report.json) {
    record_string("processor", report.model->processor);
    record_string("artifact", report.artifact);
  }
  putchar(report.json ? '}' : '\n');
  fflush(stdout);
}

static void print_message(const char *kind, const char *format, va_list arguments) {
  fprintf(stderr, "%s: %s: ", report.artifact ? report.artifact : program_invocation_short_name, kind);
  if (is_on_gpu())
    fprintf(stderr, "on GPU %d: ", report.model->device);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
}

void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_message("note", format, arguments);
  va_end(arguments);
}

void complain(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_message("error", format, arguments);
  va_end(arguments);
}

bool succeeds(nncc_status status) { return status == NNCC_OK || FAIL("%s", nncc_error()); }

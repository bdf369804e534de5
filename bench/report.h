// All that nncc-bench prints: records on standard output, as text or JSON, and messages on standard error.
#ifndef NNCC_BENCH_REPORT_H
#define NNCC_BENCH_REPORT_H

#include <nncc/abi.h>
#include <nncc/runtime.h>

#include <stdbool.h>

enum { DEVICE_NAME_BYTES = 256 };

void begin_report(bool json);
bool end_report(void); // false, after a message, if the output could not be written

// The records and messages that follow are about this instance of the artifact; or, with two NULLs, about none.
void report_on(const char *artifact, const nncc_model *model);

// A record is of a whole workload, or of one function if that is not NULL.
void begin_record(const char *function);
void record_count(const char *key, int64_t value);
void record_time(const char *key, double value);
void record_rate(const char *key, double value);
void record_number(const char *key, double value);
void record_hardware(void);                                   // the threads, and the GPU if there is one
void record_arithmetic(double flops_per_second, double peak); // and its share of the peak, unless that is 0
void record_line_break(void);
void record_epoch_losses(const double *losses, int64_t count);
void end_record(void);

typedef struct {
  int number;
  const char *form, *axes, *lines;
  bool is_shared;
  double us, share_of_step;
  double gflop_per_s, share_of_peak; // NaN if it has no product
} KernelRecord;

// A list inside a record. As text it is a table.
void begin_kernels(void);
void record_kernel(const KernelRecord *kernel);
void end_kernels(void);

typedef struct {
  int number;
  const nncc_abi_launch *launch;
  double time, share_of_step; // in microseconds; or in instructions, if it is simulated
  double gflop_per_s;         // NaN if it has no product, or is simulated
} LaunchRecord;

// The same for a GPU, where each launch has a list of kernels. end_kernels ends it.
void begin_launches(bool is_simulated);
void record_launch(const LaunchRecord *record, bool is_simulated);

__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
#define FAIL(...) (complain(__VA_ARGS__), false)

// Prints the runtime's message unless the status is NNCC_OK.
bool succeeds(nncc_status status);

#endif

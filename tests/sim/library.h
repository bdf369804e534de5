// What the simulated driver offers to stand-ins for NVIDIA's libraries, which compute on the host.
#ifndef NNCC_TESTS_SIM_LIBRARY_H
#define NNCC_TESTS_SIM_LIBRARY_H

#include "sim/api.h"

#include <stdbool.h>

// Queued, and captured, as a kernel is. It runs on a copy of the data, and gives false for a fault.
typedef bool nncc_sim_work(const void *data);
CUresult nncc_sim_queue_work(CUstream handle, nncc_sim_work *work, const void *data, size_t bytes);

// Only for that work. Each gives false if the memory is not there. Bytes that were never written read as a NaN.
bool nncc_sim_read(void *to, CUdeviceptr from, size_t bytes);
bool nncc_sim_write(CUdeviceptr to, const void *from, size_t bytes);

// Not for that work.
void nncc_sim_report_violation(const char *function, const char *text);
void nncc_sim_count_library_objects(int change); // so that leaks show

#endif

// The workloads' data sets. Each of these is a workload's `prepare`: it fills trial->data from trial->random, or gives
// false after a message.
#ifndef NNCC_BENCH_DATA_H
#define NNCC_BENCH_DATA_H

#include "workloads.h"

// The arrays of dqn's and ppo's transitions.
enum { OBS, ACTION, REWARD, NEXT_OBS, DONE, TRANSITION_ARRAYS };
typedef struct {
  float values[4];
} Observation;

bool prepare_xor(Trial *trial);
bool prepare_clusters(Trial *trial);
bool prepare_bits(Trial *trial);
bool prepare_cloud(Trial *trial);
bool prepare_line(Trial *trial);
bool prepare_plane(Trial *trial);
bool prepare_noise(Trial *trial);
bool prepare_mnist(Trial *trial);
bool prepare_replay(Trial *trial);   // and buffers for one batch
bool prepare_rollouts(Trial *trial); // and buffers for one rollout's scores

#endif

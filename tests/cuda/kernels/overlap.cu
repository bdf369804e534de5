// Programmatic dependent launch, as CUDA C writes it.
extern "C" __global__ void waits_first(int *number) {
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  *number += 1;
}

extern "C" __global__ void waits_last(int *number) {
  *number += 1;
  cudaGridDependencySynchronize();
}

#include "probes.h"

#include <hip/hip_runtime.h>

static __global__ void append_kernel(int *value, int digit) {
  *value = *value * 10 + digit;
}

void append_digit(int *value, int digit, hipStream_t stream) {
  append_kernel<<<1, 1, 0, stream>>>(value, digit);
}

static __global__ void turns_kernel(int *order) {
  order[1 + atomicAdd(order, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}

void take_turns(int *order) {
  turns_kernel<<<3, PROBE_THREADS>>>(order);
}

static __global__ void pass_kernel(int *number, int from, int to, bool with_barrier) {
  __shared__ int numbers[PROBE_THREADS];
  numbers[threadIdx.x] = threadIdx.x;
  if (with_barrier) __syncthreads();
  if (threadIdx.x == to) *number = numbers[from];
}

void pass_number(int *number, int from, int to, bool with_barrier) {
  pass_kernel<<<1, PROBE_THREADS>>>(number, from, to, with_barrier);
}

static __global__ void sum_kernel(int *sum, int wave_size) {
  const int width = wave_size ? wave_size : warpSize;
  int part = threadIdx.x;
  for (int distance = width / 2; distance; distance /= 2) part += __shfl_xor(part, distance);
  if (__lane_id() == 0) atomicAdd(sum, part);
}

void sum_by_waves(int *sum, int wave_size) {
  sum_kernel<<<1, PROBE_THREADS>>>(sum, wave_size);
}

static __global__ void paint_kernel(int value) {
  extern __shared__ int all[];
  all[threadIdx.x] = value;
}

void paint_shared(int value) {
  paint_kernel<<<1, PROBE_THREADS, PROBE_THREADS * sizeof value>>>(value);
}

static __global__ void shared_kernel(int *value, int written, int read) {
  __shared__ int numbers[PROBE_THREADS];
  numbers[written] = 0;
  *value = numbers[read];
}

void read_unwritten_shared(int *value) {
  shared_kernel<<<1, 1>>>(value, 0, 1);
}

void read_shared_at(int *value, int index) {
  shared_kernel<<<1, 1>>>(value, index % PROBE_THREADS, index);
}

static __global__ void split_barrier_kernel(int *values) {
  if (threadIdx.x < 100) __syncthreads();
  values[threadIdx.x] = 1;
}

void split_at_barrier(int *values) {
  split_barrier_kernel<<<1, PROBE_THREADS>>>(values);
}

static __global__ void split_shuffle_kernel(int *values) {
  int value = threadIdx.x;
  if (value % 2) value = __shfl_xor(value, 2);
  values[threadIdx.x] = __shfl_xor(value, 1);
}

void split_at_shuffles(int *values) {
  split_shuffle_kernel<<<1, PROBE_THREADS>>>(values);
}

static __global__ void functions_kernel(const double *all, double (*results)[FUNCTIONS]) {
  const double x = all[blockIdx.x], y[] = {exp(x), log(x), erf(x), tanh(x), sqrt(x), cos(x)};
  memcpy(results[blockIdx.x], y, sizeof y);
}

void apply_functions(const double *x, double (*results)[FUNCTIONS], int count) {
  functions_kernel<<<count, 1>>>(x, results);
}

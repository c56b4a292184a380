#include "gpu.h"

static_assert(MAX_LINE_SUMS * sizeof(line_sum) <= RESULT_BYTES, "the sums must fit");

/* `team` threads share each sum, since there are too few sums to fill a GPU. */
static __global__ __launch_bounds__(BLOCK_THREADS) void line_kernel(const sites s, lines l,
                                                                    int team, line_sum *sums) {
  __shared__ line_sum shares[BLOCK_THREADS];
  const int n = (int)first_thread();
  l.phases *= team;
  const bool busy = n < l.count * l.phases;
  if (busy) shares[threadIdx.x] = sum_line(&l, &in_place(s), n / l.phases, n % l.phases);
  __syncthreads();
  if (!busy || n % team) return;
  line_sum sum = shares[threadIdx.x];
  for (int k = 1; k < team; k++) merge_line_sum(&sum, &shares[threadIdx.x + k]);
  sums[n / team] = sum;
}

devbuf_status gpu_sum_lines(backend_context *context, const sites *s, const lines *l,
                            line_sum *sums) {
  line_sum *results = (line_sum *)gpu_of(context)->results;
  const int count = l->count * l->phases, team = l->length >= 32 * l->phases ? 16 : 1;
  TRY(launch(context, line_kernel, ceil_div(count * team, BLOCK_THREADS), BLOCK_THREADS, *s, *l,
             team, results));
  TRY(gpu_synchronize(context));
  memcpy(sums, results, count * sizeof *sums);
  return DEVBUF_OK;
}

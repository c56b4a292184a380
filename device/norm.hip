#include "gpu.h"

static_assert(MAX_LINE_SUMS * sizeof(line_sum) <= RESULT_BYTES, "the sums must fit");

static __global__ __launch_bounds__(BLOCK_THREADS) void line_kernel(const sites s, const lines l,
                                                                    line_sum *sums) {
  const int n = (int)first_thread();
  if (n < l.count * l.phases) sums[n] = sum_line(&l, &in_place(s), n / l.phases, n % l.phases);
}

devbuf_status gpu_sum_lines(backend_context *context, const sites *s, const lines *l,
                            line_sum *sums) {
  line_sum *results = (line_sum *)gpu_of(context)->results;
  const int count = l->count * l->phases;
  TRY(launch(context, line_kernel, ceil_div(count, BLOCK_THREADS), BLOCK_THREADS, *s, *l, results));
  TRY(gpu_synchronize(context));
  memcpy(sums, results, count * sizeof *sums);
  return DEVBUF_OK;
}

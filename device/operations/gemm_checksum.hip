/* The checksums of a GEMM on a GPU. Its kernels run one after another with no wait between them,
 * and return at once if an earlier one has given up. */
#include "runtime/queue.h"

#include "element/gemm_checksum.h"

static __global__ void __launch_bounds__(BLOCK_THREADS)
    prepare_kernel(const weighing first, const checksum_memory memory, const random_stream stream) {
  const int64_t count = GREATER(memory.weight_count, memory.sum_count);
  for (int64_t n = first_thread(); n < count; n += all_threads())
    prepare_checksums(&memory, stream, n);
  if (first_thread() == 0) probe_operand(&in_place(first), &memory);
}

/* A team takes turns at the columns of a band, or of one cut of it. Its members are `spacing`
 * threads apart, so that neighbouring threads read neighbouring elements. Both are powers of two.
 */
struct weighing_shape {
  int team, spacing;
  divisor bands_per_item, cuts;
};

/* If TYPE is given, the matrices are of it, and are even. */
template <devbuf_type TYPE>
static __global__ void BOUNDS(2) weigh_kernel(const weighing argument, const checksum_memory memory,
                                              const weighing_shape shape) {
  __shared__ checksum sums[PATCH][BLOCK_THREADS];
  const weighing &w = in_place(argument);
  const int thread = threadIdx.x, member = thread / shape.spacing % shape.team;
  const int teams = BLOCK_THREADS / shape.team;
  const int own = thread / (shape.spacing * shape.team) * shape.spacing + thread % shape.spacing;
  const int64_t bands = w.items * shape.bands_per_item.value, stretch = shape.team * PATCH;

  for (int64_t n = blockIdx.x;; n += gridDim.x) {
    int64_t item = n;
    const int64_t cut = divide(&item, shape.cuts);
    if (item * teams >= bands || __syncthreads_or(!thread && outcome_so_far(&memory))) return;
    item = item * teams + own;
    const bool works = item < bands;
    const int64_t first_row = divide(&item, shape.bands_per_item) * PATCH;
    EACH_LANE(i, PATCH) sums[i][thread] = 0;
    if (works) {
      weighed_band band;
      start_band(&w, item, first_row, &band);
      /* Sixteen neighbours together ask for all of a later patch. */
      const matrix_row later = row_of(w.items_per_step, &w.of, item,
                                      LESSER(first_row + thread / PATCH % PATCH, w.rows - 1));
      const int64_t step = shape.cuts.value * stretch,
                    ahead = 2 * step + thread % PATCH * shape.team;
      const devbuf_format f = TYPE ? devbuf_format_of(TYPE) : w.of.format;
      for (int64_t column = cut * stretch + member; column < w.of.columns; column += step) {
        if (TYPE && column + ahead < w.of.columns)
          prefetch((uintptr_t)later.base +
                   (later.position + (column + ahead) * later.stride) * (f.bits / 8));
        if (!weigh_patch(&w, f, TYPE || w.of.even, &memory, &band, column, shape.team)) break;
      }
      EACH_LANE(i, PATCH) sums[i][thread] = sum_of_row(&band, i);
    }
    ROLLED for (int half = shape.team / 2; half; half /= 2) {
      __syncthreads();
      if (member < half)
        EACH_LANE(i, PATCH) sums[i][thread] += sums[i][thread + half * shape.spacing];
    }
    __syncthreads();
    ROLLED for (int i = member; works && i < PATCH; i += shape.team)
        add_to_row(&w, item, first_row + i, sums[i][thread - member * shape.spacing]);
    __syncthreads();
  }
}

/* A block takes an element. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    rounded_kernel(const gemm_job argument, const checksum_memory memory, const double scale) {
  const gemm_job &job = in_place(argument);
  const unsigned count = memory.state->outcome ? 0 : memory.state->rounded;
  for (unsigned n = blockIdx.x; n < count; n += gridDim.x) {
    const rounded_element at = memory.rounded[n];
    const double sum =
        block_reduce<BLOCK_THREADS>(sum_some_terms(&job, at, threadIdx.x, BLOCK_THREADS),
                                    [](double a, double b) { return a + b; });
    if (threadIdx.x == 0) weigh_rounded(&job, &memory, scale, at, sum);
    __syncthreads();
  }
}

static __global__ void __launch_bounds__(BLOCK_THREADS)
    blame_kernel(const checksum_memory memory, const int parts, const int64_t lines,
                 const divisor rows, gemm_blame *found) {
  gemm_blame blame = no_blame();
  blame.outcome = outcome_so_far(&memory);
  for (int64_t line = first_thread(); line < lines && !blame.outcome; line += all_threads())
    blame_line(memory.sums, parts, lines, rows, line, &blame);
  merger<gemm_blame, merge_blame>::store(blame, found);
}

/* The least power of two that reaches `wanted`, or else `most`. */
static int power_for(int64_t wanted, int most) {
  int power = 1;
  while (power < most && power < wanted) power *= 2;
  return power;
}

static devbuf_status start_weighing(queue *q, const weighing &w, const checksum_memory &memory) {
  enum { PATCHES_EACH = 16, NEIGHBOURS = 16, BLOCKS_EACH = 4 };
  const int64_t bands = ceil_div(w.rows, PATCH), patches = ceil_div(w.of.columns, PATCH);
  const int spacing = w.of.column_major ? power_for(bands, NEIGHBOURS) : 1;
  const int least_team = w.of.column_major ? 1 : power_for(patches / 2, NEIGHBOURS);
  const int team = GREATER(power_for(patches / PATCHES_EACH, BLOCK_THREADS / spacing), least_team);
  const int64_t blocks = ceil_div(w.items * bands, BLOCK_THREADS / team);
  const int64_t cuts = LESSER(ceil_div(gpu_of(q)->multiprocessors * BLOCKS_EACH / 2, blocks),
                              ceil_div(patches, team * 2));
  const devbuf_type type = w.of.even ? w.of.view.layout.type : DEVBUF_NO_TYPE;
  const auto kernel = type == DEVBUF_F16    ? weigh_kernel<DEVBUF_F16>
                      : type == DEVBUF_BF16 ? weigh_kernel<DEVBUF_BF16>
                      : type == DEVBUF_F32  ? weigh_kernel<DEVBUF_F32>
                                            : weigh_kernel<DEVBUF_NO_TYPE>;
  return launch(q, kernel, blocks * cuts, BLOCK_THREADS, w, memory,
                {team, spacing, divisor_of(bands), divisor_of(cuts)});
}

devbuf_status gpu_gemm_checksum(queue *q, const gemm_checksum_job *job, gemm_blame *blame) {
  const gemm_job &gemm = job->gemm;
  const checksum_memory &m = job->memory;
  const int64_t lines = gemm.items * gemm.lines[0], most_blocks = gpu_of(q)->multiprocessors * 8;
  const int64_t prepared = ceil_div(GREATER(m.weight_count, m.sum_count), BLOCK_THREADS);
  TRY(launch(q, prepare_kernel, LESSER(prepared, most_blocks), BLOCK_THREADS, job->weighings[0], m,
             job->stream));
  for (int k = 0; k < job->count; k++) TRY(start_weighing(q, job->weighings[k], m));
  if (m.most_rounded)
    TRY(launch(q, rounded_kernel, LESSER(m.most_rounded, most_blocks), BLOCK_THREADS, gemm, m,
               job->scale));

  const int64_t blocks = LESSER(ceil_div(lines, BLOCK_THREADS), most_blocks);
  gemm_blame *parts;
  TRY(find_room(q, blocks, &parts));
  TRY(launch(q, blame_kernel, blocks, BLOCK_THREADS, m, 1 + gemm.paired, lines,
             divisor_of(gemm.lines[0]), parts));
  merge_at_wait(q, parts, blocks, [=](const gemm_blame &part) { merge_blame(blame, &part); });
  return DEVBUF_OK;
}

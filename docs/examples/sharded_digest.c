/* Each MPI rank fills, converts, hashes and checks its own rows of a matrix that no rank holds.
 * The output is the same for any number of ranks. */
#include <devbuf/devbuf.h>

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 1001, COLUMNS = 768, SEED = 7 };

static void must(devbuf_status status) {
  if (status == DEVBUF_OK) return;
  fprintf(stderr, "%s\n", devbuf_error());
  MPI_Abort(MPI_COMM_WORLD, 2);
}

/* Every rank gets the report of the whole comparison. */
static devbuf_report merge_reports(const devbuf_report *mine, int ranks) {
  devbuf_report total = {0};
  for (int rank = 0; rank < ranks; rank++) {
    devbuf_report part = *mine;
    MPI_Bcast(&part, sizeof part, MPI_BYTE, rank, MPI_COMM_WORLD);
    must(devbuf_report_merge(&total, &part));
  }
  return total;
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  devbuf_device *device;
  must(devbuf_open(NULL, &device));

  const int64_t first = (int64_t)ROWS * rank / ranks, end = (int64_t)ROWS * (rank + 1) / ranks;
  const devbuf_shard shard = {.whole = {ROWS, COLUMNS}, .origin = {first, 0}};
  const devbuf_layout rows = devbuf_row_major(DEVBUF_F32, end - first, COLUMNS, DEVBUF_PACKED);
  devbuf_buffer *x, *y;
  must(devbuf_alloc(device, rows, &x));
  must(devbuf_alloc(device, devbuf_packed_like(rows, DEVBUF_BF16), &y));

  devbuf_rng rng = devbuf_seed(SEED);
  must(devbuf_fill_shard(devbuf_view_of(x), &shard, devbuf_normal(0, 1), &rng));
  must(devbuf_copy(devbuf_view_of(y), devbuf_view_of(x))); /* the kernel under test */

  devbuf_digest digest;
  must(devbuf_digest_shard(devbuf_view_of(y), &shard, &digest));
  MPI_Allreduce(MPI_IN_PLACE, digest.word, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);

  devbuf_report mine;
  must(devbuf_compare_shard(devbuf_view_of(y), devbuf_view_of(x), &shard,
                            devbuf_tolerance_for(DEVBUF_BF16), &mine));
  const devbuf_report total = merge_reports(&mine, ranks);

  if (rank == 0)
    printf("%016" PRIx64 "%016" PRIx64 " %s, %" PRId64 " elements\n", digest.word[0],
           digest.word[1], devbuf_verdict_name(total.verdict), total.elements);
  devbuf_free(x);
  devbuf_free(y);
  must(devbuf_close(device));
  MPI_Finalize();
  return total.verdict == DEVBUF_PASS ? EXIT_SUCCESS : EXIT_FAILURE;
}

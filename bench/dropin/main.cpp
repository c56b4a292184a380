/* usage: dropin-bench [BYTES...]
 * Times the buffer work of a test in rocBLAS's style on the default GPU, with the drop-in classes
 * and with rocBLAS's method: allocate four f16 matrices, fill three on the host, upload them,
 * download one, compare it, check the guards and free. */
#include "../peers/peer.h"
#include "../peers/threads.h"
#include "../timing.h"

#include <devbuf/rocblas.hpp>

using namespace devbuf::rocblas;

struct half {
  uint16_t code;
};
DEVBUF_MAP_TYPE(half, DEVBUF_F16);

static void require(bool ok, const char *cause) {
  if (!ok) throw std::runtime_error(cause);
}

static void require(const result &outcome) {
  require(!outcome, devbuf_error());
}

/* The host's fill stays the suite's own, so this is the peer's: threads that copy from a table. */
static void fill(host_matrix<half> &matrix, uint64_t seed) {
  constexpr int64_t PERIOD = 1021;
  static const std::vector<half> table = [] {
    std::vector<half> made(2 * PERIOD);
    devbuf_rng rng = devbuf_seed(1);
    devbuf::throw_if_failed(
        devbuf_fill(devbuf_wrap_host(made.data(), devbuf_flat(DEVBUF_F16, 2 * PERIOD)),
                    devbuf_uniform(-1, 1), &rng));
    return made;
  }();
  const std::pair<half *, const half *> job = {matrix.data(), &table[seed % PERIOD]};
  const auto work = [](const void *context, int64_t start, int64_t count) {
    const auto [to, from] = *static_cast<decltype(&job)>(context);
    for (int64_t i = start, run = 0; i < start + count; i += run) {
      run = std::min(PERIOD - i % PERIOD, start + count - i);
      std::copy_n(from + i % PERIOD, run, to + i);
    }
  };
  in_threads(work, &job, static_cast<int64_t>(matrix.size()));
}

/* ---- Timing ---- */

static double microseconds() {
  return 1e6 * now();
}

static double median(std::vector<double> times) {
  return median_of(times.data(), static_cast<int>(times.size()));
}

/* After a run that warms up. */
template <class Work> static double time_of(int runs, Work work) {
  work();
  std::vector<double> times(runs);
  for (double &time : times) {
    const double start = microseconds();
    work();
    time = microseconds() - start;
  }
  return median(times);
}

enum phase { ON_DEVICE, ON_HOST, FILL, UPLOAD, DOWNLOAD, CHECK, FREE, PHASES };

static const char *const phase_names[PHASES] = {
    "device buffers", "host buffers", "the suite's fill", "uploads", "download", "check", "frees"};

struct stopwatch {
  std::vector<double> times[PHASES];
  double last = 0;

  void start() { last = microseconds(); }
  void end(phase ended) {
    times[ended].push_back(microseconds() - last);
    start();
  }
};

/* ---- The test ---- */

constexpr int64_t M = 128, SEED = 42;

static void with_drop_ins(int64_t N, const host_matrix<half> &gold, stopwatch &watch) {
  watch.start();
  {
    device_matrix<half> dA(M, N, M), dB(M, N, M), dC(M, N, M), dD(M, N, M);
    require(dD.memcheck());
    watch.end(ON_DEVICE);
    host_matrix<half> hA(M, N, M), hB(M, N, M), hC(M, N, M);
    watch.end(ON_HOST);
    fill(hA, SEED + 1);
    fill(hB, SEED + 2);
    fill(hC, SEED);
    watch.end(FILL);
    require(dA.transfer_from(hA));
    require(dB.transfer_from(hB));
    require(dC.transfer_from(hC));
    watch.end(UPLOAD);
    require(hA.transfer_from(dC));
    watch.end(DOWNLOAD);
    unit_check_general<half>(M, N, M, gold, hA);
    watch.end(CHECK);
  }
  watch.end(FREE);
}

static double time_of_peer(const peer &rocblas, int gpu, int64_t N, int runs) {
  peer_job job = {gpu, nullptr, nullptr, M * N, 2 * M * N, 0, 0, SEED, true, false};
  return time_of(runs, [&] {
    const char *failure = rocblas.run(&job);
    require(!failure && job.equal, failure ? failure : "the peer's result is wrong");
    job.first = false;
  });
}

static void measure(int gpu, int64_t bytes) {
  const int64_t N = bytes / 2 / M;
  require(N > 0, "a size must be at least 256 bytes");
  const int runs = bytes < 1 << 20 ? 201 : bytes < 1 << 26 ? 11 : 3;
  host_matrix<half> gold(M, N, M);
  fill(gold, SEED);
  stopwatch watch;
  const double ours = time_of(runs, [&] { with_drop_ins(N, gold, watch); });
  printf("\n%lld bytes\n%-36s %8.0f us\n", static_cast<long long>(2 * M * N), "drop-in", ours);
  for (int k = 0; k < PHASES; k++)
    printf("  %-34s %8.0f\n", phase_names[k], median(watch.times[k]));
  for (const peer *other = bench_peers; other->name; other++) {
    if (!strstr(other->name, "rocBLAS")) continue;
    const double theirs = time_of_peer(*other, gpu, N, runs);
    printf("%-36s %8.0f us, %.2fx\n", other->name, theirs, theirs / ours);
  }
}

int main(int argc, char **argv) try {
  devbuf_device *device = nullptr;
  devbuf::throw_if_failed(devbuf_open(nullptr, &device));
  const devbuf_device_info info = *devbuf_info(device);
  devbuf_close(device);
  require(info.vendor != DEVBUF_CPU, "this benchmark needs a GPU");
  printf("%s: %s\n", info.name, info.model);
  for (int i = 1; i < argc; i++) measure(info.index, strtoll(argv[i], nullptr, 10));
  if (argc == 1)
    for (const int64_t bytes : {64 << 10, 16 << 20, 256 << 20}) measure(info.index, bytes);
  return EXIT_SUCCESS;
} catch (const std::exception &failure) {
  fprintf(stderr, "dropin-bench: %s\n", failure.what());
  return EXIT_FAILURE;
}

/* The methods of Composable Kernel and of rocBLAS's test clients, rewritten: not their code. */
#include "gpu.h"
#include "threads.h"

#include <devbuf/codec.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include <hip/hip_fp16.h>

template <class T> struct device_array {
  T *data = nullptr;
  explicit device_array(int64_t count) { must(hipMalloc(&data, count * sizeof(T))); }
  device_array(const device_array &) = delete;
  ~device_array() { static_cast<void>(hipFree(data)); }
};

/* ---- CK: plain allocations, 256 x 256 threads of scalar work, no guards ---- */

constexpr int SIDE = 256;

static __host__ __device__ float next_uniform(uint32_t &state) {
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return static_cast<float>(state >> 8) * 0x1p-23F - 1;
}

template <class T> static __global__ void xorshift(T *to, int64_t count, uint32_t seed) {
  const uint32_t thread = blockIdx.x * SIDE + threadIdx.x;
  uint32_t state = (seed * SIDE * SIDE + thread + 1) * 2654435761U;
  for (int64_t i = thread; i < count; i += SIDE * SIDE) to[i] = T(next_uniform(state));
}

template <class T>
static __global__ void differ(const T *got, const T *want, int64_t count, float atol, float rtol,
                              int *wrong) {
  for (int64_t i = blockIdx.x * SIDE + threadIdx.x; i < count; i += SIDE * SIDE)
    if (!(fabsf(float(got[i]) - float(want[i])) <= atol + rtol * fabsf(float(want[i])))) *wrong = 1;
}

template <class T> static void ck_fill(void *to, int64_t count, uint64_t seed) {
  xorshift<<<SIDE, SIDE>>>(static_cast<T *>(to), count, static_cast<uint32_t>(seed));
}

template <class T> static void ck_uniform(peer_job &job) {
  ck_fill<T>(job.a, job.count, job.seed);
}

template <class T> static bool ck_close(const void *got, const peer_job &job) {
  const device_array<int> flag(1);
  int wrong = 1;
  must(hipMemsetAsync(flag.data, 0, sizeof wrong, nullptr));
  differ<<<SIDE, SIDE>>>(static_cast<const T *>(got), static_cast<const T *>(job.b), job.count,
                         static_cast<float>(job.atol), static_cast<float>(job.rtol), flag.data);
  must(hipMemcpy(&wrong, flag.data, sizeof wrong, hipMemcpyDeviceToHost));
  return !wrong;
}

template <class T> static void ck_compare(peer_job &job) {
  job.equal = ck_close<T>(job.a, job);
}

static void ck_case(peer_job &job) {
  if (job.first) ck_fill<__half>(job.b, job.count, job.seed);
  const device_array<__half> a(job.count), b(job.count), c(job.count), reference(job.count);
  ck_fill<__half>(a.data, job.count, job.seed + 1);
  ck_fill<__half>(b.data, job.count, job.seed + 2);
  ck_fill<__half>(c.data, job.count, job.seed);
  job.equal = ck_close<__half>(c.data, job);
}

/* ---- rocBLAS: uploaded guards, a threaded host fill from a table, pageable copies, memcmp ---- */

constexpr int64_t GUARD = 4096, TABLE = 1021;

static const std::vector<uint16_t> &table() {
  static const std::vector<uint16_t> codes = [] {
    std::vector<uint16_t> made(GUARD);
    uint32_t state = 2654435761U;
    for (uint16_t &code : made)
      code = devbuf_encode(devbuf_format_of(DEVBUF_F16), next_uniform(state), false);
    return made;
  }();
  return codes;
}

struct host_matrix {
  std::unique_ptr<uint16_t[]> data;
  uint64_t seed;

  host_matrix(int64_t count, uint64_t seed_, bool zeroed = false)
      : data(zeroed ? new uint16_t[count]() : new uint16_t[count]), seed(seed_) {
    in_threads(fill, this, count);
  }

  static void fill(const void *context, int64_t start, int64_t count) {
    const auto *self = static_cast<const host_matrix *>(context);
    for (int64_t i = start, run = 0; i < start + count; i += run) {
      run = std::min(TABLE - i % TABLE, start + count - i);
      std::copy_n(&table()[self->seed % TABLE + i % TABLE], run, &self->data[i]);
    }
  }
};

struct guarded_matrix {
  device_array<uint16_t> memory;
  uint16_t *const data, *const guards[2];

  explicit guarded_matrix(int64_t count)
      : memory(count + 2 * GUARD), data(memory.data + GUARD), guards{memory.data, data + count} {
    for (uint16_t *guard : guards)
      must(hipMemcpy(guard, table().data(), 2 * GUARD, hipMemcpyHostToDevice));
  }

  void check() const {
    std::vector<uint16_t> seen(GUARD);
    for (const uint16_t *guard : guards) {
      must(hipMemcpy(seen.data(), guard, 2 * GUARD, hipMemcpyDeviceToHost));
      if (seen != table()) throw std::runtime_error("a guard zone changed");
    }
  }
};

/* rocBLAS's host matrices start as zeros. Only the drop-in classes, which do too, are held against
 * that as well. */
template <bool ZEROED> static void rocblas_case(peer_job &job) {
  static std::unique_ptr<host_matrix> ready;
  if (job.first) ready = std::make_unique<host_matrix>(job.count, job.seed);
  const int64_t n = job.count;
  const guarded_matrix device[] = {guarded_matrix(n), guarded_matrix(n), guarded_matrix(n),
                                   guarded_matrix(n)};
  const host_matrix host[] = {
      {n, job.seed + 1, ZEROED}, {n, job.seed + 2, ZEROED}, {n, job.seed, ZEROED}};
  for (int i = 0; i < 3; i++)
    must(hipMemcpy(device[i].data, host[i].data.get(), job.bytes, hipMemcpyHostToDevice));
  must(hipMemcpy(host[0].data.get(), device[2].data, job.bytes, hipMemcpyDeviceToHost));
  job.equal = !memcmp(host[0].data.get(), ready->data.get(), job.bytes);
  for (const guarded_matrix &matrix : device) matrix.check();
}

peer bench_peers[] = {
    {"fill uniform f32", "CK, rewritten", synchronised<ck_uniform<float>>},
    {"fill uniform f16", "CK, rewritten", synchronised<ck_uniform<__half>>},
    {"compare f32", "CK, rewritten", synchronised<ck_compare<float>>},
    {"compare f16", "CK, rewritten", synchronised<ck_compare<__half>>},
    {"test case f16", "CK, rewritten", synchronised<ck_case>},
    {"test case f16", "rocBLAS, rewritten", synchronised<rocblas_case<false>>},
    {"drop-in f16", "rocBLAS, rewritten, with its zeros", synchronised<rocblas_case<true>>},
    {},
};

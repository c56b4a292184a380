/* Part of <devbuf/rocblas.hpp>: its checks of M x N column-major matrices on the host. The
 * reference comes first, and may be of the wider type T_hpa. A vector is 1 x N, with its increment
 * as lda. */
#ifndef DEVBUF_ROCBLAS_CHECKS_HPP
#define DEVBUF_ROCBLAS_CHECKS_HPP

#include <devbuf/rocblas_host.hpp>

#include <cctype>
#include <cmath>
#include <optional>

namespace devbuf::rocblas {
namespace detail {

template <class T> const T *first_of(const T *pointer) {
  return pointer;
}
template <class Host, class T = typename Host::value_type> const T *first_of(const Host &host) {
  return host;
}

/* The matrices of one side of a check. */
struct matrices {
  int64_t m, n, lda;
  devbuf_type type = DEVBUF_NO_TYPE;
  int64_t size = 1;            /* of an element, in bytes */
  std::vector<void *> items{}; /* each one's element zero */

  /* `item(i)` is what a routine would be given, which for a negative lda is the last column. */
  template <class Item>
  matrices(int64_t m_, int64_t n_, int64_t lda_, int64_t count, Item item)
      : m(m_), n(n_), lda(lda_) {
    using T = std::remove_const_t<std::remove_pointer_t<decltype(first_of(item(0)))>>;
    type = type_of<T>;
    size = sizeof(T);
    for (int64_t i = 0; i < count && m > 0 && n > 0; i++)
      items.push_back(const_cast<T *>(first_of(item(i)) + (lda < 0 ? lda * (1 - n) : 0)));
  }

  devbuf_layout item_layout() const {
    const int64_t extent[] = {m, n}, stride[] = {1, lda};
    return devbuf_strided(type, 2, extent, stride);
  }

  devbuf_view view() const {
    if (items.size() == 1) return devbuf_wrap_host(items[0], item_layout());
    const auto gap = [&](size_t i) { return (intptr_t)items[i] - (intptr_t)items[i - 1]; };
    const int64_t count = items.size();
    bool even = gap(1) % size == 0;
    for (size_t i = 2; i < items.size(); i++) even = even && gap(i) == gap(1);
    return even
               ? devbuf_wrap_host(items[0], devbuf_batch(item_layout(), gap(1) / size, count))
               : devbuf_wrap_table(nullptr, DEVBUF_HOST_MEMORY, items.data(), count, item_layout());
  }
};

template <class T>
matrices strided(int64_t m, int64_t n, int64_t lda, int64_t stride, const T *first, int64_t count) {
  return {m, n, lda, count, [&](int64_t i) { return first + i * stride; }};
}

template <class Items>
matrices listed(int64_t m, int64_t n, int64_t lda, const Items &items, int64_t count) {
  return {m, n, lda, count, [&](int64_t i) -> decltype(auto) { return items[i]; }};
}

using complex_values = std::vector<std::complex<double>>;

inline devbuf_view view_like(const devbuf_view &shape, const void *data, devbuf_type type) {
  return devbuf_wrap_host(data,
                          devbuf_strided(type, shape.layout.rank, shape.layout.extent, nullptr));
}

/* The elements in C order, as type `as`. */
template <class T> std::vector<T> values_of(const devbuf_view &view, devbuf_type as = type_of<T>) {
  std::vector<T> values(std::max<int64_t>(devbuf_count(view.layout), 0));
  throw_if_failed(devbuf_copy(view_like(view, values.data(), as), view));
  return values;
}

/* rocBLAS rounds an f32 reference to bf16, and its unit check takes a truncated one too. */
inline std::vector<uint16_t> as_bf16(const devbuf_view &want, const devbuf_view &got, bool unit) {
  std::vector<uint16_t> rounded = values_of<uint16_t>(want, DEVBUF_BF16);
  if (!unit) return rounded;
  const std::vector<uint16_t> seen = values_of<uint16_t>(got, DEVBUF_BF16);
  const std::vector<float> exact = values_of<float>(want);
  for (size_t i = 0; i < seen.size(); i++)
    if (!std::isnan(exact[i]) && seen[i] == devbuf_f32_bits(exact[i]) >> 16) rounded[i] = seen[i];
  return rounded;
}

/* To rocBLAS a complex number is NaN if either part is, and any two NaNs match. */
template <class T>
std::string mismatch_but_for_nans(const devbuf_view &got, const devbuf_view &want,
                                  const devbuf_tolerance &tolerance, caller where) {
  const auto is_nan = [](T x) { return std::isnan(x.real()) || std::isnan(x.imag()); };
  const std::vector<T> seen = values_of<T>(got);
  std::vector<T> wanted = values_of<T>(want);
  for (size_t i = 0; i < seen.size(); i++)
    if (is_nan(wanted[i]) && is_nan(seen[i])) wanted[i] = seen[i];
  return dropin::mismatch(got, view_like(want, wanted.data(), type_of<T>), tolerance, where);
}

/* Equal bytes pass every check. For small matrices that is quicker to see than to report on, and
 * larger ones are better left to the library's threads. */
inline bool are_small_and_equal(const matrices &cpu, const matrices &gpu) {
  const double bytes = 1.0 * gpu.m * gpu.n * gpu.size * gpu.items.size();
  if (cpu.type != gpu.type || bytes > 1 << 20) return false;
  const int64_t runs = gpu.lda == gpu.m ? 1 : gpu.n, run_bytes = gpu.m * gpu.n / runs * gpu.size;
  for (size_t i = 0; i < gpu.items.size(); i++)
    for (int64_t j = 0; j < runs; j++) {
      const char *want = static_cast<char *>(cpu.items[i]),
                 *got = static_cast<char *>(gpu.items[i]);
      const int64_t start = j * gpu.lda * gpu.size;
      if (!want || !got || memcmp(want + start, got + start, run_bytes) != 0) return false;
    }
  return true;
}

/* A near check has a margin, and a unit check none. */
inline void check(const matrices &cpu, const matrices &gpu, std::optional<double> margin,
                  caller where) {
  if (gpu.items.empty() || (margin.value_or(0) >= 0 && are_small_and_equal(cpu, gpu))) return;
  const bool complex = gpu.type == DEVBUF_CF32 || gpu.type == DEVBUF_CF64;
  devbuf_tolerance tolerance = margin
                                   ? devbuf_within(complex ? *margin * std::sqrt(0.5) : *margin, 0)
                                   : devbuf_unit_tolerance(gpu.type);
  tolerance.equal_nan = true;
  const devbuf_view got = gpu.view();
  devbuf_view want = cpu.view();
  std::vector<uint16_t> narrowed;
  if (gpu.type == DEVBUF_BF16 && cpu.type == DEVBUF_F32) {
    narrowed = as_bf16(want, got, !margin);
    want = view_like(want, narrowed.data(), DEVBUF_BF16);
  }
  devbuf_report report;
  const bool has_nans = complex && !devbuf_compare(got, want, tolerance, &report) && report.nans;
  const std::string message =
      !has_nans ? dropin::mismatch(got, want, tolerance, where)
      : gpu.type == DEVBUF_CF32
          ? mismatch_but_for_nans<std::complex<float>>(got, want, tolerance, where)
          : mismatch_but_for_nans<std::complex<double>>(got, want, tolerance, where);
  if (!message.empty()) dropin::on_failure(where, message.c_str());
}

/* LAPACK's norms of a matrix in C order, which take the modulus of a complex element. */
inline double norm_of(int kind, const complex_values &values, int64_t m, int64_t n) {
  const auto larger = [](double a, double b) { return a > b || std::isnan(a) ? a : b; };
  std::vector<double> rows(m), columns(n);
  double largest = 0, norm = 0;
  for (int64_t i = 0; i < m * n; i++) {
    const double size = std::abs(values[i]);
    rows[i / n] += size;
    columns[i % n] += size;
    largest = larger(largest, size);
  }
  if (kind == 'M' || largest == 0 || !std::isfinite(largest)) return largest;
  if (kind == 'F') {
    for (const std::complex<double> &value : values) norm += std::norm(value / largest);
    return largest * std::sqrt(norm);
  }
  for (const double sum : kind == 'I' ? rows : columns) norm = larger(norm, sum);
  return norm;
}

/* Frobenius errors add up over a batch. Of the others, the largest counts. */
inline double norm_error(char norm_type, const matrices &cpu, const matrices &gpu) {
  const int kind = std::toupper(static_cast<unsigned char>(norm_type));
  if (!kind || !strchr("FOI1M", kind))
    throw error(DEVBUF_INVALID,
                std::string("there is no norm '") + norm_type + "'; use F, O, I or M");
  double total = 0;
  for (size_t i = 0; i < gpu.items.size(); i++) {
    const auto want =
        values_of<std::complex<double>>(devbuf_wrap_host(cpu.items[i], cpu.item_layout()));
    auto difference =
        values_of<std::complex<double>>(devbuf_wrap_host(gpu.items[i], gpu.item_layout()));
    for (size_t k = 0; k < want.size(); k++) difference[k] -= want[k];
    const double ratio =
        norm_of(kind, difference, gpu.m, gpu.n) / norm_of(kind, want, gpu.m, gpu.n);
    total = kind == 'F' || std::isnan(ratio) ? total + ratio : std::max(total, ratio);
  }
  return total;
}

template <class T> using given = const std::remove_cv_t<T>; /* takes no part in deduction */

} // namespace detail

/* ---- Within 4 ULP of f32 or f64, and so equal in narrower types. NaN matches NaN. ---- */

template <class T, class T_hpa = T>
void unit_check_general(int64_t M, int64_t N, int64_t lda, int64_t stride,
                        detail::given<T_hpa> *hCPU, const T *hGPU, int64_t batch_count,
                        caller where = caller()) {
  detail::check(detail::strided(M, N, lda, stride, hCPU, batch_count),
                detail::strided(M, N, lda, stride, hGPU, batch_count), {}, where);
}

template <class T, class T_hpa = T>
void unit_check_general(int64_t M, int64_t N, int64_t lda, detail::given<T_hpa> *hCPU,
                        const T *hGPU, caller where = caller()) {
  unit_check_general<T, T_hpa>(M, N, lda, 0, hCPU, hGPU, 1, where);
}

/* Takes batches, tables of pointers and arrays of host_vector, which know their types. */
template <class T = void, class T_hpa = T, class Cpu, class Gpu>
void unit_check_general(int64_t M, int64_t N, int64_t lda, const Cpu &hCPU, const Gpu &hGPU,
                        int64_t batch_count, caller where = caller()) {
  detail::check(detail::listed(M, N, lda, hCPU, batch_count),
                detail::listed(M, N, lda, hGPU, batch_count), {}, where);
}

/* ---- Within an absolute error, which the parts of a complex element share. ---- */

template <class T, class T_hpa = T>
void near_check_general(int64_t M, int64_t N, int64_t lda, int64_t stride,
                        detail::given<T_hpa> *hCPU, const T *hGPU, int64_t batch_count,
                        double abs_error, caller where = caller()) {
  detail::check(detail::strided(M, N, lda, stride, hCPU, batch_count),
                detail::strided(M, N, lda, stride, hGPU, batch_count), abs_error, where);
}

template <class T, class T_hpa = T>
void near_check_general(int64_t M, int64_t N, int64_t lda, detail::given<T_hpa> *hCPU,
                        const T *hGPU, double abs_error, caller where = caller()) {
  near_check_general<T, T_hpa>(M, N, lda, 0, hCPU, hGPU, 1, abs_error, where);
}

template <class T = void, class T_hpa = T, class Cpu, class Gpu>
void near_check_general(int64_t M, int64_t N, int64_t lda, const Cpu &hCPU, const Gpu &hGPU,
                        int64_t batch_count, double abs_error, caller where = caller()) {
  detail::check(detail::listed(M, N, lda, hCPU, batch_count),
                detail::listed(M, N, lda, hGPU, batch_count), abs_error, where);
}

/* ---- norm(hGPU - hCPU) / norm(hCPU), which is returned and not judged. The norm is 'F'robenius,
 * 'O'ne, 'I'nfinity or 'M'ax. ---- */

template <class T = void, class Cpu, class Gpu>
double norm_check_general(char norm_type, int64_t M, int64_t N, int64_t lda, int64_t stride,
                          const Cpu &hCPU, const Gpu &hGPU, int64_t batch_count) {
  return detail::norm_error(
      norm_type, detail::strided(M, N, lda, stride, detail::first_of(hCPU), batch_count),
      detail::strided(M, N, lda, stride, detail::first_of(hGPU), batch_count));
}

template <class T = void, class Cpu, class Gpu>
double norm_check_general(char norm_type, int64_t M, int64_t N, int64_t lda, const Cpu &hCPU,
                          const Gpu &hGPU) {
  return norm_check_general(norm_type, M, N, lda, 0, hCPU, hGPU, 1);
}

template <class T = void, class Cpu, class Gpu>
double norm_check_general(char norm_type, int64_t M, int64_t N, int64_t lda, const Cpu &hCPU,
                          const Gpu &hGPU, int64_t batch_count) {
  return detail::norm_error(norm_type, detail::listed(M, N, lda, hCPU, batch_count),
                            detail::listed(M, N, lda, hGPU, batch_count));
}

template <class T = void, class Cpu, class Gpu>
double norm_check_general(char norm_type, const Cpu &hCPU, const Gpu &hGPU) {
  return norm_check_general(norm_type, hCPU.m(), hCPU.n(), hCPU.lda(), hCPU, hGPU,
                            hCPU.batch_count());
}

} // namespace devbuf::rocblas

#endif

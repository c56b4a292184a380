/* Composable Kernel's DeviceMem and check_err, on devbuf. See docs/migration.md. */
#ifndef DEVBUF_CK_HPP
#define DEVBUF_CK_HPP

#include <devbuf/dropin.hpp>

#include <iostream>
#include <iterator>
#include <vector>

namespace devbuf::ck {
namespace detail {

/* CK keeps bf16 in an unsigned short, and at first kept FP8 in integers of 8 bits of its own. */
template <class T> constexpr devbuf_type format_of() {
  if constexpr (std::is_same_v<T, unsigned short>) return DEVBUF_BF16;
#if defined(__clang__) && defined(__BITINT_MAXWIDTH__)
  else if constexpr (__extension__ std::is_same_v<T, _BitInt(8)>)
    return DEVBUF_E4M3FNUZ;
  else if constexpr (__extension__ std::is_same_v<T, unsigned _BitInt(8)>)
    return DEVBUF_E5M2FNUZ;
#endif
  else
    return type_of<T>;
}

template <class Range>
using value_of = std::decay_t<decltype(*std::begin(std::declval<const Range &>()))>;

template <class Range> constexpr double default_tolerance(double wide, double bf16, double narrow) {
  constexpr devbuf_type type = format_of<value_of<Range>>();
  if (type == DEVBUF_BF16) return bf16;
  if (type == DEVBUF_F32 || type == DEVBUF_F64) return wide;
  return std::is_integral_v<value_of<Range>> && type == type_map<value_of<Range>>::value ? 0
                                                                                         : narrow;
}

/* The range itself if it has data(), else a copy that has. */
template <class Range, class = decltype(std::data(std::declval<const Range &>()))>
const Range &contiguous(const Range &range, int) {
  return range;
}
template <class Range> std::vector<value_of<Range>> contiguous(const Range &range, long) {
  return {std::begin(range), std::end(range)};
}

} // namespace detail

/* Untyped device memory between guards, whose damage is reported when it ends or is reallocated.
 * New memory reads as NaN in every float type. Failures throw devbuf::error. */
class DeviceMem {
public:
  DeviceMem() = default;
  DeviceMem(size_t bytes, dropin::caller where = dropin::caller()) { Realloc(bytes, where); }

  void Realloc(size_t bytes, dropin::caller where = dropin::caller()) {
    held = {};
    mpDeviceBuf = nullptr;
    mMemSize = 0;
    devbuf_options options = {};
    options.name = "DeviceMem";
    options.guard_bytes = 16384;
    options.fill = devbuf_constant(0xFF);
    held = {nullptr, DEVBUF_U8, static_cast<int64_t>(bytes), options, where};
    if (held.status()) throw error(held.status(), held.problem());
    mpDeviceBuf = held.data();
    mMemSize = bytes;
  }

  void *GetDeviceBuffer() const { return mpDeviceBuf; }
  size_t GetBufferSize() const { return mMemSize; }

  void ToDevice(const void *from) const { ToDevice(from, mMemSize); }
  void ToDevice(const void *from, size_t bytes) const {
    throw_if_failed(devbuf_upload(held.get(), 0, from, static_cast<int64_t>(bytes)));
  }
  void FromDevice(void *to) const { FromDevice(to, mMemSize); }
  void FromDevice(void *to, size_t bytes) const {
    throw_if_failed(devbuf_download(to, held.get(), 0, static_cast<int64_t>(bytes)));
  }

  void SetZero() const {
    if (mMemSize) SetValue<uint8_t>(0);
  }

  template <class T> void SetValue(T x) const {
    if (mMemSize % sizeof(T))
      throw error(DEVBUF_INVALID, std::to_string(mMemSize) + " bytes are no whole number of " +
                                      std::to_string(sizeof(T)) + "-byte values");
    constexpr int64_t word = sizeof(T) % 8 == 0   ? 8
                             : sizeof(T) % 4 == 0 ? 4
                             : sizeof(T) % 2 == 0 ? 2
                                                  : 1;
    constexpr devbuf_type type = word == 8   ? DEVBUF_U64
                                 : word == 4 ? DEVBUF_U32
                                 : word == 2 ? DEVBUF_U16
                                             : DEVBUF_U8;
    alignas(8) const T value = x;
    const int64_t extent[] = {static_cast<int64_t>(mMemSize / sizeof(T)), sizeof(T) / word};
    throw_if_failed(devbuf_copy(devbuf_reshape(as(type), 2, extent),
                                devbuf_wrap_host(&value, devbuf_flat(type, extent[1]))));
  }

  /* For devbuf's own calls: all the memory, as a flat view of a type. */
  devbuf_view as(devbuf_type type) const {
    return devbuf_reinterpret(devbuf_view_of(held.get()), type);
  }

  void *mpDeviceBuf = nullptr;
  size_t mMemSize = 0;

private:
  dropin::memory held;
};

namespace utils {

/* Whether |out - ref| <= atol + rtol * |ref| everywhere, and all values are finite. Integers take
 * only atol. A failure prints the message and devbuf's report. */
template <class Range, class RefRange>
bool check_err(const Range &out, const RefRange &ref,
               const std::string &msg = "Error: Incorrect results!",
               double rtol = detail::default_tolerance<Range>(1e-5, 1e-1, 1e-3),
               double atol = detail::default_tolerance<Range>(3e-6, 1e-3, 1e-3),
               dropin::caller where = dropin::caller()) {
  using T = detail::value_of<Range>;
  static_assert(std::is_same_v<T, detail::value_of<RefRange>>, "both ranges must be of one type");
  constexpr devbuf_type type = detail::format_of<T>();
  const auto &got = detail::contiguous(out, 0);
  const auto &want = detail::contiguous(ref, 0);
  const auto view = [](const auto &range) {
    return devbuf_wrap_host(std::data(range),
                            devbuf_flat(type, static_cast<int64_t>(std::size(range))));
  };
  if (!std::size(got) && !std::size(want)) return true;
  const bool floats = devbuf_is_float(devbuf_format_of(type));
  devbuf_report report;
  std::string problem = dropin::mismatch(view(got), view(want),
                                         devbuf_within(atol, floats ? rtol : 0), where, &report);
  if (problem.empty() && report.infinities)
    problem = std::to_string(report.infinities) + " values are infinite on both sides";
  if (!problem.empty()) std::cerr << msg << '\n' << problem << std::endl;
  return problem.empty();
}

} // namespace utils
} // namespace devbuf::ck

#endif

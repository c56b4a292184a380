/* Part of <devbuf/rocblas.hpp>: the shapes and the memory behind its classes.
 *
 * Storage is flat, with guards at its ends. rocBLAS's tests copy whole buffers with hipMemcpy and
 * let items overlap, so padding is data like any other. */
#ifndef DEVBUF_ROCBLAS_STORAGE_HPP
#define DEVBUF_ROCBLAS_STORAGE_HPP

#include <devbuf/dropin.hpp>

#include <algorithm>
#include <cstring>
#include <ostream>
#include <vector>

namespace devbuf::rocblas {

using dropin::caller;

/* Stands for a hipError_t, without HIP's headers: it converts to one and compares with one. When an
 * assertion prints it, that gives the cause. */
class result {
  template <class Error> using if_enum = std::enable_if_t<std::is_enum_v<Error>, int>;

public:
  /* The numbers of hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory and hipErrorUnknown. */
  enum code : int { success = 0, invalid_value = 1, out_of_memory = 2, unknown = 999 };

  result() = default;
  result(devbuf_status status, std::string cause_)
      : number(status == DEVBUF_OK              ? success
               : status == DEVBUF_INVALID       ? invalid_value
               : status == DEVBUF_OUT_OF_MEMORY ? out_of_memory
                                                : unknown),
        cause(std::move(cause_)) {}

  template <class Error, if_enum<Error> = 0> operator Error() const { return Error(number); }
  explicit operator bool() const { return number != success; }

  template <class Error, if_enum<Error> = 0> friend bool operator==(const result &r, Error e) {
    return r.number == static_cast<int>(e);
  }
  template <class Error, if_enum<Error> = 0> friend bool operator==(Error e, const result &r) {
    return r == e;
  }
  template <class Error, if_enum<Error> = 0> friend bool operator!=(const result &r, Error e) {
    return !(r == e);
  }
  template <class Error, if_enum<Error> = 0> friend bool operator!=(Error e, const result &r) {
    return !(r == e);
  }
  friend std::ostream &operator<<(std::ostream &out, const result &r) {
    return out << (r ? r.cause : "success");
  }

private:
  int number = success;
  std::string cause;
};

namespace detail {

/* A negative size arrives as a huge size_t, and means nothing at all. */
inline int64_t size_or_zero(size_t size) {
  return std::max<int64_t>(static_cast<int64_t>(size), 0);
}

/* `count` things of `length` elements, `step` apart. Too much gives a size that nothing can hold.
 */
inline int64_t span(int64_t length, int64_t step, int64_t count) {
  constexpr int64_t too_much = INT64_C(1) << 56;
  int64_t reach;
  if (__builtin_mul_overflow(step, std::max<int64_t>(count, 1) - 1, &reach) || reach > too_much ||
      reach < -too_much)
    return too_much;
  return std::min(length + std::abs(reach), too_much);
}

/* ---- Shapes. Each knows its length in elements, and where item i starts. ---- */

class vector_shape {
public:
  vector_shape(size_t n, int64_t inc) : entries(size_or_zero(n)), increment(inc ? inc : 1) {}
  size_t n() const { return entries; }
  int64_t inc() const { return increment; }
  static constexpr int64_t batch_count() { return 1; }
  static constexpr int64_t stride() { return 0; }

  int64_t length() const { return span(1, increment, entries); }
  static int64_t start(int64_t) { return 0; }
  std::string text() const {
    return std::to_string(entries) + " at inc " + std::to_string(increment);
  }

private:
  int64_t entries, increment;
};

class matrix_shape {
public:
  matrix_shape(size_t m, size_t n, size_t lda)
      : rows(size_or_zero(m)), columns(size_or_zero(n)), pitch(size_or_zero(lda)) {}
  size_t m() const { return rows; }
  size_t n() const { return columns; }
  size_t lda() const { return pitch; }
  static constexpr int64_t batch_count() { return 1; }
  static constexpr int64_t stride() { return 0; }

  int64_t length() const {
    return columns ? span(std::min(pitch, INT64_MAX / 2), pitch, columns) : 0;
  }
  static int64_t start(int64_t) { return 0; }
  std::string text() const {
    return std::to_string(rows) + " x " + std::to_string(columns) + " at lda " +
           std::to_string(pitch);
  }

private:
  int64_t rows, columns, pitch;
};

/* With a negative stride, item 0 lies last. */
template <class Item> class strided_shape : public Item {
public:
  strided_shape(const Item &item, int64_t stride, int64_t count)
      : Item(item), step(stride), items(std::max<int64_t>(count, 0)) {}
  int64_t batch_count() const { return items; }
  int64_t stride() const { return step; }

  int64_t length() const { return span(Item::length(), step, items); }
  int64_t start(int64_t i) const { return (step < 0 && items ? i + 1 - items : i) * step; }
  std::string text() const {
    return std::to_string(items) + " of " + Item::text() + ", stride " + std::to_string(step);
  }

private:
  int64_t step, items;
};

/* Items that are reached through a table, and lie end to end. */
template <class Item> struct batch_shape : strided_shape<Item> {
  batch_shape(const Item &item, int64_t count) : strided_shape<Item>(item, item.length(), count) {}
  static constexpr int64_t stride() { return 0; }
};

/* Copies of a strided batch, each on a 256-byte line. */
template <class T> class multiple_shape : public strided_shape<matrix_shape> {
public:
  multiple_shape(const strided_shape<matrix_shape> &batch, int64_t count)
      : strided_shape(batch), copies(std::max<int64_t>(count, 0)) {}
  int64_t multiple_count() const { return copies; }
  int64_t multiple_stride() const {
    constexpr int64_t line = 256 % sizeof(T) ? 256 : 256 / sizeof(T);
    return (strided_shape::length() + line - 1) / line * line;
  }

  int64_t length() const { return span(multiple_stride(), multiple_stride(), copies); }
  int64_t start(int64_t i) const { return i * multiple_stride(); }
  std::string text() const { return std::to_string(copies) + " times " + strided_shape::text(); }

private:
  int64_t copies;
};

/* ---- Memory ---- */

template <class T> class elements {
  static_assert(std::is_trivially_destructible_v<T>, "buffers hold plain data");

public:
  T *data() { return static_cast<T *>(held.data()); }
  const T *data() const { return static_cast<const T *>(held.data()); }
  result memcheck() const { return {held.status(), held.problem()}; }

  /* For devbuf's own calls: all the storage, as a flat buffer. */
  devbuf_buffer *get() const { return held.get(); }

protected:
  /* A type that devbuf does not know is held as bytes. Even an empty buffer has an address. */
  void allocate(const char *device, int64_t count, devbuf_options options, const std::string &name,
                caller where) {
    constexpr bool known = type_map<T>::value != DEVBUF_NO_TYPE;
    constexpr int64_t size = sizeof(T);
    options.name = name.c_str();
    options.guard_bytes = 4096 * size;
    held = {};
    const int64_t most = std::clamp<int64_t>(count, 1, (INT64_C(1) << 56) / size);
    held = dropin::memory(device, known ? type_map<T>::value : DEVBUF_U8,
                          known ? most : most * size, options, where);
    stored = count;
  }

  /* Copies `count` elements of `from`, from its `first` on, to `at`. */
  result copy_in(int64_t at, const elements &from, int64_t count, int64_t first = 0) {
    if (held.status()) return memcheck();
    if (from.held.status()) return from.memcheck();
    if (first + count > from.stored || at + count > stored)
      return {DEVBUF_INVALID, "cannot copy " + std::to_string(count) +
                                  " elements from a buffer of " + std::to_string(from.stored) +
                                  " to element " + std::to_string(at) + " of a buffer of " +
                                  std::to_string(stored)};
    if (!count) return {};
    constexpr int64_t size = sizeof(T);
    const devbuf_status status =
        devbuf_copy_bytes(get(), at * size, from.get(), first * size, count * size);
    return {status, status ? devbuf_error() : ""};
  }

  dropin::memory held;
  int64_t stored = 0;
};

/* The address of each item. */
template <class T, class Shape> std::vector<T *> table_of(T *base, const Shape &shape) {
  std::vector<T *> table(base ? shape.batch_count() : 0);
  for (size_t i = 0; i < table.size(); i++) table[i] = base + shape.start(i);
  return table;
}

} // namespace detail
} // namespace devbuf::rocblas

#endif

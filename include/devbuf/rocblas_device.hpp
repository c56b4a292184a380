/* Part of <devbuf/rocblas.hpp>: buffers on the device. They start poisoned, and report damage to
 * their guards when they end. `HMM` asks for managed memory. */
#ifndef DEVBUF_ROCBLAS_DEVICE_HPP
#define DEVBUF_ROCBLAS_DEVICE_HPP

#include <devbuf/rocblas_storage.hpp>

namespace devbuf::rocblas {
namespace detail {

inline devbuf_options device_options(bool managed) {
  devbuf_options options = {};
  options.memory = managed ? DEVBUF_MANAGED_MEMORY : DEVBUF_DEVICE_MEMORY;
  return options;
}

template <class T, class Shape> class device_buffer : public elements<T>, public Shape {
public:
  device_buffer(const Shape &shape, bool HMM, caller where) : Shape(shape), use_HMM(HMM) {
    this->allocate(nullptr, shape.length(), device_options(HMM), "device " + shape.text(), where);
  }

  size_t nmemb() const { return this->stored; }
  result transfer_from(const elements<T> &host) { return this->copy_in(0, host, Shape::length()); }

  const bool use_HMM;

protected:
  /* Copies `length` elements to each of the first `count` items. */
  result broadcast(const elements<T> &host, int64_t length, int64_t count) {
    for (int64_t i = 0; i < count; i++)
      if (result failed = this->copy_in(Shape::start(i), host, length)) return failed;
    return {};
  }
};

/* Converts to the pointer that a routine takes, and so indexes its elements. */
template <class T, class Shape> struct device_single : device_buffer<T, Shape> {
  using device_buffer<T, Shape>::device_buffer;
  operator T *() { return this->data(); }
  operator const T *() const { return this->data(); }
};

template <class T, class Shape> struct device_strided : device_buffer<T, Shape> {
  using device_buffer<T, Shape>::device_buffer;
  T *operator[](int64_t i) { return this->data() ? this->data() + Shape::start(i) : nullptr; }
  const T *operator[](int64_t i) const { return const_cast<device_strided &>(*this)[i]; }
  operator T *() { return (*this)[0]; }
  operator const T *() const { return (*this)[0]; }
  explicit operator bool() const { return this->data(); }
};

/* The device's table is moved on by `offset` elements, and the host's is not. */
template <class T, class Item> class device_batch : public device_buffer<T, batch_shape<Item>> {
public:
  device_batch(const Item &item, int64_t count, bool HMM, int64_t offset, caller where)
      : device_buffer<T, batch_shape<Item>>({item, count}, HMM, where),
        items(table_of(this->data(), *this)),
        table(nullptr, DEVBUF_U64, std::max<int64_t>(items.size(), 1), table_options(HMM), where),
        table_result(table.status(), table.problem()) {
    std::vector<T *> moved = items;
    for (T *&pointer : moved) pointer += offset;
    if (table_result || items.empty()) return;
    if (const devbuf_status status =
            devbuf_upload(table.get(), 0, moved.data(), moved.size() * sizeof(T *)))
      table_result = {status, devbuf_error()};
  }

  result memcheck() const { return this->data() ? table_result : elements<T>::memcheck(); }
  explicit operator bool() const { return !memcheck(); }

  T **ptr_on_device() { return static_cast<T **>(table.data()); }
  const T *const *ptr_on_device() const { return static_cast<T **>(table.data()); }
  T *const *const_batch_ptr() { return ptr_on_device(); }

  T *operator[](int64_t i) { return items[i]; }
  const T *operator[](int64_t i) const { return items[i]; }
  /* A table in managed memory serves both sides. */
  operator T **() { return this->use_HMM || items.empty() ? ptr_on_device() : items.data(); }
  operator const T * const *() const { return const_cast<device_batch &>(*this).operator T **(); }

private:
  static devbuf_options table_options(bool managed) {
    devbuf_options options = device_options(managed);
    options.name = "pointer table";
    return options;
  }

  std::vector<T *> items;
  dropin::memory table;
  result table_result;
};

} // namespace detail

template <class T> class device_vector : public detail::device_single<T, detail::vector_shape> {
public:
  explicit device_vector(size_t n, int64_t inc = 1, bool HMM = false, caller where = caller())
      : device_vector::device_single({n, inc}, HMM, where) {}
};

template <class T> class device_matrix : public detail::device_single<T, detail::matrix_shape> {
public:
  explicit device_matrix(size_t m, size_t n, size_t lda, bool HMM = false, caller where = caller())
      : device_matrix::device_single({m, n, lda}, HMM, where) {}
};

template <class T>
class device_batch_vector : public detail::device_batch<T, detail::vector_shape> {
public:
  explicit device_batch_vector(size_t n, int64_t inc, int64_t batch_count, bool HMM = false,
                               caller where = caller())
      : device_batch_vector::device_batch({n, inc}, batch_count, HMM, 0, where) {}
};

template <class T>
class device_batch_matrix : public detail::device_batch<T, detail::matrix_shape> {
public:
  explicit device_batch_matrix(size_t m, size_t n, size_t lda, int64_t batch_count,
                               bool HMM = false, size_t offset = 0, caller where = caller())
      : device_batch_matrix::device_batch({m, n, lda}, batch_count, HMM, HMM ? 0 : offset, where),
        moved(HMM ? 0 : offset) {}

  int64_t offset() const { return moved; }

  /* Repeats the host's batch, which must go into this one a whole number of times. */
  template <class Host> result broadcast_one_batch_matrix_from(const Host &host) {
    const int64_t count = host.batch_count();
    if (host.n() * host.lda() != this->n() * this->lda() || !count || this->batch_count() % count)
      return {DEVBUF_INVALID, "cannot fill " + this->text() + " with copies of " + host.text()};
    for (int64_t i = 0; i < this->batch_count(); i += count)
      if (result failed = this->copy_in(this->start(i), host, host.length())) return failed;
    return {};
  }

private:
  int64_t moved;
};

template <class T>
class device_strided_batch_vector
    : public detail::device_strided<T, detail::strided_shape<detail::vector_shape>> {
public:
  explicit device_strided_batch_vector(size_t n, int64_t inc, int64_t stride, int64_t batch_count,
                                       bool HMM = false, caller where = caller())
      : device_strided_batch_vector::device_strided({{n, inc}, stride, batch_count}, HMM, where) {}

  result broadcast_one_vector_from(const detail::elements<T> &host) {
    return this->broadcast(host, detail::vector_shape(*this).length(), this->batch_count());
  }
};

template <class T>
class device_strided_batch_matrix
    : public detail::device_strided<T, detail::strided_shape<detail::matrix_shape>> {
  using shape = detail::strided_shape<detail::matrix_shape>;

public:
  explicit device_strided_batch_matrix(size_t m, size_t n, size_t lda, int64_t stride,
                                       int64_t batch_count, bool HMM = false,
                                       caller where = caller())
      : device_strided_batch_matrix::device_strided({{m, n, lda}, stride, batch_count}, HMM,
                                                    where) {}

  result broadcast_one_matrix_from(const detail::elements<T> &host) {
    return this->broadcast(host, detail::matrix_shape(*this).length(), this->batch_count());
  }

  /* Keeps the memory, its data and its guards. Changes nothing if the new shape does not fit. */
  bool resize(size_t m, size_t n, size_t lda, int64_t stride, int64_t batch_count) {
    const shape wanted({m, n, lda}, stride, batch_count);
    if (wanted.length() > this->stored) return false;
    static_cast<shape &>(*this) = wanted;
    return true;
  }
};

template <class T>
class device_multiple_strided_batch_matrix
    : public detail::device_strided<T, detail::multiple_shape<T>> {
public:
  explicit device_multiple_strided_batch_matrix(size_t m, size_t n, size_t lda, int64_t stride,
                                                int64_t batch_count, int64_t multiple_count,
                                                bool HMM = false, caller where = caller())
      : device_multiple_strided_batch_matrix::device_strided(
            {{{m, n, lda}, stride, batch_count}, multiple_count}, HMM, where) {}

  template <class Host> result broadcast_one_strided_batch_matrix_from(const Host &host) {
    if (host.length() > this->multiple_stride())
      return {DEVBUF_INVALID, "cannot fill " + this->text() + " with copies of " + host.text()};
    return this->broadcast(host, host.length(), this->multiple_count());
  }
};

} // namespace devbuf::rocblas

#endif

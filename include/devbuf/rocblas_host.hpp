/* Part of <devbuf/rocblas.hpp>: buffers on the host. They start as zeros, are pooled and guarded
 * too, and throw std::bad_alloc if they do not fit. */
#ifndef DEVBUF_ROCBLAS_HOST_HPP
#define DEVBUF_ROCBLAS_HOST_HPP

#include <devbuf/rocblas_storage.hpp>

#include <initializer_list>
#include <new>

namespace devbuf::rocblas {
namespace detail {

template <class T, class Shape, bool PINNED = false>
class host_buffer : public elements<T>, public Shape {
public:
  host_buffer(const Shape &shape, caller where_) : Shape(shape), where(where_) {
    reserve(shape.length());
  }

  size_t nmemb() const { return this->stored; }
  result transfer_from(const elements<T> &device) { return this->copy_in(0, device, this->stored); }

  /* False, with nothing copied, if the shapes differ. */
  bool copy_from(const host_buffer &that) {
    return this->text() == that.text() && !transfer_from(that);
  }

protected:
  /* Large buffers are pinned where they can be, so that transfers need no staging. */
  void reserve(int64_t count) {
    devbuf_options options = {};
    options.fill = devbuf_constant(0);
    const std::string name = "host " + this->text();
    const bool pin = PINNED || count >= static_cast<int64_t>((1 << 20) / sizeof(T));
    options.memory = DEVBUF_PINNED_MEMORY;
    if (pin) this->allocate(nullptr, count, options, name, where);
    options.memory = DEVBUF_HOST_MEMORY;
    if (!pin || (!PINNED && this->held.status()))
      this->allocate("cpu", count, options, name, where);
    if (this->held.status() == DEVBUF_OUT_OF_MEMORY) throw std::bad_alloc();
    if (this->held.status()) throw error(this->held.status(), this->held.problem());
  }

  caller where;
};

/* rocBLAS derives these from std::vector, so they can be copied, resized and iterated over. */
template <class T, class Shape, bool PINNED = false>
class host_single : public host_buffer<T, Shape, PINNED> {
public:
  using value_type = T;
  using host_single::host_buffer::host_buffer;

  host_single(const host_single &that) : host_single::host_buffer(that, that.where) {
    *this = that;
  }
  host_single &operator=(const host_single &that) {
    if (this == &that) return *this;
    static_cast<Shape &>(*this) = that;
    if (size() != that.size()) this->reserve(that.size());
    std::copy(that.begin(), that.end(), begin());
    return *this;
  }

  operator T *() { return this->data(); }
  operator const T *() const { return this->data(); }

  size_t size() const { return this->stored; }
  bool empty() const { return !size(); }
  T *begin() { return this->data(); }
  T *end() { return begin() + size(); }
  const T *begin() const { return this->data(); }
  const T *end() const { return begin() + size(); }

  /* New elements are zeros. The shape stays as it was. */
  void resize(size_t count) {
    const dropin::memory old = std::move(this->held);
    const size_t kept = std::min(count, size());
    this->reserve(size_or_zero(count));
    std::copy_n(static_cast<const T *>(old.data()), std::min(kept, size()), begin());
  }
};

template <class T, bool PINNED> class host_line : public host_single<T, vector_shape, PINNED> {
public:
  using host_line::host_single::host_single;
  T &operator[](int64_t i) { return this->data()[i]; }
  const T &operator[](int64_t i) const { return this->data()[i]; }
};

template <class T, class Shape> class host_strided : public host_buffer<T, Shape> {
public:
  using value_type = T;
  using host_buffer<T, Shape>::host_buffer;
  T *operator[](int64_t i) { return this->data() + Shape::start(i); }
  const T *operator[](int64_t i) const { return this->data() + Shape::start(i); }
  operator T *() { return (*this)[0]; }
  operator const T *() const { return (*this)[0]; }
  explicit operator bool() const { return this->data(); }
};

template <class T, class Item> class host_batch : public host_buffer<T, batch_shape<Item>> {
public:
  host_batch(const Item &item, int64_t count, caller where_)
      : host_batch::host_buffer({item, count}, where_), items(table_of(this->data(), *this)) {}
  T *operator[](int64_t i) { return items[i]; }
  const T *operator[](int64_t i) const { return items[i]; }
  operator T **() { return items.data(); }
  operator const T * const *() const { return items.data(); }

private:
  std::vector<T *> items;
};

} // namespace detail

template <class T> class host_vector : public detail::host_line<T, false> {
public:
  host_vector(size_t n, int64_t inc = 1, caller where_ = caller())
      : host_vector::host_line({n, inc}, where_) {}
  host_vector() : host_vector(0) { this->stored = 0; }
  host_vector(std::initializer_list<T> values) : host_vector(values.size()) { take(values); }

  template <class U, std::enable_if_t<std::is_convertible_v<U, T>, int> = 0>
  host_vector(const host_vector<U> &other, caller where_ = caller())
      : host_vector(other.size(), 1, where_) {
    take(other);
  }

private:
  template <class Range> void take(const Range &values) {
    this->stored = values.size();
    std::copy(values.begin(), values.end(), this->begin());
  }
};

template <class T> class host_pinned_vector : public detail::host_line<T, true> {
public:
  host_pinned_vector(size_t n, int64_t inc = 1, caller where_ = caller())
      : host_pinned_vector::host_line({n, inc}, where_) {}
};

/* Indexes the items of its batch, of which there is one. */
template <class T> class host_matrix : public detail::host_single<T, detail::matrix_shape> {
public:
  host_matrix(size_t m, size_t n, size_t lda, caller where_ = caller())
      : host_matrix::host_single({m, n, lda}, where_) {}
  host_matrix() : host_matrix(0, 0, 0) {}

  template <class U, std::enable_if_t<std::is_convertible_v<U, T>, int> = 0>
  host_matrix(const host_matrix<U> &other, caller where_ = caller())
      : host_matrix(other.m(), other.n(), other.lda(), where_) {
    if (this->size() != other.size()) this->resize(other.size());
    std::copy(other.begin(), other.end(), this->begin());
  }

  T *operator[](int64_t) { return this->data(); }
  const T *operator[](int64_t) const { return this->data(); }

  /* Item 0 of a strided batch. */
  template <class Device> result transfer_one_matrix_from(const Device &device) {
    return this->copy_in(0, device, this->stored, device.start(0));
  }
};

template <class T> class host_batch_vector : public detail::host_batch<T, detail::vector_shape> {
public:
  explicit host_batch_vector(size_t n, int64_t inc, int64_t batch_count, caller where_ = caller())
      : host_batch_vector::host_batch({n, inc}, batch_count, where_) {}
};

template <class T> class host_batch_matrix : public detail::host_batch<T, detail::matrix_shape> {
public:
  explicit host_batch_matrix(size_t m, size_t n, size_t lda, int64_t batch_count,
                             caller where_ = caller())
      : host_batch_matrix::host_batch({m, n, lda}, batch_count, where_) {}

  /* Of one item, unlike that of every other class. */
  size_t nmemb() const { return this->n() * this->lda(); }
};

template <class T>
class host_strided_batch_vector
    : public detail::host_strided<T, detail::strided_shape<detail::vector_shape>> {
public:
  explicit host_strided_batch_vector(size_t n, int64_t inc, int64_t stride, int64_t batch_count,
                                     caller where_ = caller())
      : host_strided_batch_vector::host_strided({{n, inc}, stride, batch_count}, where_) {}
};

template <class T>
class host_strided_batch_matrix
    : public detail::host_strided<T, detail::strided_shape<detail::matrix_shape>> {
public:
  explicit host_strided_batch_matrix(size_t m, size_t n, size_t lda, int64_t stride,
                                     int64_t batch_count, caller where_ = caller())
      : host_strided_batch_matrix::host_strided({{m, n, lda}, stride, batch_count}, where_) {}
};

template <class T>
class host_multiple_strided_batch_matrix
    : public detail::host_strided<T, detail::multiple_shape<T>> {
public:
  explicit host_multiple_strided_batch_matrix(size_t m, size_t n, size_t lda, int64_t stride,
                                              int64_t batch_count, int64_t multiple_count,
                                              caller where_ = caller())
      : host_multiple_strided_batch_matrix::host_strided(
            {{{m, n, lda}, stride, batch_count}, multiple_count}, where_) {}
};

} // namespace devbuf::rocblas

#endif

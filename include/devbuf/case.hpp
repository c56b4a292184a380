/* Cases with typed buffers, for C++17 host code. <devbuf/case.h> says what each call does. */
#ifndef DEVBUF_CASE_HPP
#define DEVBUF_CASE_HPP

#include <devbuf/devbuf.hpp>

namespace devbuf {

/* A buffer of a case. It converts to the pointer that a kernel takes, which is the one for BLAS and
 * holds for one trial, and to the reference that reads it. */
template <class T> class operand {
public:
  explicit operand(devbuf_buffer *made) : buffer(made) {}

  devbuf_buffer *get() const { return buffer; }
  devbuf_view view() const { return devbuf_view_of(buffer); }
  operator devbuf_ref() const { return devbuf_value(buffer); }

  T *data() const {
    void *pointer = nullptr;
    if (buffer) throw_if_failed(devbuf_blas_pointer(view(), &pointer));
    return static_cast<T *>(pointer);
  }
  operator T *() const { return data(); }
  T *const *pointer_table() const {
    return reinterpret_cast<T *const *>(devbuf_pointer_table(buffer));
  }

  void set_rows(const int64_t *rows) const { devbuf_set_rows(buffer, rows); }

  void want(devbuf_ref reference) const { devbuf_want(buffer, reference); }
  void want(const devbuf_view &wanted, const devbuf_tolerance &tolerance) const {
    devbuf_want_close(buffer, wanted, tolerance);
  }
  void want(const devbuf_gemm &gemm) const { devbuf_want_gemm(buffer, &gemm); }
  void want_anything() const { devbuf_want_anything(buffer); }

  const T *on_host() const { return static_cast<const T *>(devbuf_host_operand(buffer)); }
  T *want_from_host(const devbuf_tolerance &tolerance) const {
    return static_cast<T *>(devbuf_want_from_host(buffer, tolerance));
  }

private:
  devbuf_buffer *buffer;
};

/* A verdict cannot be left to a destructor, so this one does nothing: the case lasts until close(),
 * or until its device is closed, which then reports it. */
class Case {
public:
  Case(devbuf_device *device, uint64_t seed, const devbuf_case_options &options = {})
      : opened(devbuf_case_open_with(device, seed, &options)) {
    if (!opened) throw error(DEVBUF_OUT_OF_MEMORY, "no host memory for a case");
  }

  devbuf_case *get() const { return opened; }

  template <class T>
  operand<T> input(const devbuf_layout &layout, const devbuf_pattern &pattern,
                   devbuf_options options = {}) const {
    options.fill = pattern;
    return add<T>(DEVBUF_INPUT, layout, options);
  }
  template <class T> operand<T> input(const devbuf_view &data) const {
    check_type<T>(data.layout);
    return operand<T>(devbuf_input_from(opened, data));
  }

  template <class T>
  operand<T> in_out(const devbuf_layout &layout, const devbuf_pattern &pattern,
                    devbuf_options options = {}) const {
    options.fill = pattern;
    return add<T>(DEVBUF_IN_OUT, layout, options);
  }
  template <class T> operand<T> in_out(const devbuf_view &data) const {
    check_type<T>(data.layout);
    return operand<T>(devbuf_in_out_from(opened, data));
  }

  template <class T>
  operand<T> output(const devbuf_layout &layout, const devbuf_options &options = {}) const {
    return add<T>(DEVBUF_OUTPUT, layout, options);
  }

  template <class T = void> operand<T> workspace(int64_t bytes) const {
    return operand<T>(devbuf_workspace(opened, bytes));
  }

  bool next_trial() const { return devbuf_next_trial(opened); }

  /* Throws devbuf::error, with the report, unless the case has passed. */
  void close() const { throw_if_failed(devbuf_case_close(opened)); }

private:
  template <class T>
  operand<T> add(devbuf_role role, const devbuf_layout &layout,
                 const devbuf_options &options) const {
    check_type<T>(layout);
    return operand<T>(devbuf_case_buffer(opened, role, layout, &options));
  }

  devbuf_case *opened;
};

} // namespace devbuf

#endif

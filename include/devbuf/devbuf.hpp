/* A typed, owning buffer for C++17 host code. See docs/testing.md. */
#ifndef DEVBUF_HPP
#define DEVBUF_HPP

#include <devbuf/devbuf.h>

#include <complex>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace devbuf {

struct error : std::runtime_error {
  error(devbuf_status cause, const std::string &message) : runtime_error(message), status(cause) {}
  devbuf_status status;
};

inline void throw_if_failed(devbuf_status status) {
  if (status != DEVBUF_OK) throw error(status, devbuf_error());
}

/* The vendors' types are known by their names, so that none of their headers is needed. */
template <class T> constexpr devbuf_type vendor_type() {
  constexpr std::pair<std::string_view, devbuf_type> names[] = {
      {"_Float16", DEVBUF_F16},
      {"__half", DEVBUF_F16},
      {"rocblas_half", DEVBUF_F16},
      {"__bf16", DEVBUF_BF16},
      {"__hip_bfloat16", DEVBUF_BF16},
      {"__nv_bfloat16", DEVBUF_BF16},
      {"hip_bfloat16", DEVBUF_BF16},
      {"rocblas_bfloat16", DEVBUF_BF16},
      {"__hip_fp8_e4m3", DEVBUF_E4M3},
      {"__nv_fp8_e4m3", DEVBUF_E4M3},
      {"ck::f8_ocp_t", DEVBUF_E4M3},
      {"__hip_fp8_e5m2", DEVBUF_E5M2},
      {"__nv_fp8_e5m2", DEVBUF_E5M2},
      {"ck::bf8_ocp_t", DEVBUF_E5M2},
      {"__hip_fp8_e4m3_fnuz", DEVBUF_E4M3FNUZ},
      {"ck::f8_fnuz_t", DEVBUF_E4M3FNUZ},
      {"rocblas_f8", DEVBUF_E4M3FNUZ},
      {"__hip_fp8_e5m2_fnuz", DEVBUF_E5M2FNUZ},
      {"ck::bf8_fnuz_t", DEVBUF_E5M2FNUZ},
      {"rocblas_bf8", DEVBUF_E5M2FNUZ},
      {"rocblas_complex_num<float>", DEVBUF_CF32},
      {"HIP_vector_type<float, 2>", DEVBUF_CF32},
      {"float2", DEVBUF_CF32},
      {"rocblas_complex_num<double>", DEVBUF_CF64},
      {"HIP_vector_type<double, 2>", DEVBUF_CF64},
      {"double2", DEVBUF_CF64}};
  const std::string_view signature = __PRETTY_FUNCTION__,
                         rest = signature.substr(signature.find("T = ") + 4);
  for (const auto &[name, type] : names)
    if (rest.substr(0, rest.find_first_of(";]")) == name) return type;
  return DEVBUF_NO_TYPE;
}

/* From a C++ type to devbuf's. Add your own with DEVBUF_MAP_TYPE, or by specialising it. */
template <class T, class = void>
struct type_map : std::integral_constant<devbuf_type, vendor_type<T>()> {};

template <class T> struct type_map<T, std::enable_if_t<std::is_integral_v<T> && sizeof(T) <= 8>> {
  static constexpr bool sign = std::is_signed_v<T>;
  static constexpr devbuf_type value = sizeof(T) == 1   ? (sign ? DEVBUF_S8 : DEVBUF_U8)
                                       : sizeof(T) == 2 ? (sign ? DEVBUF_S16 : DEVBUF_U16)
                                       : sizeof(T) == 4 ? (sign ? DEVBUF_S32 : DEVBUF_U32)
                                                        : (sign ? DEVBUF_S64 : DEVBUF_U64);
};

template <class T> constexpr devbuf_type mapped_type() {
  static_assert(type_map<T>::value != DEVBUF_NO_TYPE,
                "name this type's format with DEVBUF_MAP_TYPE");
  return type_map<T>::value;
}

template <class T> inline constexpr devbuf_type type_of = mapped_type<std::remove_cv_t<T>>();

} // namespace devbuf

/* At global scope: DEVBUF_MAP_TYPE(my_half, DEVBUF_F16); */
#define DEVBUF_MAP_TYPE(T, type)                                                                   \
  template <> struct devbuf::type_map<T> : std::integral_constant<devbuf_type, (type)> {}

DEVBUF_MAP_TYPE(bool, DEVBUF_BOOL);
DEVBUF_MAP_TYPE(float, DEVBUF_F32);
DEVBUF_MAP_TYPE(double, DEVBUF_F64);
DEVBUF_MAP_TYPE(std::complex<float>, DEVBUF_CF32);
DEVBUF_MAP_TYPE(std::complex<double>, DEVBUF_CF64);

namespace devbuf {

/* Throws unless the layout is valid, and of T's type. */
template <class T> void check_type(const devbuf_layout &layout) {
  throw_if_failed(devbuf_validate(layout));
  const std::string name = devbuf_type_name(type_of<T>);
  if (layout.type != type_of<T>)
    throw error(DEVBUF_INVALID,
                "a buffer of " + name + " was given a layout of " + devbuf_type_name(layout.type));
  if (static_cast<size_t>(devbuf_type_bits(layout.type) + 7) / 8 != sizeof(T))
    throw error(DEVBUF_INVALID,
                "a C++ type of " + std::to_string(sizeof(T)) + " bytes is mapped to " + name);
}

/* Owns a devbuf_buffer, which counts as leaked if it outlives its device. Failures throw
 * devbuf::error. Every pointer that it gives is the one that a BLAS routine takes. */
template <class T> class buffer {
public:
  buffer() = default;

  buffer(devbuf_device *device, const devbuf_layout &layout, const devbuf_options &options = {}) {
    check_type<T>(layout);
    devbuf_buffer *made = nullptr;
    throw_if_failed(devbuf_alloc_with(device, layout, &options, &made));
    owned.reset(made);
  }

  buffer(devbuf_device *device, int64_t count, const devbuf_options &options = {})
      : buffer(device, devbuf_flat(type_of<T>, count), options) {}

  /* For the C interface. */
  devbuf_buffer *get() const { return owned.get(); }

  devbuf_view view() const { return devbuf_view_of(get()); }
  operator devbuf_view() const { return view(); }

  T *data() const { return owned ? pointer_to(view()) : nullptr; }
  operator T *() const { return data(); }

  /* An item of the batch. The index is checked. With no batch it would look like an element. */
  T *operator[](int64_t item) const {
    const devbuf_view whole = view();
    if (owned && !whole.layout.batched && whole.layout.rank <= 2)
      throw error(DEVBUF_INVALID, "[] gives a batch item's pointer, and this buffer has no batch; "
                                  "for an element's value, use devbuf_get");
    return pointer_to(devbuf_select(whole, 0, item));
  }

  /* A new buffer on the same device, with the same elements and strides. */
  buffer clone(const devbuf_options &options = {}) const {
    const devbuf_view whole = view();
    devbuf_buffer *made = nullptr;
    throw_if_failed(devbuf_clone(whole.device, whole, &options, &made));
    buffer twin;
    twin.owned.reset(made);
    return twin;
  }

  /* In the buffer's memory. Null without the pointer_table option. */
  T *const *pointer_table() const {
    return reinterpret_cast<T *const *>(devbuf_pointer_table(get()));
  }

  void fill(const devbuf_pattern &pattern, devbuf_rng *rng = nullptr) {
    throw_if_failed(devbuf_fill(view(), pattern, rng));
  }
  void freeze() { throw_if_failed(devbuf_freeze(get())); }

private:
  static T *pointer_to(const devbuf_view &part) {
    void *pointer = nullptr;
    throw_if_failed(devbuf_blas_pointer(part, &pointer));
    return static_cast<T *>(pointer);
  }

  struct release {
    void operator()(devbuf_buffer *held) const { devbuf_free(held); }
  };
  std::unique_ptr<devbuf_buffer, release> owned;
};

} // namespace devbuf

#endif

// The arithmetic intrinsics that the kernels and AMD's device libraries use. Those that the
// hardware only approximates are inexact here too, so that no kernel can lean on their last bits.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace {

template <class To, class From> To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

float flushed(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}

// Within one last place: the farther of the two floats around the value.
float to_one_place(double exact) {
  const float nearest = exact;
  if (!std::isnormal(nearest) || nearest == exact) return flushed(nearest);
  return flushed(std::nextafter(nearest, exact > nearest ? INFINITY : -INFINITY));
}

// The instructions for f64 give a seed with the precision of f32.
double to_24_bits(double exact) {
  if (!std::isnormal(exact)) return exact;
  return bits_as<double>(bits_as<uint64_t>(exact) >> 29 << 29);
}

template <class Float> Float mantissa(Float x) {
  int ignored;
  return std::frexp(x, &ignored);
}

template <class Float> int exponent(Float x) {
  int power = 0;
  if (std::isfinite(x)) std::frexp(x, &power);
  return power;
}

template <class Float> Float fraction(Float x) {
  const Float below_one = std::nextafter(Float{1}, Float{0});
  return std::isfinite(x) ? std::fmin(x - std::floor(x), below_one) : NAN;
}

// The mask's bits are: signalling NaN, quiet NaN, then from minus infinity up to infinity.
template <class Bits, class Float> bool is_in_class(Float x, uint32_t mask) {
  const int quiet_bit = std::numeric_limits<Float>::digits - 2;
  if (std::isnan(x)) return mask >> (bits_as<Bits>(x) >> quiet_bit & 1) & 1;
  const int size = std::isinf(x) ? 3 : std::isnormal(x) ? 2 : x != 0 ? 1 : 0;
  return mask >> (std::signbit(x) ? 5 - size : 6 + size) & 1;
}

// The bits of 2 / pi, from the one worth a half. The hardware has 1,201.
bool bit_of_two_over_pi(int place) {
  static const uint64_t words[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
      0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
      0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
      0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  return place <= 1200 && words[place / 64] >> (63 - place % 64) & 1;
}

} // namespace

// A segment of 53 bits of 2 / pi, after those that x turns into whole circles. For huge x it is
// scaled up, so that it stays normal.
extern "C" double amdgcn_trig_preop_f64(double x, uint32_t segment) {
  const int biased_exponent = bits_as<uint64_t>(x) >> 52 & 0x7FF;
  const int first = segment % 32 * 53 + std::max(biased_exponent - 1077, 0);
  double bits = 0;
  for (int i = 0; i < 53; i++) bits = 2 * bits + bit_of_two_over_pi(first + i);
  return std::ldexp(bits, -53 - first + (biased_exponent >= 1968 ? 128 : 0));
}

// clang-format off
extern "C" {
float amdgcn_rcp_f32(float x) { return to_one_place(1.0 / flushed(x)); }
float amdgcn_rsq_f32(float x) { return to_one_place(1 / std::sqrt(double{flushed(x)})); }
float amdgcn_sqrt_f32(float x) { return to_one_place(std::sqrt(double{flushed(x)})); }
double amdgcn_rcp_f64(double x) { return to_24_bits(1 / x); }
double amdgcn_rsq_f64(double x) { return to_24_bits(1 / std::sqrt(x)); }
double amdgcn_sqrt_f64(double x) { return to_24_bits(std::sqrt(x)); }

float amdgcn_ldexp_f32(float x, int power) { return std::ldexp(x, power); }
double amdgcn_ldexp_f64(double x, int power) { return std::ldexp(x, power); }
float amdgcn_frexp_mant_f32(float x) { return mantissa(x); }
double amdgcn_frexp_mant_f64(double x) { return mantissa(x); }
int amdgcn_frexp_exp_i32_f32(float x) { return exponent(x); }
int amdgcn_frexp_exp_i32_f64(double x) { return exponent(x); }
float amdgcn_fract_f32(float x) { return fraction(x); }
double amdgcn_fract_f64(double x) { return fraction(x); }
bool amdgcn_class_f32(float x, uint32_t mask) { return is_in_class<uint32_t>(x, mask); }
bool amdgcn_class_f64(double x, uint32_t mask) { return is_in_class<uint64_t>(x, mask); }

// llvm.canonicalize, which LLVM 15 cannot compile for x86. It quiets a NaN.
float amdgcn_canonicalize_f32(float x) { return std::isnan(x) ? x + x : x; }
double amdgcn_canonicalize_f64(double x) { return std::isnan(x) ? x + x : x; }
}
// clang-format on

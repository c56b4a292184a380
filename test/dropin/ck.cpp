/* Composable Kernel's DeviceMem and check_err. */
#include "suite.hpp"

#include <devbuf/ck.hpp>

#include <array>
#include <list>

using devbuf::ck::DeviceMem;
using devbuf::ck::utils::check_err;
using floats = std::vector<float>;

static float *floats_in(const DeviceMem &memory) {
  return static_cast<float *>(memory.GetDeviceBuffer());
}

TEST(Ck, MemoryIsCopiedWholeOrInPartAndSet) {
  DeviceMem x(12), y;
  y.Realloc(12);
  floats seen(3);
  y.FromDevice(seen.data());
  EXPECT_TRUE(std::isnan(seen[2]));
  x.SetValue(1.5F);
  y.SetZero();
  y.ToDevice(floats{10, 20}.data(), 8);
  add_vector(3, floats_in(x), 1, floats_in(y), 1);
  y.FromDevice(seen.data());
  EXPECT_EQ(seen, (floats{11.5, 21.5, 1.5}));

  x.SetValue(std::array<char, 3>{'a', 'b', 'c'});
  std::string text(12, ' ');
  x.FromDevice(text.data());
  EXPECT_EQ(text, "abcabcabcabc");
}

TEST(Ck, BadSizesThrowAndNoneIsFine) {
  const DeviceMem x(10), none(0);
  const char bytes[11] = {};
  EXPECT_THROW(x.SetValue(1.0F), std::runtime_error);
  EXPECT_THROW(x.ToDevice(bytes, 11), std::runtime_error);
  EXPECT_THROW(DeviceMem(size_t{1} << 55), std::runtime_error);
  none.ToDevice(nullptr);
  none.SetZero();
  EXPECT_EQ(none.GetBufferSize(), 0U);
}

TEST(Ck, ReallocReportsDamageToTheOldMemory) {
  DeviceMem x(16), y(12);
  x.SetZero();
  double_strided(4, 1, floats_in(x), 1, 0, floats_in(y), 1, 0, 1);
  EXPECT_FAILS("rear guard", y.Realloc(16));
  double_strided(4, 1, floats_in(x), 1, 0, floats_in(y), 1, 0, 1);
}

TEST(Ck, EachTypeHasItsDefaultTolerance) {
  EXPECT_TRUE(check_err(floats{100.0009F, 2e-6F}, floats{100, 0}));
  EXPECT_FALSE(check_err(floats{100.002F}, floats{100}));
  using bf16 = std::vector<unsigned short>;
  EXPECT_TRUE(check_err(bf16{0x3F8C}, bf16{0x3F80}));
  EXPECT_FALSE(check_err(bf16{0x3F8D}, bf16{0x3F80}));
  EXPECT_TRUE(check_err(std::list<int>{7, 100}, std::vector<int>{7, 100}));
  EXPECT_FALSE(check_err(std::list<int>{7, 101}, std::vector<int>{7, 100}));
}

TEST(Ck, TheRelativeToleranceComesFirstAndIntegersIgnoreIt) {
  EXPECT_TRUE(check_err(floats{110}, floats{100}, "", 0.125, 0));
  EXPECT_FALSE(check_err(floats{110}, floats{100}, "", 0, 0.125));
  EXPECT_TRUE(check_err(std::array{101}, std::array{100}, "", 0, 1));
  EXPECT_FALSE(check_err(std::array{101}, std::array{100}, "", 1, 0));
}

TEST(Ck, OnlyFiniteValuesOfOneCountPass) {
  EXPECT_FALSE(check_err(floats{INFINITY}, floats{INFINITY}));
  EXPECT_FALSE(check_err(floats{NAN}, floats{NAN}));
  EXPECT_FALSE(check_err(floats{1}, floats{1, 1}));
  EXPECT_TRUE(check_err(floats{}, floats{}));
  testing::internal::CaptureStderr();
  EXPECT_FALSE(check_err(floats{1, 2, 3}, floats{1, 2, 4}, "the sum is wrong"));
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_SAYS(said, "the sum is wrong");
  EXPECT_SAYS(said, "1 of 3");
}

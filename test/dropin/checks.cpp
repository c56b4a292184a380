/* rocBLAS's rules for comparing, each both ways. */
#include "suite.hpp"

/* Known by their names, as the vendors' own are. */
struct rocblas_bfloat16 {
  uint16_t data;
};
struct rocblas_half {
  uint16_t data;
};
struct rocblas_f8 {
  uint8_t data;
};
template <class T> struct rocblas_complex_num { T x, y; };
using complex = rocblas_complex_num<float>;
static_assert(devbuf::type_of<rocblas_complex_num<double>> == DEVBUF_CF64);
static_assert(devbuf::type_of<const rocblas_f8> == DEVBUF_E4M3FNUZ);

template <class Cpu, class Gpu> static bool unit(Cpu cpu, Gpu gpu) {
  return failures_of([&] { unit_check_general<Gpu, Cpu>(1, 1, 1, &cpu, &gpu); }).empty();
}

template <class Cpu, class Gpu> static bool near(Cpu cpu, Gpu gpu, double error) {
  return failures_of([&] { near_check_general<Gpu, Cpu>(1, 1, 1, &cpu, &gpu, error); }).empty();
}

TEST(Checks, UnitAllowsFourStepsOfAFloatOrADouble) {
  EXPECT_TRUE(unit(1.0F, 1 + 4 * 0x1p-23F));
  EXPECT_FALSE(unit(1.0F, 1 + 5 * 0x1p-23F));
  EXPECT_TRUE(unit(1.0, 1 + 4 * 0x1p-52));
  EXPECT_FALSE(unit(1.0, 1 + 5 * 0x1p-52));
}

TEST(Checks, UnitIsExactForNarrowTypesAndIntegers) {
  EXPECT_TRUE(unit(rocblas_half{0x8000}, rocblas_half{0}));
  EXPECT_FALSE(unit(rocblas_half{0x3C00}, rocblas_half{0x3C01}));
  EXPECT_TRUE(unit(rocblas_f8{0x7F}, rocblas_f8{0x7F}));
  EXPECT_FALSE(unit(rocblas_f8{0x7F}, rocblas_f8{0x7E}));
  EXPECT_TRUE(unit(INT64_MAX, INT64_MAX));
  EXPECT_FALSE(unit(INT64_MAX, INT64_MAX - 1));
}

TEST(Checks, Bf16MayBeRoundedOrTruncatedFromAFloat) {
  const float between = 1 + 0x1.8p-8F;
  EXPECT_TRUE(unit(between, rocblas_bfloat16{0x3F80}));
  EXPECT_TRUE(unit(between, rocblas_bfloat16{0x3F81}));
  EXPECT_FALSE(unit(1 + 0x1p-9F, rocblas_bfloat16{0x3F81}));
  EXPECT_TRUE(near(between, rocblas_bfloat16{0x3F81}, 0));
  EXPECT_FALSE(near(between, rocblas_bfloat16{0x3F80}, 0x1.cp-8));
}

TEST(Checks, NanMatchesOnlyNan) {
  EXPECT_TRUE(unit(NAN, -NAN));
  EXPECT_FALSE(unit(NAN, 1.0F));
  EXPECT_FALSE(near(1.0F, NAN, 1e30));
  EXPECT_TRUE(unit(complex{NAN, 1}, complex{2, NAN}));
  EXPECT_FALSE(unit(complex{NAN, 1}, complex{2, 1}));
  EXPECT_FALSE(unit(complex{2, 1}, complex{2, NAN}));
}

TEST(Checks, NearIsAbsoluteAndSharedByComplexParts) {
  EXPECT_TRUE(near(0.25F, 0.0F, 0.25)); /* even though zeros pass */
  EXPECT_FALSE(near(1000.0F, 1000.5F, 0.25));
  EXPECT_TRUE(near(complex{1, 1}, complex{1.7F, 1.7F}, 1));
  EXPECT_FALSE(near(complex{1, 1}, complex{1, 1.8F}, 1));
}

TEST(Checks, AFailureNamesTheCallAndTheElement) {
  host_vector<float> gold[] = {{1, 2, 9, 3, 4}, {1, 2, 9, 3, 4}, {1, 2, 9, 3, 4}};
  host_vector<float> got[] = {{1, 2, 0, 3, 4}, {1, 2, 0, 3, 4}, {1, 2, 0, 3, 4}};
  unit_check_general<float>(2, 2, 3, gold, got, 3);
  got[2][3] = 5;
  near_check_general<float>(2, 2, 3, gold, got, 3, 2.0);
  const std::string line = "checks.cpp:" + std::to_string(__LINE__ + 1);
  const std::string said = failures_of([&] { unit_check_general<float>(2, 2, 3, gold, got, 3); });
  EXPECT_SAYS(said, line);
  EXPECT_SAYS(said, "(2, 0, 1)");
}

TEST(Checks, NormsAreRelativeAndCombineAsInRocblas) {
  /* [3 0; 4 0] and, with an error of [0 1; 0 2], its result. */
  host_vector<float> gold = {3, 4, 0, 0, 3, 4, 0, 0}, got = {3, 4, 1, 2, 3, 4, 1, 2};
  EXPECT_DOUBLE_EQ(norm_check_general<float>('F', 2, 2, 2, gold, got), std::sqrt(5) / 5);
  EXPECT_DOUBLE_EQ(norm_check_general<float>('O', 2, 2, 2, gold, got), 3.0 / 7);
  EXPECT_DOUBLE_EQ(norm_check_general<float>('i', 2, 2, 2, gold, got), 2.0 / 4);
  EXPECT_DOUBLE_EQ(norm_check_general<float>('F', 2, 2, 2, 4, gold, got, 2), 2 * std::sqrt(5) / 5);
  EXPECT_DOUBLE_EQ(norm_check_general<float>('O', 2, 2, 2, 4, gold, got, 2), 3.0 / 7);
  got[0] = NAN;
  EXPECT_TRUE(std::isnan(norm_check_general<float>('O', 2, 2, 2, 4, gold, got, 2)));
  EXPECT_THROW(norm_check_general<float>('x', 2, 2, 2, gold, got), devbuf::error);

  const complex want = {3, 4}, wrong = {3, 5};
  EXPECT_DOUBLE_EQ(norm_check_general('O', 1, 1, 1, &want, &wrong), 1.0 / 5);
}

/* Tests that end badly on purpose, for assertions.c to watch. failing_cmocka.c has the same. */
#include <devbuf/gtest.hpp>

#include <algorithm>

#define ANNOUNCE(line) printf("blame %s:%d\n", __FILE__, line)

class Failing : public devbuf::Test {
protected:
  devbuf::buffer<float> matrix(double value) const {
    auto made = allocate<float>(devbuf_row_major(DEVBUF_F32, 64, 64, 64), {"100%s%n"});
    made.fill(devbuf_constant(value));
    return made;
  }

  /* Copies the first `count` of 9 elements. */
  devbuf::Case copying(int count) const {
    const devbuf::Case c = open_case(1);
    const auto x = c.input<float>(devbuf_flat(DEVBUF_F32, 9), devbuf_uniform(1, 2));
    const auto y = c.output<float>(devbuf_flat(DEVBUF_F32, 9));
    y.want(x);
    while (c.next_trial()) std::copy_n(x.data(), count, y.data());
    return c;
  }

  void overrun() const { member.data()[64 * 64] = 0; }

  devbuf::buffer<float> member = matrix(1);
};

TEST_F(Failing, passes) {
  for (int i = 0; i < 2; i++) EXPECT_DEVBUF_IDENTICAL(member, matrix(1));
  EXPECT_DEVBUF_INTACT(device());
}

TEST_F(Failing, mismatches) {
  ANNOUNCE(__LINE__ + 1);
  ASSERT_DEVBUF_CLOSE(matrix(5 % 3), member, devbuf_within(0.5, 0));
  puts("went on");
}

TEST_F(Failing, fails_at_the_third_try) {
  for (int i = 0; i < 3; i++) ASSERT_DEVBUF_EQUAL(matrix(i == 2), matrix(0));
}

TEST_F(Failing, is_inconclusive) {
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_CLOSE(matrix(0), matrix(1e-6), devbuf_within(0.01, 0));
}

TEST_F(Failing, multiplies_wrongly) {
  ANNOUNCE(__LINE__ + 5);
  auto d = matrix(64);
  const devbuf_gemm gemm = {1, 0, member, member, {}, d};
  ASSERT_DEVBUF_GEMM(&gemm);
  d.fill(devbuf_constant(63));
  EXPECT_DEVBUF_GEMM(&gemm);
}

TEST_F(Failing, compares_with_itself) {
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_EQUAL(member, member);
}

TEST_F(Failing, uses_a_freed_reference) {
  const devbuf_view want = matrix(1);
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_EQUAL(matrix(2), want);
}

TEST_F(Failing, overflows) {
  const auto huge = matrix(1e30), d = matrix(INFINITY);
  const devbuf_gemm gemm = {1, 0, huge, huge, {}, d};
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_GEMM(&gemm);
}

TEST_F(Failing, forgets_alpha) {
  const auto d = matrix(0);
  const devbuf_gemm gemm = {{}, {}, member, member, {}, d};
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_GEMM(&gemm);
}

TEST_F(Failing, frees_twice) {
  ANNOUNCE(__LINE__ - 1);
  devbuf_free(matrix(1).get());
}

TEST_F(Failing, is_refused) {
  ANNOUNCE(__LINE__ + 1);
  EXPECT_DEVBUF_EQUAL(member, devbuf_slice(member, 0, 0, 63, 1));
}

TEST_F(Failing, finds_damage) {
  overrun();
  ANNOUNCE(__LINE__ + 1);
  ASSERT_DEVBUF_INTACT(device());
}

TEST_F(Failing, leaves_damage) {
  ANNOUNCE(__LINE__ - 1);
  overrun();
}

TEST_F(Failing, leaks) {
  ANNOUNCE(__LINE__ - 1);
  devbuf_buffer *twin;
  const devbuf_options options = {"100%s%n"};
  ASSERT_DEVBUF_OK(devbuf_clone(device(), member, &options, &twin));
}

TEST_F(Failing, fails_and_leaves_damage) {
  overrun();
  FAIL();
}

TEST_F(Failing, does_not_fit) {
  allocate<float>(INT64_C(1) << 50);
  puts("went on");
}

TEST_F(Failing, does_not_fit_in_c) {
  devbuf_buffer *x, *y;
  DEVBUF_FIT_OR_SKIP(devbuf_alloc(device(), devbuf_flat(DEVBUF_F32, 1), &x));
  DEVBUF_FIT_OR_SKIP(devbuf_alloc(device(), devbuf_flat(DEVBUF_F32, INT64_C(1) << 50), &y));
  puts("went on");
}

TEST_F(Failing, allocates_badly) {
  devbuf_buffer *y;
  ANNOUNCE(__LINE__ + 1);
  DEVBUF_FIT_OR_SKIP(devbuf_alloc(device(), devbuf_flat(DEVBUF_F32, -77), &y));
}

TEST_F(Failing, case_passes) {
  copying(9);
  copying(9).close();
}

TEST_F(Failing, case_is_left_wrong) {
  ANNOUNCE(__LINE__ - 1);
  copying(8);
}

TEST_F(Failing, case_is_closed_wrong) {
  copying(8).close();
  puts("went on");
}

TEST_F(Failing, case_runs_no_trial) {
  ANNOUNCE(__LINE__ - 1);
  open_case(1);
}

TEST_F(Failing, case_is_cut_short) {
  const devbuf::Case c = open_case(1);
  c.output<float>(devbuf_flat(DEVBUF_F32, 9)).want_anything();
  while (c.next_trial()) FAIL();
}

TEST_F(Failing, case_does_not_fit) {
  const devbuf::Case c = open_case(1);
  c.output<float>(devbuf_flat(DEVBUF_F32, INT64_C(1) << 50)).want_anything();
  while (c.next_trial()) puts("went on");
}

TEST_F(Failing, case_does_not_fit_after_a_wrong_one) {
  copying(8);
  open_case(1).workspace(INT64_C(1) << 50);
}

int main(int argc, char **argv) {
  if (argc > 1) testing::GTEST_FLAG(filter) = std::string("*.") + argv[1];
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

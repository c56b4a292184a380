#include "fixture.h"

#include <devbuf/gtest.hpp>

struct half {
  uint16_t bits;
};
DEVBUF_MAP_TYPE(half, DEVBUF_F16);

static fixture_case *work;

using Whole = devbuf::Test;

TEST_F(Whole, WithBuffers) {
  const devbuf_layout &layout = work->want.layout;
  devbuf_rng rng = {work->seed};
  devbuf_options filled = {};
  filled.fill = work->pattern;
  filled.rng = &rng;
  auto c = allocate<half>(layout, filled), a = allocate<half>(layout, filled);
  auto b = allocate<half>(layout, filled), d = allocate<half>(layout);
  if (work->frozen) {
    a.freeze();
    b.freeze();
  }
  if (work->pointers) {
    ASSERT_TRUE(a.data() && b.data() && c.data() && d.data());
  }
  EXPECT_DEVBUF_CLOSE(c, work->want, work->tolerance);
}

TEST_F(Whole, WithTrials) {
  const devbuf_layout &layout = work->want.layout;
  const devbuf::Case test = open_case(work->seed, {nullptr, work->trials});
  const auto c = test.in_out<half>(layout, work->pattern);
  const auto a = test.input<half>(layout, work->pattern),
             b = test.input<half>(layout, work->pattern);
  const auto d = test.output<half>(layout);
  c.want(work->want, work->tolerance);
  d.want_anything();
  while (test.next_trial()) ASSERT_TRUE(a.data() && b.data() && c.data() && d.data());
}

/* The fixture is made after the first event, and destroyed before the second. */
class stopwatch : public testing::EmptyTestEventListener {
  double start = 0;
  void OnTestStart(const testing::TestInfo &) override { start = now(); }
  void OnTestEnd(const testing::TestInfo &) override { work->seconds = now() - start; }
};

bool run_in_gtest(fixture_case *c) {
  testing::UnitTest &tests = *testing::UnitTest::GetInstance();
  if (!work) {
    testing::InitGoogleTest();
    tests.listeners().Append(new stopwatch);
  }
  work = c;
  testing::GTEST_FLAG(filter) = c->trials ? "*WithTrials" : "*WithBuffers";
  return RUN_ALL_TESTS() == 0 && tests.successful_test_count() == 1;
}

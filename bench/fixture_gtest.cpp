#include "fixture.h"

#include <devbuf/gtest.hpp>

struct half {
  uint16_t bits;
};
DEVBUF_MAP_TYPE(half, DEVBUF_F16);

static fixture_case *work;

using Whole = devbuf::Test;

TEST_F(Whole, Case) {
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
  return RUN_ALL_TESTS() == 0 && tests.successful_test_count() == 1;
}

/* References in GoogleTest's assertions. */
#include <devbuf/gtest.hpp>

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

using References = devbuf::Test;

TEST_F(References, assertions_pass_a_right_output_and_explain_a_wrong_one) {
  auto x = allocate<float>(devbuf_flat(DEVBUF_F32, 4)),
       y = allocate<float>(devbuf_flat(DEVBUF_F32, 4));
  x.fill(devbuf_constant(7));
  y.fill(devbuf_constant(0.25));
  const devbuf_ref want = devbuf_softmax(devbuf_value_of(x), 0);
  ASSERT_DEVBUF_RIGHT(y, want);
  y.fill(devbuf_constant(0.275));
  EXPECT_NONFATAL_FAILURE(EXPECT_DEVBUF_RIGHT(y, want), "the values are 10% too large");
}

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

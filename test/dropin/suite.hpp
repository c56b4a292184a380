/* What a suite in rocBLAS's style has around the drop-in classes. */
#ifndef TEST_DROPIN_SUITE_HPP
#define TEST_DROPIN_SUITE_HPP

#include "routines.hpp"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <devbuf/rocblas.hpp>

using namespace devbuf::rocblas;

#define CHECK(call) ASSERT_EQ(call, runtimeSuccess)

/* The failures that an action reports to GoogleTest, each as "FILE:LINE: MESSAGE". */
template <class Action> std::string failures_of(Action action) {
  testing::TestPartResultArray results;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&results);
    action();
  }
  std::string text;
  for (int i = 0; i < results.size(); i++) {
    const testing::TestPartResult &part = results.GetTestPartResult(i);
    text += part.file_name() + (":" + std::to_string(part.line_number())) + ": " + part.message();
  }
  return text;
}

#define EXPECT_SAYS(text, words) EXPECT_PRED_FORMAT2(testing::IsSubstring, words, text)
#define EXPECT_FAILS(words, ...) EXPECT_SAYS(failures_of([&] { __VA_ARGS__; }), words)

#endif

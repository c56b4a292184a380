#include <devbuf/formulas.h>
#include <devbuf/gtest.hpp>

void softmax(const float *x, float *y, float scale, int rows, int columns, int ld);

struct Softmax : devbuf::Test {
  void check(int rows, int columns, int ld) {
    const float scale = 0.125f;
    const devbuf_layout layout = devbuf_row_major(DEVBUF_F32, rows, columns, ld);

    const devbuf::Case test = open_case(42);
    auto x = test.input<float>(layout, devbuf_normal(0, 8), {"x"});
    auto y = test.output<float>(layout, {"y"});
    y.want(devbuf_softmax(devbuf_mul(x, devbuf_number(scale)), -1));

    while (test.next_trial()) softmax(x, y, scale, rows, columns, ld);
  }
};

TEST_F(Softmax, RoundSizes) {
  check(32, 1024, 1024);
}

TEST_F(Softmax, OddRows) {
  check(37, 1024, 1024);
}

TEST_F(Softmax, PaddedRows) {
  check(37, 1000, 1024);
}

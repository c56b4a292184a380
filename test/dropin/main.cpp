#include <devbuf/devbuf.h>

#include <gtest/gtest.h>

extern "C" devbuf_device *open_test_device(void); /* cmocka's macros clash with the C++ library */

int main(int argc, char **argv) {
  devbuf_device *chosen = open_test_device();
  setenv("DEVBUF_DEVICE", devbuf_info(chosen)->name, 1);
  devbuf_close(chosen);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

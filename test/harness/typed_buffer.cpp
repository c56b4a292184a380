/* <devbuf/devbuf.hpp> and the GoogleTest header, under each compiler that a user may bring. */
#include "launch.hpp"

#include <devbuf/gtest.hpp>

extern "C" devbuf_device *open_test_device(void); /* cmocka's macros clash with the C++ library */

struct brain_float {
  uint16_t bits;
};
DEVBUF_MAP_TYPE(brain_float, DEVBUF_BF16);

struct too_wide {
  uint32_t bits;
};
DEVBUF_MAP_TYPE(too_wide, DEVBUF_F16);

static_assert(devbuf::type_of<const float> == DEVBUF_F32 && devbuf::type_of<bool> == DEVBUF_BOOL);
static_assert(devbuf::type_of<int8_t> == DEVBUF_S8 && devbuf::type_of<uint16_t> == DEVBUF_U16);
static_assert(devbuf::type_of<long long> == DEVBUF_S64 && devbuf::type_of<size_t> == DEVBUF_U64);
static_assert(devbuf::type_of<std::complex<double>> == DEVBUF_CF64);
static_assert(!std::is_copy_constructible_v<devbuf::buffer<float>>);

KERNEL void number_items(float *const *items, int n, int count) {
  const int i = thread_index();
  if (i < n * count) items[i / n][i % n] = static_cast<float>(i);
}

class TypedBuffer : public devbuf::Test {
protected:
  int64_t buffers() const {
    devbuf_usage usage = {};
    devbuf::throw_if_failed(devbuf_memory_usage(device(), &usage));
    return usage.buffers;
  }

  template <class Action> static std::string refusal(Action action) {
    try {
      action();
    } catch (const devbuf::error &failure) {
      if (failure.status == DEVBUF_INVALID) return failure.what();
    }
    return "";
  }
};

TEST_F(TypedBuffer, OwnsItsMemoryThroughMoves) {
  {
    devbuf::buffer<brain_float> kept;
    EXPECT_EQ(kept.data(), nullptr);
    kept = allocate<brain_float>(10);
    kept = allocate<brain_float>(20);
    const devbuf::buffer<brain_float> moved = std::move(kept);
    EXPECT_EQ(devbuf_bytes(moved.get()), 40);
    EXPECT_EQ(buffers(), 1);
  }
  EXPECT_EQ(buffers(), 0);
}

TEST_F(TypedBuffer, GivesThePointersThatBlasTakes) {
  const auto x = allocate<float>(devbuf_batch(devbuf_vector(DEVBUF_F32, 3, -2), -10, 4));
  const float *first = x;
  EXPECT_EQ(first, static_cast<float *>(devbuf_data(x.get())) - 4);
  EXPECT_EQ(x[0], first);
  EXPECT_EQ(x[3], first - 30);
  EXPECT_NE(refusal([&] { x[4]; }), "");
  EXPECT_EQ(x.pointer_table(), nullptr);
}

TEST_F(TypedBuffer, GivesAKernelItsPointerTable) {
  ASSERT_TRUE(use_device(devbuf_info(device())->index));
  const devbuf_layout batch = devbuf_batch(devbuf_flat(DEVBUF_F32, 100), 100, 3);
  devbuf_options options = {};
  options.pointer_table = true;
  auto y = allocate<float>(batch, options), want = allocate<float>(batch);
  want.fill(devbuf_sequence(0, 1));
  launch(number_items, 300, y.pointer_table(), 100, 3);
  EXPECT_DEVBUF_IDENTICAL(y, want);
  EXPECT_DEVBUF_EQUAL(
      devbuf_wrap(device(), DEVBUF_DEVICE_MEMORY, y[2], devbuf_flat(DEVBUF_F32, 100)),
      devbuf_select(want, 0, 2));
}

TEST_F(TypedBuffer, IndexesOnlyBatches) {
  const auto flat = allocate<float>(10),
             matrix = allocate<float>(devbuf_row_major(DEVBUF_F32, 4, 4, 4));
  EXPECT_NE(refusal([&] { flat[3]; }).find("no batch"), std::string::npos);
  EXPECT_NE(refusal([&] { matrix[3]; }).find("no batch"), std::string::npos);
}

TEST_F(TypedBuffer, ClonesItsElementsAndStrides) {
  auto x = allocate<float>(devbuf_row_major(DEVBUF_F32, 3, 4, 6));
  x.fill(devbuf_sequence(0, 1));
  const devbuf::buffer<float> twin = x.clone();
  EXPECT_DEVBUF_IDENTICAL(twin, x);
  EXPECT_EQ(devbuf_leading_dimension(twin.view().layout), 6);
}

TEST_F(TypedBuffer, RefusesTheWrongType) {
  EXPECT_EQ(refusal([&] { allocate<float>(devbuf_flat(DEVBUF_S32, 1)); }),
            "a buffer of f32 was given a layout of s32");
  EXPECT_EQ(refusal([&] { allocate<too_wide>(1); }), "a C++ type of 4 bytes is mapped to f16");
  EXPECT_EQ(buffers(), 0);
}

KERNEL void add(int n, const float *x, float *scratch, float *y) {
  const int i = thread_index();
  if (i >= n) return;
  scratch[i] = x[i];
  y[i] += scratch[i];
}

using TypedCase = TypedBuffer;

TEST_F(TypedCase, OperandsAreAKernelsPointersAndAReferencesValues) {
  ASSERT_TRUE(use_device(devbuf_info(device())->index));
  const float own[] = {1, 2, 3, 4, 5};
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 5);
  for (const int n : {5, 4})
    for (const bool on_host : {false, true}) {
      const devbuf::Case c = open_case(1);
      const auto x = c.input<float>(devbuf_wrap_host(own, layout));
      const auto y = c.in_out<float>(layout, devbuf_integer(1, 9));
      const auto scratch = c.workspace<float>(sizeof own);
      if (on_host) {
        float *want = y.want_from_host(devbuf_equal_values());
        for (int i = 0; i < 5; i++) want[i] += x.on_host()[i];
      } else {
        y.want(devbuf_add(x, y));
      }
      while (c.next_trial()) launch(add, n, n, x, scratch, y);
      if (n == 5)
        EXPECT_NO_THROW(c.close());
      else
        EXPECT_THROW(c.close(), devbuf::error);
    }
}

int main(int argc, char **argv) {
  devbuf_device *chosen = open_test_device();
  setenv("DEVBUF_DEVICE", devbuf_info(chosen)->name, 1);
  devbuf_close(chosen);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

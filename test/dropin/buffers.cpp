/* rocBLAS's buffer classes, used as its tests use them. */
#include "suite.hpp"

#include <numeric>

/* Numbers all the storage, padding included. */
template <class Host> static void number(Host &host, size_t count) {
  std::iota(host.data(), host.data() + count, 1.0F);
}

TEST(Buffers, VectorsTakeEveryIncrement) {
  for (const int incx : {1, -3}) {
    for (const int incy : {2, -1}) {
      const int N = 300;
      host_vector<float> hx(N, incx), hy(N, incy);
      number(hx, hx.size());
      number(hy, hy.size());
      host_vector<float> gold = hy;
      device_vector<float> dx(N, incx), dy(N, incy);
      CHECK(dx.memcheck());
      CHECK(dx.transfer_from(hx));
      CHECK(dy.transfer_from(hy));
      add_vector(N, dx, incx, dy, incy);
      CHECK(hy.transfer_from(dy));
      EXPECT_FAILS("300", unit_check_general<float>(1, N, incy, gold, hy));
      for (int i = 0; i < N; i++)
        gold[incy < 0 ? N - 1 - i : 2 * i] += hx[incx < 0 ? 3 * (N - 1 - i) : i];
      unit_check_general<float>(1, N, incy, gold, hy);
    }
  }
}

TEST(Buffers, StridedItemsMayOverlapOrRunBackwards) {
  const int M = 65, lda = 67, count = 3;
  for (const int64_t stride : {0, 1, -5000}) {
    const int64_t apart = stride < 0 ? -M * lda : M * lda;
    host_strided_batch_matrix<float> hA(M, M, lda, stride, count), hB(M, M, lda, apart, count),
        gold(M, M, lda, apart, count);
    ASSERT_EQ(hA.nmemb(), size_t(M * lda + 2 * std::abs(stride)));
    number(hA, hA.nmemb());
    device_strided_batch_matrix<float> dA(M, M, lda, stride, count), dB(M, M, lda, apart, count);
    CHECK(dA.transfer_from(hA));
    double_strided(M, M, dA, lda, stride, dB, lda, apart, count);
    CHECK(hB.transfer_from(dB));
    for (int b = 0; b < count; b++)
      for (int i = 0; i < M * lda; i++) gold[b][i] = 2 * hA[b][i];
    unit_check_general<float>(M, M, lda, apart, gold, hB, count);
    EXPECT_EQ(norm_check_general('F', gold, hB), 0);
  }
}

TEST(Buffers, BatchesHaveATableOnEachSide) {
  const int M = 5, N = 4, ld = 6, count = 7;
  for (const bool managed : {false, true}) {
    host_batch_matrix<float> hA(M, N, ld, count), hB(M, N, ld, count), gold(M, N, ld, count);
    number(hA, hA.nmemb() * count);
    ASSERT_TRUE(gold.copy_from(hA));
    EXPECT_FALSE(host_batch_matrix<float>(M, N, ld, 1).copy_from(hA));
    device_batch_matrix<float> dA(M, N, ld, count, managed), dB(M, N, ld, count);
    CHECK(dA.memcheck());
    CHECK(dA.transfer_from(hA));
    double_batched(M, N, dA.ptr_on_device(), dB.ptr_on_device(), ld, count);
    for (int b = 0; b < count; b++) {
      raw_copy(hB[b], dB[b], hB.nmemb() * sizeof(float));
      for (int i = 0; i < N * ld; i++) gold[b][i] *= 2;
    }
    unit_check_general<float>(M, N, ld, gold, hB, count);
  }
}

TEST(Buffers, AnOffsetMovesOnlyTheDevicesTable) {
  device_batch_matrix<float> dA(2, 2, 2, 3, false, 100);
  float *table[3];
  raw_copy(table, dA.ptr_on_device(), sizeof table);
  EXPECT_EQ(table[2], dA[2] + 100);
  EXPECT_EQ(dA[2], dA[0] + 8);
}

TEST(Buffers, PaddingGoesThroughEveryCopy) {
  for (const int n : {3, 700}) { /* the larger is pinned */
    host_matrix<float> hA(2, n, 400), back(2, n, 400);
    EXPECT_EQ(std::count(hA.begin(), hA.end(), 0.0F), 400 * n);
    number(hA, hA.size());
    device_matrix<float> dA(2, n, 400), dB(2, n, 400);
    CHECK(dA.transfer_from(hA));
    raw_copy(dB, dA, hA.size() * sizeof(float));
    CHECK(back.transfer_from(dB));
    EXPECT_TRUE(std::equal(hA.begin(), hA.end(), back.begin()));
  }
}

TEST(Buffers, BroadcastsReachEveryItem) {
  host_matrix<float> one(2, 2, 3), first(2, 2, 3);
  number(one, 6);
  device_strided_batch_matrix<float> dA(2, 2, 3, -10, 4);
  host_strided_batch_matrix<float> hA(2, 2, 3, -10, 4);
  CHECK(dA.broadcast_one_matrix_from(one));
  CHECK(hA.transfer_from(dA));
  for (int b = 0; b < 4; b++) EXPECT_TRUE(std::equal(one.begin(), one.end(), hA[b]));

  hA[0][0] = 77;
  CHECK(dA.transfer_from(hA));
  CHECK(first.transfer_one_matrix_from(dA));
  EXPECT_EQ(first[0][0], 77);

  device_multiple_strided_batch_matrix<float> dM(2, 2, 3, -10, 4, 3);
  host_multiple_strided_batch_matrix<float> hM(2, 2, 3, -10, 4, 3);
  CHECK(dM.broadcast_one_strided_batch_matrix_from(hA));
  CHECK(hM.transfer_from(dM));
  EXPECT_EQ(hM.multiple_stride(), 64);
  EXPECT_EQ(hM[2][30], 77);

  host_pinned_vector<float> x(2, 2);
  number(x, 3);
  device_strided_batch_vector<float> dx(2, 2, 5, 3);
  host_strided_batch_vector<float> hx(2, 2, 5, 3);
  CHECK(dx.broadcast_one_vector_from(x));
  CHECK(hx.transfer_from(dx));
  EXPECT_EQ(hx[2][2], 3);

  host_batch_matrix<float> pair(1, 1, 1, 2), six(1, 1, 1, 6);
  number(pair, 2);
  device_batch_matrix<float> dB(1, 1, 1, 6);
  CHECK(dB.broadcast_one_batch_matrix_from(pair));
  CHECK(six.transfer_from(dB));
  EXPECT_EQ(std::vector<float>(six[0], six[0] + 6), (std::vector<float>{1, 2, 1, 2, 1, 2}));
  EXPECT_EQ(device_batch_matrix<float>(1, 1, 1, 3).broadcast_one_batch_matrix_from(pair),
            runtimeInvalidValue);
}

TEST(Buffers, QuickReturnsTakeZeroAndNegativeSizes) {
  for (const int64_t size : {0, -1}) {
    device_vector<float> dx(size, size);
    device_matrix<float> dA(size, size, size);
    device_batch_vector<float> batch(size, 1, size);
    device_strided_batch_matrix<float> strided(size, size, size, size, size);
    CHECK(dx.transfer_from(host_vector<float>(size, size)));
    CHECK(dA.transfer_from(host_matrix<float>(size, size, size)));
    CHECK(batch.transfer_from(host_batch_vector<float>(size, 1, size)));
    CHECK(strided.memcheck());
    EXPECT_NE(static_cast<float *>(dA), nullptr);
    EXPECT_NE(batch.ptr_on_device(), nullptr);
    unit_check_general<float>(size, size, size, dx, dA);
  }
}

TEST(Buffers, TooMuchIsOutOfMemory) {
  const size_t huge = size_t{1} << 40;
  device_strided_batch_matrix<float> dA(huge, huge, huge, 1, 2);
  const runtime_error_t code = dA.memcheck();
  EXPECT_EQ(code, runtimeOutOfMemory);
  EXPECT_FALSE(dA);
  EXPECT_EQ(dA.broadcast_one_matrix_from(host_matrix<float>(1, 1, 1)), runtimeOutOfMemory);
  EXPECT_EQ(device_batch_vector<float>(huge, 1, 1 << 30).memcheck(), runtimeOutOfMemory);
  EXPECT_THROW(host_matrix<float>(huge, huge, huge), std::bad_alloc);
}

TEST(Buffers, AShortSourceIsRefusedWithItsSize) {
  device_vector<float> dx(10);
  EXPECT_FAILS("from a buffer of 9", CHECK(dx.transfer_from(host_vector<float>(9))));
}

TEST(Buffers, ResizeStaysWithinTheFirstAllocation) {
  device_strided_batch_matrix<float> dA(4, 4, 4, 16, 2);
  const float *before = dA.data();
  EXPECT_FALSE(dA.resize(4, 4, 4, 17, 2));
  EXPECT_EQ(dA.stride(), 16);
  EXPECT_TRUE(dA.resize(2, 2, 2, 4, 8));
  EXPECT_EQ(dA[7], before + 28);
  CHECK(dA.transfer_from(host_strided_batch_matrix<float>(2, 2, 2, 4, 8)));
}

TEST(Buffers, HostVectorsAreValues) {
  host_vector<float> x = {1, 2, 3}, y;
  EXPECT_TRUE(y.empty());
  y = x;
  y.resize(1);
  y.resize(3);
  const host_vector<double> wide(y);
  EXPECT_EQ(std::vector<double>(wide.begin(), wide.end()), (std::vector<double>{1, 0, 0}));
  EXPECT_EQ(x[2], 3);
}

TEST(Buffers, AnyPlainTypeCanBeHeld) {
  struct indexed {
    int index;
    float value;
    char more[4];
  };
  host_vector<indexed> h(3), back(3);
  h[2].index = 5;
  device_vector<indexed> d(3);
  CHECK(d.transfer_from(h));
  CHECK(back.transfer_from(d));
  EXPECT_EQ(back[2].index, 5);
}

TEST(Buffers, ATemporaryReportsItsDamageWhereItWasMade) {
  device_vector<float> dx(11);
  CHECK(dx.transfer_from(host_vector<float>(11)));
  double_strided(10, 1, dx, 1, 0, device_vector<float>(10), 1, 0, 1);

  const std::string line = "buffers.cpp:" + std::to_string(__LINE__ + 1);
  const auto overrun = [&] { double_strided(11, 1, dx, 1, 0, device_vector<float>(10), 1, 0, 1); };
  const std::string said = failures_of(overrun);
  EXPECT_SAYS(said, line);
  EXPECT_SAYS(said, "device 10 at inc 1");
  EXPECT_SAYS(said, "rear guard");
  EXPECT_FAILS("host 3 at inc 1", std::fill_n(host_vector<float>(3).data(), 4, 1.0F));
}

TEST(Buffers, AnOutputThatWasNeverWrittenSaysSo) {
  host_vector<float> gold(8), hy(8);
  CHECK(hy.transfer_from(device_vector<float>(8)));
  EXPECT_FAILS("never written", unit_check_general<float>(1, 8, 1, gold, hy));
}

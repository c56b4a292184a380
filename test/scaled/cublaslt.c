/* cuBLASLt's GEMMs with each kind of scale. A kind that the GPU lacks is skipped. */
#include "scaled_test.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#define E4M3 DEVBUF_E4M3
#define assert_cublas(call) assert_int_equal(call, CUBLAS_STATUS_SUCCESS)

enum { WORKSPACE_BYTES = 32 << 20 };

static const cudaDataType types[DEVBUF_TYPE_END] = {
    [DEVBUF_F32] = CUDA_R_32F,      [DEVBUF_F16] = CUDA_R_16F,      [DEVBUF_BF16] = CUDA_R_16BF,
    [DEVBUF_E4M3] = CUDA_R_8F_E4M3, [DEVBUF_E5M2] = CUDA_R_8F_E5M2, [DEVBUF_E2M1] = CUDA_R_4F_E2M1};

static int32_t mode_of(const devbuf_scaling *s) {
  if (s->block[1] == DEVBUF_WHOLE)
    return s->block[0] ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F
                       : CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
  if (s->type == DEVBUF_F32)
    return s->block[0] == 1 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F
                            : CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
  return s->type == DEVBUF_UE8M0 ? CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0
                                 : CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3;
}

#define SET(matmul, attribute, type, value)                                                        \
  assert_cublas(cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_##attribute,           \
                                               &(type){value}, sizeof(type)))

/* cuBLASLt sees a row-major matrix as its transpose. */
static cublasLtMatrixLayout_t describe(devbuf_layout rows) {
  cublasLtMatrixLayout_t layout;
  assert_cublas(cublasLtMatrixLayoutCreate(&layout, types[rows.type], (uint64_t)rows.extent[1],
                                           (uint64_t)rows.extent[0], rows.stride[0]));
  return layout;
}

/* d = a b^T, for row-major a and b and a column-major d. Global scales go into alpha. */
static void run_cublaslt(devbuf_scaled a, devbuf_scaled b, devbuf_view d, bool fast,
                         const devbuf_buffer *workspace) {
  static cublasLtHandle_t handle;
  if (!handle) assert_cublas(cublasLtCreate(&handle));
  cublasLtMatmulDesc_t matmul;
  assert_cublas(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  SET(matmul, TRANSA, int32_t, CUBLAS_OP_T);
  SET(matmul, FAST_ACCUM, int8_t, fast);
  SET(matmul, A_SCALE_MODE, int32_t, mode_of(&a.scaling));
  SET(matmul, B_SCALE_MODE, int32_t, mode_of(&b.scaling));
  SET(matmul, A_SCALE_POINTER, void *, devbuf_data_of(a.scales));
  SET(matmul, B_SCALE_POINTER, void *, devbuf_data_of(b.scales));
  const float alpha = a.scaling.global ? (float)(*values_of(a.global) * *values_of(b.global)) : 1;
  const cublasLtMatrixLayout_t of[3] = {describe(a.values.layout), describe(b.values.layout),
                                        describe(devbuf_transpose(d).layout)};
  assert_cublas(cublasLtMatmul(handle, matmul, &alpha, devbuf_data_of(a.values), of[0],
                               devbuf_data_of(b.values), of[1], &(float){0}, devbuf_data_of(d),
                               of[2], devbuf_data_of(d), of[2], NULL, devbuf_data(workspace),
                               WORKSPACE_BYTES, NULL));
  for (int k = 0; k < 3; k++) cublasLtMatrixLayoutDestroy(of[k]);
  cublasLtMatmulDescDestroy(matmul);
}

typedef struct kind {
  const char *name;
  int oldest, newest; /* compute capabilities, times ten */
  devbuf_type a, b;
  devbuf_scaling of_a, of_b;
} kind;

#define VECTORS BLOCKS(1, 128, CUBLASLT)
#define TILES BLOCKS(128, 128, CUBLASLT)

static const kind kinds[] = {
    {"one_scale_passes", 89, 999, E4M3, E4M3, PER_TENSOR, PER_TENSOR},
    {"e5m2_by_e4m3_passes", 89, 999, DEVBUF_E5M2, E4M3, PER_TENSOR, PER_TENSOR},
    {"a_scale_for_each_row_passes", 90, 90, E4M3, E4M3, PER_ROW, PER_ROW},
    {"vectors_of_128_pass", 90, 90, E4M3, E4M3, VECTORS, VECTORS},
    {"vectors_by_tiles_pass", 90, 90, E4M3, DEVBUF_E5M2, VECTORS, TILES},
    {"tiles_by_vectors_pass", 90, 90, E4M3, E4M3, TILES, VECTORS},
    {"mxfp8_passes", 100, 999, E4M3, E4M3, MX(CUBLASLT), MX(CUBLASLT)},
    {"nvfp4_passes", 100, 999, DEVBUF_E2M1, DEVBUF_E2M1, NVFP4(CUBLASLT), NVFP4(CUBLASLT)},
};

static void skip_unless_between(int oldest, int newest) {
  int major, minor;
  assert_int_equal(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), 0);
  assert_int_equal(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0), 0);
  if (10 * major + minor < oldest || 10 * major + minor > newest) skip();
}

typedef struct problem {
  int64_t m, n, k;
  devbuf_type output;
  bool exact, fast;
  devbuf_claims claims;
} problem;

static devbuf_status test_gemm(const kind *of, problem p) {
  note("%" PRId64 " x %" PRId64 " x %" PRId64 " to %s, exact %d, fast %d", p.m, p.n, p.k,
       devbuf_type_name(p.output), p.exact, p.fast);
  devbuf_case *c = devbuf_case_open(device, (uint64_t)p.k);
  const devbuf_scaled a = devbuf_scaled_input(c, packed_rows(of->a, p.m, p.k), of->of_a);
  const devbuf_scaled b =
      devbuf_scaled_input(c, devbuf_row_major(of->b, p.n, p.k, p.k + 32), of->of_b);
  devbuf_buffer *d = devbuf_output(c, devbuf_column_major(p.output, p.m, p.n, p.m + 16));
  const devbuf_buffer *workspace = devbuf_workspace(c, WORKSPACE_BYTES);
  if (p.exact) {
    assert_ok(devbuf_fill_scaled_exact(a, p.k, devbuf_case_rng(c)));
    assert_ok(devbuf_fill_scaled_exact(b, p.k, devbuf_case_rng(c)));
  }
  const devbuf_ref product =
      devbuf_matmul(devbuf_dequantized(a), devbuf_transposed(devbuf_dequantized(b)));
  devbuf_want(d, devbuf_claiming(product, p.claims));
  while (devbuf_next_trial(c)) run_cublaslt(a, b, devbuf_view_of(d), p.fast, workspace);
  return devbuf_case_close(c);
}

TEST_EACH(row, kinds) {
  skip_unless_between(row->oldest, row->newest);
  static const problem problems[] = {{16, 4, 32, DEVBUF_F32},      {144, 40, 288, DEVBUF_BF16},
                                     {400, 264, 1056, DEVBUF_F32}, {1024, 768, 4096, DEVBUF_F16},
                                     {256, 16, 16384, DEVBUF_F32}, {48, 136, 7168, DEVBUF_BF16}};
  for (int i = 0; i < 2 * COUNT(problems); i++) {
    problem p = problems[i / 2];
    p.exact = i % 2;
    assert_ok(test_gemm(row, p));
  }
}

TEST(fast_accumulation_fails_unless_it_is_claimed) {
  skip_unless_between(89, 90);
  FOR_EACH(devbuf_type, output, DEVBUF_F32, DEVBUF_BF16)
    FOR_EACH(int64_t, k, 1024, 4096, 16384) {
      problem p = {512, 512, k, output, .fast = true};
      assert_int_equal(test_gemm(kinds, p), DEVBUF_FAILED);
      p.claims.accumulator_bits = 14;
      /* Beyond that, the claim allows more error than there is result. */
      if (k <= 4096) assert_ok(test_gemm(kinds, p));
      assert_ok(test_gemm(kinds, (problem){512, 512, k, output, .exact = true, .fast = true}));
    }
}

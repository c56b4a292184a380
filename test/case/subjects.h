/* The test of each of the gallery's kernels, as a user writes it, up to the closing of the case. */
#ifndef TEST_SUBJECTS_H
#define TEST_SUBJECTS_H

#include "case_test.h"

typedef void subject(devbuf_case *c, bug fault);

subject test_gemm, test_axpy, test_backward_axpy, test_scale, test_copy, test_aligned_copy,
    test_scatter, test_difference, test_softmax, test_quantize, test_pack, test_unpack,
    test_wide_row, test_amax, test_row_max, test_fp8_row_sum, test_split_sum, test_block_sum,
    test_relu, test_syrk, test_mask, test_full_mask, test_nibbles;

#endif

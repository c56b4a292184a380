/* Broken kernels, each tested as a case with no option set. Each is caught with the right blame,
 * and its right twin passes. */
#include "subjects.h"

#include <stdio.h>

typedef struct exhibit {
  const char *name;
  subject *run;
  bug fault;
  devbuf_status status;
  const char *words;
  const char *blame; /* the condition that the first line names, if any */
} exhibit;

#define WRONG DEVBUF_FAILED, "mismatch"
#define UNWRITTEN DEVBUF_FAILED, "never written"
#define DAMAGE(words) DEVBUF_DAMAGED, words
#define AROUND(name, poison) "the padding and guards of \"" name "\" hold " poison
#define INSIDE(name, poison) "\"" name "\" starts with " poison

static const exhibit gallery[] = {
    {"right_gemm", test_gemm},
    {"right_axpy", test_axpy},
    {"right_backward_axpy", test_backward_axpy},
    {"right_scale", test_scale},
    {"right_copy", test_copy},
    {"right_aligned_copy", test_aligned_copy},
    {"right_scatter", test_scatter},
    {"right_difference", test_difference},
    {"right_softmax", test_softmax},
    {"right_quantize", test_quantize},
    {"right_pack", test_pack},
    {"right_unpack", test_unpack},
    {"right_amax", test_amax},
    {"right_row_max", test_row_max},
    {"right_fp8_row_sum", test_fp8_row_sum},
    {"right_split_sum", test_split_sum},
    {"right_block_sum", test_block_sum},
    {"right_relu", test_relu},
    {"right_syrk", test_syrk},
    {"right_mask", test_mask},
    {"right_full_mask", test_full_mask},
    {"right_nibbles", test_nibbles},
    {"huge_right_wide_row", test_wide_row},

    {"gemm_is_never_launched", test_gemm, NOT_LAUNCHED, UNWRITTEN},
    {"gemm_drops_the_ragged_tiles", test_gemm, RAGGED_TILE_DROPPED, UNWRITTEN},
    {"gemm_computes_only_item_0", test_gemm, ONLY_ITEM_0, UNWRITTEN},
    {"gemm_leaves_rows_unchecked", test_gemm, ROWS_UNCHECKED, DAMAGE("padding of \"output 1\"")},
    {"gemm_leaves_columns_unchecked", test_gemm, COLUMNS_UNCHECKED, DAMAGE("gap between items")},
    {"gemm_takes_m_for_lda", test_gemm, M_FOR_INPUT_LD, WRONG},
    {"gemm_takes_m_for_ldc", test_gemm, M_FOR_OUTPUT_LD, DAMAGE("padding of \"output 1\"")},
    {"gemm_ignores_the_stride_of_b", test_gemm, STRIDE_OF_B_IGNORED, WRONG},
    {"gemm_swaps_its_operands", test_gemm, OPERANDS_SWAPPED, WRONG},
    {"gemm_transposes_one_tile", test_gemm, TILE_TRANSPOSED, WRONG},
    {"gemm_drops_the_last_term", test_gemm, LAST_TERM_DROPPED, WRONG},
    {"gemm_accumulates_in_f16", test_gemm, HALF_ACCUMULATOR, DEVBUF_FAILED, "fail: "},
    {"gemm_reads_c_when_beta_is_0", test_gemm, OUTPUT_READ_AT_BETA_0, WRONG,
     INSIDE("output 1", "NaNs")},
    {"gemm_multiplies_padding_by_0", test_gemm, PADDING_TIMES_ZERO, WRONG,
     AROUND("input 2", "NaNs")},
    {"axpy_runs_one_too_far", test_axpy, ONE_TOO_FAR, DAMAGE("rear guard of \"in-out 1\"")},
    {"axpy_ignores_the_increments_sign", test_backward_axpy, SIGN_OF_INCREMENT_IGNORED, WRONG},
    {"scale_runs_one_too_far", test_scale, ONE_TOO_FAR, DAMAGE("rear guard")},
    {"scale_drops_the_tail", test_scale, TAIL_DROPPED, WRONG},
    {"scale_stores_a_whole_last_vector", test_scale, TAIL_ROUNDED_UP, DAMAGE("rear guard")},
    {"copy_runs_one_too_far", test_copy, ONE_TOO_FAR, DAMAGE("rear guard of \"output 1\"")},
    {"copy_starts_one_too_early", test_copy, ONE_TOO_EARLY, DAMAGE("front guard of \"output 1\"")},
    {"softmax_overflows", test_softmax, MAXIMUM_NOT_SUBTRACTED, WRONG},
    {"softmax_overwrites_its_input", test_softmax, INPUT_AS_SCRATCH,
     DAMAGE("elements of \"input 1\"")},
    {"quantize_writes_the_wrong_fp8_dialect", test_quantize, WRONG_FP8_DIALECT, WRONG},
    {"quantize_does_not_saturate", test_quantize, NOT_SATURATED, WRONG},
    {"pack_runs_one_byte_too_far", test_pack, ONE_TOO_FAR, DAMAGE("rear guard")},
    {"unpack_swaps_the_nibbles", test_unpack, NIBBLES_SWAPPED, WRONG},
    {"unpack_does_not_extend_the_sign", test_unpack, SIGN_NOT_EXTENDED, WRONG},
    {"huge_byte_offset_wraps_at_32_bits", test_wide_row, OFFSET_WRAPS, UNWRITTEN},

    {"amax_reads_too_far", test_amax, READS_TOO_FAR, WRONG, AROUND("input 1", "very large")},
    {"row_max_runs_to_ld", test_row_max, RUNS_TO_LD, WRONG, AROUND("input 1", "very large")},
    {"row_max_starts_from_its_output", test_row_max, STARTS_FROM_OUTPUT, WRONG,
     INSIDE("output 1", "very large")},
    {"fp8_padding_is_multiplied_by_0", test_fp8_row_sum, PADDING_TIMES_ZERO, WRONG,
     AROUND("input 1", "NaNs")},
    {"unwritten_workspace_is_multiplied_by_0", test_split_sum, SCRATCH_TIMES_ZERO, WRONG,
     INSIDE("workspace 1", "NaNs")},
    {"shared_memory_is_read_unwritten", test_block_sum, SHARED_NOT_CLEARED, WRONG,
     "shared memory starts with NaNs"},
    {"relu_runs_over_the_padding", test_relu, RUNS_TO_LD, DAMAGE("padding of \"in-out 1\"")},
    {"relu_runs_past_the_end", test_relu, ONE_TOO_FAR, DAMAGE("rear guard of \"in-out 1\"")},
    {"syrk_writes_the_other_triangle", test_syrk, WRITES_BOTH_TRIANGLES, DEVBUF_FAILED,
     "190 values changed in the part that is not wanted"},
    {"a_mask_is_only_ever_cleared", test_mask, ONLY_CLEARS, WRONG, INSIDE("output 1", "")},
    {"a_mask_is_only_ever_set", test_mask, ONLY_SETS, WRONG, INSIDE("output 1", "")},
    {"a_mask_of_ones_is_only_ever_cleared", test_full_mask, ONLY_CLEARS, WRONG,
     INSIDE("output 1", "")},
};

static devbuf_status outcome_of(subject *run, bug fault, uint64_t seed) {
  devbuf_case *c = devbuf_case_open(device, seed);
  run(c, fault);
  return devbuf_case_close(c);
}

TEST_EACH(shown, gallery) {
  const devbuf_status status = outcome_of(shown->run, shown->fault, 1);
  const char *report = status ? devbuf_error() : "a pass";
  if (getenv("SHOW_REPORTS")) puts(report);
  if (status != shown->status)
    fail_msg("not %s, but:\n%s", devbuf_status_name(shown->status), report);
  if (!status) return;
  assert_contains(report, shown->words);
  assert_contains(report, "trial ");
  char first_line[512];
  snprintf(first_line, sizeof first_line, "%.*s", (int)strcspn(report, "\n"), report);
  if (shown->blame)
    assert_contains(first_line, shown->blame);
  else
    assert_lacks(report, "is wrong only");
}

TEST(an_unwritten_last_element_is_caught_with_every_seed) {
  for (uint64_t seed = 0; seed < (on_gpu() ? 12 : 200); seed++) {
    note("seed %" PRIu64, seed);
    assert_int_equal(outcome_of(test_mask, LAST_UNWRITTEN, seed), DEVBUF_FAILED);
    assert_int_equal(outcome_of(test_nibbles, LAST_UNWRITTEN, seed), DEVBUF_FAILED);
  }
}

/* ---- Bugs that end in a fault, each in a process of its own ---- */

static const exhibit fatal[] = {
    {"child_copy_prefetches_past_the_end", test_aligned_copy, PREFETCH_PAST_END, .words = "3 of 3"},
    {"child_difference_loads_before_the_start", test_difference, HALO_BEFORE_START,
     .words = "2 of 3"},
    {"child_scatter_stores_beyond_the_guard", test_scatter, STORES_FAR_AWAY, .words = " of 3"},
    {"child_scatter_loses_the_carry_at_4_gib", test_scatter, CARRY_LOST, .words = "1 of 3"},
};

/* Where the process survives, the case's report says what a dying one leaves on the terminal. */
TEST_EACH(shown, fatal) {
  assert_int_equal(outcome_of(shown->run, shown->fault, 1), DEVBUF_DEVICE_LOST);
  puts(devbuf_error());
  devbuf_close(device);
  device = NULL;
}

TEST(fault_names_its_trial_and_where_the_buffers_lay) {
  static child run;
  for (int i = 0; i < COUNT(fatal); i++) {
    note("%s", fatal[i].name);
    run_child(&run, "timeout 100 \"$self\" %s", fatal[i].name);
    assert_contains(run.output, fatal[i].words);
    assert_contains(run.output, "\"output 1\" lies from 0x");
    assert_contains(run.output, "seed 1");
  }
}

TEST(fault_that_ends_the_process_is_logged_among_the_dumps) {
  if (on_gpu()) skip();
  static child run;
  make_scratch();
  run_child(
      &run,
      "DEVBUF_DUMP_DIR=$scratch/dumps \"$self\" %s >/dev/null 2>&1; cat $scratch/dumps/fault-*.log",
      fatal->name);
  assert_contains(run.output, fatal->words);
  assert_contains(run.output, "\"input 1\" lies from 0x");
}

/* Merged reports pass only once their shards cover the tensor exactly once. */
#include "harness.h"

typedef struct box {
  int64_t row, rows, column, columns;
} box;

typedef struct pair {
  devbuf_view got, want;
  devbuf_tolerance tolerance;
} pair;

static pair equal_pair(devbuf_layout layout, devbuf_tolerance tolerance) {
  const devbuf_view want = make_view(layout, devbuf_integer(1, 6));
  return (pair){twin_of(want), want, tolerance};
}

static devbuf_report report_of(const pair *p, box b) {
  const int rank = p->got.layout.rank;
  devbuf_shard shard = {{0}};
  memcpy(shard.whole, p->got.layout.extent, sizeof shard.whole);
  shard.origin[rank - 2] = b.row;
  shard.origin[rank - 1] = b.column;
  devbuf_report report;
  assert_ok(devbuf_compare_shard(block_of(p->got, b.row, b.rows, b.column, b.columns),
                                 block_of(p->want, b.row, b.rows, b.column, b.columns), &shard,
                                 p->tolerance, &report));
  return report;
}

static devbuf_report merged(const pair *p, const box *boxes, int count) {
  devbuf_report total = {0};
  for (int i = 0; i < count; i++) {
    const devbuf_report part = report_of(p, boxes[i]);
    assert_ok(devbuf_report_merge(&total, &part));
  }
  return total;
}

/* Of 8 x 8. */
static const struct {
  const char *name;
  bool covers;
  int count;
  box boxes[4];
} coverings[] = {
    {"two_halves_cover", true, 2, {{4, 4, 0, 8}, {0, 4, 0, 8}}},
    {"one_whole_shard_covers", true, 1, {{0, 8, 0, 8}}},
    {"ragged_boxes_cover", true, 4, {{0, 3, 0, 5}, {3, 5, 1, 7}, {0, 3, 5, 3}, {3, 5, 0, 1}}},
    {"empty_shards_change_no_cover", true, 3, {{2, 0, 0, 8}, {0, 8, 0, 8}, {8, 0, 0, 8}}},
    {"one_half_does_not_cover", false, 1, {{0, 4, 0, 8}}},
    {"one_half_twice_does_not_cover", false, 2, {{0, 4, 0, 8}, {0, 4, 0, 8}}},
    {"crossed_halves_do_not_cover", false, 2, {{0, 4, 0, 8}, {0, 8, 0, 4}}},
    {"an_overlap_does_not_cover", false, 2, {{0, 5, 0, 8}, {4, 4, 0, 8}}},
    {"the_whole_twice_does_not_cover", false, 2, {{0, 8, 0, 8}, {0, 8, 0, 8}}},
    {"all_but_one_element_do_not_cover", false, 2, {{0, 7, 0, 8}, {7, 1, 0, 7}}},
    {"an_empty_shard_does_not_cover", false, 1, {{0, 0, 0, 8}}},
    /* These have the count and the sum of indices of a true covering. */
    {"the_middle_twice_does_not_cover", false, 2, {{2, 4, 0, 8}, {2, 4, 0, 8}}},
    {"two_corners_twice_do_not_cover",
     false,
     4,
     {{0, 4, 0, 4}, {4, 4, 4, 4}, {0, 4, 0, 4}, {4, 4, 4, 4}}},
};

TEST_EACH(covering, coverings) {
  const devbuf_layout layouts[] = {devbuf_row_major(DEVBUF_F32, 8, 8, 8),
                                   devbuf_column_major(DEVBUF_S4, 8, 8, 10),
                                   devbuf_strided_batch(DEVBUF_CF16, 8, 8, 9, 80, 3),
                                   devbuf_band_storage(DEVBUF_F64, 8, 8, 2, 3, 6)};
  const devbuf_tolerance tolerances[] = {devbuf_equal_bits(),
                                         devbuf_within(0.01, 0),
                                         {.triangle = DEVBUF_LOWER},
                                         devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 0.01)};
  for (int i = 0; i < COUNT(layouts); i++)
    for (int j = 0; j < COUNT(tolerances); j++) {
      if (layouts[i].rank > 2 && tolerances[j].rule == DEVBUF_RULE_FROBENIUS) continue;
      note("layout %d, tolerance %d", i, j);
      const pair p = equal_pair(layouts[i], tolerances[j]);
      const devbuf_report total = merged(&p, covering->boxes, covering->count);
      if (covering->covers)
        assert_verdict(total, DEVBUF_PASS);
      else
        assert_doubt(total, DEVBUF_DOUBT_COVERAGE);
    }
}

static pair square_pair(void) {
  return equal_pair(devbuf_row_major(DEVBUF_F32, 8, 8, 8), devbuf_equal_values());
}

TEST(a_shard_keeps_its_own_verdict_until_it_is_merged) {
  const pair p = square_pair();
  const devbuf_report nothing = {0}, bottom = report_of(&p, (box){4, 4, 0, 8});
  devbuf_report total = report_of(&p, (box){0, 4, 0, 8});
  assert_verdict(total, DEVBUF_PASS);
  assert_ok(devbuf_report_merge(&total, &nothing));
  assert_doubt(total, DEVBUF_DOUBT_COVERAGE);
  assert_contains(text_of(&total), "cover");
  assert_ok(devbuf_report_merge(&total, &bottom));
  assert_verdict(total, DEVBUF_PASS);
}

TEST(nothing_merged_with_nothing_is_no_pass) {
  devbuf_report total = {0};
  assert_ok(devbuf_report_merge(&total, &(devbuf_report){0}));
  assert_int_not_equal(total.verdict, DEVBUF_PASS);
}

TEST(totals_merge_as_shards_do) {
  const pair p = square_pair();
  devbuf_report left = merged(&p, (box[]){{0, 2, 0, 8}, {6, 2, 0, 8}}, 2), twice = left;
  const devbuf_report right = merged(&p, (box[]){{2, 4, 0, 3}, {2, 4, 3, 5}}, 2);
  assert_ok(devbuf_report_merge(&twice, &left));
  assert_doubt(twice, DEVBUF_DOUBT_COVERAGE);
  assert_ok(devbuf_report_merge(&left, &right));
  assert_verdict(left, DEVBUF_PASS);
}

TEST(a_mismatch_fails_whatever_is_covered) {
  const pair p = square_pair();
  set(p.got, AT(1, 1), 9);
  assert_verdict(merged(&p, (box[]){{0, 4, 0, 8}}, 1), DEVBUF_FAIL);
}

TEST(every_item_must_be_covered_under_a_norm) {
  const pair p =
      equal_pair(devbuf_strided_batch(DEVBUF_F32, 4, 5, 4, 20, 3), devbuf_equal_values());
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    devbuf_report total = {0}, part;
    for (int item = 0; item < 3; item++) {
      if (item) assert_doubt(total, DEVBUF_DOUBT_COVERAGE);
      assert_ok(devbuf_compare_shard(
          devbuf_slice(p.got, 0, item, 1, 1), devbuf_slice(p.want, 0, item, 1, 1),
          &(devbuf_shard){{3, 4, 5}, {item}}, devbuf_within_norm(norm, 0.01), &part));
      assert_ok(devbuf_report_merge(&total, &part));
    }
    assert_verdict(total, DEVBUF_PASS);
  }
}

TEST(a_shard_of_a_vast_tensor_does_not_cover_it) {
  const pair p = square_pair();
  const int64_t side = INT64_C(1) << 26;
  devbuf_report total = {0}, part;
  assert_ok(devbuf_compare_shard(p.got, p.want, &(devbuf_shard){{side, side}, {side - 8}},
                                 p.tolerance, &part));
  assert_ok(devbuf_report_merge(&total, &part));
  assert_doubt(total, DEVBUF_DOUBT_COVERAGE);
}

/* Each half alone is too short for a doubt, or is constant. */
TEST(doubts_are_those_of_the_whole) {
  static const box halves[] = {{0, 1, 0, 12}, {1, 1, 0, 12}};
  static const struct {
    double top, bottom;
    devbuf_doubt doubt;
  } cases[] = {{1, 1.01, DEVBUF_DOUBT_CONSTANT},
               {1, 2},
               {INFINITY, -INFINITY, DEVBUF_DOUBT_SATURATED},
               {INFINITY, 2}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    float values[24];
    for (int k = 0; k < 24; k++) values[k] = (float)(k < 12 ? cases[i].top : cases[i].bottom);
    const devbuf_view want = devbuf_wrap_host(values, devbuf_row_major(DEVBUF_F32, 2, 12, 12));
    const devbuf_report total =
        merged(&(pair){twin_of(want), want, devbuf_within(0.1, 0)}, halves, 2);
    if (cases[i].doubt)
      assert_doubt(total, cases[i].doubt);
    else
      assert_verdict(total, DEVBUF_PASS);
  }
}

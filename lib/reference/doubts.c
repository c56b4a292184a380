/* Asks of a reference, in its own terms, what else would have passed. */
#include "evaluation.h"
#include "model.h"

#define NUMBER devbuf_number

static devbuf_ref fails_to_hold(devbuf_ref condition) {
  return devbuf_equal(devbuf_as_exact(condition), NUMBER(0));
}

/* x where it is judged, and else a number. */
static devbuf_ref where_judged(devbuf_ref want, devbuf_ref x, double elsewhere) {
  x = devbuf_as_exact(x);
  return has_unjudged(want) ? devbuf_where(unjudged_of(want), NUMBER(elsewhere), x) : x;
}

devbuf_status passes_anything(devbuf_ref want, devbuf_type type, bool *passes) {
  const lattice l = lattice_of(type);
  bool refuses = false;
  for (int k = 0; k < (is_complex(want) ? 4 : 2) && !refuses; k++) {
    const double extreme = k % 2 ? l.largest : l.lowest;
    const devbuf_ref x = part_of_ref(want, k / 2);
    TRY(holds_anywhere(fails_to_hold(devbuf_equal(where_judged(x, x, extreme), NUMBER(extreme))),
                       &extreme, &refuses));
  }
  *passes = !refuses;
  return DEVBUF_OK;
}

/* The highest of each row. */
static devbuf_ref highest(devbuf_ref want, devbuf_ref x) {
  return devbuf_max(where_judged(want, x, -INFINITY), -1);
}

devbuf_status is_flat_by_row(devbuf_ref want, devbuf_type type, bool *flat) {
  /* Values this close together are one constant that was rounded in different ways. */
  const double noise = devbuf_format_of(type).bits == 64 ? 0x1p-48 : 0x1p-19;
  devbuf_ref decides = NUMBER(0), varies = NUMBER(0);
  for (int k = 0; k <= is_complex(want); k++) {
    const devbuf_ref x = part_of_ref(want, k), opposite = devbuf_neg(x);
    const devbuf_ref least_allowed = highest(x, lowest_allowed(x, type));
    const devbuf_ref most_allowed = devbuf_neg(highest(x, lowest_allowed(opposite, type)));
    decides =
        devbuf_maximum(decides, fails_to_hold(devbuf_less_equal(least_allowed, most_allowed)));
    const devbuf_ref most = highest(x, x), range = devbuf_add(most, highest(x, opposite));
    varies =
        devbuf_maximum(varies, devbuf_less(devbuf_mul(devbuf_abs(most), NUMBER(noise)), range));
  }
  bool decided = false;
  *flat = false;
  TRY(holds_anywhere(varies, NULL, flat));
  if (*flat) TRY(holds_anywhere(decides, NULL, &decided));
  *flat &= !decided;
  return DEVBUF_OK;
}

/* A GPU has a kernel for each common fill of an aligned column-major matrix. */
#include "runner.h"

TEST(aligned_columns_hold_the_same_fill_as_rows_on_the_cpu) {
  enum { ROWS = 48, COLUMNS = 80 };
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_F16, DEVBUF_BF16, DEVBUF_E4M3,
           DEVBUF_E5M2, DEVBUF_S32, DEVBUF_S16, DEVBUF_S8) {
    const devbuf_pattern patterns[] = {devbuf_random_bits(), devbuf_integer(-5, 5),
                                       devbuf_uniform(-9, 9), devbuf_normal(0, 9)};
    for (int i = 0; i < COUNT(patterns); i++) {
      note("%s, pattern %d", devbuf_type_name(type), i);
      devbuf_rng first = devbuf_seed(5), second = devbuf_seed(5);
      const devbuf_buffer *got = make_with(devbuf_column_major(type, ROWS, COLUMNS, ROWS + 16),
                                           (devbuf_options){.fill = patterns[i], .rng = &first});
      const devbuf_buffer *want =
          make_on(cpu_handle(), devbuf_row_major(type, ROWS, COLUMNS, COLUMNS),
                  (devbuf_options){.fill = patterns[i], .rng = &second});
      assert_int_equal(
          compare(devbuf_view_of(got), devbuf_view_of(want), devbuf_equal_bits()).mismatches, 0);
    }
  }
}

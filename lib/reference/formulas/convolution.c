/* A convolution is a matrix product for each group: of windows, and of filters. */
#include "reference/graph/graph.h"

#include <devbuf/formulas.h>

#include <string.h>

#define EXTENTS(...) ((const int64_t[]){__VA_ARGS__})

static int64_t or_one(int64_t value) {
  return value ? value : 1;
}

devbuf_ref devbuf_convolution(devbuf_ref x, devbuf_ref filters,
                              const devbuf_convolution_options *options) {
  OPERAND(image, x);
  OPERAND(bank, filters);
  const devbuf_convolution_options o = options ? *options : (devbuf_convolution_options){0};
  const int rank = image.rank, spatial = rank - 2;
  const int64_t groups = or_one(o.groups);
  if (spatial < 1 || spatial > 3 || bank.rank != rank || groups < 1 || bank.extent[0] % groups ||
      image.extent[rank - 1] % groups || image.extent[rank - 1] / groups != bank.extent[rank - 1])
    return refuse(x,
                  "%s: the shapes %s and %s are not (N, ..., C) and (K, ..., C / groups), with "
                  "one to three spatial axes and %" PRId64 " groups",
                  __func__, SHAPE(image), SHAPE(bank), groups);

  for (int k = 0; k < spatial; k++) x = devbuf_padded(x, 1 + k, o.padding[k], o.padding[k]);
  for (int k = 0; k < spatial; k++)
    x = devbuf_windows(x, 1 + k, bank.extent[1 + k], or_one(o.stride[k]), or_one(o.dilation[k]));
  OPERAND(windows, x); /* (N, P, Q, C, R, S) */

  const int64_t places = count_of(rank - 1, windows.extent), count = bank.extent[0];
  const int64_t taps = count_of(spatial, bank.extent + 1), channels = bank.extent[rank - 1];
  int channels_last[DEVBUF_MAX_RANK];
  for (int axis = 0; axis < windows.rank; axis++) channels_last[axis] = axis + (axis >= rank - 1);
  channels_last[windows.rank - 1] = rank - 1;
  x = devbuf_reshaped(devbuf_permuted(x, channels_last), 4,
                      EXTENTS(places, taps, groups, channels));
  x = devbuf_reshaped(devbuf_permuted(x, (int[]){2, 0, 1, 3}), 3,
                      EXTENTS(groups, places, taps * channels));
  filters = devbuf_reshaped(filters, 3, EXTENTS(groups, count / groups, taps * channels));

  int64_t extent[DEVBUF_MAX_RANK];
  memcpy(extent, windows.extent, sizeof extent);
  extent[rank - 1] = count;
  const devbuf_ref product = devbuf_matmul(x, devbuf_transposed(filters));
  return devbuf_reshaped(devbuf_permuted(product, (int[]){1, 0, 2}), rank, extent);
}

/* The order of axes in memory. */
#ifndef SHAPE_AXES_H
#define SHAPE_AXES_H

#include <stdint.h>
#include <stdlib.h>

/* Stride 0 sorts last, since walking it first would make no run. */
static inline uint64_t stride_rank(int64_t stride) {
  return (uint64_t)llabs(stride) - 1;
}

/* Sorts axis numbers by their strides, keeping ties in order. */
static inline void sort_axes(int *axes, int count, const int64_t *stride) {
  for (int i = 1; i < count; i++)
    for (int k = i; k && stride_rank(stride[axes[k]]) < stride_rank(stride[axes[k - 1]]); k--) {
      const int axis = axes[k];
      axes[k] = axes[k - 1];
      axes[k - 1] = axis;
    }
}

#endif

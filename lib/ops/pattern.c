/* The pattern constructors. */
#include "ops.h"

static devbuf_pattern real_pattern(devbuf_base base, double a, double b) {
  return (devbuf_pattern){.base = base, .a = a, .b = b};
}

devbuf_pattern devbuf_uniform(double low, double high) {
  return real_pattern(DEVBUF_BASE_UNIFORM, low, high);
}
devbuf_pattern devbuf_normal(double mean, double sigma) {
  return real_pattern(DEVBUF_BASE_NORMAL, mean, sigma);
}
devbuf_pattern devbuf_random_bits(void) {
  return real_pattern(DEVBUF_BASE_RANDOM_BITS, 0, 0);
}
devbuf_pattern devbuf_poison(void) {
  return real_pattern(DEVBUF_BASE_POISON, 0, 0);
}
devbuf_pattern devbuf_constant(double value) {
  return real_pattern(DEVBUF_BASE_CONSTANT, value, 0);
}
devbuf_pattern devbuf_complex_constant(double real, double imaginary) {
  return real_pattern(DEVBUF_BASE_CONSTANT, real, imaginary);
}
devbuf_pattern devbuf_sequence(double start, double step) {
  return real_pattern(DEVBUF_BASE_SEQUENCE, start, step);
}
devbuf_pattern devbuf_sine(void) {
  return real_pattern(DEVBUF_BASE_SINE, 0, 0);
}
devbuf_pattern devbuf_cosine(void) {
  return real_pattern(DEVBUF_BASE_COSINE, 0, 0);
}
devbuf_pattern devbuf_diagonal(double on, double off) {
  return real_pattern(DEVBUF_BASE_DIAGONAL, on, off);
}

devbuf_pattern devbuf_integer(int64_t low, int64_t high) {
  return (devbuf_pattern){.base = DEVBUF_BASE_INTEGER, .low = low, .high = high};
}

devbuf_pattern devbuf_constant_bits(uint64_t code) {
  return (devbuf_pattern){.base = DEVBUF_BASE_BITS, .low = (int64_t)code};
}

devbuf_pattern devbuf_sparse_metadata(int kept) {
  return (devbuf_pattern){.base = kept == 1 ? DEVBUF_BASE_SPARSE_1_2 : DEVBUF_BASE_SPARSE_2_4,
                          .low = kept};
}

static bool draws(devbuf_base base) {
  return base == DEVBUF_BASE_UNIFORM || base == DEVBUF_BASE_INTEGER || base == DEVBUF_BASE_NORMAL ||
         base == DEVBUF_BASE_RANDOM_BITS || base == DEVBUF_BASE_SPARSE_2_4 ||
         base == DEVBUF_BASE_SPARSE_1_2;
}

bool is_random(const devbuf_pattern *p) {
  return draws(p->base) || p->no_zeros || p->sparsity != 0 || p->nans != 0 || p->infinities != 0 ||
         p->subnormals != 0 || p->signed_zeros != 0;
}

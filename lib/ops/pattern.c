/* The pattern constructors, and generators. */
#include "runtime/runner.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

static uint32_t random_salt;

static void draw_salt(void) {
  (void)!getrandom(&random_salt, sizeof random_salt, 0);
}

devbuf_status read_salt(uint64_t *salt) {
  const char *text = getenv("DEVBUF_SEED");
  *salt = 0;
  if (!text || !*text) return DEVBUF_OK;
  if (!strcmp(text, "random")) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_salt);
    *salt = random_salt;
    return DEVBUF_OK;
  }
  char *end;
  errno = 0;
  *salt = strtoull(text, &end, text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
  REQUIRE(isdigit((unsigned char)*text) && !*end && !errno,
          "DEVBUF_SEED is \"%.64s\", and must be a whole number below 2^64, or \"random\"", text);
  return DEVBUF_OK;
}

/* devbuf_open reports a DEVBUF_SEED that makes no sense. */
devbuf_rng devbuf_seed(uint64_t seed) {
  devbuf_rng rng = {.seed = seed};
  read_salt(&rng.salt);
  return rng;
}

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

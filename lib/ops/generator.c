/* Generators, and the salt from the environment. */
#include "ops.h"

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

devbuf_rng claim_fills(devbuf_rng *rng, uint64_t count) {
  return (devbuf_rng){rng->seed, rng->salt,
                      __atomic_fetch_add(&rng->fills, count, __ATOMIC_RELAXED)};
}

void return_fills(devbuf_rng *rng, devbuf_rng claimed, uint64_t count) {
  uint64_t expected = claimed.fills + count;
  __atomic_compare_exchange_n(&rng->fills, &expected, claimed.fills, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
}

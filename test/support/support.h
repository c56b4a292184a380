/* What every cmocka suite shares. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <devbuf/devbuf.h>

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

DEVBUF_BEGIN
#include <cmocka.h>

/* Opens DEVBUF_TEST_DEVICE, or else the default device. Exits with 77, which Meson counts as
 * skipped, if the machine has no GPU of that vendor; one that is present must open. */
devbuf_device *open_test_device(void);
devbuf_usage usage_of(devbuf_device *handle);
devbuf_digest digest_of(devbuf_view view);
/* By their digests. */
void assert_same_bits(devbuf_view got, devbuf_view want);

DEVBUF_END

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define assert_ok(call)                                                                            \
  do {                                                                                             \
    if ((call) != DEVBUF_OK) fail_msg("%s: %s", #call, devbuf_error());                            \
  } while (0)

/* Both ends are included. cmocka's own assertion has a different name in each major version. */
#define assert_between(value, low, high)                                                           \
  do {                                                                                             \
    const long long between = (value), least = (low), most = (high);                               \
    if (between < least || between > most)                                                         \
      fail_msg("%s is %lld, not from %lld to %lld", #value, between, least, most);                 \
  } while (0)

#define assert_contains(text, words)                                                               \
  do {                                                                                             \
    if (!strstr(text, words)) fail_msg("\"%s\" is not in:\n%s", words, text);                      \
  } while (0)

#define assert_refused(call, status, words)                                                        \
  do {                                                                                             \
    assert_int_equal(call, status);                                                                \
    assert_contains(devbuf_error(), words);                                                        \
  } while (0)

#endif

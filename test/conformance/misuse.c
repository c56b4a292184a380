/* Compiles as C and as C++, unless CASE picks a misuse of fragments. */
#include <devbuf/fragment.h>

#if CASE == 1
#define ALIGNMENT 12
#elif CASE == 2
#define ALIGNMENT 2
#elif CASE == 3
#define ALIGNMENT 0
#else
#define ALIGNMENT 16
#endif

typedef DEVBUF_FRAGMENT_ALIGNED(float, 8, ALIGNMENT) whole;

#if CASE == 4 /* more aligned than the whole */
typedef DEVBUF_FRAGMENT_ALIGNED(float, 8, 32) part;
#elif CASE == 5 /* padded, so a store would reach the next element */
typedef DEVBUF_FRAGMENT(float, 3) part;
#elif CASE == 6
typedef DEVBUF_FRAGMENT(double, 2) part;
#else
typedef DEVBUF_FRAGMENT_ALIGNED(float, 2, 8) part;
#endif

void use(whole *to, const whole *from, devbuf_grid grid) {
  DEVBUF_FRAGMENT_ACCESS(part, *to, grid, 0, 0, 0, 0) =
      DEVBUF_FRAGMENT_ACCESS(part, *from, grid, 0, 0, 0, 0);
#if CASE == 7
  DEVBUF_FRAGMENT_ACCESS(part, *from, grid, 0, 0, 0, 0).at[0] = 1;
#endif
}

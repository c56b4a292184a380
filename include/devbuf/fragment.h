/* Fragments: aligned arrays for a thread's registers, in C, C++, HIP and CUDA. Assigning one moves
 * it in accesses as wide as its alignment. Without NDEBUG, a bad index asserts.
 *
 *   typedef DEVBUF_FRAGMENT(float, 8) floats;
 *
 * The macros take a fragment by name, and may evaluate any argument but an index more than once. */
#ifndef DEVBUF_FRAGMENT_H
#define DEVBUF_FRAGMENT_H

#include <devbuf/view.h>

#include <assert.h>
#ifdef __HIP__
#include <hip/hip_runtime.h> /* for assert in kernels */
#endif

/* The type of a value without its const, and a cast to a pointer to `type` that keeps const. */
#ifdef __cplusplus
#include <type_traits>
#define DEVBUF_MUTABLE(value) std::remove_const_t<__typeof__(value)>
#define DEVBUF_CAST_LIKE(type, pointer)                                                            \
  ((std::conditional_t<std::is_const<__typeof__(*(pointer))>::value, const type, type> *)(pointer))
#else
#define DEVBUF_MUTABLE(value) __typeof__(((void)0, (value)))
#define DEVBUF_CAST_LIKE(type, pointer)                                                            \
  _Generic(1 ? (pointer) : (void *)(pointer), void *: (type *)(pointer), default: (const type *)(pointer))
#endif

/* A struct with the member `type at[count]`. Its size is rounded up to the alignment, and a pointer
 * to it may alias any memory. */
#define DEVBUF_FRAGMENT_ALIGNED(type, count, alignment)                                            \
  struct __attribute__((aligned(alignment), may_alias)) {                                          \
    static_assert((alignment) > 0 && ((alignment) & ((alignment)-1)) == 0,                         \
                  "a fragment's alignment must be a power of two");                                \
    static_assert((alignment) >= __alignof__(type),                                                \
                  "a fragment's alignment must be at least its element's");                        \
    static_assert((count) > 0, "a fragment needs an element");                                     \
    type at[count];                                                                                \
  }
#define DEVBUF_FRAGMENT(type, count) DEVBUF_FRAGMENT_ALIGNED(type, count, 16)

#define DEVBUF_FRAGMENT_COUNT(fragment) ((int)(sizeof((fragment).at) / sizeof((fragment).at[0])))

DEVBUF_INLINE int devbuf_checked_index(int index, int count) {
  assert(index >= 0 && index < count);
  (void)count;
  return index;
}

#define DEVBUF_FRAGMENT_AT(fragment, index)                                                        \
  ((fragment).at[devbuf_checked_index(index, DEVBUF_FRAGMENT_COUNT(fragment))])

#define DEVBUF_FRAGMENT_CLEAR(fragment)                                                            \
  do {                                                                                             \
    __extension__ const __typeof__(fragment) devbuf_zeros = {};                                    \
    (fragment) = devbuf_zeros;                                                                     \
  } while (0)

/* ---- A fragment as a grid of wider accesses ---- */

/* The extents count accesses. The offset counts elements, and keeps the accesses aligned. */
typedef struct devbuf_grid {
  int d, h, w, c, offset;
} devbuf_grid;

/* The first element of an access, in a fragment of `count` elements. */
DEVBUF_INLINE int devbuf_grid_element(devbuf_grid grid, int d, int h, int w, int c, int per_access,
                                      int per_alignment, int count) {
  int access = devbuf_checked_index(d, grid.d);
  access = access * grid.h + devbuf_checked_index(h, grid.h);
  access = access * grid.w + devbuf_checked_index(w, grid.w);
  access = access * grid.c + devbuf_checked_index(c, grid.c);
  assert(grid.offset % per_alignment == 0);
  (void)per_alignment;
  return devbuf_checked_index(grid.offset + access * per_access, count - per_access + 1);
}

/* Access (d, h, w, c) of the grid, as an lvalue that is const if the fragment is. `access` is a
 * fragment type of the same element, with no padding and no greater alignment. */
#define DEVBUF_FRAGMENT_ACCESS(access, fragment, grid, d, h, w, c)                                 \
  (*DEVBUF_CAST_LIKE(access,                                                                       \
                     (fragment).at + devbuf_grid_element(grid, d, h, w, c,                         \
                                                         DEVBUF_PER_ACCESS(access, fragment),      \
                                                         DEVBUF_PER_ALIGNMENT(access, fragment),   \
                                                         DEVBUF_FRAGMENT_COUNT(fragment))))

/* An access type that does not fit makes an array of negative size. */
#define DEVBUF_PER_ACCESS(access, fragment)                                                        \
  ((int)sizeof(char[sizeof(access) == sizeof(((access *)0)->at) &&                                 \
                            sizeof(((access *)0)->at[0]) == sizeof((fragment).at[0]) &&            \
                            __alignof__(access) <= __alignof__(__typeof__(fragment))               \
                        ? DEVBUF_FRAGMENT_COUNT(*(access *)0)                                      \
                        : -1]))
#define DEVBUF_PER_ALIGNMENT(access, fragment)                                                     \
  ((int)((__alignof__(access) - 1) / sizeof((fragment).at[0]) + 1))

/* ---- Moving a fragment to and from a view ---- */

/* The address of the element `steps` along `axis` from `at`, or NULL if the view stores none. */
DEVBUF_INLINE void *devbuf_address_along(const devbuf_view *view, const int64_t *at, int axis,
                                         int steps) {
  const devbuf_layout *layout = &view->layout;
  int64_t moved[DEVBUF_MAX_RANK] = {0}, row = 0, column = 0;
  for (int i = 0; i < DEVBUF_MAX_RANK; i++) {
    if (i >= layout->rank) continue;
    moved[i] = at[i] + (i == axis ? steps : 0);
    if (moved[i] < 0 || moved[i] >= layout->extent[i]) return NULL;
    row = column;
    column = moved[i] + layout->start[i];
  }
  return devbuf_in_band(layout->stored, row, column) ? devbuf_address(view, moved) : NULL;
}

/* The address of `count` elements of `size` bytes if all are stored, adjacent and aligned. */
DEVBUF_INLINE void *devbuf_aligned_run(const devbuf_view *view, const int64_t *at, int axis,
                                       int count, size_t size, size_t alignment) {
  const devbuf_layout *layout = &view->layout;
  assert(axis >= 0 && axis < layout->rank);
  assert((size_t)devbuf_type_bits(layout->type) == 8 * size);
  char *first = (char *)devbuf_address_along(view, at, axis, 0);
  char *last = (char *)devbuf_address_along(view, at, axis, count - 1);
  if (!first || !last || (uintptr_t)first % alignment) return NULL;
  if (axis == 0 && view->tables.pointers) return NULL;
  if (layout->swizzle[axis] || (layout->curve && axis == layout->curve_axis)) return NULL;
  if (layout->block && axis == layout->split_axis &&
      (at[axis] + layout->start[axis]) % layout->block + count > layout->block)
    return NULL;
  return (uintptr_t)last - (uintptr_t)first == (size_t)(count - 1) * size ? first : NULL;
}

/* Runs `move` once for the whole fragment where that is possible, else once for each element. */
#define DEVBUF_FRAGMENT_MOVE(move, fragment, view, axis, origin)                                   \
  do {                                                                                             \
    void *devbuf_memory_at =                                                                       \
        devbuf_aligned_run(view, origin, axis, DEVBUF_FRAGMENT_COUNT(fragment),                    \
                           sizeof((fragment).at[0]), __alignof__(__typeof__(fragment)));           \
    if (devbuf_memory_at && sizeof(fragment) == sizeof((fragment).at)) {                           \
      move(fragment, devbuf_memory_at);                                                            \
      break;                                                                                       \
    }                                                                                              \
    for (int devbuf_i = 0; devbuf_i < DEVBUF_FRAGMENT_COUNT(fragment); devbuf_i++) {               \
      devbuf_memory_at = devbuf_address_along(view, origin, axis, devbuf_i);                       \
      if (devbuf_memory_at) move((fragment).at[devbuf_i], devbuf_memory_at);                       \
    }                                                                                              \
  } while (0)

#define DEVBUF_READ(value, address) (value) = *(const __typeof__(value) *)(address)
#define DEVBUF_WRITE(value, address) *(DEVBUF_MUTABLE(value) *)(address) = (value)

/* Element i of the fragment is the element i steps along `axis` from the coordinates `origin`.
 * Those outside the shape or the stored band load as zero bits and are not stored. `view` points to
 * a view whose elements are as wide as the fragment's; reinterpret a sub-byte view as u8 first. */
#define DEVBUF_FRAGMENT_LOAD(fragment, view, axis, origin)                                         \
  do {                                                                                             \
    DEVBUF_FRAGMENT_CLEAR(fragment);                                                               \
    DEVBUF_FRAGMENT_MOVE(DEVBUF_READ, fragment, view, axis, origin);                               \
  } while (0)
#define DEVBUF_FRAGMENT_STORE(fragment, view, axis, origin)                                        \
  DEVBUF_FRAGMENT_MOVE(DEVBUF_WRITE, fragment, view, axis, origin)

#endif

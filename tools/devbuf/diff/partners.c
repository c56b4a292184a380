/* Threads and processes number their dumps of one name in the order in which they come, and that
 * varies between runs. So a dump's partner is the one whose reference is most like its own. */
#include "diff.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 32 };

/* All zero for a file that is no dump, or cannot be read: its comparison will say so. */
typedef struct likeness {
  devbuf_type got_type;
  int64_t extent[DEVBUF_MAX_RANK];
  double samples[SAMPLES]; /* of the reference; 0 in place of any that is not finite */
} likeness;

/* The golden ratio spreads the samples over every axis. */
static double sample(operand tensor, int number) {
  const devbuf_layout *whole = &tensor_of(tensor)->layout;
  int64_t index = (int64_t)(fmod(number * 0.6180339887498949, 1) * (double)devbuf_count(*whole));
  int64_t ones[DEVBUF_MAX_RANK] = {0};
  devbuf_shard place = {{0}};
  for (int axis = whole->rank; axis--; index /= whole->extent[axis]) {
    place.origin[axis] = index % whole->extent[axis];
    ones[axis] = 1;
  }
  double parts[2] = {0};
  const devbuf_view element =
      devbuf_wrap_host(parts, devbuf_strided(DEVBUF_CF64, whole->rank, ones, NULL));
  const bool read = devbuf_file_read(tensor.file, tensor.index, &place, element) == DEVBUF_OK;
  return read && isfinite(parts[0] + parts[1]) ? parts[0] + parts[1] : 0;
}

static void describe(const char *path, likeness *l) {
  devbuf_file *dump = NULL;
  devbuf_record record;
  if (devbuf_file_open(path, &dump) == DEVBUF_OK &&
      devbuf_read_record(dump, &record) == DEVBUF_OK) {
    const operand want = {dump, record.want};
    const devbuf_layout *whole = &tensor_of(want)->layout;
    l->got_type = devbuf_file_tensor(dump, record.got)->layout.type;
    memcpy(l->extent, whole->extent, (size_t)whole->rank * sizeof *l->extent);
    for (int i = 0; i < SAMPLES && devbuf_count(*whole) > 0; i++) l->samples[i] = sample(want, i);
  }
  devbuf_file_close(dump);
}

/* Stops adding once it is past `enough`. */
static double distance(const likeness *a, const likeness *b, double enough) {
  if (a->got_type != b->got_type || memcmp(a->extent, b->extent, sizeof a->extent) != 0)
    return INFINITY;
  double sum = 0;
  for (int i = 0; i < SAMPLES && sum <= enough; i++) sum += fabs(a->samples[i] - b->samples[i]);
  return sum;
}

typedef struct side {
  namesake *dumps;
  likeness *likenesses;
  int count, single; /* in all, and without a partner */
} side;

static side side_of(namesake *dumps, int count, bool has_choice) {
  const side s = {dumps, allocate((size_t)count, sizeof(likeness)), count, count};
  for (int i = 0; has_choice && i < count; i++) describe(dumps[i].path, &s.likenesses[i]);
  return s;
}

/* Among those without a partner. Ties go to the first, so that equals pair off in order. */
static int nearest(const side *among, const likeness *to) {
  int best = -1;
  double least = INFINITY;
  for (int i = 0; i < among->count && least > 0; i++) {
    if (among->dumps[i].partner) continue;
    const double d = distance(&among->likenesses[i], to, least);
    if (best < 0 || d < least) {
      best = i;
      least = d;
    }
  }
  return best;
}

/* Two pair off when each is the other's nearest. That holds for the closest two of any round. */
void find_partners(namesake *a, int a_count, namesake *b, int b_count) {
  const bool has_choice = a_count > 1 || b_count > 1;
  side left = side_of(a, a_count, has_choice), right = side_of(b, b_count, has_choice);
  for (int i = 0; left.single && right.single; i = (i + 1) % a_count) {
    if (a[i].partner) continue;
    const int j = nearest(&right, &left.likenesses[i]);
    if (nearest(&left, &right.likenesses[j]) != i) continue;
    a[i].partner = &b[j];
    b[j].partner = &a[i];
    left.single--;
    right.single--;
  }
  free(left.likenesses);
  free(right.likenesses);
}

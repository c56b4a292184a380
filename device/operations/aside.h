/* A few mismatches should not cost a second pass over everything. So when some lanes make a screen
 * suspect, the thread takes them back out of its state and notes where they lie. In the end the
 * block copies their codes out, and the host judges those. */
#ifndef DEVICE_OPERATIONS_ASIDE_H
#define DEVICE_OPERATIONS_ASIDE_H

#include "walkers/walk.h"

enum { THREAD_NOTES = 2, BLOCK_NOTES = 32, LEAST_RING = 2048, LARGEST_RING = 16384 };

/* Each thread has its own notes, since an atomic operation would slow the screen's loop down. */
template <int VIEWS> struct aside_notes {
  static constexpr int ALL = THREAD_NOTES * BLOCK_THREADS;
  int64_t at[VIEWS][ALL], place[ALL];
  uint32_t lanes[ALL]; /* none, if the note is not in use */
  int gap;
  uint32_t count, first_pair;
  uint16_t used[BLOCK_NOTES];
};

/* Blocks claim places in it with a counter that runs on from job to job, so nothing needs clearing.
 * If they claim more than it holds, its contents are of no use. */
struct pair_ring {
  placed_codes *pair;
  uint32_t size; /* a power of two, or 0 if nothing may be set aside */
  uint32_t *counter;
};

/* As many pairs as the host judges in less time than a second pass takes. */
static inline uint32_t ring_size(int64_t scalars) {
  uint32_t size = LEAST_RING;
  while (size < LARGEST_RING && size < scalars >> 14) size *= 2;
  return size;
}

/* Makes the plan's index count its scalars. */
static inline void number_places(plan &p) {
  p.of[INDEX] = {};
  for (int64_t axis = 0, stride = 1; axis < p.rank; stride *= p.extent[axis++])
    p.of[INDEX].stride[axis] = stride;
}

/* What a block leaves: its totals, and where its pairs lie in the ring. */
template <class Sum> struct alignas(64) screened_part {
  Sum sum;
  uint32_t first, pairs;
};

/* Base has a State, of which a Sum is what blocks merge with its Merger. Its take_back(state,
 * before) removes the doubtful lanes of the last apply from the state, and gives them. */
template <class Base> struct SettingAside : Base {
  using State = typename Base::State;
  using Sum = typename Base::Sum;
  static constexpr bool INDEXED = true, REVIEWS = true;
  static constexpr int NOTE_LANES = Base::LANES * Base::PACKETS;
  screened_part<Sum> *results = nullptr;
  pair_ring ring = {};
  int64_t step[MAX_VIEWS]; /* in bits, from lane to lane */

  explicit SettingAside(const compare_job &job) : Base(job) {
    for (int v = 0; v < MAX_VIEWS; v++)
      step[v] = job.space.plan.of[v].stride[0] * job.space.points.bits[v];
  }

  static DEVICE aside_notes<Base::VIEWS> &notes() {
    __shared__ aside_notes<Base::VIEWS> of_block;
    return of_block;
  }
  static DEVICE int own_note(int k) { return k * BLOCK_THREADS + threadIdx.x; }

  DEVICE State start() const {
    EACH_LANE(k, THREAD_NOTES) notes().lanes[own_note(k)] = 0;
    if (threadIdx.x == 0) notes().count = 0;
    const State state = Base::start();
    __syncthreads();
    return state;
  }

  DEVICE void review(State &state, const State &before, const int64_t (&at)[OPERANDS], int gap,
                     uint32_t valid) const {
    const uint32_t lanes = this->take_back(state, before);
    if (__builtin_expect(!lanes, 1)) return;
    const int note = own_note(notes().lanes[own_note(0)] != 0);
    if (!ring.size || notes().lanes[note]) state.suspect = true;
    EACH_LANE(v, Base::VIEWS) notes().at[v][note] = at[v];
    notes().place[note] = at[INDEX];
    notes().lanes[note] = lanes & valid;
    notes().gap = gap;
  }

  /* A lane that was not set aside has the place -1. */
  DEVICE placed_codes noted_pair(uint32_t k) const {
    const int note = notes().used[k / NOTE_LANES], j = k % NOTE_LANES,
              lane = j / Base::LANES * notes().gap + j % Base::LANES;
    placed_codes pair = {-1, {}};
    if (!(notes().lanes[note] >> j & 1)) return pair;
    pair.place = notes().place[note] + lane;
    EACH_LANE(v, Base::VIEWS)
      if (this->bits(v))
        pair.code[v] = load_scalar(notes().at[v][note] + lane * step[v], this->bits(v));
    return pair;
  }

  DEVICE void finish(const State &state) const {
    Sum sum = state;
    EACH_LANE(k, THREAD_NOTES)
      if (notes().lanes[own_note(k)]) {
        const uint32_t taken = atomicAdd(&notes().count, sum.suspect ? BLOCK_NOTES + 1U : 1U);
        if (taken < BLOCK_NOTES) notes().used[taken] = (uint16_t)own_note(k);
      }
    __syncthreads();
    sum.suspect |= notes().count > BLOCK_NOTES;
    const uint32_t pairs = notes().count > BLOCK_NOTES ? 0 : notes().count * NOTE_LANES;
    if (pairs) {
      if (threadIdx.x == 0) notes().first_pair = atomicAdd(ring.counter, pairs);
      __syncthreads();
      for (uint32_t k = threadIdx.x; k < pairs; k += BLOCK_THREADS)
        ring.pair[(notes().first_pair + k) & (ring.size - 1)] = noted_pair(k);
      __threadfence_system(); /* the host takes the block's part as the sign that these are there */
    }
    sum = block_reduce<BLOCK_THREADS>(sum, typename Base::Merger());
    store_part({sum, pairs ? notes().first_pair : 0, pairs}, results + blockIdx.x);
  }
};

/* Copies the blocks' pairs from the ring to the list. Fails if there is no room in either. */
template <class Sum>
static bool collect_pairs(const pair_ring &ring, const screened_part<Sum> *parts, int blocks,
                          aside_list *list) {
  uint32_t all = 0;
  for (int b = 0; b < blocks; b++) all += parts[b].pairs;
  if (!all) return true;
  if (all > ring.size || !(list->pair = (placed_codes *)malloc(all * sizeof *list->pair)))
    return false;
  for (int b = 0; b < blocks; b++)
    for (uint32_t k = 0; k < parts[b].pairs; k++) {
      const placed_codes &pair = ring.pair[(parts[b].first + k) & (ring.size - 1)];
      if (pair.place >= 0) list->pair[list->count++] = pair;
    }
  return true;
}

#endif

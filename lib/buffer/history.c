/* What devbuf remembers of its own writes: whether a reference was ever written, which seed a
 * report should name, and how to make a frozen input again. */
#include "buffer.h"

#include "base/float_mode.h"

void merge_seeds(seed_record *all, seed_record more) {
  if (more.count == NO_SEED) return;
  if (all->count == NO_SEED)
    *all = more;
  else if (more.count == MANY_SEEDS || more.seed != all->seed || more.salt != all->salt)
    all->count = MANY_SEEDS;
}

history history_of_fill(const devbuf_pattern *pattern, const devbuf_rng *rng) {
  const bool writes = pattern->base != DEVBUF_BASE_POISON;
  history h = {.is_written = writes, .is_repeatable = writes, .pattern = *pattern};
  if (rng) {
    h.rng = *rng;
    h.seeds = (seed_record){ONE_SEED, rng->seed, rng->salt};
  }
  return h;
}

/* Memory that is not devbuf's was never poisoned, so it holds what its owner put there. */
history history_of(const devbuf_view *view) {
  const buffer_state *b = holder_of(view->lease);
  if (!b) return (history){.is_written = true};
  lock_ledger(b->ledger);
  const history h = b->history;
  unlock_ledger(b->ledger, DEVBUF_OK);
  return h;
}

bool is_whole_buffer(const buffer_state *b, const devbuf_view *view) {
  const devbuf_view *own = &b->at.view;
  return view->layout.type == own->layout.type && same_shape(&view->layout, &own->layout) &&
         same_places(view, own);
}

/* A case will make the data again for each trial, so for its buffers even a view counts. */
bool may_be_touched(const buffer_state *b) {
  return b->exposed || (b->owner && b->was_viewed);
}

devbuf_view view_moved_to(const buffer_state *b, char *low, devbuf_memory memory) {
  devbuf_view view = memory == b->options.memory ? b->at.view : view_for_host(b);
  view.data = low + ((char *)view.data - b->at.low);
  view.memory = memory;
  return view;
}

devbuf_status prepare_repeat(const buffer_state *b, const history *origin, fill_job *job) {
  USE_DEFAULT_FLOAT_MODE();
  devbuf_shard whole;
  TRY(resolve_shard(&b->at.view.layout, NULL, &whole));
  return prepare_fill(job, &b->at.view.layout, &whole, &origin->pattern, &origin->rng);
}

static int64_t distinct_bits(const devbuf_view *view) {
  int64_t bits = devbuf_type_bits(view->layout.type);
  for (int axis = 0; axis < view->layout.rank; axis++)
    if (!repeats(view, axis)) bits *= view->layout.extent[axis];
  return bits;
}

/* A view that can be written names no element twice, so its size tells whether it has them all. */
static bool covers(const buffer_state *b, const devbuf_view *view) {
  return distinct_bits(view) >= LESSER(distinct_bits(&b->at.view), b->at.bytes * 8);
}

void record_write(buffer_state *b, const devbuf_view *view, const history *written) {
  history *h = &b->history;
  b->writes++;
  if (covers(b, view)) {
    *h = *written;
  } else {
    h->is_written &= written->is_written;
    merge_seeds(&h->seeds, written->seeds);
  }
  h->is_repeatable = written->is_repeatable && is_whole_buffer(b, view);
  if (covers(b, view) && !h->is_repeatable) h->pattern = (devbuf_pattern){0};
}

static seed_record seeds_of_handle(const devbuf_device *device) {
  ledger *l = device ? device->ledger : NULL;
  if (!l) return (seed_record){0};
  lock_ledger(l);
  const seed_record seeds = l->seeds;
  unlock_ledger(l, DEVBUF_OK);
  return seeds;
}

/* What a kernel wrote has no history, and comes from the other buffers of its handle. */
void attribute_seed(devbuf_report *report, const devbuf_view *views, int count) {
  seed_record behind = {0};
  for (int v = 0; v < count; v++) merge_seeds(&behind, history_of(&views[v]).seeds);
  if (behind.count == NO_SEED)
    for (int v = 0; v < count; v++) merge_seeds(&behind, seeds_of_handle(views[v].device));
  report->has_seed = behind.count == ONE_SEED;
  report->seed = report->has_seed ? behind.seed : 0;
  report->salt = report->has_seed ? behind.salt : devbuf_seed(0).salt;
}

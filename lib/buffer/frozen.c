/* Frozen buffers. Data that devbuf can make again is watched by a checksum, and made again only if
 * that changes, to see where. Other data is watched by a copy. So is a case's small input, since
 * the launch that fills it can make the copy too. */
#include "buffer.h"

#include "runtime/pool.h"

/* A case's buffer may move anywhere in its memory. */
static allocation twin_for(const buffer_state *b, devbuf_memory memory) {
  const int64_t used = b->at.low - b->memory.base + b->at.bytes + b->at.rear;
  return (allocation){.bytes = b->owner ? b->memory.bytes : used, .memory = memory};
}

static void set_twin(const zone_list *list, const char *twin) {
  for (int64_t z = 0; z < list->count; z++) list->zones[z].twin = (const any64 *)twin;
}

static bool same_checksum(devbuf_digest a, devbuf_digest b) {
  return a.word[0] == b.word[0] && a.word[1] == b.word[1];
}

/* ---- Making the data again ---- */

/* Does a job on each of the buffer's zones as it lies in the twin. */
static devbuf_status run_in_twin(const buffer_state *b, const allocation *twin, job_kind kind,
                                 const zone_list *list, void *result) {
  const devbuf_view there = devbuf_wrap(b->ledger->device, twin->memory, NULL, b->at.view.layout);
  for (int64_t z = 0; z < list->count; z++) list->zones[z].base = (any64 *)twin->base;
  const devbuf_status status = run_on_zones(host_can_see(&there) ? host_device() : there.device,
                                            kind, list->zones, list->count, result);
  for (int64_t z = 0; z < list->count; z++) list->zones[z].base = (any64 *)b->memory.base;
  return status;
}

static devbuf_status regenerate(const buffer_state *b, const allocation *twin) {
  const devbuf_view view = view_moved_to(b, low_in_twin(b, twin), twin->memory);
  fill_job job;
  TRY(prepare_repeat(b, &b->history, &job));
  TRY(run_fill(&view, &job, NULL, NULL, 0));
  return run_in_twin(b, twin, JOB_PAINT, &b->margins, NULL);
}

/* How the elements differ from what devbuf generated, and the checksum of that. */
static devbuf_status compare_with_origin(buffer_state *b, const allocation *twin, changes *found,
                                         devbuf_digest *original) {
  const zone_list *elements = &b->frozen.elements;
  TRY(regenerate(b, twin));
  TRY(run_in_twin(b, twin, JOB_CHECKSUM, elements, original));
  set_twin(elements, twin->base);
  const devbuf_status status =
      run_on_zones(runner_of(b), JOB_SCAN, elements->zones, elements->count, found);
  set_twin(elements, NULL);
  return status;
}

/* A test that fills the device leaves no room there, but the GPU can read pinned memory too. */
static bool take_twin_anywhere(const buffer_state *b, allocation *twin) {
  *twin = twin_for(b, b->options.memory);
  if (!take_memory(b->ledger->device, twin)) return true;
  *twin = twin_for(b, DEVBUF_PINNED_MEMORY);
  return !host_can_see(&b->at.view) && !take_memory(b->ledger->device, twin);
}

devbuf_status explain_checksum(buffer_state *b) {
  inspection *found = &b->found;
  if (same_checksum(found->checksum, b->frozen.checksum)) return DEVBUF_OK;
  allocation twin;
  found->unlocated = !b->history.is_repeatable || !take_twin_anywhere(b, &twin);
  if (found->unlocated) return DEVBUF_OK;
  devbuf_digest original = {{0}};
  const devbuf_status status = compare_with_origin(b, &twin, &found->in[DEVBUF_FROZEN], &original);
  give_memory(b->ledger->device, &twin);
  TRY(status);
  /* The first checksum is still zero if the wait that should have brought it failed. */
  if (same_checksum(b->frozen.checksum, (devbuf_digest){{0}})) b->frozen.checksum = original;
  /* If they differ, a kernel changed the data before it was frozen. */
  found->unlocated = !same_checksum(original, b->frozen.checksum);
  if (found->unlocated) found->in[DEVBUF_FROZEN] = (changes){0};
  return DEVBUF_OK;
}

/* ---- The two ways to watch ---- */

static devbuf_status refresh_copy(buffer_state *b) {
  const devbuf_view live = byte_view(b, b->at.low, b->at.bytes),
                    copy = byte_view(b, low_in_twin(b, &b->frozen.copy), b->at.bytes);
  set_twin(&b->frozen.elements, b->frozen.copy.base);
  return transfer(&copy, &live, false);
}

static void drop_copy(buffer_state *b) {
  set_twin(&b->frozen.elements, NULL);
  give_memory(b->ledger->device, &b->frozen.copy);
}

/* Adopts memory that has been taken for the copy, or gives it back. */
static devbuf_status start_copy(buffer_state *b, allocation copy) {
  b->frozen.copy = copy;
  const devbuf_status status = refresh_copy(b);
  if (status) drop_copy(b);
  return status;
}

devbuf_status watch_with_copy(buffer_state *b) {
  if (b->frozen.copy.base) return refresh_copy(b);
  allocation copy = twin_for(b, b->options.memory);
  TRY(take_buffer_memory(b->ledger, &copy));
  return start_copy(b, copy);
}

/* The checksum arrives with the next wait, which is before anyone looks at it. Several share a
 * launch while no kernel can start: before a trial, or before the user has any address. */
devbuf_status watch_with_checksum(buffer_state *b) {
  const zone_list *elements = &b->frozen.elements;
  if (b->frozen.copy.base) {
    TRY(wait_for(b->ledger->device));
    drop_copy(b);
  }
  b->frozen.checksum = (devbuf_digest){{0}};
  TRY(postpone_checksum(runner_of(b), elements->zones, elements->count, &b->frozen.checksum));
  return b->owner || !b->ledger->gave_address ? DEVBUF_OK : start_postponed(runner_of(b));
}

devbuf_status watch_generated(buffer_state *b) {
  allocation copy = twin_for(b, b->options.memory);
  const bool fills_copy = b->owner && b->fill_is_held;
  if (fills_copy && !b->frozen.copy.base && !take_memory(b->ledger->device, &copy))
    b->frozen.copy = copy;
  if (!fills_copy || !b->frozen.copy.base) {
    TRY(start_held_fills(b->ledger));
    return watch_with_checksum(b);
  }
  set_twin(&b->frozen.elements, b->frozen.copy.base);
  return hold_fill_of_twin(b, &b->frozen.copy);
}

devbuf_status accept_elements(buffer_state *b) {
  if (b->owner) return DEVBUF_OK; /* its case puts the data back */
  if (b->frozen.copy.base) return refresh_copy(b);
  if (!b->found.unlocated && !b->found.in[DEVBUF_FROZEN].bytes) return DEVBUF_OK;
  b->history.is_repeatable = false;
  allocation copy = twin_for(b, b->options.memory);
  if (b->freed || take_memory(b->ledger->device, &copy)) return watch_with_checksum(b);
  return start_copy(b, copy);
}

/* ---- Freezing and thawing ---- */

/* Random data that no kernel can have reached is taken at its word. For the rest there may be no
 * room to look, but a checksum then still tells whether it changes. */
static devbuf_status holds_its_origin(buffer_state *b, bool *holds) {
  *holds = b->history.is_repeatable;
  if (!*holds || b->fill_is_held) return DEVBUF_OK;
  if (!may_be_touched(b) && (b->owner || is_random(&b->history.pattern))) return DEVBUF_OK;
  allocation twin = twin_for(b, b->options.memory);
  devbuf_status status = take_buffer_memory(b->ledger, &twin);
  if (status == DEVBUF_OUT_OF_MEMORY && !b->owner) return DEVBUF_OK;
  if (status == DEVBUF_OUT_OF_MEMORY && take_twin_anywhere(b, &twin)) status = DEVBUF_OK;
  TRY(status);
  changes found = {0};
  devbuf_digest unused = {{0}};
  status = compare_with_origin(b, &twin, &found, &unused);
  give_memory(b->ledger->device, &twin);
  *holds = !found.bytes;
  return status;
}

static devbuf_status start_watching(buffer_state *b) {
  const devbuf_view view = view_for_host(b);
  devbuf_device *device = b->ledger->device;
  const bool contended = is_contended(&view);
  TRY(list_elements(b, &view, &b->frozen.elements));
  if (contended || host_can_see(&view)) TRY(wait_for_kernels(device));
  TRY(holds_its_origin(b, &b->frozen.is_generated));
  if (!b->frozen.is_generated) TRY(start_held_fills(b->ledger));
  TRY(b->frozen.is_generated ? watch_generated(b) : watch_with_copy(b));
  return contended ? wait_for(device) : DEVBUF_OK;
}

void unfreeze(buffer_state *b) {
  if (b->frozen.is_frozen) TAILQ_REMOVE(&b->ledger->frozen, b, frozen_link);
  give_memory(b->ledger->device, &b->frozen.copy);
  clear_zones(&b->frozen.elements);
  b->frozen = (frozen_state){0};
}

devbuf_status freeze_buffer(buffer_state *b) {
  if (b->frozen.is_frozen) return DEVBUF_OK;
  const devbuf_status status = start_watching(b);
  if (status) {
    unfreeze(b);
    return status;
  }
  b->frozen.is_frozen = true;
  TAILQ_INSERT_TAIL(&b->ledger->frozen, b, frozen_link);
  return DEVBUF_OK;
}

static devbuf_status thaw(buffer_state *b) {
  TRY(inspect_buffer(b));
  unfreeze(b);
  return DEVBUF_OK;
}

devbuf_status devbuf_freeze(devbuf_buffer *buffer) {
  buffer_state *b;
  TRY(find_unowned_buffer(buffer, &b));
  return LOCKED(b->ledger, freeze_buffer(b));
}

devbuf_status devbuf_thaw(devbuf_buffer *buffer) {
  buffer_state *b;
  TRY(find_unowned_buffer(buffer, &b));
  return LOCKED(b->ledger, thaw(b));
}

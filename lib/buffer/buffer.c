/* The life of a buffer. */
#include "buffer.h"

#include "base/float_mode.h"
#include "base/text.h"
#include "runtime/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Freed buffers wait for the user's next check, which then costs no extra wait, unless this many
 * pile up, or this share of what the pool may hold. */
enum { MOST_FREED = 32, FREED_SHARE = 8 };

static bool is_guard_page(devbuf_guard_page page) {
  return page == DEVBUF_PAGE_DEFAULT || page == DEVBUF_PAGE_NONE || page == DEVBUF_PAGE_AFTER ||
         page == DEVBUF_PAGE_BEFORE;
}

static bool can_fence(const buffer_state *b) {
  return !is_gpu(b->ledger->device) || b->options.memory == DEVBUF_DEVICE_MEMORY ||
         b->options.memory == DEVBUF_HOST_MEMORY;
}

bool wants_line(const buffer_state *b) {
  return b->owner && b->options.guard_page == DEVBUF_PAGE_NONE && can_fence(b);
}

static devbuf_status resolve_options(buffer_state *b, const devbuf_options *options) {
  devbuf_options *o = &b->options;
  if (options) *o = *options;
  TRY(check_memory(o->memory));
  REQUIRE(is_guard_page(o->guard_page), "%d is not a devbuf_guard_page", (int)o->guard_page);
  REQUIRE(o->alignment >= 0 && o->alignment <= (1 << 30) && !(o->alignment & (o->alignment - 1)),
          "the alignment %" PRId64 " is not a power of two up to 2^30", o->alignment);
  REQUIRE(o->guard_bytes >= 0 && o->guard_bytes <= INT64_C(1) << 40,
          "a guard zone cannot have %" PRId64 " bytes", o->guard_bytes);
  if (o->guard_page == DEVBUF_PAGE_DEFAULT)
    o->guard_page = can_fence(b) ? b->ledger->guard_page : DEVBUF_PAGE_NONE;
  if (o->guard_page != DEVBUF_PAGE_NONE && !can_fence(b))
    return FAIL(DEVBUF_UNSUPPORTED, "guard pages are unsupported in pinned and managed memory");
  b->spot = o->guard_page == DEVBUF_PAGE_AFTER    ? AT_END
            : o->guard_page == DEVBUF_PAGE_BEFORE ? AT_START
            : b->owner                            ? ACROSS_LINE
                                                  : BETWEEN_GUARDS;
  b->margin_poison = b->owner ? POISON_NAN : POISON_PLAIN;
  return DEVBUF_OK;
}

/* ---- Names ---- */

/* Cuts a long name between UTF-8 characters. */
static void name_buffer(buffer_state *b, const char *name) {
  size_t length = strnlen(name, sizeof b->name - 1);
  while (length && (name[length] & 0xC0) == 0x80) length--;
  memmove(b->name, name, length);
  b->name[length] = 0;
  b->is_named = true;
}

const char *name_of(buffer_state *b) {
  const devbuf_layout *layout = &b->at.view.layout;
  if (!b->is_named)
    snprintf(b->name, sizeof b->name, "buffer %" PRId64 ", %s %.80s", b->serial,
             devbuf_type_name(layout->type), TUPLE(layout->rank, layout->extent));
  b->is_named = true;
  return b->name;
}

quoted_name quote_name(buffer_state *b) {
  quoted_name name;
  append_quoted(&(text){name.text, sizeof name.text, 0}, name_of(b));
  return name;
}

const char *devbuf_name(const devbuf_buffer *buffer) {
  buffer_state *b = holder_of((uintptr_t)buffer);
  if (!b) return "";
  lock_ledger(b->ledger);
  const char *name = name_of(b);
  unlock_ledger(b->ledger, DEVBUF_OK);
  return name;
}

devbuf_status devbuf_set_name(devbuf_buffer *buffer, const char *name) {
  buffer_state *b;
  TRY(find_buffer(buffer, &b));
  REQUIRE_POINTER(name);
  lock_ledger(b->ledger);
  name_buffer(b, name);
  return unlock_ledger(b->ledger, DEVBUF_OK);
}

/* ---- Memory ---- */

static devbuf_status prepare(buffer_state *b, devbuf_layout layout, const devbuf_rng *rng,
                             fill_job *job) {
  devbuf_shard whole;
  TRY(measure_buffer(b, layout, &b->at));
  TRY(resolve_shard(&layout, NULL, &whole));
  b->history = history_of_fill(&b->options.fill, rng);
  return prepare_fill(job, &b->at.view.layout, &whole, &b->options.fill, rng);
}

/* A case runs without unmapped memory around its buffers where that cannot be had. */
static devbuf_status take_own_memory(buffer_state *b) {
  runtime *r = b->ledger->device->runtime;
  const allocation plain = {.bytes = memory_bytes_for(b),
                            .memory = b->options.memory,
                            .fenced = b->options.guard_page != DEVBUF_PAGE_NONE};
  b->room = b->at.bytes;
  if (wants_line(b) && !r->cannot_map) {
    b->memory = plain;
    b->memory.fenced = b->memory.across_line = true;
    const devbuf_status status = take_buffer_memory(b->ledger, &b->memory);
    if (status == DEVBUF_UNSUPPORTED) r->cannot_map = true;
    if (status != DEVBUF_UNSUPPORTED && status != DEVBUF_OUT_OF_MEMORY) return status;
  }
  b->memory = plain;
  return take_buffer_memory(b->ledger, &b->memory);
}

/* Takes the memory that the buffer lacks. */
static devbuf_status take_parts(buffer_state *b) {
  ledger *l = b->ledger;
  if (l->freed_count >= MOST_FREED || l->freed_bytes > l->device->pool_limit / FREED_SHARE)
    TRY(recycle_freed(l));
  if (!b->memory.base) TRY(take_own_memory(b));
  if (!b->options.pointer_table) return DEVBUF_OK;
  b->tables = (allocation){.bytes = table_bytes_for(b), .memory = b->options.memory};
  return take_buffer_memory(l, &b->tables);
}

static void release_parts(buffer_state *b) {
  clear_zones(&b->margins);
  free(b->host_tables);
  free(b->rows);
  give_memory(b->ledger->device, &b->first.copy);
  give_memory(b->ledger->device, &b->tables);
  give_memory(b->ledger->device, &b->memory);
}

static void revoke_tokens(const buffer_state *b) {
  revoke_token(b->token);
  revoke_token(b->at.view.lease);
  for (int k = 0; k < SPOTS; k++)
    if (b->former[k].lease) revoke_token(b->former[k].lease);
}

static void destroy_buffer(buffer_state *b) {
  unfreeze(b);
  release_parts(b);
  give_tag(b->tag);
  free(b);
}

devbuf_status take_token(buffer_state *b, uint64_t *token) {
  *token = issue_token(b);
  return *token ? DEVBUF_OK : FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a buffer's record");
}

/* ---- Allocating ---- */

static devbuf_status start_buffer(buffer_state *b) {
  ledger *l = b->ledger;
  b->serial = ++l->serial;
  b->tag = take_tag(l->next_tag);
  l->next_tag = b->tag + 1;
  if (b->options.name) name_buffer(b, b->options.name);
  TRY(take_token(b, &b->token));
  TRY(take_token(b, &b->at.view.lease));
  return take_parts(b);
}

static devbuf_status enrol(buffer_state *b, const fill_job *held) {
  ledger *l = b->ledger;
  if (held) TRY(hold_fill(b, held));
  if (!l->live_count++) l->seeds = (seed_record){0};
  merge_seeds(&l->seeds, b->history.seeds);
  TAILQ_INSERT_TAIL(&l->live, b, link);
  return DEVBUF_OK;
}

/* The fill runs without the lock, so that threads which share a handle work side by side. */
static devbuf_status furnish(buffer_state *b, fill_job *job) {
  TRY(LOCKED(b->ledger, start_buffer(b)));
  TRY(place_buffer(b));
  if (can_hold_fill(b)) return LOCKED(b->ledger, enrol(b, job));
  TRY(run_fill(&b->at.view, job, NULL, b->margins.zones, b->margins.count));
  return LOCKED(b->ledger, enrol(b, NULL));
}

static devbuf_status make_buffer(ledger *l, devbuf_layout layout, const devbuf_options *options,
                                 const devbuf_rng *rng, void *owner, devbuf_buffer **buffer) {
  buffer_state *b = calloc(1, sizeof *b);
  if (!b) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a buffer's record");
  b->ledger = l;
  b->owner = owner;
  fill_job job;
  devbuf_status status = resolve_options(b, options);
  if (!status) status = prepare(b, layout, rng, &job);
  if (status) {
    free(b);
    return status;
  }
  status = furnish(b, &job);
  if (status) {
    revoke_tokens(b);
    destroy_buffer(b);
  } else {
    *buffer = users_pointer(b);
  }
  return status;
}

devbuf_status alloc_buffer(devbuf_device *device, devbuf_layout layout,
                           const devbuf_options *options, void *owner, devbuf_buffer **buffer) {
  ledger *l;
  TRY(find_ledger(device, &l));
  REQUIRE_POINTER(buffer);
  USE_DEFAULT_FLOAT_MODE();
  if (!options || !options->rng || !is_random(&options->fill))
    return make_buffer(l, layout, options, NULL, owner, buffer);
  const devbuf_rng claimed = claim_fills(options->rng, 1);
  const devbuf_status status = make_buffer(l, layout, options, &claimed, owner, buffer);
  if (status) return_fills(options->rng, claimed, 1);
  return status;
}

devbuf_status devbuf_alloc_with(devbuf_device *device, devbuf_layout layout,
                                const devbuf_options *options, devbuf_buffer **buffer) {
  return alloc_buffer(device, layout, options, NULL, buffer);
}

devbuf_status devbuf_alloc(devbuf_device *device, devbuf_layout layout, devbuf_buffer **buffer) {
  return devbuf_alloc_with(device, layout, NULL, buffer);
}

devbuf_status devbuf_alloc_filled(devbuf_device *device, devbuf_layout layout,
                                  devbuf_pattern pattern, devbuf_rng *rng, devbuf_buffer **buffer) {
  return devbuf_alloc_with(device, layout, &(devbuf_options){.fill = pattern, .rng = rng}, buffer);
}

/* ---- Resizing ---- */

static devbuf_status furnish_again(buffer_state *next, buffer_state *b, fill_job *job) {
  next->at.view.lease = b->at.view.lease;
  if (!next->memory.base) TRY(take_token(b, &next->at.view.lease));
  TRY(take_parts(next));
  TRY(place_buffer(next));
  TRY(run_fill(&next->at.view, job, NULL, next->margins.zones, next->margins.count));
  return b->exposed ? wait_for(b->ledger->device) : DEVBUF_OK;
}

static void swap_parts(buffer_state *b, buffer_state *next) {
  const buffer_state old = *b;
#define SWAP(member) b->member = next->member, next->member = old.member
  SWAP(room), SWAP(memory), SWAP(tables), SWAP(host_tables), SWAP(tables_on_host);
  SWAP(table_zone), SWAP(at), SWAP(margins), SWAP(history);
#undef SWAP
}

/* Builds the new parts beside the old ones, and swaps them only when they are whole. */
static devbuf_status reshape_buffer(buffer_state *b, devbuf_layout layout, bool may_move) {
  USE_DEFAULT_FLOAT_MODE();
  if (has_tables(&b->at.view))
    return FAIL(DEVBUF_UNSUPPORTED, "a buffer with a stride for each item cannot be resized");
  buffer_state next = {
      .ledger = b->ledger, .options = b->options, .tag = b->tag, .room = b->room, .spot = b->spot};
  next.options.fill = devbuf_poison();
  fill_job job;
  TRY(prepare(&next, layout, NULL, &job));
  const bool moves = next.at.bytes > b->room;
  REQUIRE(may_move || !moves,
          "the layout needs %" PRId64 " bytes, and the buffer was allocated with %" PRId64,
          next.at.bytes, b->room);
  TRY(inspect_buffer(b));
  if (!moves) next.memory = b->memory;
  const devbuf_status status = furnish_again(&next, b, &job);
  if (!status) {
    unfreeze(b);
    swap_parts(b, &next);
  }
  if (moves)
    revoke_token(next.at.view.lease);
  else
    next.memory = (allocation){0};
  release_parts(&next);
  return status;
}

devbuf_status devbuf_resize(devbuf_buffer *buffer, devbuf_layout layout) {
  buffer_state *b;
  TRY(find_unowned_buffer(buffer, &b));
  return LOCKED(b->ledger, reshape_buffer(b, layout, false));
}

devbuf_status devbuf_realloc(devbuf_buffer *buffer, devbuf_layout layout) {
  buffer_state *b;
  TRY(find_unowned_buffer(buffer, &b));
  return LOCKED(b->ledger, reshape_buffer(b, layout, true));
}

/* ---- Freeing ---- */

static int64_t held_bytes(const buffer_state *b) {
  return b->memory.bytes + b->tables.bytes + b->first.copy.bytes + b->frozen.copy.bytes;
}

static void move_to_freed(buffer_state *b) {
  ledger *l = b->ledger;
  revoke_tokens(b);
  b->freed = true;
  TAILQ_REMOVE(&l->live, b, link);
  TAILQ_INSERT_TAIL(&l->freed, b, link);
  l->live_count--;
  l->freed_count++;
  l->freed_bytes += held_bytes(b);
}

void destroy_freed(ledger *l) {
  for (buffer_state *b = TAILQ_FIRST(&l->freed), *next; b; b = next) {
    next = TAILQ_NEXT(b, link);
    destroy_buffer(b);
  }
  TAILQ_INIT(&l->freed);
  l->freed_count = l->freed_bytes = 0;
}

static void report_second_free(uint64_t token) {
  ledger *l = former_ledger_of(token);
  if (!l) return;
  lock_ledger(l);
  buffer_state *b = TAILQ_FIRST(&l->freed);
  while (b && b->token != token) b = TAILQ_NEXT(b, link);
  set_error("%s was freed twice on %s", b ? QUOTED_NAME(b) : "a buffer", device_name(l->device));
  note_trouble(l, DEVBUF_INVALID);
  unlock_ledger(l, DEVBUF_OK);
}

void devbuf_free(devbuf_buffer *buffer) {
  if (!buffer) return;
  buffer_state *b = holder_of((uintptr_t)buffer);
  if (!b) {
    report_second_free((uintptr_t)buffer);
    return;
  }
  if (b->owner) return; /* its case frees it */
  ledger *l = b->ledger;
  const int64_t limit = l->device->pool_limit;
  lock_ledger(l);
  move_to_freed(b);
  if (!l->is_open || l->freed_bytes > limit) note_trouble(l, recycle_freed(l));
  if (!l->is_open) destroy_freed(l);
  if (limit) shrink_pool(l->device, GREATER(limit - l->freed_bytes, 0));
  unlock_and_retire(l);
}

void hand_over_buffer(devbuf_buffer *buffer) {
  buffer_state *b = holder_of((uintptr_t)buffer);
  if (!b || b->owner) return;
  lock_ledger(b->ledger);
  b->outlives_handle = true;
  unlock_ledger(b->ledger, DEVBUF_OK);
}

devbuf_status discard_buffers(ledger *l, devbuf_status status, bool counts_leaks) {
  enum { NAMED = 8 };
  char names[2000] = "";
  text t = {names, sizeof names, 0};
  int64_t leaks = 0;
  for (buffer_state *b = TAILQ_FIRST(&l->live), *next; b; b = next) {
    next = TAILQ_NEXT(b, link);
    if (b->outlives_handle) continue;
    if (counts_leaks && leaks < NAMED)
      append_text(&t, leaks ? ", " : ""), append_quoted(&t, name_of(b));
    leaks += counts_leaks;
    move_to_freed(b);
  }
  l->held = 0; /* if any are left, they could not be started */
  destroy_freed(l);
  if (!leaks) return status;
  return FAIL(status ? status : DEVBUF_INVALID, "%s%s%" PRId64 " buffer%s leaked on %s: %s%s",
              status ? devbuf_error() : "", status ? "\n" : "", leaks, leaks == 1 ? "" : "s",
              device_name(l->device), names, leaks > NAMED ? ", ..." : "");
}

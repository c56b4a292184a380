/* The life of a buffer. */
#include "buffer.h"

#include "base/text.h"
#include "runtime/pool.h"
#include "runtime/runner.h"

#include <devbuf/copy.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static devbuf_status resolve_options(devbuf_buffer *b, const devbuf_options *given) {
  devbuf_options *o = &b->options;
  if (given) *o = *given;
  REQUIRE((unsigned)o->memory <= DEVBUF_HOST_MEMORY, "%d is not a devbuf_memory", (int)o->memory);
  REQUIRE((unsigned)o->guard_page <= DEVBUF_PAGE_BEFORE, "%d is not a devbuf_guard_page",
          (int)o->guard_page);
  REQUIRE(o->alignment >= 0 && o->alignment <= (1 << 30) && !(o->alignment & (o->alignment - 1)),
          "the alignment %" PRId64 " is not a power of two up to 2^30", o->alignment);
  REQUIRE(o->guard_bytes >= 0 && o->guard_bytes <= INT64_C(1) << 40,
          "a guard zone cannot have %" PRId64 " bytes", o->guard_bytes);
  const bool can_fence =
      !is_gpu(b->device) || o->memory == DEVBUF_DEVICE_MEMORY || o->memory == DEVBUF_HOST_MEMORY;
  if (o->guard_page == DEVBUF_PAGE_DEFAULT)
    o->guard_page = can_fence ? b->device->guard_page : DEVBUF_PAGE_NONE;
  if (o->guard_page != DEVBUF_PAGE_NONE && !can_fence)
    return FAIL(DEVBUF_UNSUPPORTED, "guard pages are unsupported in pinned and managed memory");
  return DEVBUF_OK;
}

/* Cuts a long name between UTF-8 characters. */
static void name_buffer(devbuf_buffer *b, const char *name) {
  size_t length = strnlen(name, sizeof b->name - 1);
  while (length && (name[length] & 0xC0) == 0x80) length--;
  memmove(b->name, name, length);
  b->name[length] = 0;
}

/* Takes the next of the tags that the fewest buffers have. */
static void enrol(devbuf_buffer *b) {
  devbuf_device *device = b->device;
  lock_device(device);
  b->tag = device->next_tag;
  for (int k = 1; k < POISON_TAGS && device->tag_users[b->tag]; k++) {
    const int tag = (device->next_tag + k) % POISON_TAGS;
    if (device->tag_users[tag] < device->tag_users[b->tag]) b->tag = tag;
  }
  device->tag_users[b->tag]++;
  device->next_tag = (b->tag + 1) % POISON_TAGS;
  const int64_t serial = ++device->serial;
  unlock_device(device, DEVBUF_OK);

  const devbuf_layout *layout = &b->at.view.layout;
  if (b->options.name)
    name_buffer(b, b->options.name);
  else
    snprintf(b->name, sizeof b->name, "buffer %" PRId64 ", %s %.80s", serial,
             devbuf_type_name(layout->type), TUPLE(layout->rank, layout->extent));
}

static devbuf_status take_memory(devbuf_buffer *b) {
  b->room = b->at.bytes;
  b->block = (block){.bytes = block_bytes_for(b, &b->at),
                     .memory = b->options.memory,
                     .fenced = b->options.guard_page != DEVBUF_PAGE_NONE};
  return take_block(b->device, &b->block);
}

static void release_parts(devbuf_buffer *b) {
  unfreeze(b);
  clear_zones(&b->margins);
  give_block(b->device, &b->tables);
  give_block(b->device, &b->block);
}

static void destroy_buffer(devbuf_buffer *b) {
  release_parts(b);
  b->device->tag_users[b->tag]--;
  free(b);
}

static devbuf_status prepare(devbuf_buffer *b, devbuf_layout layout, fill_job *job) {
  devbuf_shard whole;
  TRY(measure_buffer(b, layout, &b->at));
  TRY(resolve_shard(&layout, NULL, &whole));
  return prepare_fill(job, &b->at.view.layout, &whole, &b->options.fill, b->options.rng);
}

devbuf_status devbuf_alloc_with(devbuf_device *device, devbuf_layout layout,
                                const devbuf_options *options, devbuf_buffer **buffer) {
  REQUIRE_POINTER(device);
  REQUIRE_POINTER(buffer);
  devbuf_buffer draft = {.device = device};
  fill_job job;
  TRY(resolve_options(&draft, options));
  TRY(prepare(&draft, layout, &job));
  devbuf_buffer *b = malloc(sizeof *b);
  if (!b) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a buffer's record");
  *b = draft;
  enrol(b);
  devbuf_status status = take_memory(b);
  if (!status) status = furnish_buffer(b, &job);

  lock_device(device);
  if (status) {
    destroy_buffer(b);
  } else {
    advance_rng(&b->options.fill, b->options.rng);
    b->options.fill = devbuf_poison();
    b->options.rng = NULL;
    TAILQ_INSERT_TAIL(&device->live, b, link);
    *buffer = b;
  }
  return unlock_device(device, status);
}

devbuf_status devbuf_alloc(devbuf_device *device, devbuf_layout layout, devbuf_buffer **buffer) {
  return devbuf_alloc_with(device, layout, NULL, buffer);
}

devbuf_status devbuf_alloc_filled(devbuf_device *device, devbuf_layout layout,
                                  devbuf_pattern pattern, devbuf_rng *rng, devbuf_buffer **buffer) {
  return devbuf_alloc_with(device, layout, &(devbuf_options){.fill = pattern, .rng = rng}, buffer);
}

static devbuf_status clone_fetched(devbuf_device *device, devbuf_view view,
                                   const devbuf_view *fetched, devbuf_options o,
                                   devbuf_buffer **buffer) {
  devbuf_layout layout = view.layout;
  bool sliced = false;
  o.fill = devbuf_poison();
  o.pointer_table |= has_tables(&view);
  for (int axis = 0; axis < layout.rank; axis++) {
    int64_t *strides = (int64_t *)fetched->tables.strides[axis];
    for (int64_t i = 0; strides && i < layout.extent[0]; i++) strides[i] *= layout.stride[axis];
    if (strides) o.item_strides[axis] = strides, layout.start[axis] = 0;
    sliced |= layout.start[axis] != 0;
  }
  /* Strides that cannot be allocated, those of a sliding window say, give way to packed ones. */
  if (sliced || check_writable_view(&view)) layout = devbuf_packed_like(layout, layout.type);
  devbuf_buffer *b;
  TRY(devbuf_alloc_with(device, layout, &o, &b));
  const devbuf_status status = devbuf_copy(b->at.view, view);
  if (status)
    devbuf_free(b);
  else
    *buffer = b;
  return status;
}

devbuf_status devbuf_clone(devbuf_device *device, devbuf_view view, const devbuf_options *options,
                           devbuf_buffer **buffer) {
  REQUIRE_POINTER(buffer);
  TRY(check_view(&view));
  devbuf_view fetched;
  void *tables;
  TRY(fetch_tables(&view, &fetched, &tables));
  const devbuf_status status =
      clone_fetched(device, view, &fetched, options ? *options : (devbuf_options){0}, buffer);
  free(tables);
  return status;
}

static int64_t held_bytes(const devbuf_buffer *b) {
  return b->block.bytes + b->tables.bytes + b->snapshot.bytes;
}

void destroy_freed(devbuf_device *device) {
  for (devbuf_buffer *b = TAILQ_FIRST(&device->freed), *next; b; b = next) {
    next = TAILQ_NEXT(b, link);
    destroy_buffer(b);
  }
  TAILQ_INIT(&device->freed);
  device->freed_count = device->freed_bytes = 0;
}

void devbuf_free(devbuf_buffer *buffer) {
  if (!buffer) return;
  devbuf_device *device = buffer->device;
  lock_device(device);
  buffer->freed = true;
  TAILQ_REMOVE(&device->live, buffer, link);
  TAILQ_INSERT_TAIL(&device->freed, buffer, link);
  device->freed_count++;
  device->freed_bytes += held_bytes(buffer);
  /* If this fails, the buffers stay on the list, and the next check reports why. */
  if (device->freed_bytes > device->pool_limit) recycle_freed(device);
  empty_pool(device, GREATER(device->pool_limit - device->freed_bytes, 0));
  unlock_device(device, DEVBUF_OK);
}

devbuf_status discard_buffers(devbuf_device *device, devbuf_status status) {
  char names[2000] = "";
  text t = {names, sizeof names, 0};
  int64_t leaks = 0;
  for (devbuf_buffer *b = TAILQ_FIRST(&device->live); b; b = TAILQ_NEXT(b, link)) {
    if (leaks < 8) append_text(&t, leaks ? ", " : ""), append_quoted(&t, b->name);
    leaks++;
  }
  TAILQ_CONCAT(&device->freed, &device->live, link);
  destroy_freed(device);
  if (!leaks) return status;
  return FAIL(status ? status : DEVBUF_INVALID, "%s%s%" PRId64 " buffer%s leaked on %s: %s%s",
              status ? devbuf_error() : "", status ? "\n" : "", leaks, leaks == 1 ? "" : "s",
              device->info.name, names, leaks > 8 ? ", ..." : "");
}

/* Builds the new state beside the old one, and swaps them only when it is whole. */
static devbuf_status reshape_buffer(devbuf_buffer *b, devbuf_layout layout, bool may_move) {
  if (has_tables(&b->at.view))
    return FAIL(DEVBUF_UNSUPPORTED, "a buffer with a stride for each item cannot be resized");
  devbuf_buffer next = *b;
  next.tables = next.snapshot = (block){0};
  next.margins = next.elements = (zone_list){0};
  fill_job job;
  TRY(prepare(&next, layout, &job));
  const bool moves = next.at.bytes > b->room;
  REQUIRE(may_move || !moves,
          "the layout needs %" PRId64 " bytes, and the buffer was allocated with %" PRId64,
          next.at.bytes, b->room);
  TRY(inspect_buffer(b));
  if (moves) TRY(take_memory(&next));
  const devbuf_status status = furnish_buffer(&next, &job);
  next.link = b->link;
  devbuf_buffer old = status ? next : *b;
  if (!status) *b = next;
  if (!moves) old.block = (block){0};
  release_parts(&old);
  return status;
}

devbuf_status devbuf_resize(devbuf_buffer *buffer, devbuf_layout layout) {
  REQUIRE_POINTER(buffer);
  return LOCKED(buffer->device, reshape_buffer(buffer, layout, false));
}

devbuf_status devbuf_realloc(devbuf_buffer *buffer, devbuf_layout layout) {
  REQUIRE_POINTER(buffer);
  return LOCKED(buffer->device, reshape_buffer(buffer, layout, true));
}

devbuf_view devbuf_view_of(const devbuf_buffer *buffer) {
  return buffer ? buffer->at.view
                : (devbuf_view){.layout = bad_layout("the buffer is NULL", 0, 0, 0)};
}

void *devbuf_data(const devbuf_buffer *buffer) {
  return buffer ? buffer->at.view.data : NULL;
}
void *const *devbuf_pointer_table(const devbuf_buffer *buffer) {
  return buffer ? (void *const *)buffer->tables.base : NULL;
}
int64_t devbuf_bytes(const devbuf_buffer *buffer) {
  return buffer ? buffer->at.bytes : 0;
}
const char *devbuf_name(const devbuf_buffer *buffer) {
  return buffer ? buffer->name : "";
}

devbuf_status devbuf_set_name(devbuf_buffer *buffer, const char *name) {
  REQUIRE_POINTER(buffer);
  REQUIRE_POINTER(name);
  lock_device(buffer->device);
  name_buffer(buffer, name);
  return unlock_device(buffer->device, DEVBUF_OK);
}

/* Finds damage, keeps it on record, and reports it. */
#include "base/text.h"
#include "buffer.h"
#include "runtime/pool.h"
#include "runtime/runner.h"

#include <stdlib.h>
#include <string.h>

static devbuf_device *runner_of(const devbuf_buffer *b) {
  return host_can_see(&b->at.view) ? host_device() : b->device;
}

static devbuf_status paint_margins(devbuf_buffer *b) {
  for (int64_t z = 0; z < b->margins.count; z++)
    TRY(run_job(runner_of(b), (any_job){JOB_PAINT, .zone = &b->margins.zones[z]}));
  return DEVBUF_OK;
}

static devbuf_status take_snapshot(devbuf_buffer *b) {
  const devbuf_view live = byte_view(b, b->at.low, b->at.bytes);
  const devbuf_view copy =
      byte_view(b, b->snapshot.base + (b->at.low - b->block.base), b->at.bytes);
  return transfer(&copy, &live, false);
}

devbuf_status mend_buffer(devbuf_buffer *b) {
  TRY(paint_margins(b));
  return b->snapshot.base ? take_snapshot(b) : DEVBUF_OK;
}

/* `found` has an entry for each of the margins' zones, then for each of the elements'. */
static devbuf_status record(devbuf_buffer *b, const changes *found) {
  changes by_region[DEVBUF_FROZEN + 1] = {{0}};
  for (int64_t z = 0; z < b->margins.count + b->elements.count; z++)
    merge_changes(&by_region[z < b->margins.count ? b->margins.regions[z] : DEVBUF_FROZEN],
                  &found[z]);
  devbuf_damage_report *report = &b->device->damage;
  const int64_t before = report->count;
  for (int region = 0; region <= DEVBUF_FROZEN; region++) {
    if (!by_region[region].bytes || report->count++ >= DEVBUF_LISTED_DAMAGE) continue;
    devbuf_damage *damage = &report->listed[report->count - 1];
    *damage = (devbuf_damage){.freed = b->freed,
                              .region = (devbuf_region)region,
                              .bytes = by_region[region].bytes,
                              .offset = by_region[region].first - (b->at.low - b->block.base)};
    memcpy(damage->name, b->name, sizeof damage->name);
    locate_damage(b, damage);
  }
  if (report->count == before) return DEVBUF_OK;
  const devbuf_status status = mend_buffer(b);
  if (status) report->count = before; /* it will be found again */
  return status;
}

/* Scans those of the buffers that one runner looks after, in one call. */
static devbuf_status scan_on(devbuf_device *runner, devbuf_buffer *const *buffers, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i++)
    if (runner_of(buffers[i]) == runner)
      total += buffers[i]->margins.count + buffers[i]->elements.count;
  if (!total) return DEVBUF_OK;
  zone *zones = calloc((size_t)total, sizeof(zone) + sizeof(changes)), *next = zones;
  if (!zones) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to check %" PRId64 " zones", total);
  for (int64_t i = 0; i < count; i++) {
    const devbuf_buffer *b = buffers[i];
    if (runner_of(b) != runner) continue;
    for (int64_t z = 0; z < b->margins.count; z++) *next++ = b->margins.zones[z];
    for (int64_t z = 0; z < b->elements.count; z++) *next++ = b->elements.zones[z];
  }
  changes *found = (changes *)(zones + total);
  devbuf_status status =
      runner == buffers[0]->device ? DEVBUF_OK : devbuf_synchronize(buffers[0]->device);
  for (int64_t z = 0; z < total && !status; z++)
    status = run_job(runner, (any_job){JOB_SCAN, .zone = &zones[z], .result.changes = &found[z]});
  for (int64_t i = 0; i < count && !status; i++) {
    devbuf_buffer *b = buffers[i];
    if (runner_of(b) != runner) continue;
    status = record(b, found);
    found += b->margins.count + b->elements.count;
  }
  free(zones);
  return status;
}

static devbuf_status inspect(devbuf_buffer *const *buffers, int64_t count) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): freed_count is the length of its list
  if (is_gpu(buffers[0]->device)) TRY(scan_on(buffers[0]->device, buffers, count));
  return scan_on(host_device(), buffers, count);
}

devbuf_status inspect_buffer(devbuf_buffer *b) {
  return inspect(&b, 1);
}

static devbuf_status inspect_device(devbuf_device *device, bool live_too) {
  int64_t count = device->freed_count;
  devbuf_buffer *b;
  if (live_too) TAILQ_FOREACH(b, &device->live, link) count++;
  if (!count) return live_too ? devbuf_synchronize(device) : DEVBUF_OK;
  devbuf_buffer **buffers = malloc((size_t)count * sizeof(devbuf_buffer *)), **next = buffers;
  if (!buffers)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to check %" PRId64 " buffers", count);
  TAILQ_FOREACH(b, &device->freed, link) *next++ = b;
  if (live_too) TAILQ_FOREACH(b, &device->live, link) *next++ = b;
  device->inspecting++;
  const devbuf_status status = inspect(buffers, count);
  device->inspecting--;
  free(buffers);
  if (!status) destroy_freed(device);
  return status;
}

/* Locating damage may take memory, which must not start another inspection. */
devbuf_status recycle_freed(devbuf_device *device) {
  return device->inspecting ? DEVBUF_OK : inspect_device(device, false);
}

static void describe(text *t, const devbuf_damage *d) {
  static const char *const regions[] = {"the front guard", "the rear guard", "the padding",
                                        "the gap between items", "the frozen elements"};
  append_text(t, "%" PRId64 " byte%s changed in %s of ", d->bytes, d->bytes == 1 ? "" : "s",
              regions[d->region]);
  append_quoted(t, d->name);
  append_text(t, "%s, the first at offset %" PRId64 ", coordinates %s",
              d->freed ? " (since freed)" : "", d->offset, TUPLE(d->rank, d->at));
}

static devbuf_status report_damage(devbuf_device *device, devbuf_damage_report *report) {
  const int64_t count = device->damage.count, listed = LESSER(count, DEVBUF_LISTED_DAMAGE);
  if (report) report->count = count;
  if (!count) return DEVBUF_OK;
  if (report) *report = device->damage;
  char message[4000];
  text t = {message, sizeof message, 0};
  append_text(&t, "damage on %s: ", device->info.name);
  for (int i = 0; i < listed; i++) {
    append_text(&t, i ? "\n  and " : "");
    describe(&t, &device->damage.listed[i]);
  }
  if (count > listed) append_text(&t, "\n  and %" PRId64 " more regions", count - listed);
  append_text(&t, "\n  ");
  append_seed(&t, latest_rng().seed, latest_rng().salt);
  device->damage.count = 0;
  return FAIL(DEVBUF_DAMAGED, "%s", message);
}

devbuf_status devbuf_check(devbuf_device *device, devbuf_damage_report *report) {
  REQUIRE_POINTER(device);
  lock_device(device);
  const devbuf_status status = inspect_device(device, true);
  return unlock_device(device, status ? status : report_damage(device, report));
}

void unfreeze(devbuf_buffer *b) {
  if (!b->snapshot.base) return;
  give_block(b->device, &b->snapshot);
  b->snapshot = (block){0};
  clear_zones(&b->elements);
  b->device->frozen--;
}

static devbuf_status freeze(devbuf_buffer *b) {
  if (b->snapshot.base) return DEVBUF_OK;
  b->snapshot =
      (block){.bytes = b->at.low - b->block.base + b->at.bytes, .memory = b->block.memory};
  TRY(take_block(b->device, &b->snapshot));
  b->device->frozen++;
  devbuf_view view;
  void *tables;
  devbuf_status status = fetch_tables(&b->at.view, &view, &tables);
  if (!status) status = list_zones(b, &view, true, &b->elements);
  free(tables);
  if (!status) status = take_snapshot(b);
  if (status) unfreeze(b);
  return status;
}

devbuf_status devbuf_freeze(devbuf_buffer *buffer) {
  REQUIRE_POINTER(buffer);
  return LOCKED(buffer->device, freeze(buffer));
}

devbuf_status devbuf_thaw(devbuf_buffer *buffer) {
  REQUIRE_POINTER(buffer);
  lock_device(buffer->device);
  const devbuf_status status = inspect_buffer(buffer);
  if (!status) unfreeze(buffer);
  return unlock_device(buffer->device, status);
}

static devbuf_status each_frozen(const devbuf_view *view, devbuf_status (*act)(devbuf_buffer *)) {
  for (devbuf_buffer *b = TAILQ_FIRST(&view->device->live); b; b = TAILQ_NEXT(b, link)) {
    if (!b->snapshot.base) continue;
    const devbuf_view whole = byte_view(b, b->at.low, b->at.bytes);
    bool written;
    TRY(views_overlap(view, &whole, &written));
    if (written) TRY(act(b));
  }
  return DEVBUF_OK;
}

devbuf_status before_write(const devbuf_view *view, bool *watched) {
  *watched = view->device && view->device->frozen && layout_count(&view->layout);
  if (!*watched) return DEVBUF_OK;
  /* The lock keeps other threads' checks away until the snapshots agree again. */
  lock_device(view->device);
  const devbuf_status status = each_frozen(view, inspect_buffer);
  return status ? unlock_device(view->device, status) : DEVBUF_OK;
}

devbuf_status after_write(const devbuf_view *view, bool watched, devbuf_status status) {
  if (!watched) return status;
  return unlock_device(view->device, status ? status : each_frozen(view, take_snapshot));
}

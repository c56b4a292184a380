/* Many small calls, whose cost must not grow with what came before them. */
#include "bench.h"

/* ---- Allocate, fill and freeze `count` buffers, which all live at once ---- */

static const char *prepare_buffers(trial *t) {
  t->moved = t->row->count * t->size;
  return NULL;
}

static const char *run_buffers(trial *t) {
  devbuf_device *handle;
  TRY(devbuf_open(devbuf_info(t->device)->name, &handle));
  const devbuf_layout layout = devbuf_flat(DEVBUF_F16, t->size / 2);
  devbuf_rng rng = {.seed = t->job.seed};
  devbuf_usage usage = {0};
  bool failed = false;
  const double start = now();
  for (int64_t i = 0; i < t->row->count && !failed; i++) {
    devbuf_buffer *buffer;
    failed = devbuf_alloc_filled(handle, layout, t->row->pattern, &rng, &buffer) ||
             devbuf_freeze(buffer);
  }
  failed = failed || devbuf_check(handle, NULL);
  t->own_seconds = now() - start;
  failed = failed || devbuf_memory_usage(handle, &usage);
  snprintf(t->message, sizeof t->message, "%s", devbuf_error());
  t->job.count = usage.buffers;
  devbuf_close(handle); /* frees them */
  return failed ? t->message : NULL;
}

static const char *verify_buffers(trial *t) {
  EXPECT(t->job.count == t->row->count);
  return NULL;
}

const operation freezing_many = {prepare_buffers, run_buffers, verify_buffers};

/* ---- Upload a padded matrix of `count` rows, a row a call ---- */

static const char *prepare_rows(trial *t) {
  const int64_t m = t->row->count, n = t->size / 2;
  devbuf_rng rng = {.seed = t->job.seed};
  const devbuf_options host = {.memory = DEVBUF_HOST_MEMORY, .fill = t->row->pattern, .rng = &rng};
  TRY(devbuf_alloc(t->device, devbuf_row_major(DEVBUF_F16, m, n, n + 8), &t->a));
  TRY(devbuf_alloc_with(t->device, devbuf_row_major(DEVBUF_F16, m, n, n), &host, &t->b));
  t->moved = m * t->size;
  return NULL;
}

static const char *run_rows(trial *t) {
  const char *rows = devbuf_data(t->b);
  const int64_t pitch = devbuf_view_of(t->a).layout.stride[0] * 2;
  for (int64_t i = 0; i < t->row->count; i++)
    TRY(devbuf_upload(t->a, i * pitch, rows + i * t->size, t->size));
  TRY(devbuf_synchronize(t->device));
  return NULL;
}

static const char *verify_rows(trial *t) {
  TRY(devbuf_compare(devbuf_view_of(t->a), devbuf_view_of(t->b), devbuf_equal_bits(), &t->report));
  EXPECT(t->report.verdict == DEVBUF_PASS);
  return NULL;
}

const operation uploading_rows = {prepare_rows, run_rows, verify_rows};

/* ---- Set the diagonal of a matrix that was just filled, an element a call ---- */

static const char *prepare_diagonal(trial *t) {
  STEP(make_operands(t));
  t->moved = t->a_view.layout.extent[0] * devbuf_type_bits(t->row->a.type) / 8;
  return NULL;
}

static const char *run_diagonal(trial *t) {
  TRY(devbuf_thaw(t->a) || fill(t->a_view, t->row->pattern, t->job.seed));
  TRY((t->row->frozen && devbuf_freeze(t->a)) || devbuf_synchronize(t->device));
  const double start = now();
  for (int64_t i = 0; i < t->a_view.layout.extent[0]; i++)
    TRY(devbuf_set(t->a_view, (int64_t[]){i, i}, &(double){9}));
  TRY(devbuf_synchronize(t->device));
  t->own_seconds = now() - start;
  return NULL;
}

static const char *verify_diagonal(trial *t) {
  TRY(devbuf_compare(t->a_view, t->b_view, devbuf_equal_bits(), &t->report));
  EXPECT(t->report.mismatches == t->a_view.layout.extent[0] && t->report.worst.got == 9);
  return NULL;
}

const operation setting_diagonal = {prepare_diagonal, run_diagonal, verify_diagonal};

/* A launch costs more than filling a small buffer. So the first fills of small buffers are held
 * back and share one, when the first address is asked for: no kernel can have looked before. With a
 * stream set nothing is held, since the user then relies on the order of launches. */
#include "buffer.h"

enum { SMALL_BYTES = 256 << 10 };

bool can_hold_fill(const buffer_state *b) {
  return !host_can_see(&b->at.view) && !b->options.pointer_table && b->at.bytes > 0 &&
         b->at.bytes <= SMALL_BYTES && b->margins.count <= FILL_ZONES &&
         !devbuf_stream(b->ledger->device);
}

static devbuf_status hold(buffer_state *b, const fill_job *prepared, const devbuf_view *view,
                          int zones) {
  ledger *l = b->ledger;
  if (l->held == HELD_FILLS) TRY(start_held_fills(l));
  fill_job *job = &l->held_fill[l->held];
  job->recipe = prepared->recipe;
  plan_fill(job, view, NULL, b->margins.zones, zones);
  b->fill_is_held = true;
  l->held_for[l->held++] = b;
  return DEVBUF_OK;
}

devbuf_status hold_fill(buffer_state *b, const fill_job *prepared) {
  return hold(b, prepared, &b->at.view, (int)b->margins.count);
}

devbuf_status hold_fill_of_twin(buffer_state *b, const allocation *twin) {
  const devbuf_view view = view_moved_to(b, low_in_twin(b, twin), twin->memory);
  fill_job job;
  TRY(prepare_repeat(b, &b->history, &job));
  return hold(b, &job, &view, 0);
}

/* After a failure they stay held, so that every use of their buffers fails or tries again. */
devbuf_status start_held_fills_and(ledger *l, const any_job *last) {
  const int count = l->held;
  any_job jobs[HELD_FILLS + 1] = {0};
  for (int i = 0; i < count; i++) jobs[i] = (any_job){JOB_FILL, .fill = &l->held_fill[i]};
  if (last) jobs[count] = *last;
  TRY(submit(l->device, jobs, count + (last != NULL)));
  for (int i = 0; i < count; i++) l->held_for[i]->fill_is_held = false;
  l->held = 0;
  return DEVBUF_OK;
}

devbuf_status start_held_fills(ledger *l) {
  return l->held ? start_held_fills_and(l, NULL) : DEVBUF_OK;
}

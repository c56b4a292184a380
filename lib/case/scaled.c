/* Scaled tensors whose parts are buffers of a case. */
#include "state.h"

#include "shape/scaled.h"

#include <stdio.h>

/* Unlike devbuf_view_of, this does not count as asking for the address. */
static devbuf_view own_view(const devbuf_buffer *buffer) {
  const buffer_state *b = holder_of((uintptr_t)buffer);
  return b ? b->at.view : bad_view("the case has had an error, which closing it reports", 0, 0, 0);
}

static devbuf_view add_part(devbuf_case *c, const devbuf_buffer *values, const char *part,
                            devbuf_role role, devbuf_layout layout, devbuf_pattern fill) {
  if (!values) return own_view(NULL);
  char name[64];
  snprintf(name, sizeof name, "%s of %s", part, devbuf_name(values));
  const int before = c->count_by_role[role]; /* the tensor takes one number, not three */
  const devbuf_buffer *made =
      devbuf_case_buffer(c, role, layout, &(devbuf_options){.name = name, .fill = fill});
  c->count_by_role[role] = before;
  return own_view(made);
}

static devbuf_scaled add_scaled(devbuf_case *c, devbuf_role role, devbuf_layout layout,
                                devbuf_scaling scaling) {
  const devbuf_buffer *values = devbuf_case_buffer(c, role, layout, NULL);
  devbuf_scaled x = {own_view(values), .scaling = scaling};
  x.scales =
      add_part(c, values, "scales", role, devbuf_scale_layout(layout, scaling), devbuf_poison());
  const bool is_given = role == DEVBUF_OUTPUT && scaling.global == DEVBUF_GLOBAL_GIVEN;
  if (scaling.global)
    x.global = add_part(c, values, "global scale", is_given ? DEVBUF_INPUT : role,
                        devbuf_strided(DEVBUF_F32, 0, NULL, NULL),
                        is_given ? devbuf_uniform(1.0 / 64, 1.0 / 32) : devbuf_poison());
  devbuf_scaled resolved = x;
  if (is_usable(c)) keep_status(c, resolve_scaled(&resolved));
  return x;
}

devbuf_scaled devbuf_scaled_input(devbuf_case *c, devbuf_layout values, devbuf_scaling scaling) {
  const devbuf_scaled x = add_scaled(c, DEVBUF_INPUT, values, scaling);
  if (is_usable(c)) keep_status(c, devbuf_fill_scaled(x, &c->rng));
  return x;
}

devbuf_scaled devbuf_scaled_output(devbuf_case *c, devbuf_layout values, devbuf_scaling scaling) {
  return add_scaled(c, DEVBUF_OUTPUT, values, scaling);
}

/* A part that is no buffer of the case cannot be wanted, and must not go unchecked. */
static void want_part(devbuf_case *c, const char *name, devbuf_view part, devbuf_ref reference) {
  const buffer_state *b = holder_of(part.lease);
  if (b) follow_buffer(b, &part);
  if (b && b->owner && is_whole_buffer(b, &part))
    devbuf_want(users_pointer(b), reference);
  else
    keep_status(
        c, FAIL(DEVBUF_INVALID, "the %s to be wanted must be a whole buffer of the case", name));
}

void devbuf_want_quantized(devbuf_scaled output, devbuf_ref x) {
  const buffer_state *b = holder_of(output.values.lease);
  if (!b || !b->owner) {
    devbuf_want(b ? users_pointer(b) : NULL, x); /* which reports that it has no case */
    return;
  }
  devbuf_case *c = ((const member *)b->owner)->of;
  const devbuf_quantization wanted = devbuf_quantized(x, output);
  want_part(c, "values", output.values, wanted.values);
  want_part(c, "scales", output.scales, wanted.scales);
  if (output.scaling.global == DEVBUF_GLOBAL_FITTED)
    want_part(c, "global scale", output.global, wanted.global);
}

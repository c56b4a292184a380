/* Writes a reference's values out. */
#include "buffer/access.h"
#include "evaluation.h"

#include <string.h>

static int long_axes(int rank, const int64_t *extent, int64_t *kept) {
  int count = 0;
  for (int axis = 0; axis < rank; axis++)
    if (extent[axis] != 1) kept[count++] = extent[axis];
  return count;
}

devbuf_status fit_to_view(devbuf_ref *x, devbuf_view *view) {
  const devbuf_layout *layout = &view->layout;
  TRY(check_ref(*x));
  TRY(check_live_view(view));
  const node n = look_up(*x);
  int64_t own[DEVBUF_MAX_RANK] = {0}, wanted[DEVBUF_MAX_RANK] = {0};
  const bool alike =
      long_axes(n.rank, n.extent, own) == long_axes(layout->rank, layout->extent, wanted) &&
      !memcmp(own, wanted, sizeof own);
  REQUIRE(alike || !n.rank, "the output has the shape %s, and the reference %s", SHAPE(*layout),
          SHAPE(n));
  const bool complex_view = devbuf_format_of(layout->type).parts == 2;
  REQUIRE(complex_view || n.kind != NODE_COMPLEX, "the reference is complex, and %s is not",
          devbuf_type_name(layout->type));
  *x = (n.rank ? devbuf_reshaped : devbuf_broadcast_to)(*x, layout->rank, layout->extent);
  if (complex_view) *x = devbuf_complex(devbuf_real_part(*x), devbuf_imaginary_part(*x));
  return check_ref(*x);
}

devbuf_ref part_of_ref(devbuf_ref x, int k) {
  return k ? devbuf_imaginary_part(x) : devbuf_real_part(x);
}

devbuf_view part_of_view(devbuf_view view, int k) {
  return k ? devbuf_imaginary(view) : devbuf_real(view);
}

typedef struct outputs {
  devbuf_ref x;
  const devbuf_view *to[3]; /* the value, the deviation and the drift */
  const double *supposed;
} outputs;

static void write_piece(evaluation *e, const box *piece, void *argument) {
  const outputs *w = argument;
  e->supposed = w->supposed;
  for (int k = 0; k <= is_complex(w->x); k++) {
    const planes stored = store_part(e, &(part){part_of_ref(w->x, k), no_ref, *piece});
    const devbuf_layout packed = devbuf_strided(DEVBUF_F64, piece->rank, piece->extent, NULL);
    for (int plane = 0; plane < 3 && is_working(e); plane++)
      if (w->to[plane])
        copy_view(e, part_of_view(view_of_box(*w->to[plane], piece), k),
                  devbuf_wrap(e->runner, DEVBUF_DEVICE_MEMORY, stored.data + plane * stored.plane,
                              packed));
  }
}

static const int64_t anywhere[DEVBUF_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};

devbuf_status devbuf_evaluate(devbuf_ref x, devbuf_view value, const devbuf_view *deviation,
                              const devbuf_view *drift) {
  TRY(fit_to_view(&x, &value));
  devbuf_view errors[2];
  outputs w = {x, {&value, deviation, drift}};
  for (int plane = 1; plane < 3; plane++) {
    if (!w.to[plane]) continue;
    const devbuf_layout *layout = &w.to[plane]->layout;
    errors[plane - 1] = *w.to[plane];
    w.to[plane] = &errors[plane - 1];
    TRY(check_live_view(&errors[plane - 1]));
    REQUIRE(same_shape(layout, &value.layout) &&
                devbuf_format_of(layout->type).parts == 1 + is_complex(x),
            "errors of %s %s cannot go with values of %s %s", devbuf_type_name(layout->type),
            SHAPE(*layout), devbuf_type_name(value.layout.type), SHAPE(value.layout));
  }
  return layout_count(&value.layout)
             ? evaluate_in_pieces(x, &value, anywhere, write_piece, &w, NULL)
             : DEVBUF_OK;
}

devbuf_status holds_anywhere(devbuf_ref condition, const double *supposed, bool *holds) {
  for (int axis = look_up(condition).rank; axis--;) condition = devbuf_max(condition, axis);
  double most = 0;
  devbuf_view to = devbuf_wrap_host(&most, devbuf_flat(DEVBUF_F64, 1));
  TRY(fit_to_view(&condition, &to));
  outputs w = {condition, {&to}, supposed};
  TRY(evaluate_in_pieces(condition, &to, anywhere, write_piece, &w, NULL));
  *holds = most != 0;
  return DEVBUF_OK;
}

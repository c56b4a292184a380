/* The buffers of a case, and what is wanted of them. */
#include "state.h"

#include <devbuf/copy.h>

#include <stdio.h>
#include <stdlib.h>

static const char *role_name(devbuf_role role) {
  switch (role) {
  case DEVBUF_INPUT: return "input";
  case DEVBUF_OUTPUT: return "output";
  case DEVBUF_IN_OUT: return "in-out";
  case DEVBUF_WORKSPACE: return "workspace";
  }
  return NULL;
}

/* A buffer has a layout, or else is a copy of some data. */
static devbuf_status allocate(member *m, const devbuf_layout *layout, const devbuf_view *data,
                              devbuf_options options) {
  devbuf_case *c = m->of;
  REQUIRE(role_name(m->role), "%d is not a devbuf_role", (int)m->role);
  REQUIRE(!c->trial, "a case takes no more buffers once its trials have begun");
  const bool starts_poisoned = m->role == DEVBUF_OUTPUT || m->role == DEVBUF_WORKSPACE;
  REQUIRE(!starts_poisoned || options.fill.base == DEVBUF_BASE_POISON,
          "every %s starts poisoned; a buffer that the kernel reads too is an in-out",
          role_name(m->role));
  if (m->role == DEVBUF_WORKSPACE) options.fill = any_type_poison(layout->type, POISON_NAN);
  if (!options.rng) options.rng = &c->rng;
  char name[32];
  snprintf(name, sizeof name, "%s %d", role_name(m->role), ++c->count_by_role[m->role]);
  if (!options.name) options.name = name;

  devbuf_buffer *made;
  TRY(data ? clone_buffer(c->device, *data, &options, m, &made)
           : alloc_buffer(c->device, *layout, &options, m, &made));
  return find_buffer(made, &m->buffer);
}

static devbuf_buffer *add_member(devbuf_case *c, devbuf_role role, const devbuf_layout *layout,
                                 const devbuf_view *data, devbuf_options options) {
  if (!is_usable(c)) return NULL;
  member *m = calloc(1, sizeof *m);
  if (!m) {
    keep_status(c, FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a buffer's record"));
    return NULL;
  }
  m->of = c;
  m->role = role;
  const devbuf_status status = allocate(m, layout, data, options);
  if (status) {
    keep_status(c, status);
    free(m);
    return NULL;
  }
  member **last = &c->members;
  while (*last) last = &(*last)->next;
  *last = m;
  if (!*c->limits && lacks_fences(m->buffer))
    snprintf(c->limits, sizeof c->limits,
             "%s could not map pages, so the trials ran without unmapped memory beside the buffers",
             device_name(c->device));
  return users_pointer(m->buffer);
}

devbuf_buffer *devbuf_case_buffer(devbuf_case *c, devbuf_role role, devbuf_layout layout,
                                  const devbuf_options *options) {
  return add_member(c, role, &layout, NULL, options ? *options : (devbuf_options){0});
}

devbuf_buffer *devbuf_input(devbuf_case *c, devbuf_layout layout, devbuf_pattern pattern) {
  return add_member(c, DEVBUF_INPUT, &layout, NULL, (devbuf_options){.fill = pattern});
}

devbuf_buffer *devbuf_output(devbuf_case *c, devbuf_layout layout) {
  return devbuf_case_buffer(c, DEVBUF_OUTPUT, layout, NULL);
}

devbuf_buffer *devbuf_in_out(devbuf_case *c, devbuf_layout layout, devbuf_pattern pattern) {
  return add_member(c, DEVBUF_IN_OUT, &layout, NULL, (devbuf_options){.fill = pattern});
}

devbuf_buffer *devbuf_workspace(devbuf_case *c, int64_t bytes) {
  return devbuf_case_buffer(c, DEVBUF_WORKSPACE, devbuf_flat(DEVBUF_U8, bytes), NULL);
}

devbuf_buffer *devbuf_input_from(devbuf_case *c, devbuf_view data) {
  return add_member(c, DEVBUF_INPUT, NULL, &data, (devbuf_options){0});
}

devbuf_buffer *devbuf_in_out_from(devbuf_case *c, devbuf_view data) {
  return add_member(c, DEVBUF_IN_OUT, NULL, &data, (devbuf_options){0});
}

/* NULL after an error, unless the loop goes on to find its cause. A buffer of no case has none to
 * keep the error, so its handle does. */
static member *member_of(const devbuf_buffer *buffer) {
  buffer_state *b = holder_of((uintptr_t)buffer);
  if (!b) return NULL;
  member *m = b->owner;
  if (m) return m->of->status && !m->of->is_searching ? NULL : m;
  keep_for_check(b->ledger, FAIL(DEVBUF_INVALID, "%s is no buffer of a case", QUOTED_NAME(b)));
  return NULL;
}

static devbuf_status set_rows(member *m, const int64_t *rows) {
  REQUIRE_POINTER(rows);
  REQUIRE(!m->of->trial, "the rows of %s must be set before the first trial",
          QUOTED_NAME(m->buffer));
  TRY(limit_rows(m->buffer, rows));
  const devbuf_layout *layout = &m->buffer->at.view.layout;
  const int64_t extent[DEVBUF_MAX_RANK] = {layout->extent[0], 1, 1, 1, 1, 1, 1, 1};
  const devbuf_layout counts = devbuf_strided(DEVBUF_F64, layout->rank, extent, NULL);
  TRY(devbuf_alloc_with(m->of->device, counts,
                        &(devbuf_options){.memory = m->buffer->options.memory}, &m->row_counts));
  return devbuf_copy(devbuf_view_of(m->row_counts),
                     devbuf_wrap_host(rows, devbuf_packed_like(counts, DEVBUF_S64)));
}

void devbuf_set_rows(devbuf_buffer *buffer, const int64_t *rows) {
  member *m = member_of(buffer);
  if (m) keep_status(m->of, set_rows(m, rows));
}

void devbuf_keep_in_place(devbuf_buffer *buffer) {
  member *m = member_of(buffer);
  if (m) m->stays = true, m->moves = false;
}

/* ---- What is wanted ---- */

static devbuf_status check_wantable(const member *m) {
  const devbuf_case *c = m->of;
  REQUIRE(has_result(m), "nothing can be wanted of %s, which is no output or in-out",
          QUOTED_NAME(m->buffer));
  REQUIRE(!c->trial || (c->trial == 1 && c->is_running) || m->want.kind != WANTS_UNSAID,
          "what is wanted of %s must be said before the first trial ends", QUOTED_NAME(m->buffer));
  REQUIRE(c->trial || m->want.kind == WANTS_UNSAID,
          "what is wanted of %s has been said twice, and only one would be checked",
          QUOTED_NAME(m->buffer));
  return DEVBUF_OK;
}

/* A loop's body may say it again in every trial. */
static void set_want(const devbuf_buffer *buffer, const want *wanted, devbuf_status validity) {
  member *m = member_of(buffer);
  if (!m || !keep_status(m->of, validity) || !keep_status(m->of, check_wantable(m))) return;
  m->want = *wanted;
  m->has_passed = false;
}

void devbuf_want(devbuf_buffer *buffer, devbuf_ref reference) {
  devbuf_layout shape;
  set_want(buffer, &(want){WANTS_REFERENCE, .reference = reference},
           devbuf_shape_of(reference, &shape));
}

void devbuf_want_close(devbuf_buffer *buffer, devbuf_view view, devbuf_tolerance tolerance) {
  set_want(buffer, &(want){WANTS_VIEW, .view = view, .tolerance = tolerance}, check_view(&view));
}

static devbuf_status check_gemm_of(const devbuf_buffer *buffer, const devbuf_gemm *gemm) {
  REQUIRE_POINTER(gemm);
  const buffer_state *b = holder_of((uintptr_t)buffer);
  REQUIRE(b && holder_of(gemm->d.lease) == b &&
              devbuf_count(gemm->d.layout) == layout_count(&b->at.view.layout),
          "the GEMM's D must be a view of all of the buffer that it is wanted of");
  return DEVBUF_OK;
}

void devbuf_want_gemm(devbuf_buffer *buffer, const devbuf_gemm *gemm) {
  want wanted = {WANTS_GEMM};
  const buffer_state *b = holder_of((uintptr_t)buffer);
  if (gemm) wanted.gemm = *gemm;
  if (b && !wanted.gemm.d.layout.type && !wanted.gemm.d.layout.problem) wanted.gemm.d = b->at.view;
  set_want(buffer, &wanted, check_gemm_of(buffer, gemm ? &wanted.gemm : NULL));
}

void devbuf_want_anything(devbuf_buffer *buffer) {
  set_want(buffer, &(want){WANTS_ANYTHING}, DEVBUF_OK);
}

/* ---- References on the host ---- */

static devbuf_status copy_to_host(const member *m, devbuf_buffer **copy, void **pointer) {
  const devbuf_view first = view_before_kernel(m->buffer->at.view);
  char name[sizeof m->buffer->name + 16];
  snprintf(name, sizeof name, "%s on the host", m->buffer->name);
  const devbuf_options options = {.name = name, .memory = DEVBUF_HOST_MEMORY};
  TRY(*copy ? devbuf_copy(devbuf_view_of(*copy), first)
            : devbuf_clone(m->of->device, first, &options, copy));
  TRY(clear_unused_rows_of(m->buffer, devbuf_view_of(*copy)));
  return devbuf_blas_pointer(devbuf_view_of(*copy), pointer);
}

const void *devbuf_host_operand(devbuf_buffer *buffer) {
  member *m = member_of(buffer);
  void *pointer = NULL;
  if (m) keep_status(m->of, copy_to_host(m, &m->on_host, &pointer));
  return pointer;
}

void *devbuf_want_from_host(devbuf_buffer *buffer, devbuf_tolerance tolerance) {
  member *m = member_of(buffer);
  devbuf_buffer *copy = NULL;
  void *pointer = NULL;
  if (!m || !keep_status(m->of, check_wantable(m))) return NULL;
  /* Once the kernel has run, a copy of an output would be the kernel's own answer. */
  if (m->of->trial)
    keep_status(m->of, FAIL(DEVBUF_INVALID, "call devbuf_want_from_host before the first trial"));
  if (!keep_status(m->of, m->of->status ? DEVBUF_OK : copy_to_host(m, &copy, &pointer)))
    return NULL;
  devbuf_want_close(buffer, devbuf_view_of(copy), tolerance);
  return pointer;
}

/* The outcome of a comparison as text, as JSON and as a picture. */
#include "diff.h"
#include "picture.h"

#include <string.h>

static void print_place(const outcome *o) {
  print_text(stdout, o->file);
  if (o->recorded_device) {
    fputs(" (from ", stdout);
    print_text(stdout, o->recorded_device);
    putchar(')');
  } else if (o->name && !has_extension(o->file, ".npy")) {
    putchar(':');
    print_text(stdout, o->name);
  }
  fputs(": ", stdout);
}

/* All that follows its verdict, in the command's terms. */
static void print_report(const outcome *o) {
  const devbuf_report *r = &o->report;
  char text[DEVBUF_REPORT_TEXT];
  devbuf_report_text(r, text, sizeof text);
  reword(text, "set `trust` to DEVBUF_TRUST_MEANT", "add --meant");
  if (!o->recorded_device) reword(text, "; DEVBUF_SEED=0", "");
  fputs(text + strlen(devbuf_verdict_name(r->verdict)) + strlen(": "), stdout);
  if (r->doubt == DEVBUF_DOUBT_UNWRITTEN) puts("  hint    if these values are meant, add --meant");
}

static void print_outputs(const outcome *o) {
  const devbuf_report *r = &o->report;
  fputs("  outputs ", stdout);
  if (r->mismatches || r->failed_items)
    print_report(o);
  else
    printf("apart by at most %.3g absolute, %.3g relative, %" PRIu64 " ULP; norm %.3g\n",
           r->max_abs_error, r->max_rel_error, r->max_ulp, r->norm_error);
}

void print_outcome(const outcome *o) {
  print_place(o);
  print_verdict(o->verdict);
  fputs(": ", stdout);
  if (*o->reason) {
    print_text(stdout, o->reason);
    putchar('\n');
    if (o->compared) print_outputs(o);
  } else {
    print_report(o);
  }
  for (int i = 0; o->runs && i < 2; i++) {
    if (o->runs[i].verdict == DEVBUF_PASS) continue;
    fputs("  run     ", stdout);
    print_outcome(&o->runs[i]);
  }
}

/* ---- JSON, printed directly because Jansson has no unsigned 64-bit integers ---- */

static void print_string_field(const char *key, const char *text) {
  printf(", \"%s\": ", key);
  if (text)
    print_json_string(text);
  else
    fputs("null", stdout);
}

static void print_real_field(const char *key, double value) {
  char text[DEVBUF_SCALAR_TEXT];
  printf(isfinite(value) ? ", \"%s\": %s" : ", \"%s\": \"%s\"", key,
         devbuf_scalar_text(DEVBUF_F64, devbuf_f64_bits(value), text));
}

/* Integers keep all their digits. */
static void print_element_field(const char *key, devbuf_type type, uint64_t code, double value) {
  char text[DEVBUF_SCALAR_TEXT];
  if (devbuf_fits_f32(devbuf_format_of(type)) || devbuf_is_float(devbuf_format_of(type)))
    print_real_field(key, value);
  else
    printf(", \"%s\": %s", key, devbuf_scalar_text(type, code, text));
}

static void print_mismatch(const char *key, const devbuf_report *r, const devbuf_mismatch *m) {
  printf(", \"%s\": ", key);
  if (!r->mismatches) {
    fputs("null", stdout);
    return;
  }
  printf("%s", SHAPE(r->rank, m->at));
  char name[16];
  snprintf(name, sizeof name, "%s_got", key);
  print_element_field(name, r->got_type, m->got_code, m->got);
  snprintf(name, sizeof name, "%s_want", key);
  print_element_field(name, r->want_type, m->want_code, m->want);
}

static const char *doubt_name(devbuf_doubt doubt) {
  switch (doubt) {
  case DEVBUF_DOUBT_NONE: break;
  case DEVBUF_DOUBT_COVERAGE: return "coverage";
  case DEVBUF_DOUBT_UNWRITTEN: return "unwritten";
  case DEVBUF_DOUBT_UNBOUNDED: return "unbounded";
  case DEVBUF_DOUBT_LOOSE: return "loose";
  case DEVBUF_DOUBT_ZEROS: return "zeros";
  case DEVBUF_DOUBT_SATURATED: return "saturated";
  case DEVBUF_DOUBT_CONSTANT: return "constant";
  }
  return NULL;
}

static void print_report_fields(const devbuf_report *r) {
  print_string_field("doubt", doubt_name(r->doubt));
  print_string_field("device", r->device);
  if (r->has_seed) printf(", \"seed\": %" PRIu64 ", \"salt\": %" PRIu64, r->seed, r->salt);
  print_string_field("got_type", devbuf_type_name(r->got_type));
  print_string_field("want_type", devbuf_type_name(r->want_type));
  printf(", \"shape\": %s", SHAPE(r->rank, r->extent));
  printf(", \"elements\": %" PRId64 ", \"mismatches\": %" PRId64 ", \"nans\": %" PRId64
         ", \"infinities\": %" PRId64 ", \"never_written\": %" PRId64,
         r->elements, r->mismatches, r->nans, r->infinities, r->never_written);
  print_mismatch("first", r, &r->first[0]);
  print_mismatch("worst", r, &r->worst);
  print_real_field("max_abs_error", r->max_abs_error);
  print_real_field("max_rel_error", r->max_rel_error);
  print_real_field("norm_error", r->norm_error);
  printf(", \"max_ulp\": %" PRIu64, r->max_ulp);
}

static void print_object(const outcome *o) {
  printf("{\"verdict\": \"%s\"", devbuf_verdict_name(o->verdict));
  print_string_field("file", o->file);
  print_string_field("name", o->name);
  if (*o->reason) print_string_field("reason", o->reason);
  if (o->recorded_device) print_string_field("dumped_on", o->recorded_device);
  if (o->compared)
    print_report_fields(&o->report);
  else
    fputs(", \"mismatches\": null, \"first\": null, \"max_abs_error\": null, \"max_ulp\": null",
          stdout);
  if (o->runs) {
    fputs(", \"runs\": [", stdout);
    print_object(&o->runs[0]);
    fputs(", ", stdout);
    print_object(&o->runs[1]);
    putchar(']');
  }
  putchar('}');
}

void print_outcome_as_json(const outcome *o) {
  print_object(o);
  putchar('\n');
}

void write_map(const char *path, const devbuf_map *map) {
  png_image image;
  const png_byte *pixels = draw_map(map, &image);
  if (!png_image_write_to_file(&image, path, 0, pixels, 0, map_colours))
    DIE("%s: cannot write: %s", path, image.message);
}

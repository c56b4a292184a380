#include "float_mode.h"
#include "status.h"

#include <devbuf/codec.h>
#include <devbuf/compare.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name, *long_name;
} names[DEVBUF_TYPE_END] = {[DEVBUF_NO_TYPE] = {"no type", ""},
#define NAMES(id, name, long_name, ...) [DEVBUF_##id] = {name, long_name},
                            DEVBUF_TYPES(NAMES)};

const char *devbuf_type_name(devbuf_type type) {
  return names[(unsigned)type < DEVBUF_TYPE_END ? type : DEVBUF_NO_TYPE].name;
}

devbuf_status devbuf_type_named(const char *name, devbuf_type *type) {
  REQUIRE_POINTER(name);
  REQUIRE_POINTER(type);
  static const struct {
    const char *name;
    devbuf_type type;
  } aliases[] = {{"half", DEVBUF_F16},   {"float", DEVBUF_F32},   {"double", DEVBUF_F64},
                 {"chalf", DEVBUF_CF16}, {"cfloat", DEVBUF_CF32}, {"cdouble", DEVBUF_CF64}};
  for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
    if (!strcmp(name, aliases[i].name)) name = names[aliases[i].type].name;

  char known[256] = "";
  for (int i = 1, used = 0; i < DEVBUF_TYPE_END; i++) {
    if (!strcmp(name, names[i].name) || !strcmp(name, names[i].long_name)) {
      *type = (devbuf_type)i;
      return DEVBUF_OK;
    }
    used += snprintf(known + used, sizeof known - (size_t)used, " %s", names[i].name);
  }
  return FAIL(DEVBUF_INVALID, "unknown type \"%.64s\"; the types are%s", name, known);
}

char *devbuf_scalar_text(devbuf_type type, uint64_t code, char *text) {
  USE_DEFAULT_FLOAT_MODE();
  const devbuf_format f = devbuf_format_of(type);
  const double value = devbuf_decode(f, code);
  if (!devbuf_is_float(f)) {
    snprintf(text, DEVBUF_SCALAR_TEXT, f.sign ? "%" PRId64 : "%" PRIu64, devbuf_extend(f, code));
    return text;
  }
  const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), users = uselocale(plain);
  /* Whole numbers keep their digits: 448 would also read back from 4.5e+02. */
  int digits = fabs(value) >= 1 && fabs(value) < 1e7 ? (int)log10(fabs(value)) + 1 : 1;
  do snprintf(text, DEVBUF_SCALAR_TEXT, "%.*g", digits, value != value ? (double)NAN : value);
  while (isfinite(value) &&
         devbuf_decode(f, devbuf_encode(f, strtod(text, NULL), false)) != value && ++digits <= 17);
  uselocale(users);
  freelocale(plain);
  return text;
}

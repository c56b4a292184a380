/* The names of types. */
#include "status.h"

#include <devbuf/codec.h>

#include <stdio.h>
#include <string.h>

static const struct {
  const char *name, *long_name;
} names[DEVBUF_TYPE_END] = {[DEVBUF_NO_TYPE] = {"no type", ""},
#define NAMES(id, name, long_name, ...) [DEVBUF_##id] = {name, long_name},
                            DEVBUF_TYPES(NAMES)};

const char *devbuf_type_name(devbuf_type type) {
  return names[(unsigned)type < DEVBUF_TYPE_END ? type : DEVBUF_NO_TYPE].name;
}

/* Unlike tolower, the same in every locale. */
static char lowered(char c) {
  return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* In a list with a space on both sides of each word. */
static bool is_among(const char *word, const char *list) {
  const size_t length = strlen(word);
  for (const char *at = list; length && (at = strstr(at + 1, word));)
    if (at[-1] == ' ' && at[length] == ' ' && !strchr(word, ' ')) return true;
  return false;
}

/* Other spellings, with the type that they mean or the types that they might. */
static const struct {
  const char *words, *meaning;
} aliases[] = {
    {" fp64 double ", "f64"},
    {" fp32 float single ", "f32"},
    {" fp16 half ", "f16"},
    {" fp8_e5m2 f8_e5m2 fp8e5m2 ", "e5m2"},
    {" fp8_e4m3 f8_e4m3 fp8e4m3 fp8_e4m3fn e4m3fn ", "e4m3"},
    {" fp8_e5m2fnuz fp8_e5m2_fnuz f8_e5m2fnuz ", "e5m2fnuz"},
    {" fp8_e4m3fnuz fp8_e4m3_fnuz f8_e4m3fnuz ", "e4m3fnuz"},
    {" e8m0 fp8_e8m0 f8_e8m0 ", "ue8m0"},
    {" fp6_e3m2 f6_e3m2 ", "e3m2"},
    {" fp6_e2m3 f6_e2m3 ", "e2m3"},
    {" fp4 float4 fp4_e2m1 ", "e2m1"},
    {" i2 ", "s2"},
    {" i4 ", "s4"},
    {" i8 ", "s8"},
    {" i16 short ", "s16"},
    {" i32 torch.int ", "s32"},
    {" i64 long ", "s64"},
    {" chalf ", "cf16"},
    {" cfloat ", "cf32"},
    {" cdouble ", "cf64"},
    {" fp8 float8 ", "e4m3, e5m2, e4m3fnuz or e5m2fnuz"},
    {" f8 ", "e4m3, e5m2, e4m3fnuz, e5m2fnuz or NumPy's f64"},
    {" bf8 ", "e5m2 or e5m2fnuz"},
    {" fp6 f6 float6 ", "e2m3 or e3m2"},
    {" f4 ", "e2m1 or NumPy's f32"},
    {" int ", "s32 or s64"},
    {" uint ", "u32 or u64"},
    {" np.float numpy.float ", "f32 or f64"},
    {" complex c64 np.cfloat numpy.cfloat ", "cf32 or cf64"},
};

static const char *meaning_of(const char *word) {
  for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
    if (is_among(word, aliases[i].words)) return aliases[i].meaning;
  return NULL;
}

devbuf_status devbuf_type_named(const char *name, devbuf_type *type) {
  REQUIRE_POINTER(name);
  REQUIRE_POINTER(type);
  char word[64] = ""; /* a name that is cut short matches nothing */
  for (size_t i = 0; name[i] && i < sizeof word - 1; i++) word[i] = lowered(name[i]);
  const char *meaning = meaning_of(word), *bare = word;
  char *dot = strrchr(word, '.');
  if (!meaning && dot) {
    *dot = '\0';
    if (is_among(word, " torch np numpy jnp jax.numpy ml_dtypes tf tl cupy ")) bare = dot + 1;
    *dot = '.';
    meaning = meaning_of(bare);
  }
  if (meaning) {
    REQUIRE(!strchr(meaning, ' '), "the type \"%s\" is ambiguous; choose %s", name, meaning);
    bare = meaning;
  }

  char known[256] = "";
  for (int i = 1, used = 0; i < DEVBUF_TYPE_END; i++) {
    if (!strcmp(bare, names[i].name) || !strcmp(bare, names[i].long_name)) {
      *type = (devbuf_type)i;
      return DEVBUF_OK;
    }
    used += snprintf(known + used, sizeof known - (size_t)used, " %s", names[i].name);
  }
  return FAIL(DEVBUF_INVALID, "unknown type \"%.64s\"; the types are%s", name, known);
}

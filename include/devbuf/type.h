/* Element types. A number format is one row of DEVBUF_TYPES. */
#ifndef DEVBUF_TYPE_H
#define DEVBUF_TYPE_H

#include <devbuf/status.h>

DEVBUF_BEGIN

/* Enumerator, name, long name, scalar type, kind, bits a scalar, exponent, mantissa, bias. */
#define DEVBUF_TYPES(X)                                                                            \
  X(F64, "f64", "float64", F64, IEEE, 64, 11, 52, 1023)                                            \
  X(F32, "f32", "float32", F32, IEEE, 32, 8, 23, 127)                                              \
  X(TF32, "tf32", "tfloat32", TF32, IEEE, 32, 8, 10, 127)                                          \
  X(BF16, "bf16", "bfloat16", BF16, IEEE, 16, 8, 7, 127)                                           \
  X(F16, "f16", "float16", F16, IEEE, 16, 5, 10, 15)                                               \
  X(E5M2, "e5m2", "float8_e5m2", E5M2, IEEE, 8, 5, 2, 15)                                          \
  X(E4M3, "e4m3", "float8_e4m3fn", E4M3, FN, 8, 4, 3, 7)                                           \
  X(E5M2FNUZ, "e5m2fnuz", "float8_e5m2fnuz", E5M2FNUZ, FNUZ, 8, 5, 2, 16)                          \
  X(E4M3FNUZ, "e4m3fnuz", "float8_e4m3fnuz", E4M3FNUZ, FNUZ, 8, 4, 3, 8)                           \
  X(UE4M3, "ue4m3", "float8_ue4m3", UE4M3, SCALE, 8, 4, 3, 7)                                      \
  X(UE8M0, "ue8m0", "float8_e8m0fnu", UE8M0, SCALE, 8, 8, 0, 127)                                  \
  X(E3M2, "e3m2", "float6_e3m2fn", E3M2, FINITE, 6, 3, 2, 3)                                       \
  X(E2M3, "e2m3", "float6_e2m3fn", E2M3, FINITE, 6, 2, 3, 1)                                       \
  X(E2M1, "e2m1", "float4_e2m1fn", E2M1, FINITE, 4, 2, 1, 1)                                       \
  X(S2, "s2", "int2", S2, SIGNED, 2, 0, 0, 0)                                                      \
  X(S4, "s4", "int4", S4, SIGNED, 4, 0, 0, 0)                                                      \
  X(S8, "s8", "int8", S8, SIGNED, 8, 0, 0, 0)                                                      \
  X(S16, "s16", "int16", S16, SIGNED, 16, 0, 0, 0)                                                 \
  X(S32, "s32", "int32", S32, SIGNED, 32, 0, 0, 0)                                                 \
  X(S64, "s64", "int64", S64, SIGNED, 64, 0, 0, 0)                                                 \
  X(U2, "u2", "uint2", U2, UNSIGNED, 2, 0, 0, 0)                                                   \
  X(U4, "u4", "uint4", U4, UNSIGNED, 4, 0, 0, 0)                                                   \
  X(U8, "u8", "uint8", U8, UNSIGNED, 8, 0, 0, 0)                                                   \
  X(U16, "u16", "uint16", U16, UNSIGNED, 16, 0, 0, 0)                                              \
  X(U32, "u32", "uint32", U32, UNSIGNED, 32, 0, 0, 0)                                              \
  X(U64, "u64", "uint64", U64, UNSIGNED, 64, 0, 0, 0)                                              \
  X(B1, "b1", "uint1", B1, UNSIGNED, 1, 0, 0, 0)                                                   \
  X(BOOL, "bool", "bool_", BOOL, BOOL, 8, 0, 0, 0)                                                 \
  X(CF16, "cf16", "complex32", F16, IEEE, 16, 5, 10, 15)                                           \
  X(CBF16, "cbf16", "bcomplex32", BF16, IEEE, 16, 8, 7, 127)                                       \
  X(CTF32, "ctf32", "tcomplex64", TF32, IEEE, 32, 8, 10, 127)                                      \
  X(CF32, "cf32", "complex64", F32, IEEE, 32, 8, 23, 127)                                          \
  X(CF64, "cf64", "complex128", F64, IEEE, 64, 11, 52, 1023)

/* Every number from 1 to before DEVBUF_TYPE_END is a type. A new one takes the next. */
typedef enum devbuf_type {
  DEVBUF_NO_TYPE = 0,
  DEVBUF_F64 = 1,
  DEVBUF_F32 = 2,
  DEVBUF_TF32 = 3,
  DEVBUF_BF16 = 4,
  DEVBUF_F16 = 5,
  DEVBUF_E5M2 = 6,
  DEVBUF_E4M3 = 7,
  DEVBUF_E5M2FNUZ = 8,
  DEVBUF_E4M3FNUZ = 9,
  DEVBUF_UE4M3 = 10,
  DEVBUF_UE8M0 = 11,
  DEVBUF_E3M2 = 12,
  DEVBUF_E2M3 = 13,
  DEVBUF_E2M1 = 14,
  DEVBUF_S2 = 15,
  DEVBUF_S4 = 16,
  DEVBUF_S8 = 17,
  DEVBUF_S16 = 18,
  DEVBUF_S32 = 19,
  DEVBUF_S64 = 20,
  DEVBUF_U2 = 21,
  DEVBUF_U4 = 22,
  DEVBUF_U8 = 23,
  DEVBUF_U16 = 24,
  DEVBUF_U32 = 25,
  DEVBUF_U64 = 26,
  DEVBUF_B1 = 27,
  DEVBUF_BOOL = 28,
  DEVBUF_CF16 = 29,
  DEVBUF_CBF16 = 30,
  DEVBUF_CTF32 = 31,
  DEVBUF_CF32 = 32,
  DEVBUF_CF64 = 33,
  DEVBUF_TYPE_END
} devbuf_type;

typedef enum devbuf_kind {
  DEVBUF_KIND_IEEE = 0,   /* infinities, and quiet and signalling NaNs */
  DEVBUF_KIND_FN = 1,     /* the largest magnitude is NaN */
  DEVBUF_KIND_FNUZ = 2,   /* the code of -0 is NaN */
  DEVBUF_KIND_SCALE = 3,  /* as FN, with no sign */
  DEVBUF_KIND_FINITE = 4, /* every code is a number */
  DEVBUF_KIND_SIGNED = 5,
  DEVBUF_KIND_UNSIGNED = 6,
  DEVBUF_KIND_BOOL = 7
} devbuf_kind;

/* How one scalar is coded. A complex element is two scalars, the real part first. */
typedef struct devbuf_format {
  devbuf_type scalar;
  devbuf_kind kind;
  int parts, bits, exponent, mantissa, bias;
  int unused;       /* low bits that carry no value: 13 for tf32 */
  uint64_t sign;    /* the sign bit, or 0 */
  uint64_t largest; /* the code of the largest finite value */
  uint64_t nan;     /* the code that conversions give for NaN, or 0 if there is none */
  uint64_t poison;  /* the code of a scalar that nothing has written */
} devbuf_format;

DEVBUF_INLINE devbuf_format devbuf_derive_format(devbuf_type type, devbuf_type scalar,
                                                 devbuf_kind kind, int bits, int exponent,
                                                 int mantissa, int bias) {
  const uint64_t all = ~UINT64_C(0) >> (64 - bits), top = all - (all >> 1);
  const int unused = kind == DEVBUF_KIND_IEEE ? bits - 1 - exponent - mantissa : 0;
  const uint64_t magnitudes = (UINT64_C(1) << (exponent + mantissa)) - 1;
  devbuf_format f = {scalar,     kind,     type == scalar ? 1 : 2,
                     bits,       exponent, mantissa,
                     bias,       unused,   top,
                     magnitudes, 0,        UINT64_C(0x5A5A5A5A5A5A5A5A) & all};
  if (kind == DEVBUF_KIND_IEEE) {
    const uint64_t infinity = magnitudes >> mantissa << mantissa,
                   quiet = UINT64_C(1) << mantissa >> 1;
    f.largest = (infinity - 1) << unused;
    f.nan = (infinity | quiet) << unused;
    f.poison = top | (infinity | (quiet - 1)) << unused;
  } else if (kind == DEVBUF_KIND_FN || kind == DEVBUF_KIND_SCALE) {
    f.largest = magnitudes - 1;
    f.nan = magnitudes;
    f.poison = all;
  } else if (kind == DEVBUF_KIND_FNUZ) {
    f.nan = f.poison = top;
  } else if (kind != DEVBUF_KIND_FINITE) {
    f.largest = kind == DEVBUF_KIND_SIGNED ? top - 1 : kind == DEVBUF_KIND_BOOL ? 1 : all;
  }
  if (bits == 1) f.poison = 1;
  if (kind == DEVBUF_KIND_SCALE || kind == DEVBUF_KIND_UNSIGNED || kind == DEVBUF_KIND_BOOL)
    f.sign = 0;
  return f;
}

/* Folds to constants when the type is one. An unknown type has scalar DEVBUF_NO_TYPE. */
DEVBUF_INLINE devbuf_format devbuf_format_of(devbuf_type type) {
  switch (type) {
#define DEVBUF_ROW(id, name, long_name, scalar, kind, ...)                                         \
  case DEVBUF_##id:                                                                                \
    return devbuf_derive_format(type, DEVBUF_##scalar, DEVBUF_KIND_##kind, __VA_ARGS__);
    DEVBUF_TYPES(DEVBUF_ROW)
#undef DEVBUF_ROW
  default:
    return devbuf_derive_format(DEVBUF_NO_TYPE, DEVBUF_NO_TYPE, DEVBUF_KIND_UNSIGNED, 8, 0, 0, 0);
  }
}

DEVBUF_INLINE bool devbuf_is_float(devbuf_format f) {
  return f.exponent != 0;
}

/* The width of a whole element. Element i starts at bit i * width, lowest bit first. */
DEVBUF_INLINE int devbuf_type_bits(devbuf_type type) {
  const devbuf_format f = devbuf_format_of(type);
  return f.bits * f.parts;
}

DEVBUF_API const char *devbuf_type_name(devbuf_type type);

/* Takes devbuf's names and those of NumPy, PyTorch and ml_dtypes, in any case, and others such as
 * fp16, i32 and torch.float16. The error for an ambiguous one, such as fp8, lists the choices. */
DEVBUF_API devbuf_status devbuf_type_named(const char *name, devbuf_type *type);

DEVBUF_END
#endif

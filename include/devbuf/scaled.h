/* Scaled tensors: narrow values whose blocks share a scale, as in FP8, MX and NVFP4 GEMMs. An
 * element stands for value * scale * global. docs/scales.md has the rules and examples. */
#ifndef DEVBUF_SCALED_H
#define DEVBUF_SCALED_H

#include <devbuf/case.h>
#include <devbuf/file.h>

DEVBUF_BEGIN

/* As a side of a block: all of that axis. */
#define DEVBUF_WHOLE 0

/* How scales lie in memory. The vendors' orders are what their GEMMs take for the kind of block. */
typedef enum devbuf_scale_order {
  DEVBUF_ROW_MAJOR_SCALES = 0,
  DEVBUF_COLUMN_MAJOR_SCALES = 1,
  DEVBUF_CUBLASLT_SCALES = 2,
  DEVBUF_HIPBLASLT_SCALES = 3
} devbuf_scale_order;

/* How a quantiser finds a block's scale from its largest magnitude, amax. */
typedef enum devbuf_scale_rule {
  DEVBUF_SCALE_DEFAULT = 0, /* OCP's for ue8m0; else amax over the largest value, to nearest */
  DEVBUF_SCALE_OCP = 1,     /* 2^(floor(log2(amax)) - emax), under which values may saturate */
  DEVBUF_SCALE_CEILING = 2, /* the least power of two under which none does */
  DEVBUF_SCALE_ROUNDED = 3  /* OCP's, after amax is rounded to the values' precision */
} devbuf_scale_rule;

/* A further f32 scale for the whole tensor. */
typedef enum devbuf_global {
  DEVBUF_NO_GLOBAL = 0,
  DEVBUF_GLOBAL_FITTED = 1, /* a quantiser writes it, so that the scales just fit their type */
  DEVBUF_GLOBAL_GIVEN = 2   /* a quantiser reads it */
} devbuf_global;

/* Make one with a constructor below, then change any member. */
typedef struct devbuf_scaling {
  int64_t block[2]; /* the rows and the columns that share a scale; the last blocks may be ragged */
  devbuf_type type; /* of the scales that devbuf lays out; f32 if zero */
  devbuf_scale_order order; /* of those scales */
  devbuf_scale_rule rule;
  devbuf_global global;
  uint64_t reserved[4];
} devbuf_scaling;

/* With f32 scales. */
DEVBUF_API devbuf_scaling devbuf_per_tensor(void);
DEVBUF_API devbuf_scaling devbuf_per_row(void);
DEVBUF_API devbuf_scaling devbuf_per_column(void);
DEVBUF_API devbuf_scaling devbuf_per_block(int64_t rows, int64_t columns, devbuf_scale_order order);
/* Blocks of 1 x 32 with ue8m0 scales: MXFP8, MXFP6 or MXFP4, as the values' type has it. */
DEVBUF_API devbuf_scaling devbuf_mx(devbuf_scale_order order);
/* Blocks of 1 x 16 with ue4m3 scales, and a fitted global scale. */
DEVBUF_API devbuf_scaling devbuf_nvfp4(devbuf_scale_order order);

/* The layout of the scales that go with these values. */
DEVBUF_API devbuf_layout devbuf_scale_layout(devbuf_layout values, devbuf_scaling scaling);

/* It owns nothing, and may be put together from any views. */
typedef struct devbuf_scaled {
  devbuf_view values; /* a matrix, a batch of them or one row, of a signed type of 4 to 8 bits */
  devbuf_view scales; /* (..., blocks down, blocks across), give or take axes of extent 1 */
  devbuf_view global; /* one element, or one for each item; zeroed with DEVBUF_NO_GLOBAL */
  devbuf_scaling scaling;
} devbuf_scaled;

/* ---- In cases. Each part is a buffer of the case, and devbuf_data_of gives its address. ---- */

/* Holds the data of devbuf_fill_scaled. Until the first trial you may write to it with any call. */
DEVBUF_API devbuf_scaled devbuf_scaled_input(devbuf_case *c, devbuf_layout values,
                                             devbuf_scaling scaling);
/* A global scale that is given becomes an input, with a random value from 1/64 to 1/32. */
DEVBUF_API devbuf_scaled devbuf_scaled_output(devbuf_case *c, devbuf_layout values,
                                              devbuf_scaling scaling);
/* Wants each part that a quantiser writes to be as devbuf_quantized says. */
DEVBUF_API void devbuf_want_quantized(devbuf_scaled output, devbuf_ref x);

/* ---- References ---- */

/* The numbers that the tensor stands for. */
DEVBUF_API devbuf_ref devbuf_dequantized(devbuf_scaled x);

typedef struct devbuf_quantization {
  devbuf_ref values, scales;
  devbuf_ref global; /* zeroed unless it is fitted */
} devbuf_quantization;

/* What each part of `got` must be if a kernel has quantised x into it. Judge them all: the values
 * are held to the kernel's own scales, and those to its global scale. Ties may go either way. */
DEVBUF_API devbuf_quantization devbuf_quantized(devbuf_ref x, devbuf_scaled got);

/* ---- Data. It has the same bits on every device and in every layout. ---- */

/* Values that span their type, under scales that differ widely and bring them to about 1. */
DEVBUF_API devbuf_status devbuf_fill_scaled(devbuf_scaled x, devbuf_rng *rng);

/* Small integers under powers of two. Sums of up to `terms` products of two such tensors are exact
 * even on FP8 matrix units, so a reference allows them no error. */
DEVBUF_API devbuf_status devbuf_fill_scaled_exact(devbuf_scaled x, int64_t terms, devbuf_rng *rng);

/* The plain view has the values' shape and any real type. Both compute in f32, and are done when
 * they return. A block that holds a NaN or an infinity gets a NaN as its scale. */
DEVBUF_API devbuf_status devbuf_quantize(devbuf_scaled to, devbuf_view from);
DEVBUF_API devbuf_status devbuf_dequantize(devbuf_view to, devbuf_scaled from);

/* ---- Safetensors files, with the parts as NAME, NAME_scale and NAME_scale_2 ---- */

DEVBUF_API devbuf_status devbuf_save_scaled(const char *path, int count, const char *const *names,
                                            const devbuf_scaled *tensors);

/* Into a tensor of the same types, shape and blocks, in any layouts. */
DEVBUF_API devbuf_status devbuf_load_scaled(const char *path, const char *name, devbuf_scaled to);

/* The blocks, the scales' type and any global scale of a tensor that devbuf_save_scaled wrote. */
DEVBUF_API devbuf_status devbuf_file_scaling(const devbuf_file *file, const char *name,
                                             devbuf_scaling *scaling);

DEVBUF_END
#endif

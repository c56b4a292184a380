#include "model.h"

#include "base/status.h"
#include "ops/ops.h"

#include <float.h>

/* Beyond those of the sum: alpha and beta into the accumulator, their products, and the last add.
 */
enum { SCALING_ROUNDINGS = 5 };

/* The relative error of one operation, however it rounds. */
static double epsilon(devbuf_format f) {
  return ldexp(1, -f.mantissa);
}

static double smallest_normal(devbuf_format f) {
  return ldexp(1, 1 - f.bias);
}

double largest_whole(devbuf_format f) {
  return floor(fmin(highest_value(f), devbuf_is_float(f) ? 2 / epsilon(f) : 0x1p53));
}

double scalar_grain(const devbuf_gemm *gemm) {
  const double parts[] = {gemm->alpha, gemm->alpha_imaginary, gemm->beta, gemm->beta_imaginary};
  double grain = INFINITY;
  for (int i = 0; i < 4; i++) {
    if (parts[i] == 0) continue;
    int exponent;
    const uint64_t digits = (uint64_t)ldexp(frexp(fabs(parts[i]), &exponent), DBL_MANT_DIG);
    grain = fmin(grain, ldexp(1, exponent - DBL_MANT_DIG + __builtin_ctzll(digits)));
  }
  return isinf(grain) ? 1 : grain;
}

static devbuf_status find_accumulator(const devbuf_gemm *gemm, devbuf_format a, devbuf_format b,
                                      devbuf_format *accumulator) {
  const bool floats = devbuf_is_float(a) || devbuf_is_float(b);
  const bool doubles = a.scalar == DEVBUF_F64 || b.scalar == DEVBUF_F64;
  const devbuf_type usual = !floats ? DEVBUF_S64 : doubles ? DEVBUF_F64 : DEVBUF_F32;
  *accumulator = devbuf_format_of(gemm->accumulator ? gemm->accumulator : usual);
  REQUIRE(accumulator->scalar, "the accumulator %d is not a type", (int)gemm->accumulator);
  REQUIRE(!floats || devbuf_is_float(*accumulator), "%s cannot accumulate products of %s and %s",
          devbuf_type_name(gemm->accumulator), devbuf_type_name(a.scalar),
          devbuf_type_name(b.scalar));
  return DEVBUF_OK;
}

/* Widens the model for a factor that is rounded before it is multiplied. */
static devbuf_status round_factor(devbuf_type multiplier, devbuf_format factor,
                                  error_model *model) {
  const devbuf_format f = devbuf_format_of(multiplier);
  REQUIRE(devbuf_is_float(f), "the multiplier must be a float type, not %s",
          devbuf_type_name(multiplier));
  REQUIRE(f.exponent >= factor.exponent,
          "the multiplier %s has less range than %s, so its error has no relative bound; copy A "
          "and B into that type and give the copies",
          devbuf_type_name(multiplier), devbuf_type_name(factor.scalar));
  if (largest_whole(f) >= largest_whole(factor)) return DEVBUF_OK;
  model->relative += epsilon(f) * (1 + model->relative);
  model->largest_whole = largest_whole(f);
  return DEVBUF_OK;
}

devbuf_status model_errors(const devbuf_gemm *gemm, devbuf_type output, int64_t terms,
                           error_model *model) {
  const double alpha = alpha_magnitude(gemm), beta = beta_magnitude(gemm);
  REQUIRE(isfinite(alpha) && isfinite(beta), "alpha (%g, %g) and beta (%g, %g) must be finite",
          gemm->alpha, gemm->alpha_imaginary, gemm->beta, gemm->beta_imaginary);
  REQUIRE(gemm->scale >= 0 && isfinite(gemm->scale),
          "the scale of the bound is %g; it must be finite and not negative", gemm->scale);
  const devbuf_format a = devbuf_format_of(gemm->a.layout.type);
  const devbuf_format b = devbuf_format_of(gemm->b.layout.type);
  devbuf_format accumulator;
  TRY(find_accumulator(gemm, a, b, &accumulator));

  /* An integer sum is exact. What scales it is an integer too if it can be, else at least an f32.
   */
  const bool exact_sum = !devbuf_is_float(accumulator);
  const devbuf_format f = exact_sum ? devbuf_format_of(DEVBUF_F32) : accumulator;
  const double grain = scalar_grain(gemm), roundings = (double)terms + SCALING_ROUNDINGS;
  *model = (error_model){
      .integer = exact_sum && !gemm->multiplier && devbuf_format_of(output).parts == 1 &&
                 grain >= 1 && fmax(alpha, beta) < 0x1p63 &&
                 (beta == 0 || !devbuf_is_float(devbuf_format_of(gemm->c.layout.type))),
      .relative = (exact_sum ? SCALING_ROUNDINGS : roundings) * epsilon(f),
      .absolute = 2 * roundings * fmax(alpha, 1) * smallest_normal(f),
      .exact_below =
          grain < smallest_normal(f) ? 0 : fmin(largest_whole(f) * grain, highest_value(f)),
      .largest_whole = INFINITY,
      .truncates = gemm->truncates,
      .output = devbuf_format_of(output),
  };
  if (model->integer && !devbuf_is_float(model->output)) {
    model->exact_below = 0x1p53;
    model->relative = 0;
  }
  /* Libraries make D += product by rounding the product and having the memory system add it. */
  if (gemm->beta == 1 && gemm->beta_imaginary == 0 && devbuf_is_float(model->output) &&
      model->output.mantissa < f.mantissa) {
    model->early_relative = epsilon(model->output) / (gemm->truncates ? 1 : 2);
    model->early_absolute = model->early_relative * smallest_normal(model->output);
  }
  if (gemm->multiplier) {
    TRY(round_factor(gemm->multiplier, a, model));
    TRY(round_factor(gemm->multiplier, b, model));
  }
  const double scale = gemm->scale == 0 ? 1 : gemm->scale;
  model->relative = model->relative * scale + roundings * DBL_EPSILON; /* the reference's own */
  model->absolute *= scale;
  return DEVBUF_OK;
}

/* The names of GPU architectures, and which code runs on which GPU. Plain C, with no runtime. */
#ifndef DEVICE_RUNTIME_ARCHITECTURE_H
#define DEVICE_RUNTIME_ARCHITECTURE_H

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct architecture {
  char name[64];
} architecture;

/* The part of `text` before any of the characters in `ends`. */
static inline architecture name_before(const char *text, const char *ends) {
  architecture a;
  snprintf(a.name, sizeof a.name, "%.*s", (int)strcspn(text, ends), text);
  return a;
}

/* A generic target serves a family of chips. */
static inline bool amd_chip_serves(const char *built, const char *chip) {
  static const char *const families[][2] = {
      {"gfx9-generic", "gfx90[02469c]"}, {"gfx9-4-generic", "gfx9[45]?"},
      {"gfx10-1-generic", "gfx101?"},    {"gfx10-3-generic", "gfx103?"},
      {"gfx11-generic", "gfx11[05]?"},   {"gfx11-7-generic", "gfx117?"},
      {"gfx12-generic", "gfx120?"},      {"gfx12-5-generic", "gfx125?"}};
  for (size_t i = 0; i < sizeof families / sizeof *families; i++)
    if (!strcmp(built, families[i][0])) return !fnmatch(families[i][1], chip, 0);
  return !strcmp(built, chip);
}

/* A name is a chip and its features, as in gfx90a:sramecc+:xnack-. A feature that either name
 * leaves out may be on or off. */
static inline bool amd_code_runs_on(const char *built, const char *gpu) {
  for (const char *at = strchr(built, ':'); at; at = strchr(at + 1, ':')) {
    architecture opposite = name_before(at + 1, ":");
    char *sign = strpbrk(opposite.name, "+-");
    if (!sign) return false;
    *sign = *sign == '+' ? '-' : '+';
    if (strstr(gpu, opposite.name)) return false;
  }
  const architecture target = name_before(built, ":"), chip = name_before(gpu, ":");
  return amd_chip_serves(target.name, chip.name);
}

/* The chip that ROCm's runtime takes a node of the kernel's driver for. */
static inline architecture amd_chip_of_node(const char *node, long gfx_target_version) {
  long part[] = {gfx_target_version / 10000, gfx_target_version / 100 % 100,
                 gfx_target_version % 100};
  char variable[64];
  snprintf(variable, sizeof variable, "HSA_OVERRIDE_GFX_VERSION_%.16s", node);
  char *text = getenv(variable) ? getenv(variable) : getenv("HSA_OVERRIDE_GFX_VERSION");
  for (int i = 0; text && *text && i < 3; i++) part[i] = strtol(text + (i > 0), &text, 10);
  architecture chip;
  snprintf(chip.name, sizeof chip.name, "gfx%ld%lx%lx", part[0], part[1], part[2]);
  return chip;
}

/* The driver compiles the embedded PTX for later chips, except that sm_90a is for its one chip and
 * sm_100f for its family. */
static inline bool nvidia_code_runs_on(const char *built, const char *gpu) {
  char *suffix;
  const long code = strtol(built + 3, &suffix, 10), chip = strtol(gpu + 3, NULL, 10);
  if (*suffix == 'a') return code == chip;
  return code <= chip && (*suffix != 'f' || code / 10 == chip / 10);
}

#endif

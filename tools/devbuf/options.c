/* From the command line to `options`. */
#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* Each of these reads one number, which must be followed by a comma or the end. */
static const char *after(const char *start, const char *end) {
  if (end == start) return NULL;
  end += strspn(end, " ");
  const bool ended = *end == '\0' || (*end == ',' && end[1] != '\0');
  return errno || !ended ? NULL : end + (*end == ',');
}

static const char *read_real(const char *text, double *value) {
  char *end;
  errno = 0;
  *value = strtod(text, &end);
  if (*value != 0 && isfinite(*value)) errno = 0; /* a subnormal is in range */
  return after(text, end);
}

static const char *read_integer(const char *text, int64_t *value) {
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return after(text, end);
}

static uint64_t parse_natural(const char *what, const char *text) {
  char *end;
  errno = 0;
  const uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
  if (!isdigit((unsigned char)*text) || *end || errno)
    DIE("%s takes a whole number from 0 to 2^64 - 1, not \"%s\"", what, text);
  return value;
}

static double parse_tolerance(const char *what, const char *text) {
  double value;
  const char *rest = read_real(text, &value);
  if (!rest || *rest || !(value >= 0))
    DIE("%s takes a number of 0 or more, such as 0.001 or 1e-3, not \"%s\"", what, text);
  return value;
}

/* 1,024 is hardly meant as 1 and 24. */
static void refuse_grouped_digits(const char *option, const char *text) {
  for (const char *comma = text; (comma = strchr(comma, ',')); comma++) {
    const char *number = comma + 1 + strspn(comma + 1, " ");
    if (number[0] == '0' && isdigit((unsigned char)number[1]))
      DIE("%s %s: commas separate numbers here, so write each with no thousands separator, "
          "decimal comma or leading zero",
          option, text);
  }
}

/* 3,4 or 3x4, or in brackets as Python prints it. */
static void parse_shape(const char *text, options *parsed) {
  refuse_grouped_digits("--shape", text);
  size_t length = strlen(text);
  const bool bracketed =
      (*text == '(' && text[length - 1] == ')') || (*text == '[' && text[length - 1] == ']');
  char *list = allocate(length + 1, 1);
  length = 0;
  for (const char *c = text + bracketed; c[bracketed]; c++)
    list[length++] = (char)(*c == 'x' || *c == 'X' ? ',' : *c);
  if (bracketed && length > 1 && list[length - 1] == ',') list[length - 1] = '\0';
  parsed->rank = 0;
  for (const char *rest = list; *rest; parsed->rank++) {
    if (parsed->rank == DEVBUF_MAX_RANK) DIE("--shape takes %d extents at most", DEVBUF_MAX_RANK);
    rest = read_integer(rest, &parsed->extent[parsed->rank]);
    if (!rest || parsed->extent[parsed->rank] < 0)
      DIE("--shape takes extents of 0 or more, such as 3,257,129 or 3x4, not \"%s\"", text);
  }
  free(list);
}

static bool is_called(const char *text, const char *name) {
  for (; *name; text++, name++)
    if ((*text == '_' ? '-' : tolower((unsigned char)*text)) != *name) return false;
  return *text == '\0' || *text == ':';
}

/* The library takes these patterns' values as doubles, which have gaps beyond 2^53. */
static void refuse_rounded_integers(const char *text, devbuf_format format) {
  if (!is_called(text, "constant") && !is_called(text, "sequence") && !is_called(text, "diagonal"))
    return;
  for (const char *mark = strchr(text, ':'); mark; mark = strchr(mark + 1, ',')) {
    const long double value = strtold(mark + 1, NULL);
    const bool rounds_back = value == (long double)format.largest && !is_called(text, "sequence");
    if (!rounds_back && fabsl(value) > 0x1p53L && value != (long double)(double)value)
      DIE("--fill %s would be rounded to 53 bits; integer:N,N and bits:CODE are exact", text);
  }
}

static devbuf_pattern parse_fill(const char *text, devbuf_format format) {
  if (!text) return devbuf_uniform(format.sign ? -1 : 0, 1);
  refuse_grouped_digits("--fill", text);
  if (format.bits == 64 && !devbuf_is_float(format)) refuse_rounded_integers(text, format);
  const char *colon = strchr(text, ':'), *arguments = colon ? colon + 1 : "";
  double x[2] = {0};
  int64_t n[2] = {0};
  int reals = 0, integers = 0;
  const char *rest = arguments;
  while (rest && *rest && reals < 2) rest = read_real(rest, &x[reals++]);
  if (!rest || *rest) reals = -1;
  for (rest = arguments; rest && *rest && integers < 2;) rest = read_integer(rest, &n[integers++]);
  if (!rest || *rest) integers = -1;

  if (is_called(text, "bits")) return devbuf_constant_bits(parse_natural("bits:", arguments));
  /* As a double, the largest 64-bit integer would be one too many. */
  if (is_called(text, "constant") && reals == 1 && format.bits == 64 && !devbuf_is_float(format) &&
      strtold(arguments, NULL) == (long double)format.largest)
    return devbuf_constant_bits(format.largest);
  const struct {
    const char *name, *arguments;
    bool given;
    devbuf_pattern pattern;
  } patterns[] = {
      {"uniform", ":LOW,HIGH", reals == 2, devbuf_uniform(x[0], x[1])},
      {"normal", ":MEAN,SIGMA", reals == 2, devbuf_normal(x[0], x[1])},
      {"integer", ":LOW,HIGH with 64-bit integers", integers == 2, devbuf_integer(n[0], n[1])},
      {"constant", ":VALUE[,IMAGINARY]", reals >= 1, devbuf_complex_constant(x[0], x[1])},
      {"sequence", ":START,STEP", reals == 2, devbuf_sequence(x[0], x[1])},
      {"diagonal", ":ON,OFF", reals == 2, devbuf_diagonal(x[0], x[1])},
      {"sparse-metadata", ":1 or :2", integers == 1 && (n[0] == 1 || n[0] == 2),
       devbuf_sparse_metadata(n[0] == 1 ? 1 : 2)},
      {"sine", "", !colon, devbuf_sine()},
      {"cosine", "", !colon, devbuf_cosine()},
      {"random-bits", "", !colon, devbuf_random_bits()},
      {"poison", "", !colon, devbuf_poison()},
  };
  for (int i = 0; i < COUNT(patterns); i++) {
    if (!is_called(text, patterns[i].name)) continue;
    if (patterns[i].given) return patterns[i].pattern;
    DIE("--fill takes %s%s, not \"%s\"", patterns[i].name, patterns[i].arguments, text);
  }
  DIE("there is no pattern \"%s\"; see devbuf gen --help", text);
}

static devbuf_tolerance *with_rule(options *parsed, devbuf_rule rule) {
  if (parsed->has_rule && parsed->tolerance.rule != rule)
    DIE("choose one rule: --rtol and --atol, or --ulp, or --bits");
  parsed->has_rule = true;
  parsed->tolerance.rule = rule;
  return &parsed->tolerance;
}

static const struct option known[] = {{"help", no_argument, NULL, 'h'},
                                      {"device", required_argument, NULL, 'D'},
                                      {"output", required_argument, NULL, 'o'},
                                      {"tensor", required_argument, NULL, 'T'},
                                      {"dtype", required_argument, NULL, 't'},
                                      {"shape", required_argument, NULL, 's'},
                                      {"fill", required_argument, NULL, 'f'},
                                      {"seed", required_argument, NULL, 'S'},
                                      {"saturate", no_argument, NULL, 'm'},
                                      {"nan-to-zero", no_argument, NULL, 'z'},
                                      {"rtol", required_argument, NULL, 'r'},
                                      {"atol", required_argument, NULL, 'a'},
                                      {"ulp", required_argument, NULL, 'u'},
                                      {"bits", no_argument, NULL, 'b'},
                                      {"equal-nan", no_argument, NULL, 'n'},
                                      {"json", no_argument, NULL, 'j'},
                                      {"png", required_argument, NULL, 'p'},
                                      {"exhaustive", no_argument, NULL, 'e'},
                                      {"pins", no_argument, NULL, 'P'},
                                      {"quick", no_argument, NULL, 'q'},
                                      {"meant", no_argument, NULL, 'M'},
                                      {"may-overflow", no_argument, NULL, 'O'},
                                      {"exclude", required_argument, NULL, 'x'},
                                      {"from", required_argument, NULL, 'F'},
                                      {NULL}};

static void take(options *o, int letter, const char *value) {
  switch (letter) {
  case 'D': o->device = value; break;
  case 'o': o->output = value; break;
  case 'T':
    if (o->tensor) DIE("--tensor picks one tensor, and was given twice");
    o->tensor = value;
    break;
  case 'x':
    if (o->exclusion_count == MAX_EXCLUSIONS)
      DIE("--exclude takes %d patterns at most", MAX_EXCLUSIONS);
    o->exclusions[o->exclusion_count++] = value;
    break;
  case 't': must(devbuf_type_named(value, &o->type)); break;
  case 'F': must(devbuf_type_named(value, &o->input_type)); break;
  case 's': parse_shape(value, o); break;
  case 'f': o->fill_text = value; break;
  case 'S': o->seed = parse_natural("--seed", value); break;
  case 'm': o->copy_flags |= DEVBUF_SATURATE; break;
  case 'z': o->copy_flags |= DEVBUF_NAN_TO_ZERO; break;
  case 'r': with_rule(o, DEVBUF_RULE_CLOSE)->rtol = parse_tolerance("--rtol", value); break;
  case 'a': with_rule(o, DEVBUF_RULE_CLOSE)->atol = parse_tolerance("--atol", value); break;
  case 'u': with_rule(o, DEVBUF_RULE_ULP)->ulps = parse_natural("--ulp", value); break;
  case 'b': with_rule(o, DEVBUF_RULE_BITS); break;
  case 'n': o->tolerance.equal_nan = true; break;
  case 'M': o->meant = true; break;
  case 'O': o->may_overflow = true; break;
  case 'j': o->json = true; break;
  case 'p': o->png = value; break;
  case 'e': o->exhaustive = true; break;
  case 'q': o->quick = true; break;
  case 'P': o->pins = true; break;
  default: o->help = true;
  }
}

options parse_options(int argc, char **argv, const char *allowed) {
  options parsed = {.rank = -1};
  for (int letter; (letter = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
    if (letter == ':') DIE("%s needs a value", argv[optind - 1]);
    const struct option *option = known;
    while (option->name && option->val != letter) option++;
    if (!option->name) {
      const bool is_long = !optopt || strncmp(argv[optind - 1], "--", 2) == 0;
      DIE("there is no option %s; see devbuf %s --help",
          is_long ? argv[optind - 1] : (char[]){'-', (char)optopt, '\0'}, argv[0]);
    }
    char word[32];
    snprintf(word, sizeof word, " %s ", option->name);
    if (!strstr(allowed, word) && !strstr(" help device ", word))
      DIE("%s does not take --%s; see devbuf %s --help", argv[0], option->name, argv[0]);
    take(&parsed, letter, optarg);
  }
  /* In convert, --dtype is the output's: taking it for the input's too would relabel the bits. */
  const bool converts = strstr(allowed, " from ");
  parsed.input_type_option = converts ? "--from" : "--dtype";
  if (!converts) parsed.input_type = parsed.type;
  parsed.fill =
      parse_fill(parsed.fill_text, devbuf_format_of(parsed.type ? parsed.type : DEVBUF_F32));
  parsed.fill.may_overflow = parsed.may_overflow;
  parsed.operands = argv + optind;
  parsed.operand_count = argc - optind;
  return parsed;
}

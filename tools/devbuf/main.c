/* The devbuf command: its subcommands and its help. */
#include "command.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Data that starts in a file is on the host already, and a GPU takes longer to start than the CPU
 * takes to finish. Such work goes to a GPU only when one is named. */
typedef enum default_device { NO_DEVICE, THE_CPU, THE_FIRST_GPU } default_device;

typedef struct subcommand {
  const char *name, *summary;
  result (*run)(const options *, devbuf_device *);
  default_device device;
  int fewest, most; /* operands */
  const char *allowed, *usage, *details, *examples;
} subcommand;

#define RAW_SHAPE "  --shape N,N,...    of a raw dump, which has any other extension\n"
#define INPUT_OPTIONS                                                                              \
  "  --tensor NAME      only this tensor\n"                                                        \
  "  --dtype TYPE       of a raw dump, or of bf16 or FP8 from numpy.save\n" RAW_SHAPE

static const subcommand subcommands[] = {
    {"devices", "List the devices, and why any cannot be used", run_devices, NO_DEVICE, 0, 0, "",
     "", "", "  devbuf devices\n"},
    {"selftest", "Hold a device against the CPU and against pinned digests", run_selftest,
     THE_FIRST_GPU, 0, 0, " exhaustive quick pins ", "",
     "  --exhaustive       convert all 2^32 floats on the CPU too, as on a GPU\n"
     "  --quick            leave that out, on a GPU too\n"
     "  --pins             print this build's digests as C source, and test nothing\n",
     "  devbuf selftest --device gpu\n"},
    {"gen", "Write a tensor that is the same on every machine", run_gen, THE_CPU, 0, 0,
     " dtype shape fill may-overflow seed tensor output ", " --shape N,N,... -o FILE",
     "  --dtype TYPE       f32 by default\n"
     "  --shape N,N,...    up to 8 extents, also as 3x4; '' for a scalar\n"
     "  --fill PATTERN     uniform:LOW,HIGH  normal:MEAN,SIGMA\n"
     "                     integer:LOW,HIGH  constant:VALUE[,IMAGINARY]  bits:CODE\n"
     "                     sequence:START,STEP  diagonal:ON,OFF  sparse-metadata:KEPT\n"
     "                     sine  cosine  random-bits  poison\n"
     "                     (by default uniform:-1,1, or uniform:0,1 without a sign)\n"
     "  --may-overflow     accept a pattern with values that the type cannot hold\n"
     "  --seed N           0 by default\n"
     "  --tensor NAME      its name in a safetensors file\n"
     "  -o, --output FILE  .npy, .safetensors or .csv\n",
     "  devbuf gen --dtype f16 --shape 3,257,129 --fill uniform:-1,1 --seed 7 -o a.npy\n"},
    {"convert", "Change the type or the file format", run_convert, THE_CPU, 1, 1,
     " dtype from shape saturate nan-to-zero tensor output ", " FILE -o FILE",
     "  --dtype TYPE       by default each tensor keeps its type\n"
     "  --from TYPE        of a raw dump, or of bf16 or FP8 from numpy.save\n" RAW_SHAPE
     "  --saturate         overflow gives the largest finite value\n"
     "  --nan-to-zero      a NaN gives zero in a type that has none\n"
     "  --tensor NAME      only this tensor\n"
     "  -o, --output FILE  .npy, .safetensors or .csv\n",
     "  devbuf convert a.npy --dtype e4m3 -o b.safetensors\n"},
    {"show", "Print types, shapes, statistics and the first elements", run_show, THE_CPU, 1,
     INT_MAX, " tensor dtype shape ", " FILE...", INPUT_OPTIONS, "  devbuf show b.safetensors\n"},
    {"digest", "Print a hash of each tensor's type, shape and bits", run_digest, THE_CPU, 1,
     INT_MAX, " tensor dtype shape ", " FILE...", INPUT_OPTIONS, "  devbuf digest a.npy\n"},
    {"diff", "Compare two files or directories, or repeat a dumped comparison", run_diff, THE_CPU,
     1, 2, " rtol atol ulp bits equal-nan meant tensor dtype shape exclude json png ",
     " GOT [WANT]",
     "  --rtol R, --atol A pass where |got - want| <= A + R * |want|\n"
     "  --ulp N            pass within N steps of the coarser type\n"
     "  --bits             pass only equal bits\n"
     "                     (by default: equal values, or a dump's own tolerance)\n"
     "  --equal-nan        let a NaN match a NaN\n"
     "  --meant            WANT is saturated, nearly constant or like poison on "
     "purpose\n" INPUT_OPTIONS
     "                     (by default each is taken from the other file)\n"
     "  --exclude PATTERN  in directories, skip the names that match; may be repeated\n"
     "  --json             print an object for each tensor, on a line of its own\n"
     "  --png FILE         draw where the first tensor with mismatches has them\n",
     "  devbuf diff a.npy b.safetensors --rtol 0.07 --atol 0.001 --png map.png\n"
     "  devbuf diff amd-dumps nvidia-dumps\n"},
};

static void print_help(FILE *stream) {
  fputs("Usage: devbuf COMMAND [OPTION...] [FILE...]\n\nCommands:\n", stream);
  for (int i = 0; i < COUNT(subcommands); i++)
    fprintf(stream, "  %-10s%s\n", subcommands[i].name, subcommands[i].summary);
  fputs("\nFiles: .npy, .npz, .safetensors, a checkpoint's .index.json, or a raw dump.\n", stream);
  fputs("\nExamples:\n", stream);
  for (int i = 0; i < COUNT(subcommands); i++) fputs(subcommands[i].examples, stream);
  fputs(
      "\nThe exit status is 0 for success, 1 for a failed or inconclusive comparison, and 2 for\n"
      "trouble. `devbuf COMMAND --help` lists the options; `devbuf --version` gives the version.\n",
      stream);
}

static void print_subcommand_help(const subcommand *command) {
  static const char *const defaults[] = {"all", "DEVBUF_DEVICE, else cpu",
                                         "DEVBUF_DEVICE, else a GPU if there is one"};
  printf("Usage: devbuf %s%s [OPTION...]\n%s.\n\nOptions:\n%s"
         "  --device NAME      cpu, gpu, amd:N or nvidia:N\n"
         "                     (by default %s)\n",
         command->name, command->usage, command->summary, command->details,
         defaults[command->device]);
  if (strstr(command->allowed, " dtype ")) {
    fputs("\nTypes:", stdout);
    for (devbuf_type type = 1; type < DEVBUF_TYPE_END; type++)
      printf("%s %s", (type - 1) % 14 ? "" : "\n ", devbuf_type_name(type));
    putchar('\n');
  }
  printf("\nExamples:\n%s", command->examples);
}

static result run(const subcommand *command, int argc, char **argv) {
  const options given = parse_options(argc, argv, command->allowed);
  if (given.help) {
    print_subcommand_help(command);
    return SUCCESS;
  }
  if (given.operand_count < command->fewest || given.operand_count > command->most)
    DIE("too %s files; usage: devbuf %s%s", given.operand_count < command->fewest ? "few" : "many",
        command->name, command->usage);
  const char *name = given.device, *preferred = getenv("DEVBUF_DEVICE");
  if (!name && !(preferred && *preferred) && command->device == THE_CPU) name = "cpu";
  devbuf_device *device = NULL;
  if (name || command->device != NO_DEVICE) must(devbuf_open(name, &device));
  const result status = command->run(&given, device);
  must(devbuf_close(device));
  return status;
}

static result dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_help(stderr);
    return TROUBLE;
  }
  for (int i = 0; i < COUNT(subcommands); i++)
    if (strcmp(argv[1], subcommands[i].name) == 0) return run(&subcommands[i], argc - 1, argv + 1);
  if (strcmp(argv[1], "--version") == 0)
    printf("devbuf %s\n", devbuf_version());
  else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
    print_help(stdout);
  else
    DIE("there is no command \"%s\"; see devbuf --help", argv[1]);
  return SUCCESS;
}

int main(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8"); /* what names in files are written in */
  leave(dispatch(argc, argv));
}

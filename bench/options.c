// Reads the command line. Every number that it returns is within its flag's range.
#include "options.h"

#include "mnist.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, DEFAULT_RUNS = 5, MAX_THREADS = 1024, MAX_DEVICE = 1023, MAX_COUNT = 1000000000 };
enum { MAX_INSTANCES = 1000000 };

static const char help[] =
    "usage: nncc-bench [OPTION]... ARTIFACT...\n"
    "\n"
    "Times shared artifacts from nncc. A standard workload, known by its program's name, is trained in full:\n"
    "mlp_small, mlp_big, vae, gan, dqn, ppo, lora, conv_ae, linreg, mnist, tanh_mlp, cnn, resnet or gpt. Any other\n"
    "artifact has each of its functions timed on random valid input.\n"
    "\n"
    "  --threads N        threads to use (default: NNCC_THREADS, or else the usable cores)\n"
    "  --device N|all     the GPU for nvptx artifacts, or each in turn (default: 0)\n"
    "  --runs N           timed runs, of which the fastest is reported (default: 5)\n"
    "  --seed N           decides the data, the initial parameters and the shuffling (default: 0)\n"
    "  --batch-size N     rows in a call (default: the most that the function takes)\n"
    "  --size NAME=N      the value of an nn_dynamic, in the functions that have it (default: its maximum)\n"
    "  --functions        time each function alone, even in a workload\n"
    "  --profile          time each function and each of its kernels, or on a GPU each launch\n"
    "  --only FUNCTION    with either of those, time no other function\n"
    "  --json             print a JSON array\n"
    "  --list-devices     print each GPU's number and name, and time nothing\n"
    "  --help, --version\n"
    "\n"
    "For workloads:\n"
    "  --epochs N         epochs in a run\n"
    "  --warmup-epochs N  untimed epochs before the first run; 0 for none (default: a whole run)\n"
    "  --samples N        size of the data set\n"
    "  --instances N      train N instances at once on the same data, with seeds from --seed on\n"
    "  --data DIR         mnist's IDX files (default: " DEFAULT_MNIST_FOLDER ")\n"
    "  --verbose          print each epoch's mean loss\n";

enum { THREADS = 256, DEVICE, RUNS, SEED, BATCH_SIZE, FUNCTIONS, PROFILE, ONLY, JSON, LIST_DEVICES, HELP, VERSION };
enum { EPOCHS = VERSION + 1, WARMUP_EPOCHS, SAMPLES, INSTANCES, DATA, VERBOSE, SIZE };

static const struct option flags[] = {
    {"threads", required_argument, NULL, THREADS},
    {"device", required_argument, NULL, DEVICE},
    {"runs", required_argument, NULL, RUNS},
    {"seed", required_argument, NULL, SEED},
    {"batch-size", required_argument, NULL, BATCH_SIZE},
    {"size", required_argument, NULL, SIZE},
    {"functions", no_argument, NULL, FUNCTIONS},
    {"profile", no_argument, NULL, PROFILE},
    {"only", required_argument, NULL, ONLY},
    {"json", no_argument, NULL, JSON},
    {"list-devices", no_argument, NULL, LIST_DEVICES},
    {"help", no_argument, NULL, HELP},
    {"version", no_argument, NULL, VERSION},
    {"epochs", required_argument, NULL, EPOCHS},
    {"warmup-epochs", required_argument, NULL, WARMUP_EPOCHS},
    {"samples", required_argument, NULL, SAMPLES},
    {"instances", required_argument, NULL, INSTANCES},
    {"data", required_argument, NULL, DATA},
    {"verbose", no_argument, NULL, VERBOSE},
    {0},
};

__attribute__((format(printf, 1, 2))) _Noreturn static void refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("nncc-bench: error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("; see nncc-bench --help\n", stderr);
  va_end(arguments);
  exit(EXIT_USAGE);
}

static bool is_number(const char *text, int64_t low, int64_t high, int64_t *value) {
  char *end = NULL;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return isdigit((unsigned char)*text) && !*end && !errno && *value >= low && *value <= high;
}

static int64_t read_number(const char *flag, int64_t low, int64_t high) {
  int64_t value = 0;
  if (!is_number(optarg, low, high, &value))
    refuse("--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", flag, low, high, optarg);
  return value;
}

static int64_t read_device(void) {
  int64_t device = ALL_DEVICES;
  if (strcmp(optarg, "all") != 0 && !is_number(optarg, 0, MAX_DEVICE, &device))
    refuse("--device takes 'all' or a GPU's number, from 0 to %d, not '%s'", MAX_DEVICE, optarg);
  return device;
}

static void read_size(Options *options) {
  char *equals = strchr(optarg, '=');
  int64_t value = 0;
  if (!equals || equals == optarg || !is_number(equals + 1, 1, MAX_COUNT, &value))
    refuse("--size takes a name and a whole number, as in length=16, not '%s'", optarg);
  if (options->size_count == MOST_GIVEN_SIZES)
    refuse("--size may be given %d times", MOST_GIVEN_SIZES);
  *equals = '\0';
  options->sizes[options->size_count++] = (GivenSize){optarg, value};
}

static void apply(Options *options, const struct option *flag) {
  switch (flag->val) {
  case THREADS: options->threads = read_number(flag->name, 1, MAX_THREADS); break;
  case DEVICE: options->device = read_device(); break;
  case RUNS: options->runs = read_number(flag->name, 1, MAX_COUNT); break;
  case SEED: options->seed = read_number(flag->name, 0, INT64_MAX); break;
  case BATCH_SIZE: options->batch_size = read_number(flag->name, 1, MAX_COUNT); break;
  case SIZE: read_size(options); break;
  case EPOCHS: options->epochs = read_number(flag->name, 1, MAX_COUNT); break;
  case WARMUP_EPOCHS: options->warmup_epochs = read_number(flag->name, 0, MAX_COUNT); break;
  case SAMPLES: options->samples = read_number(flag->name, 1, MAX_COUNT); break;
  case INSTANCES: options->instances = read_number(flag->name, 1, MAX_INSTANCES); break;
  case DATA: options->data = optarg; break;
  case FUNCTIONS: options->functions = true; break;
  case PROFILE: options->profile = true; break;
  case ONLY: options->only = optarg; break;
  case JSON: options->json = true; break;
  case LIST_DEVICES: options->list_devices = true; break;
  case VERBOSE: options->verbose = true; break;
  case HELP: fputs(help, stdout); exit(EXIT_SUCCESS);
  case VERSION: puts("nncc-bench " NNCC_VERSION); exit(EXIT_SUCCESS);
  default: abort();
  }
}

Options parse_options(int argc, char **argv) {
  Options options = {.device = NOT_GIVEN,
                     .runs = DEFAULT_RUNS,
                     .epochs = NOT_GIVEN,
                     .warmup_epochs = NOT_GIVEN,
                     .samples = NOT_GIVEN,
                     .batch_size = NOT_GIVEN};
  for (int found = 0, index = 0; (found = getopt_long_only(argc, argv, ":", flags, &index)) != -1;) {
    if (found == ':')
      refuse("%s needs a value", argv[optind - 1]);
    if (found == '?')
      refuse(optopt >= THREADS ? "'%s' takes no value" : "unknown option '%s'", argv[optind - 1]);
    apply(&options, &flags[index]);
  }
  if (options.data && !*options.data)
    refuse("--data needs a folder");
  if (options.instances && (options.functions || options.profile || options.verbose))
    refuse("--instances cannot be combined with --functions, --profile or --verbose");
  if (options.only && !options.functions && !options.profile)
    refuse("--only needs --functions or --profile");
  options.artifacts = argv + optind;
  options.artifact_count = argc - optind;
  if (options.list_devices && argc > 2)
    refuse("--list-devices takes no other argument");
  if (!options.list_devices && options.artifact_count == 0)
    refuse("no artifact given");
  return options;
}

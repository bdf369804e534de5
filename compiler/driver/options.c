// Reads the flags, in any of their spellings, and fills in the defaults.
#include "driver/options.h"

#include "driver/files.h"
#include "driver/tuning_cache.h"
#include "dsl/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_VERIFY_STEPS "10"
#define DEFAULT_TIMEOUT 20

typedef enum {
  ARGUMENT_NONE,
  ARGUMENT_REQUIRED,
  ARGUMENT_ATTACHABLE, // required, and may follow the name directly, as in -DX
  ARGUMENT_OPTIONAL,   // only after '='
} ArgumentKind;

// clang-format off
#define FLAGS(FLAG) \
  FLAG(OUTPUT,    "o",              REQUIRED,   " FILE",      "write FILE (.so, .dll, .a or .o), and its header beside it; default MODEL.so") \
  FLAG(NAME,      "name",           REQUIRED,   " PREFIX",    "prefix of the exported symbols; default MODEL") \
  FLAG(DEFINE,    "D",              ATTACHABLE, " NAME[=X]",  "define a macro for the model") \
  FLAG(INCLUDE,   "I",              ATTACHABLE, " FOLDER",    "look for the model's headers in FOLDER") \
  FLAG(DEPFILE,   "depfile",        REQUIRED,   " FILE",      "list what the output depends on in FILE (.d), for Make or Ninja") \
  FLAG(TARGET,    "target",         REQUIRED,   " KIND",      "what the code is for, from the list below; default this machine") \
  FLAG(HOST,      "host",           REQUIRED,   " TRIPLE",    "for nvptx: the machine beside the GPU, x86_64-linux-gnu or aarch64-linux-gnu") \
  FLAG(MCPU,      "mcpu",           REQUIRED,   " LIST",      "the processor, such as native, x86-64-v3,x86-64-v4, neoverse-v2, cortex-m7 or sm_86") \
  FLAG(PRECISION, "precision",      REQUIRED,   " TYPE",      "of products and activations, where a function sets none: f32, tf32, f16 or bf16") \
  FLAG(FROZEN,    "frozen",         REQUIRED,   " TYPE",      "store the frozen weights of products and embeddings as f32 (default), bf16, f16 or i8") \
  FLAG(WEIGHTS,   "weights",        REQUIRED,   " FILE",      "take the initial parameters and state from that checkpoint, as for a board without files") \
  FLAG(SCRATCH,   "scratch",        REQUIRED,   " BYTES",     "recompute activations so that no function takes more scratch; K, M or G may follow") \
  FLAG(PARALLEL,  "data-parallel",  NONE,       "",           "let the artifact train as one of several ranks, through MPI and NCCL") \
  FLAG(GEMM,      "gemm",           REQUIRED,   " WHO",       "who computes large products: auto (default), native, openblas (Linux) or cublas (nvptx)") \
  FLAG(TUNE,      "tune",           OPTIONAL,   "[=FOLDER]",  "time tiles and layouts on this machine, keep the best, and cache that in FOLDER") \
  FLAG(KNOB,      "knob",           REQUIRED,   " NAME=RANK", "for nvptx: take one of -tune's alternatives everywhere, without timing it") \
  FLAG(O0,        "O0",             NONE,       "",           "no fusion and no reuse of buffers") \
  FLAG(O2,        "O2",             NONE,       "",           "optimise (default)") \
  FLAG(EMIT,      "emit",           REQUIRED,   " STAGE",     "print and stop: recorded, graph, fusion, layout, schedule, dot, llvm or asm") \
  FLAG(REPORT,    "report",         NONE,       "",           "print each function's kernels, operations and memory") \
  FLAG(VERIFY,    "verify",         OPTIONAL,   "[=STEPS]",   "compare with the reference interpreter; default " DEFAULT_VERIFY_STEPS " steps") \
  FLAG(EMULATOR,  "emulator",       REQUIRED,   " COMMAND",   "for -verify on another platform: what runs a program for it, such as qemu-aarch64") \
  FLAG(NUMERICS,  "check-numerics", NONE,       "",           "make a call fail at NaN or infinity, and name the line where it arose") \
  FLAG(TIMEOUT,   "timeout",        REQUIRED,   " SECONDS",   "stop a model that runs longer; default " TEXT_OF(DEFAULT_TIMEOUT) ", 0 for no limit") \
  FLAG(HELP,      "help",           NONE,       "",           "print this text") \
  FLAG(VERSION,   "version",        NONE,       "",           "print the version")
// clang-format on

#define AS_ENUM(id, name, kind, value, help) FLAG_##id,
#define AS_ROW(id, name, kind, value, help) {name, ARGUMENT_##kind, "-" name value, help},

typedef enum { FLAGS(AS_ENUM) } Flag;

static const struct {
  const char *name;
  ArgumentKind kind;
  const char *usage, *help;
} flags[] = {FLAGS(AS_ROW)};

static _Noreturn void print_help(void) {
  puts("usage: nncc [FLAGS] MODEL.c [MORE.c ...]\n\n"
       "Compiles a model's functions, with their gradients and optimizers, to a library and a C header.\n");
  for (int i = 0; i < COUNT_OF(flags); i++)
    printf("  %-18s %s\n", flags[i].usage, flags[i].help);
  fputs("\nTargets:", stdout);
  for (int i = 0; targets[i]; i++)
    printf(" %s", targets[i]->name);
  puts("\n\nA flag is written -flag value, -flag=value, or with two dashes. $CC names the C compiler for the model, "
       "and\n"
       "$TARGET_CC the one that links for another platform.");
  exit(0);
}

// The value's place among `choices`, which have ", " between them; or NONE.
static int find_choice(const char *value, const char *choices) {
  for (int index = 0; *choices; index++) {
    size_t length = strcspn(choices, ",");
    if (strlen(value) == length && strncmp(value, choices, length) == 0)
      return index;
    choices += length + strspn(choices + length, ", ");
  }
  return NONE;
}

static int choose(Flag flag, const char *value, const char *choices) {
  int index = find_choice(value, choices);
  if (index == NONE)
    fatal("-%s does not know '%s'; it takes: %s", flags[flag].name, value, choices);
  return index;
}

static void parse_precision(Options *options, const char *text) {
  enum { F32, TF32, F16, BF16 };
  int choice = choose(FLAG_PRECISION, text, "f32, tf32, f16, bf16");
  options->precision = choice == F16 ? TYPE_F16 : choice == BF16 ? TYPE_BF16 : TYPE_F32;
  options->allows_tf32 = choice == TF32;
}

static const Target *parse_target(Arena *arena, Flag flag, const char *text) {
  const char *names = NULL;
  for (int i = 0; targets[i]; i++) {
    const Target *target = targets[i];
    const char *name = flag == FLAG_HOST ? target->triple : target->name;
    if (flag == FLAG_HOST && target->system != &linux_system)
      continue;
    if (strcmp(text, target->name) == 0 || (target->triple && strcmp(text, target->triple) == 0))
      return target;
    names = names ? arena_format(arena, "%s, %s", names, name) : name;
  }
  fatal("-%s does not know '%s'; it takes: %s", flags[flag].name, text, names);
}

static int parse_steps(const char *text) {
  char *end = NULL;
  long steps = strtol(text, &end, 10);
  if (*end || steps < 1 || steps > INT_MAX)
    fatal("-verify takes a number of steps from 1 to %d, not '%s'", INT_MAX, text);
  return (int)steps;
}

static double parse_seconds(const char *text) {
  char *end = NULL;
  double seconds = strtod(text, &end);
  if (*end || !isfinite(seconds) || seconds < 0)
    fatal("-timeout takes a number of seconds, or 0 for no limit, not '%s'", text);
  return seconds;
}

static int64_t parse_bytes(const char *text) {
  static const char units[] = "KMG";
  size_t digits = strspn(text, "0123456789.");
  char *end = NULL;
  double bytes = strtod(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  bytes = unit ? ldexp(bytes, 10 * (int)(unit - units + 1)) : bytes;
  if (!digits || end != text + digits || end[unit != NULL] || bytes >= 0x1p62 || (!unit && bytes != floor(bytes)))
    fatal("-scratch takes a number of bytes, such as 65536, 64K, 700M or 1.5G, not '%s'", text);
  return (int64_t)bytes;
}

// An absent value is empty.
static void apply_flag(Arena *arena, Options *options, Flag flag, const char *value) {
  static const char stages[] = "recorded, graph, fusion, layout, schedule, dot, llvm, asm"; // in the order of Stage
  switch (flag) {
  case FLAG_OUTPUT: options->output = value; break;
  case FLAG_NAME: options->compile.prefix = value; break;
  case FLAG_DEFINE: PUSH(arena, options->defines, value); break;
  case FLAG_INCLUDE: PUSH(arena, options->folders, value); break;
  case FLAG_DEPFILE: options->depfile = value; break;
  case FLAG_TARGET: options->compile.target = parse_target(arena, flag, value); break;
  case FLAG_HOST: options->compile.host = parse_target(arena, flag, value); break;
  case FLAG_EMULATOR: options->emulator = value; break;
  case FLAG_MCPU: options->compile.cpus = value; break;
  case FLAG_PRECISION: parse_precision(options, value); break;
  case FLAG_FROZEN:
    options->frozen = (Type[]){TYPE_F32, TYPE_BF16, TYPE_F16, TYPE_I8}[choose(flag, value, "f32, bf16, f16, i8")];
    break;
  case FLAG_WEIGHTS: options->weights = absolute_path(arena, value); break;
  case FLAG_SCRATCH: options->compile.scratch = (ScratchBudget){.is_set = true, .bytes = parse_bytes(value)}; break;
  case FLAG_PARALLEL: options->compile.is_data_parallel = true; break;
  case FLAG_GEMM:
    options->compile.gemm = (Gemm)min_of(choose(flag, value, "auto, native, openblas, cublas"), GEMM_LIBRARY);
    options->gemm_name = value;
    break;
  case FLAG_TUNE:
    options->tune = true;
    options->tuning_cache = *value ? absolute_path(arena, value) : default_cache_folder(arena);
    break;
  case FLAG_KNOB: options->knob = value; break;
  case FLAG_O0: options->compile.optimize = false; break;
  case FLAG_O2: options->compile.optimize = true; break;
  case FLAG_EMIT: options->compile.stage = (Stage)choose(flag, value, stages); break;
  case FLAG_REPORT: options->report = true; break;
  case FLAG_VERIFY: options->verify_steps = parse_steps(*value ? value : DEFAULT_VERIFY_STEPS); break;
  case FLAG_NUMERICS: options->check_numerics = true; break;
  case FLAG_TIMEOUT: options->timeout = parse_seconds(value); break;
  case FLAG_HELP: print_help();
  case FLAG_VERSION: puts("nncc " NNCC_VERSION); exit(0);
  }
}

// Sets `value` to what the word holds after the flag's name, or to NULL if it ends there.
static Flag find_flag(const char *word, const char **value) {
  const char *name = strcmp(word, "-h") == 0 ? "help" : word + (word[1] == '-' ? 2 : 1);
  for (int i = 0; i < COUNT_OF(flags); i++) {
    size_t length = strlen(flags[i].name);
    if (strncmp(name, flags[i].name, length) != 0)
      continue;
    const char *rest = name + length;
    if (*rest == '\0' || *rest == '=' || flags[i].kind == ARGUMENT_ATTACHABLE) {
      *value = *rest == '\0' ? NULL : rest + (*rest == '=');
      return (Flag)i;
    }
  }
  fatal("unknown flag '%s'; %s", word, name[0] == 'O' ? "the levels are -O0 and -O2" : "nncc --help lists them");
}

// Reads the flag that `words` starts with, and gives the number of words that it took.
static int read_flag(Arena *arena, Options *options, char *const *words) {
  const char *value = NULL;
  Flag flag = find_flag(words[0], &value);
  ArgumentKind kind = flags[flag].kind;
  bool takes_next = !value && (kind == ARGUMENT_REQUIRED || kind == ARGUMENT_ATTACHABLE);
  if (takes_next)
    value = words[1] ? words[1] : "";
  if (value && kind == ARGUMENT_NONE)
    fatal("-%s takes no value", flags[flag].name);
  if (value && !*value)
    fatal("-%s needs a value: %s", flags[flag].name, flags[flag].usage);
  apply_flag(arena, options, flag, value ? value : "");
  return takes_next ? 2 : 1;
}

static void check_sources(const Options *options) {
  FOR_EACH (source, options->sources) {
    if (strcmp(extension_of(source), ".c") != 0)
      fatal("'%s' is not a model file, whose name ends in .c", source);
    if (access(source, R_OK) != 0)
      fatal("cannot read %s: %s", source, strerror(errno));
  }
}

static const char *prefix_from(Arena *arena, const char *stem) {
  char *prefix = arena_format(arena, "%s%s", isalpha((unsigned char)stem[0]) ? "" : "model_", stem);
  for (char *c = prefix; *c; c++)
    if (!isalnum((unsigned char)*c))
      *c = '_';
  return prefix;
}

static void settle_prefix(Arena *arena, CompileOptions *compile, const char *stem) {
  if (!compile->prefix)
    compile->prefix = prefix_from(arena, stem);
  if (!is_identifier(compile->prefix))
    fatal("-name '%s' is not a C identifier", compile->prefix);
  if (is_taken_in_headers(arena_format(arena, "%s_program", compile->prefix)))
    fatal("the prefix %s is reserved; choose another with -name", compile->prefix);
}

static void settle_output(Arena *arena, Options *options, const char *stem) {
  bool emits = options->compile.stage != STAGE_OBJECT;
  if (emits && options->verify_steps)
    fatal("-emit stops before there is code to verify; give -emit or -verify");
  const Target *platform = platform_of(&options->compile);
  const char *shared = platform->system->shared_extension;
  options->output_is_default = !options->output;
  if (options->output_is_default)
    options->output = arena_format(arena, "%s%s", stem, shared ? shared : ".o");
  const char *extension = extension_of(options->output);
  int kind = shared && strcmp(extension, shared) == 0 ? OUTPUT_SHARED : find_choice(extension, ".a, .o");
  if (kind == NONE)
    fatal("-o %s: %sthe name must end in %s%s.a or .o%s", options->output,
          platform == this_machine() ? "" : arena_format(arena, "for %s, ", platform->triple), shared ? shared : "",
          shared ? ", " : "", emits ? ", and -emit prints to standard output" : "");
  options->output_kind = (OutputKind)kind;
  options->header = arena_format(arena, "%s.h", without_extension(arena, options->output));
  if (emits || (options->verify_steps && options->output_is_default))
    options->output = NULL;
}

static void check_depfile(const Options *options) {
  if (options->depfile && strcmp(extension_of(options->depfile), ".d") != 0)
    fatal("-depfile %s: the name must end in .d", options->depfile);
  if (options->depfile && !options->output)
    fatal("-depfile needs an output, and there is none with -emit, or with -verify but no -o");
}

static bool offers_library(const Target *target, const char *name) {
  return target->gemm_library && strcmp(target->gemm_library->flag_value, name) == 0;
}

static void check_platform(const Options *options) {
  const CompileOptions *compile = &options->compile;
  const Target *platform = platform_of(compile);
  if (compile->host && compile->target->system)
    fatal("-host names the machine beside a GPU, and is only for -target nvptx");
  if (options->emulator && !options->verify_steps)
    fatal("-emulator is only for -verify");
  if (options->emulator && platform == this_machine())
    fatal("-emulator is for another platform; -verify runs code for %s by itself", platform->triple);
  if (compile->is_data_parallel && platform->system != &linux_system)
    fatal("-data-parallel needs Linux, and is not for %s", platform->triple);
  if (platform == this_machine())
    return;
  if (options->tune)
    fatal("-tune times the code on this machine, which cannot run code for %s", platform->triple);
  if (options->verify_steps && !options->emulator)
    fatal("-verify cannot run code for %s on this machine; name what can with -emulator COMMAND", platform->triple);
  if (compile->cpus && strstr(compile->cpus, "native") && compile->target->isa != this_machine()->isa)
    fatal("-mcpu native is this machine's processor, which cannot run code for %s", compile->target->name);
}

static void check_target(Arena *arena, const Options *options) {
  const Target *target = options->compile.target;
  if (options->compile.gemm == GEMM_LIBRARY && !offers_library(target, options->gemm_name))
    for (int i = 0; targets[i]; i++)
      if (offers_library(targets[i], options->gemm_name))
        fatal("-gemm %s is for -target %s, not %s", options->gemm_name, targets[i]->name, target->name);
  if (!options->compile.cpus && !options->allows_tf32)
    return;
  const char *cpus = cpus_of(&options->compile);
  ProcessorList processors = target->parse_cpus(target, arena, cpus, false); // fails before the model is compiled
  FOR_EACH (processor, processors)
    if (options->allows_tf32 && !processor.multiplies_tf32)
      fatal("-precision tf32 needs -target nvptx with -mcpu sm_80 or later; %s has no TF32", processor.name);
}

static Setting parse_knob(Arena *arena, const Options *options) {
  const Target *target = options->compile.target;
  const char *rank = strchr(options->knob, '=');
  if (!target->search_space->knob_names)
    fatal("-target %s has no -knob", target->name);
  if (options->tune)
    fatal("-knob sets what -tune would choose; give only one of them");
  if (!rank || strlen(rank) != 2 || rank[1] < '0' || rank[1] > '9')
    fatal("-knob takes NAME=RANK, with a rank from 0 to 9, not '%s'", options->knob);
  const char *name = arena_format(arena, "%.*s", (int)(rank - options->knob), options->knob);
  return (Setting){choose(FLAG_KNOB, name, target->search_space->knob_names), (int8_t)(rank[1] - '0')};
}

Options parse_options(Arena *arena, int argc, char **argv) {
  Options options = {.compile = {.target = this_machine(), .optimize = true, .stage = STAGE_OBJECT},
                     .timeout = DEFAULT_TIMEOUT};
  bool flags_ended = false;
  for (int i = 1; i < argc;) {
    if (flags_ended || argv[i][0] != '-') {
      PUSH(arena, options.sources, argv[i++]);
    } else if (strcmp(argv[i], "--") == 0) {
      flags_ended = true;
      i++;
    } else {
      i += read_flag(arena, &options, argv + i);
    }
  }
  if (!options.sources.items)
    fatal("no model file; usage: nncc [FLAGS] MODEL.c, or nncc --help");
  const char *stem = without_extension(arena, file_name_of(options.sources.items[0]));
  check_sources(&options);
  settle_prefix(arena, &options.compile, stem);
  settle_output(arena, &options, stem);
  check_depfile(&options);
  check_platform(&options);
  check_target(arena, &options);
  if (options.knob)
    options.compile.knob = parse_knob(arena, &options);
  return options;
}

// Reads the command line. Every number that it returns is within its flag's range.
#include "options.h"

#include "help.h"
#include "message.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, MAX_DEVICE = 1023, MAX_COUNT = 1000000000 };
enum { ANY_COMMAND = INFO | FIT | CALL };

#define FLAGS(FLAG)                                                                                                    \
  FLAG(INPUT, "input", required_argument, FIT | CALL)                                                                  \
  FLAG(OUTPUT, "output", required_argument, CALL)                                                                      \
  FLAG(ROWS, "rows", required_argument, FIT | CALL)                                                                    \
  FLAG(SIZE, "size", required_argument, FIT | CALL)                                                                    \
  FLAG(BATCH_SIZE, "batch-size", required_argument, FIT | CALL)                                                        \
  FLAG(EPOCHS, "epochs", required_argument, FIT)                                                                       \
  FLAG(NO_SHUFFLE, "no-shuffle", no_argument, FIT)                                                                     \
  FLAG(VALIDATE, "validate", required_argument, FIT)                                                                   \
  FLAG(VALIDATE_WITH, "validate-with", required_argument, FIT)                                                         \
  FLAG(LOAD, "load", required_argument, ANY_COMMAND)                                                                   \
  FLAG(PARTIAL, "partial", no_argument, ANY_COMMAND)                                                                   \
  FLAG(SKIP, "skip", required_argument, ANY_COMMAND)                                                                   \
  FLAG(RENAME, "rename", required_argument, ANY_COMMAND)                                                               \
  FLAG(NEW_CLASSES, "new-classes", required_argument, FIT | CALL)                                                      \
  FLAG(SET, "set", required_argument, FIT | CALL)                                                                      \
  FLAG(SEED, "seed", required_argument, FIT | CALL)                                                                    \
  FLAG(SAVE, "save", required_argument, FIT | CALL)                                                                    \
  FLAG(SAVE_EVERY, "save-every", required_argument, FIT)                                                               \
  FLAG(RESUME, "resume", optional_argument, FIT)                                                                       \
  FLAG(LOG, "log", required_argument, FIT)                                                                             \
  FLAG(PLOT, "plot", required_argument, FIT)                                                                           \
  FLAG(THREADS, "threads", required_argument, ANY_COMMAND)                                                             \
  FLAG(DEVICE, "device", required_argument, ANY_COMMAND)                                                               \
  FLAG(HELP, "help", no_argument, ANY_COMMAND)                                                                         \
  FLAG(VERSION, "version", no_argument, ANY_COMMAND)

// What getopt_long gives for a word that is no option, and for the first flag.
enum { OPERAND = 1, FIRST_FLAG = 256 };

#define AS_CONSTANT(constant, name, argument, commands) constant,
#define AS_OPTION(constant, name, argument, commands) {name, argument, NULL, FIRST_FLAG + constant},
#define AS_COMMANDS(constant, name, argument, commands) commands,
typedef enum { FLAGS(AS_CONSTANT) } Flag;
static const struct option flags[] = {FLAGS(AS_OPTION){0}};
static const int commands_of_flag[] = {FLAGS(AS_COMMANDS)};

static const char *const command_names[] = {[INFO] = "info", [FIT] = "fit", [CALL] = "call"};

static const char *command_name; // once it is known

__attribute__((format(printf, 1, 2))) _Noreturn static void refuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("nncc-run: error: ", stderr);
  vfprintf(stderr, format, arguments);
  fprintf(stderr, "; see nncc-run %s%s--help\n", command_name ? command_name : "", command_name ? " " : "");
  va_end(arguments);
  exit(EXIT_USAGE);
}

// Gives what follows the number, or NULL if the text does not start with one in the range.
static const char *scan_number(const char *text, int64_t low, int64_t high, int64_t *value) {
  char *end = NULL;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return isdigit((unsigned char)*text) && !errno && *value >= low && *value <= high ? end : NULL;
}

static int64_t read_number(Flag flag, const char *text, int64_t low, int64_t high) {
  int64_t value = 0;
  const char *rest = scan_number(text, low, high, &value);
  if (!rest || *rest)
    refuse("--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", flags[flag].name, low, high, text);
  return value;
}

static double read_fraction(const char *text) {
  char *end = NULL;
  double value = strtod(text, &end);
  if (*end || !(value > 0 && value < 1))
    refuse("--validate takes a fraction between 0 and 1, such as 0.2, not '%s'", text);
  return value;
}

static void read_save_period(Options *options, const char *text) {
  int64_t count = 0;
  const char *unit = scan_number(text, 1, MAX_COUNT, &count);
  bool in_epochs = unit && (!*unit || strcmp(unit, "epoch") == 0 || strcmp(unit, "epochs") == 0);
  bool in_steps = unit && (strcmp(unit, "step") == 0 || strcmp(unit, "steps") == 0);
  if (!in_epochs && !in_steps)
    refuse("--save-every takes a count of epochs, as in 5 or 5epochs, or of steps, as in 500steps, not '%s'", text);
  options->epochs_between_saves = in_epochs ? count : 0;
  options->steps_between_saves = in_steps ? count : 0;
}

static void add_binding(Bindings *bindings, Flag flag, const char *text) {
  const char *equals = strchr(text, '=');
  bool takes_number = flag == SET || flag == SIZE;
  if (equals ? equals == text || !equals[1] : takes_number)
    refuse("--%s takes NAME=%s, not '%s'", flags[flag].name, takes_number ? "NUMBER" : "FILE", text);
  // A copy of the name, since `ps` shows the arguments as they are.
  bindings->items[bindings->count++] =
      equals ? (Binding){allocate_text("%.*s", (int)(equals - text), text), equals + 1} : (Binding){NULL, text};
}

static void add_term(char **list, const char *term) {
  char *longer = *list ? allocate_text("%s,%s", *list, term) : allocate_text("%s", term);
  free(*list);
  *list = longer;
}

_Noreturn static void print_and_exit(const char *text) {
  exit(fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void apply(Options *options, Flag flag, const char *value) {
  if (!(commands_of_flag[flag] & options->command))
    refuse("--%s is no option of %s", flags[flag].name, command_name);
  if (flags[flag].has_arg == required_argument && !*value)
    refuse("--%s needs a value", flags[flag].name);
  switch (flag) {
  case INPUT: add_binding(&options->inputs, flag, value); break;
  case OUTPUT: add_binding(&options->outputs, flag, value); break;
  case SET: add_binding(&options->settings, flag, value); break;
  case SIZE: add_binding(&options->sizes, flag, value); break;
  case ROWS: options->rows = read_number(flag, value, 1, MAX_COUNT); break;
  case BATCH_SIZE: options->batch_size = read_number(flag, value, 1, MAX_COUNT); break;
  case EPOCHS: options->epochs = read_number(flag, value, 1, MAX_COUNT); break;
  case SEED: options->seed = read_number(flag, value, 0, INT64_MAX); break;
  case THREADS: options->threads = read_number(flag, value, 1, MAX_THREADS); break;
  case DEVICE: options->device = read_number(flag, value, 0, MAX_DEVICE); break;
  case NO_SHUFFLE: options->shuffle = false; break;
  case VALIDATE: options->held_out = read_fraction(value); break;
  case VALIDATE_WITH: options->validator = value; break;
  case LOAD: options->loads.items[options->loads.count++] = value; break;
  case SKIP: add_term(&options->skip, value); break;
  case RENAME: add_term(&options->rename, value); break;
  case NEW_CLASSES: options->new_classes.items[options->new_classes.count++] = value; break;
  case PARTIAL: options->partial = true; break;
  case SAVE: options->save = value; break;
  case SAVE_EVERY: read_save_period(options, value); break;
  case RESUME: options->resume = true, options->resume_from = *value ? value : NULL; break;
  case LOG: options->log = value; break;
  case PLOT: options->plot = value; break;
  case HELP: print_and_exit(help_text(options->command));
  case VERSION: print_and_exit("nncc-run " NNCC_VERSION "\n");
  }
}

// A function's name has neither a dot nor a slash, so a word with one after the artifact is a file.
static void add_operand(Options *options, const char *word, bool follows_resume) {
  if (!options->artifact)
    options->artifact = word;
  else if (follows_resume && strpbrk(word, "./"))
    options->resume_from = word;
  else if (!options->function && options->command != INFO && !strchr(word, '='))
    options->function = word;
  else
    refuse("unexpected argument '%s'%s", word, strchr(word, '=') ? ": each NAME=VALUE needs its own option" : "");
}

static Command read_command(const char *word) {
  if (!word)
    refuse("no command given: info, fit or call");
  if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
    print_and_exit(help_text(0));
  if (strcmp(word, "--version") == 0)
    print_and_exit("nncc-run " NNCC_VERSION "\n");
  for (Command command = INFO; command <= CALL; command *= 2)
    if (strcmp(word, command_names[command]) == 0)
      return command;
  refuse("unknown command '%s': the commands are info, fit and call", word);
}

static void check_combination(Options *options) {
  if (!options->artifact)
    refuse("no artifact given");
  if (!options->save)
    options->save = options->resume_from;
  if (options->resume && !options->save)
    refuse("--resume needs a file, its own or that of --save");
  if ((options->epochs_between_saves || options->steps_between_saves) && !options->save)
    refuse("--save-every needs --save");
  if (options->resume_from && options->loads.count)
    refuse("--load and --resume each name a checkpoint to start from");
  const char *of_load = options->partial ? "partial" : options->skip ? "skip" : options->rename ? "rename" : NULL;
  if (!options->loads.count && (of_load || options->new_classes.count))
    refuse("--%s needs --load", of_load ? of_load : "new-classes");
  if (options->validator && options->held_out == 0)
    refuse("--validate-with needs --validate");
}

// getopt_long takes whatever word comes next for the value.
static void check_value(char *const *words) {
  if (optarg == words[optind - 1] && optarg[0] == '-' && (optarg[1] == '-' || isalpha((unsigned char)optarg[1])))
    refuse("%s needs a value, but %s follows it; a value with a hyphen goes after =", words[optind - 2], optarg);
}

static void read_words(Options *options, int count, char **words) {
  bool follows_resume = false;
  for (int found = 0; (found = getopt_long(count, words, "-:h", flags, NULL)) != -1;) {
    if (found == ':')
      refuse("%s needs a value", words[optind - 1]);
    if (found == '?' && optopt && optopt < FIRST_FLAG)
      refuse("unknown option '-%c': options start with two hyphens", optopt);
    if (found == '?')
      refuse(optopt ? "'%s' takes no value" : "unknown option '%s'", words[optind - 1]);
    if (found != OPERAND && optarg)
      check_value(words);
    if (found == OPERAND)
      add_operand(options, optarg, follows_resume);
    else
      apply(options, found == 'h' ? HELP : found - FIRST_FLAG, optarg ? optarg : "");
    follows_resume = found == FIRST_FLAG + RESUME && !optarg;
  }
  while (optind < count) // after "--"
    add_operand(options, words[optind++], false);
}

Options parse_options(int argc, char **argv) {
  Options options = {
      .command = read_command(argv[1]), .seed = NOT_GIVEN, .device = NOT_GIVEN, .epochs = 1, .shuffle = true};
  command_name = command_names[options.command];
  options.inputs.items = allocate(argc, sizeof(Binding));
  options.outputs.items = allocate(argc, sizeof(Binding));
  options.settings.items = allocate(argc, sizeof(Binding));
  options.sizes.items = allocate(argc, sizeof(Binding));
  options.loads.items = allocate(argc, sizeof(char *));
  options.new_classes.items = allocate(argc, sizeof(char *));
  read_words(&options, argc - 1, argv + 1);
  check_combination(&options);
  return options;
}

static void free_bindings(Bindings *bindings) {
  for (int b = 0; b < bindings->count; b++)
    free((char *)bindings->items[b].name);
  free(bindings->items);
}

void free_options(Options *options) {
  free_bindings(&options->inputs);
  free_bindings(&options->outputs);
  free_bindings(&options->settings);
  free_bindings(&options->sizes);
  free(options->loads.items);
  free(options->new_classes.items);
  free(options->skip);
  free(options->rename);
}

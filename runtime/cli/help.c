#include "help.h"

#define INFO_USAGE "nncc-run info ARTIFACT [OPTION]...\n"
#define FIT_USAGE "nncc-run fit ARTIFACT [FUNCTION] --input NAME=FILE... [OPTION]...\n"
#define CALL_USAGE "nncc-run call ARTIFACT FUNCTION [--input NAME=FILE]... [--output NAME=FILE]... [OPTION]...\n"

#define DATA_OPTIONS                                                                                                   \
  "  --input NAME=FILE     data for an input: .npy, .npz, IDX, safetensors, CSV or TSV, plain or gzipped.\n"           \
  "                        FILE:COLUMNS picks from a table (a,b or 2..5 or ^label), FILE:KEY from .npz or "            \
  "safetensors\n"                                                                                                      \
  "  --rows N              how many rows, if no input has any (default: one full batch)\n"                             \
  "  --size NAME=N         the value of an nn_dynamic, if no file's shape shows it\n"                                  \
  "  --batch-size N        rows in a step (default: the most that the function takes)\n"

#define LOAD_OPTIONS                                                                                                   \
  "  --load FILE           start from this checkpoint, folder or index of shards; of several, the later counts\n"      \
  "  --skip GLOB           pass over these keys and variables, as in 'head.*'; may be repeated\n"                      \
  "  --rename OLD=NEW      rename keys first, as in 'backbone.*=*'; may be repeated\n"                                 \
  "  --partial             load what there is, and say what is missing and unused\n"

#define STATE_OPTIONS                                                                                                  \
  LOAD_OPTIONS                                                                                                         \
  "  --new-classes NAME    number this input's classes anew, and not as the checkpoint does\n"                         \
  "  --set NAME=NUMBER     set a variable such as opt.lr, after loading; may be repeated\n"                            \
  "  --seed N              decides initial parameters, random streams and shuffling (default: 0)\n"                    \
  "  --save FILE           write a checkpoint at the end; another run in FILE is kept as FILE.bak, .bak2...\n"

#define MACHINE_OPTIONS                                                                                                \
  "  --threads N           threads to use (default: NNCC_THREADS, or else the usable cores)\n"                         \
  "  --device N            the GPU for an nvptx artifact (default: 0)\n"

static const char program_help[] = "usage: " INFO_USAGE "       " FIT_USAGE "       " CALL_USAGE "\n"
                                   "Runs a shared artifact from nncc on data files.\n"
                                   "\n"
                                   "  info  lists its functions and variables\n"
                                   "  fit   trains it\n"
                                   "  call  runs one function over all the rows of its inputs\n"
                                   "\n"
                                   "  nncc-run COMMAND --help  lists a command's options\n"
                                   "  nncc-run --version\n"
                                   "\n"
                                   "The exit status is 0, 1 after a failure, or 2 for a mistake in the command line.\n";

static const char info_help[] = "usage: " INFO_USAGE "\n"
                                "Lists an artifact's functions, with their inputs and outputs, and its variables.\n"
                                "With --load it shows a checkpoint's single numbers and classes.\n"
                                "\n" LOAD_OPTIONS MACHINE_OPTIONS;

static const char fit_help[] =
    "usage: " FIT_USAGE "\n"
    "Trains with FUNCTION: by default train_step, or else the only function that could train.\n"
    "--load takes only weights and starts a new run; --resume goes on with one.\n"
    "Ctrl-C saves and exits. A loss or validation loss that is not finite ends the run, and is never saved.\n"
    "\n" DATA_OPTIONS "  --epochs N            passes over the data, counting those before --resume (default: 1)\n"
    "  --no-shuffle          take the rows in order, and hold out the last ones\n"
    "  --validate FRACTION   hold out this share of the rows, and score them after each epoch\n"
    "  --validate-with NAME  the function that scores them (default: eval_step, or else FUNCTION)\n"
    "\n" STATE_OPTIONS "  --save-every N        and after every N epochs; or, written as in 500steps, every N steps\n"
    "  --resume [FILE]       go on with the run in FILE; by default that of --save, if it exists yet\n"
    "\n"
    "  --log FILE            write a row of CSV for each epoch; another run's log is kept as FILE.bak, .bak2...\n"
    "  --plot FILE           draw the loss curve as SVG\n" MACHINE_OPTIONS;

static const char call_help[] =
    "usage: " CALL_USAGE "\n"
    "Runs FUNCTION over all the rows of its inputs, a batch at a time, and prints the outputs that go to no file.\n"
    "An output that is a single number is what one batch of all the rows would give.\n"
    "\n" DATA_OPTIONS "  --output NAME=FILE    write an output as .npy, .csv, .tsv or .safetensors\n"
    "\n" STATE_OPTIONS "\n" MACHINE_OPTIONS;

const char *help_text(Command command) {
  switch (command) {
  case INFO: return info_help;
  case FIT: return fit_help;
  case CALL: return call_help;
  }
  return program_help;
}

// nncc-run fit. All that can be checked is checked before the first step. After that only a state that has gone bad,
// data that has, or a signal, ends the run early: a file that cannot be written does not.
#include "backup.h"
#include "classes.h"
#include "commands.h"
#include "files.h"
#include "instance.h"
#include "interrupt.h"
#include "log.h"
#include "meter.h"
#include "pace.h"
#include "ranks.h"
#include "saver.h"
#include "start.h"
#include "state.h"
#include "tensors.h"
#include "validation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_SHOWN_CLASSES = 20 };

typedef struct {
  nncc_model *model;
  const Options *options;
  const nncc_function_info *function;
  const char *resumed_from; // or NULL
  int64_t first_step;
  uint32_t first_hash; // of the variables
  Inputs inputs;
  Words bad_number; // in the inputs, if any
  Validation validation;
  History history;
  Log log;
  Saver saver;
  Meter meter;
  bool has_diverged, validation_failed;
  bool has_lost_data;   // before any step saw it change
  bool has_spoilt_data; // perhaps after
  int64_t checked_step; // the last at which the data was known to be right
} Training;

// Before the run

// By its name if any is named so; or else by taking rows and giving a loss.
static bool could_train(const nncc_function_info *function, bool by_name) {
  if (by_name)
    return strstr(function->name, "train");
  for (int o = 0; function->max_rows && o < function->output_count; o++)
    if (is_loss(function, o))
      return strncmp(function->name, "eval", strlen("eval")) != 0;
  return false;
}

static const nncc_function_info *only_candidate(const nncc_model_info *info, bool by_name) {
  const nncc_function_info *candidate = NULL;
  int count = 0;
  for (int f = 0; f < info->function_count; f++)
    if (info->function_count == 1 || could_train(info->functions[f], by_name))
      candidate = info->functions[f], count++;
  return count == 1 ? candidate : NULL;
}

static bool choose_function(Training *training) {
  const nncc_model *model = training->model;
  const Options *options = training->options;
  const nncc_function_info *function = nncc_find_function(model, "train_step");
  function = function ? function : only_candidate(nncc_info(model), true);
  function = function ? function : only_candidate(nncc_info(model), false);
  if (!function && !options->function)
    return REFUSE("there is no train_step, so name the function after the artifact: %s", list_functions(model).text);
  training->function = options->function ? find_named_function(model, options->function) : function;
  if (training->function && !training->function->max_rows)
    return REFUSE("%s takes no row count, so it cannot run over batches; give it nn_batch", training->function->name);
  return training->function != NULL;
}

static bool load_weights(nncc_model *model, const nncc_function_info *function, const Options *options) {
  uint32_t *hashes = options->skip || options->partial ? hash_indexed_layers(model, function) : NULL;
  bool is_loaded = load_start(model, options);
  if (hashes)
    forget_replaced_classes(model, function, hashes);
  return is_loaded && forget_named_classes(model, function, options);
}

static bool load_state(Training *training) {
  const Options *options = training->options;
  if (options->resume_from || (options->resume && file_exists(options->save)))
    training->resumed_from = options->resume_from ? options->resume_from : options->save;
  else if (options->resume)
    note("%s does not exist yet, so the run starts at its beginning", options->save);
  if (!training->resumed_from)
    return load_weights(training->model, training->function, options);
  if (!load_run(training->model, training->resumed_from, options))
    return false;
  training->first_step = nncc_fit_position(training->model)->progress->steps;
  return true;
}

static bool has_loss_scaler(const nncc_model_info *info) {
  for (int v = 0; v < info->variable_count; v++)
    if (is_optimizer_field(info->variables[v], ".loss_scale"))
      return true;
  return false;
}

static bool prepare_data(Training *training) {
  Inputs *inputs = &training->inputs;
  const Options *options = training->options;
  if (!read_inputs(inputs, training->model, training->function, options))
    return false;
  if (!leads(training->model)) // the rest reads every row
    return hold_out(&training->validation, inputs, options);
  training->bad_number = find_bad_number(inputs);
  return hold_out(&training->validation, inputs, options) &&
         (!training->resumed_from || check_run_data(training->model, training->resumed_from, inputs, options)) &&
         note_run_data(training->model, inputs);
}

static bool prepare_files(Training *training) {
  const Options *options = training->options;
  const char *resumed = training->resumed_from;
  bool is_loaded = resumed ? is_same_file(resumed, options->save) : loads_file_to_save(options);
  training->saver = create_saver(training->model, options, &training->inputs, is_loaded);
  if (resumed && is_loaded)
    training->saver.saved_step = training->first_step;
  if (resumed)
    return resume_log(&training->log, &training->history, training->first_step);
  if (is_loaded || options->resume)
    follow_log(&training->log);
  return true;
}

static bool prepare(Training *training) {
  nncc_model *model = training->model;
  const Options *options = training->options;
  if (!choose_function(training) || !load_state(training) || !check_settings(model, options) ||
      !plan_validation(&training->validation, model, training->function, options))
    return false;

  training->history = create_history(training->function, training->validation.function);
  training->log = create_log(options->log, &training->history, has_loss_scaler(nncc_info(model)));
  if (options->plot && training->history.curve_count == 0)
    return REFUSE("--plot has nothing to draw: %s outputs no loss", training->function->name);

  return check_state(model, "before the first step") && prepare_data(training) && prepare_files(training) &&
         apply_settings(model, options) && hash_state(model, &training->first_hash) && check_data_files();
}

static void announce(const Training *training, int64_t epoch_steps) {
  const Validation *validation = &training->validation;
  int64_t rows = training->inputs.rows, epochs = training->options->epochs;
  printf("%s: %" PRId64 " epoch%s of %" PRId64 " step%s; %s\n", training->function->name, epochs, plural(epochs),
         epoch_steps, plural(epoch_steps), describe_machine(training->model).text);
  printf("%" PRId64 " row%s for training", rows, plural(rows));
  if (validation->function)
    printf(", %" PRId64 " held out for %s", validation->rows, validation->function->name);
  putchar('\n');
  for (int i = 0; i < training->function->input_count; i++)
    print_classes(training->function->inputs[i]->name, &training->inputs.files[i].classes, MOST_SHOWN_CLASSES);
  if (training->resumed_from)
    printf("resuming %s after step %" PRId64 "\n", training->resumed_from, training->first_step);
  fflush(stdout);
  if (training->saver.holds_another_run)
    announce_backup(training->saver.path);
  if (training->log.holds_another_run)
    announce_backup(training->log.path);
}

// During the run

static const char *likely_cause(const Training *training) {
  return *training->bad_number.text ? training->bad_number.text : "look at the inputs and the learning rate";
}

static bool check_losses(const Training *training, const nncc_progress *progress) {
  const History *history = &training->history;
  const Curve *culprit = NULL;
  int64_t first = INT64_MAX;
  for (const Curve *curve = history->curves; curve < history->curves + history->curve_count; curve++) {
    int64_t step = progress->first_not_finite[curve->output];
    if (step && step < first)
      culprit = curve, first = step;
  }
  return !culprit || FAIL("%s became NaN or infinite at step %" PRId64 ", in epoch %" PRId64 "; %s", culprit->name,
                          first, progress->epoch, likely_cause(training));
}

// Another score, such as a precision, may be NaN for good reason.
static bool check_validation_losses(const Training *training, const nncc_progress *scored,
                                    const nncc_progress *progress) {
  const History *history = &training->history;
  for (const Score *score = history->scores; score < history->scores + history->score_count; score++)
    if (score->of_validation && (score->curve || strcasestr(score->name, "loss")) &&
        scored->first_not_finite[score->output])
      return FAIL("%s became NaN or infinite after step %" PRId64 ", in epoch %" PRId64 "; %s", score->name,
                  progress->steps, progress->epoch, likely_cause(training));
  return true;
}

static bool check_state_after(Training *training, int64_t step) {
  Words when = {0};
  append(&when, "after step %" PRId64, step);
  training->has_diverged = !recheck_state(training->model, when.text);
  return !training->has_diverged;
}

static void end_epoch(Training *training, const nncc_progress *progress) {
  if (training->validation.function) {
    const nncc_progress *scored = validate(&training->validation);
    training->validation_failed = !scored;
    training->has_diverged = scored && !check_validation_losses(training, scored, progress);
    if (!scored || training->has_diverged)
      return;
    record_validation(&training->history, progress->steps, scored->means);
  }
  log_epoch(&training->log, &training->history, progress);
  show_epoch(&training->meter, &training->history, progress);
}

static bool is_multiple(int64_t count, int64_t period) { return period && count % period == 0; }

static int on_progress(const nncc_progress *progress, void *context) {
  Training *training = context;
  const Options *options = training->options;
  begin_log(&training->log);
  training->has_spoilt_data = !check_data_files();
  if (training->has_spoilt_data)
    return true;
  training->checked_step = progress->steps;
  training->has_diverged = !check_losses(training, progress);
  if (training->has_diverged)
    return true;

  record_progress(&training->history, progress);
  bool ends_epoch = progress->rows == training->inputs.rows;
  if (ends_epoch)
    end_epoch(training, progress);
  if (training->has_diverged)
    return true;
  if (ends_epoch && progress->epoch == options->epochs)
    return false; // not a stop, since the runtime has yet to judge whether the whole run stalled

  bool must_save = is_multiple(progress->steps, options->steps_between_saves) ||
                   (ends_epoch && is_multiple(progress->epoch, options->epochs_between_saves));
  if (tick(&training->meter, &training->history, progress) || must_save)
    flush_log(&training->log); // so that the log is never behind the checkpoint
  if (must_save && leads(training->model) && check_state_after(training, progress->steps))
    save(&training->saver, progress->steps);
  if (training->has_diverged || training->validation_failed || interruption())
    return true;
  DataMessage error;
  training->has_lost_data = !data_keep_files(&error) && !FAIL("%s", error.text);
  return training->has_lost_data;
}

// After the run

static void tell_what_is_left(const Saver *saver) {
  if (saver->saved_step != NOT_GIVEN)
    note("this state is not saved: %s still holds step %" PRId64, saver->path, saver->saved_step);
  else if (saver->path)
    note("this state is not saved%s%s", file_exists(saver->path) ? ", so nothing has changed in " : " as ",
         saver->path);
}

static bool save_at_end(Training *training, const nncc_progress *result) {
  Saver *saver = &training->saver;
  flush_log(&training->log);
  if (!saver->path)
    return !result->stopped || rescue(training->model, result->steps);
  if (saver->saved_step != result->steps && !save(saver, result->steps)) {
    rescue(training->model, result->steps);
    return false;
  }
  printf("saved %s after step %" PRId64 "%s\n", saver->path, result->steps,
         result->stopped ? "; --resume goes on from there" : "");
  return true;
}

static bool draw(const Training *training) {
  const History *history = &training->history;
  for (int c = 0; c < history->curve_count; c++)
    print_curve(&history->curves[c]);
  const char *path = training->options->plot;
  return !path || write_plot(path, nncc_info(training->model)->name, history->curves, history->curve_count);
}

static bool conclude_finished_run(const Training *training, int64_t epochs) {
  note("%s has finished its %" PRId64 " epoch%s; a larger --epochs goes on", training->resumed_from, epochs,
       plural(epochs));
  const char *plot = training->options->plot;
  if (!plot)
    return true;
  Chart chart;
  if (lay_out(&chart, &training->history.curves[0]))
    return draw(training);
  note("%s is not written: the curves of a finished run come from its --log", plot);
  return true;
}

static void note_if_unchanged(Training *training) {
  uint32_t hash = 0;
  if (hash_state(training->model, &hash) && hash == training->first_hash)
    note("%s changed no variable, so nothing was learnt", training->function->name);
}

// The state may be the worse for its last steps, so it does not replace a checkpoint.
static void rescue_from_spoilt_data(Training *training) {
  const nncc_position *position = nncc_fit_position(training->model);
  int64_t step = position ? position->progress->steps : 0;
  note("the steps after step %" PRId64 " may have trained on wrong data", training->checked_step);
  flush_log(&training->log);
  if (training->saver.saved_step != NOT_GIVEN)
    note("%s still holds step %" PRId64, training->saver.path, training->saver.saved_step);
  if (check_state_after(training, step))
    rescue(training->model, step);
}

static bool conclude(Training *training, nncc_status status, const nncc_progress *result) {
  wipe_status_line();
  if (training->has_spoilt_data || (status != NNCC_OK && !check_data_files())) { // which may be why a step failed
    rescue_from_spoilt_data(training);
    return false;
  }
  if (status == NNCC_ERROR_STALLED) // which comes without a callback, and may be only the symptom
    training->has_diverged = !check_losses(training, result);
  if (status == NNCC_ERROR_FAULT && *training->bad_number.text)
    training->has_diverged = !FAIL("%s; %s", nncc_error(), training->bad_number.text);
  bool is_sound = !training->has_diverged && succeeds(status) && check_state_after(training, result->steps);
  if (is_sound && result->steps == training->first_step)
    return conclude_finished_run(training, result->epoch);
  if (is_sound)
    note_if_unchanged(training);
  if (result && result->skipped_steps)
    note("loss scaling skipped %" PRId64 " update%s in %" PRId64 " step%s, for gradients that were not finite",
         result->skipped_steps, plural(result->skipped_steps), result->steps, plural(result->steps));
  if (!is_sound)
    tell_what_is_left(&training->saver);
  else
    show_total(&training->meter, result->steps);
  if (is_sound && result->stopped && interruption())
    note("interrupted in epoch %" PRId64 ", after step %" PRId64, result->epoch, result->steps);
  bool saved = is_sound && save_at_end(training, result);
  bool drawn = training->history.epoch == 0 || draw(training);
  return saved && drawn && !training->validation_failed && !training->has_lost_data;
}

static bool train(Training *training) {
  const Options *options = training->options;
  const Inputs *inputs = &training->inputs;
  int ranks = training->function->collective ? nncc_info(training->model)->ranks : 1;
  int64_t epoch_steps = (inputs->rows - 1) / (ranks * inputs->batch_size) + 1;
  nncc_run_options run = run_options_for(inputs);
  run.epochs = options->epochs;

  run.shuffle = options->shuffle;
  run.resume = training->resumed_from != NULL;
  run.callback = on_progress;
  run.context = training;
  run.callback_steps = choose_callback_steps(
      training->model, training->function, (double)options->epochs * (double)epoch_steps, options->steps_between_saves);
  training->checked_step = training->first_step;
  catch_interruptions();
  announce(training, epoch_steps);
  training->meter = start_meter(options->epochs, inputs->rows, epoch_steps, training->first_step);
  const nncc_progress *result = NULL;
  nncc_status status = nncc_fit(training->model, training->function->name, inputs->rows, inputs->arrays,
                                training->function->input_count, &run, &result);
  return conclude(training, status, result);
}

bool run_fit(nncc_model *model, const Options *options) {
  Training training = {.model = model, .options = options};
  bool is_prepared = prepare(&training);
  if (!is_prepared)
    end_all_ranks(model);
  bool done = is_prepared && train(&training);
  done &= close_log(&training.log);
  free_history(&training.history);
  close_saver(&training.saver);
  free_validation(&training.validation);
  free_inputs(&training.inputs);
  return done;
}

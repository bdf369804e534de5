// nncc_fit_many and nncc_evaluate_many. Each instance has a run of its own, and goes through the stages of run.h as it
// would alone. But all finish a stage before any begins the next, so that the back end can take their steps together.
#include "fit.h"
#include "platform/float_mode.h"

static bool is_well(const Group *group, int place) { return member_of(group, place)->status == NNCC_OK; }

// A formula is a function of the program, so it too runs once for the whole group.
static void conclude_score(Group *group, RunKind kind, int index) {
  int formula = group->models[0]->plans[group->function].function->scores[index]->formula;
  for (int place = 0; place < group->count; place++) {
    Run *run = run_of(group, place, kind);
    Member *member = member_of(group, place);
    member->is_active =
        has_advanced(run) && begin_conclusion(&run->scores, &run->scores.items[index], run->progress.rows);
    member->inputs = run->scores.operands;
    member->outputs = &run->scores.formula_output;
  }
  if (count_active(group) > 0)
    group->models[0]->backend->step_many(group, formula, &(CallSizes){0});
  FOR_EACH_ACTIVE (place, group) {
    Scores *scores = &run_of(group, place, kind)->scores;
    scores->means[scores->items[index].output] = scores->formula_result;
  }
}

// Takes the active members' steps up to their next reports.
static void advance(Group *group, RunKind kind) {
  for (int place = 0; place < group->count; place++)
    note_report(run_of(group, place, kind));
  FOR_EACH_ACTIVE (place, group)
    settle(group, place, ensure_fresh_copies(group->models[place])); // a callback may have set variables
  group->models[0]->runner->take_steps_many(group, kind);

  FloatMode callers_mode = enter_step_mode();
  for (int index = 0; index < group->models[0]->plans[group->function].function->score_count; index++)
    conclude_score(group, kind, index);
  set_float_mode(callers_mode);
  for (int place = 0; place < group->count; place++) {
    Run *run = run_of(group, place, kind);
    if (has_advanced(run))
      keep_position(group->models[place], run);
    if (has_advanced(run) && is_well(group, place))
      settle(group, place, check_no_stall(run));
  }
}

static void report(Group *group, RunKind kind) {
  for (int place = 0; place < group->count; place++)
    run_of(group, place, kind)->group_status = member_of(group, place)->status;
  for (int place = 0; place < group->count; place++) {
    Run *run = run_of(group, place, kind);
    if (has_advanced(run) && run->group_status == NNCC_OK)
      call_back(run);
  }
  for (int place = 0; place < group->count; place++)
    member_of(group, place)->status = run_of(group, place, kind)->group_status;
}

static bool activate_unfinished(Group *group, RunKind kind) {
  for (int place = 0; place < group->count; place++)
    member_of(group, place)->is_active = is_well(group, place) && goes_on(run_of(group, place, kind));
  return count_active(group) > 0;
}

static void run_group(Group *group, RunKind kind, Job job, const nncc_progress **results) {
  for (int place = 0; place < group->count; place++) {
    nncc_model *model = group->models[place];
    job.plan = &model->plans[group->function];
    job.inputs = model->member.inputs;
    job.outputs = model->member.outputs;
    job.instance = place;
    settle(group, place, prepare_run(model, run_of(group, place, kind), &job));
    occupy_run(model, run_of(group, place, kind)); // even after a failure, so that no callback closes it
  }
  group->models[0]->runner->begin_runs(group, kind);
  while (activate_unfinished(group, kind)) {
    advance(group, kind);
    report(group, kind);
  }
  for (int place = 0; place < group->count; place++) {
    Run *run = run_of(group, place, kind);
    if (is_well(group, place))
      settle(group, place, check_whole_run(run));
    const nncc_progress *result = vacate_run(group->models[place], run, member_of(group, place)->status);
    if (results)
      results[place] = result;
  }
}

// What the two public functions are given.
typedef struct {
  const char *caller;
  RunKind kind;
  nncc_model *const *models;
  int count;
  const char *function;
  int64_t rows;
  GroupBuffers buffers;
  const nncc_run_options *options;
} Request;

static nncc_status accept_request(const Request *request, Group *group, Job *job) {
  TRY(open_group(group, request->caller, request->models, request->count, request->function, request->buffers));
  for (int place = 0; place < group->count; place++)
    TRY(check_idle(group->models[place], run_of(group, place, request->kind)));
  *job = (Job){.plan = &group->models[0]->plans[group->function], .rows = request->rows};
  return read_run_options(job, request->options, request->kind);
}

static nncc_status run_request(const Request *request, const nncc_progress **results, nncc_status *statuses) {
  for (int place = 0; results && place < request->count; place++)
    results[place] = NULL;
  Group group;
  Job job;
  nncc_status status = accept_request(request, &group, &job);
  if (status != NNCC_OK)
    return refuse_group(status, request->count, statuses);
  run_group(&group, request->kind, job, results);
  return close_group(&group, statuses);
}

nncc_status nncc_fit_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                          const void *const *inputs, int input_count, const nncc_run_options *options,
                          const nncc_progress **results, nncc_status *statuses) {
  Request request = {__func__, TRAINING, models, count, function, rows, {inputs, input_count, NULL, 0}, options};
  return run_request(&request, results, statuses);
}

nncc_status nncc_evaluate_many(nncc_model *const *models, int count, const char *function, int64_t rows,
                               const void *const *inputs, int input_count, void *const *outputs, int output_count,
                               const nncc_run_options *options, const nncc_progress **results, nncc_status *statuses) {
  GroupBuffers buffers = {inputs, input_count, outputs, output_count};
  return run_request(&(Request){__func__, EVALUATION, models, count, function, rows, buffers, options}, results,
                     statuses);
}

// A schedule as text: in full, with as much as the passes so far have decided; and in short, for -report.
#include "schedule/exchange.h"
#include "schedule/kernel.h"
#include "schedule/rebinding.h"
#include "schedule/step_loops.h"
#include "schedule/summary.h"

#include <inttypes.h>

static void print_heading(FILE *out, Arena *arena, Step step) {
  const Kernel *kernel = step.kernel;
  fprintf(out, "%s%s%s", kernel_form_text(kernel), loop_axes(kernel) ? " " : "", kernel_axes_text(arena, kernel));
  if (step.kind == STEP_CALL)
    fprintf(out, ", by %s", step.library->name);
  if (is_repeat(step))
    fputs(", repeated", out);
  for (const Node *loop = kernel->loop; loop; loop = outer_loop(loop))
    fprintf(out, ", in loop %%%d of %s", loop->id, dim_text(arena, loop->as.loop.count));
}

static void print_index(FILE *out, const Access *access, int dim) {
  const char *plus = "";
  for (int axis = 0; axis < MAX_AXES; axis++) {
    if (access->dim[axis] != dim)
      continue;
    fputs(plus, out);
    if (access->step[axis] != 1)
      fprintf(out, "%" PRId64, access->step[axis]);
    fputc(axis_letter(axis), out);
    plus = "+";
  }
  if (access->start[dim] || !*plus)
    fprintf(out, "%s%" PRId64, plus, access->start[dim]);
}

static void print_access(FILE *out, const Kernel *kernel, const Access *access) {
  fprintf(out, "%s[", actual_buffer(kernel, access->buffer)->name);
  for (int d = 0; d < access->buffer->shape.rank; d++) {
    fputs(d ? ", " : "", out);
    print_index(out, access, d);
  }
  fputc(']', out);
}

static const char *level_note(const Kernel *kernel, Level level) {
  if (level == LEVEL_TOTAL)
    return kernel->kept_by_totals ? "  ; each total" : "  ; once";
  return level == LEVEL_ROW ? "  ; each row" : "";
}

static void print_value(FILE *out, const Kernel *kernel, const Value *value) {
  fprintf(out, "    v%d = ", value->id);
  if (value->access)
    print_access(out, kernel, value->access);
  else if (value->kind == VALUE_CONSTANT)
    print_scalar(out, value->node->type, value->node->as.constant);
  else
    fputs(is_online_sum(value) ? "online_sum_of_exp" : op_name(value->node->op), out);
  for (int i = 0; i < value->operand_count; i++)
    fprintf(out, " v%d", value->operands[i]->id);
  fprintf(out, "%s\n", level_note(kernel, value->level));
}

static void print_step(FILE *out, const Schedule *schedule, Step step) {
  const Kernel *kernel = step.kernel;
  print_heading(out, schedule->arena, step);
  for (int i = 0; i < kernel->derived_count; i++) {
    const DerivedAxis *derived = &kernel->derived[i];
    fprintf(out, ", %c=(%" PRId64 "%c%+" PRId64 "%c%+" PRId64 ")/%" PRId64, axis_letter(derived->axis),
            derived->kept_scale, axis_letter(derived->kept), derived->summed_scale, axis_letter(derived->summed),
            derived->offset, derived->divisor);
  }
  if (schedule->laid_out)
    fputs(schedule->processor->scheduler->describe(schedule->arena, kernel), out);
  if (schedule->laid_out && kernel->plan.cost > 0)
    fprintf(out, ", about %.0f cycles", kernel->plan.cost);
  fputc('\n', out);
  FOR_EACH (value, kernel->values)
    print_value(out, kernel, value);
  FOR_EACH (store, kernel->stores) {
    fputs("    ", out);
    print_access(out, kernel, store.access);
    if (store.index)
      fprintf(out, " v%d", store.index->id);
    fprintf(out, " %s v%d", store.index && kernel->scatter->op == OP_SCATTER_ADD ? "+=" : "=", store.value->id);
    if (kernel->condition)
      fprintf(out, " if v%d", kernel->condition->id);
    fprintf(out, "%s\n", level_note(kernel, store.level));
  }
}

static void print_buffer(FILE *out, const Schedule *schedule, const Buffer *buffer) {
  fprintf(out, "  %s: %s%s", buffer->name, type_name(buffer->type), shape_text(schedule->arena, &buffer->shape));
  for (int d = 0; schedule->laid_out && d < buffer->shape.rank; d++)
    fprintf(out, "%s %" PRId64, d ? "" : ", strides", buffer->strides[d]);
  if (schedule->planned && buffer->table && buffer->space == SPACE_STATE)
    fprintf(out, ", %" PRId64 " bytes in flash", buffer->bytes);
  else if (schedule->planned)
    fprintf(out, ", %" PRId64 " bytes at %" PRId64, buffer->bytes, buffer->offset);
  if (schedule->planned && buffer->space == SPACE_SCRATCH)
    fprintf(out, ", kernels %d to %d", buffer->first_step, buffer->last_step);
  fprintf(out, "%s%s\n", buffer->reason ? "  ; " : "", buffer->reason ? buffer->reason : "");
}

void print_schedule(FILE *out, const Schedule *schedule) {
  fputs("state\n", out);
  FOR_EACH (variable, schedule->program->variables)
    print_buffer(out, schedule, schedule->variables[variable->index]);
  FOR_EACH (routine, schedule->routines) {
    fprintf(out, "\nfunction %s\n", routine->graph->name);
    FOR_EACH (buffer, routine->scratch)
      print_buffer(out, schedule, buffer);
    for (int k = 0; k < routine->steps.count; k++) {
      Step step = routine->steps.items[k];
      const char *company = step.kernel->strip.axis ? ", in a band with the one before" : ", beside the one before";
      fprintf(out, "  kernel %d%s: ", k, step.fused_with_previous ? company : "");
      print_step(out, schedule, step);
    }
  }
}

// The report

static bool same_op(const Node *a, const Node *b) { return a->op == b->op; }

static void report_step(FILE *out, Arena *arena, Step step) {
  const Kernel *kernel = step.kernel;
  print_heading(out, arena, step);
  const char *lines = kernel_lines_text(arena, kernel, true);
  fprintf(out, "%s%s\n      ", *lines ? "  " : "", lines);
  FOR_EACH (value, kernel->values)
    if (value->kind != VALUE_LOAD && is_first_operation(kernel, value, same_op))
      fprintf(out, "%s ", op_name(value->node->op));
  fputs("->", out);
  FOR_EACH (access, *step_writes(step))
    fprintf(out, " %s", access->buffer->name);
  fputc('\n', out);
}

static void report_repeats(FILE *out, const Routine *routine) {
  int repeats = 0;
  double cycles[2] = {0}; // by whether they are repeated
  FOR_EACH (step, routine->steps) {
    repeats += is_repeat(step);
    cycles[is_repeat(step)] += step.kernel->plan.cost * count_runs(step.kernel);
  }
  if (repeats)
    fprintf(out, "  %d kernels are repeated to save scratch, which adds about %.0f%% to the time\n", repeats,
            cycles[0] > 0 ? 100 * cycles[1] / cycles[0] : 0);
}

static void report_exchanges(FILE *out, const Routine *routine) {
  int64_t count = 0, bytes = 0;
  FOR_EACH_KERNEL (kernel, routine->steps)
    if (is_await(kernel)) {
      count += count_iterations(kernel->loop);
      bytes += count_iterations(kernel->loop) * count_exchanged(kernel) * type_bytes(exchanged_buffer(kernel)->type);
    }
  if (routine->graph->is_collective)
    fprintf(out, "  collective: %" PRId64 " all-reduces of %" PRId64 " bytes in all\n", count, bytes);
}

void print_report(FILE *out, const Schedule *schedule) {
  FOR_EACH (routine, schedule->routines) {
    if (!is_function(schedule, routine))
      continue;
    fprintf(out, "function %s: %d kernels, %" PRId64 " floating-point operations in products\n", routine->graph->name,
            routine->steps.count, count_routine_flops(routine));
    for (int k = 0; k < routine->steps.count; k++) {
      fprintf(out, " %c%3d ", routine->steps.items[k].fused_with_previous ? '&' : ' ', k);
      report_step(out, schedule->arena, routine->steps.items[k]);
    }
    report_repeats(out, routine);
    report_exchanges(out, routine);
    fprintf(out, "  state %" PRId64 " bytes, scratch %" PRId64 " bytes (lower bound %" PRId64 ")\n\n",
            schedule->state_bytes, routine->scratch_bytes, routine->scratch_bound);
  }
}

// A callback should come often enough to answer Ctrl-C and to draw a curve, and seldom enough to cost nothing: on a GPU
// each is a wait. The choice goes by a step's size and not by the clock, so that a run repeats exactly.
#include "pace.h"

#include <math.h>

typedef struct {
  double work, most_steps; // between two callbacks
} Pace;

static const Pace cpu_pace = {1e8, 256}, gpu_pace = {1e11, 4096};

enum { LEAST_POINTS_ON_CURVE = 64 };

// A step may have no products at all, but its optimizer visits every variable.
static double work_of_step(const nncc_model_info *info, const nncc_function_info *function) {
  double work = 1 + (double)function->flops;
  for (int v = 0; v < info->variable_count; v++)
    work += (double)info->variables[v]->bytes;
  return work;
}

static double distance(int64_t steps, double ideal) { return fabs(log((double)steps / ideal)); }

static int64_t nearest_divisor(int64_t number, double ideal) {
  int64_t best = 1;
  for (int64_t factor = 1; factor * factor <= number; factor++) {
    if (number % factor != 0)
      continue;
    int64_t nearer = distance(factor, ideal) < distance(number / factor, ideal) ? factor : number / factor;
    best = distance(nearer, ideal) < distance(best, ideal) ? nearer : best;
  }
  return best;
}

int64_t choose_callback_steps(const nncc_model *model, const nncc_function_info *function, double total_steps,
                              int64_t steps_between_saves) {
  const nncc_model_info *info = nncc_info(model);
  const Pace *pace = info->device < 0 ? &cpu_pace : &gpu_pace;
  double most = fmin(pace->most_steps, total_steps / LEAST_POINTS_ON_CURVE);
  double ideal = fmax(1, fmin(most, pace->work / work_of_step(info, function)));
  return steps_between_saves ? nearest_divisor(steps_between_saves, ideal) : (int64_t)ideal;
}

#include "curve.h"

#include <math.h>
#include <string.h>

// A loss that spans more than this ratio is drawn on a logarithmic scale, with any 0 at its foot.
static const double most_linear_ratio = 50;

static void add_to_bin(Series *series, int64_t bin, Point sum, double weight) {
  series->bins[bin].sum.step += sum.step;
  series->bins[bin].sum.value += sum.value;
  series->bins[bin].weight += weight;
}

static void merge_pairs(Series *series) {
  for (int bin = 1; bin < SERIES_BINS; bin++) {
    add_to_bin(series, bin / 2, series->bins[bin].sum, series->bins[bin].weight);
    memset(&series->bins[bin], 0, sizeof series->bins[bin]);
  }
  series->shift++;
}

void add_point(Series *series, int64_t step, double value, double weight) {
  if (!isfinite(value))
    return;
  while (step >> series->shift >= SERIES_BINS)
    merge_pairs(series);
  add_to_bin(series, step >> series->shift, (Point){(double)step * weight, value * weight}, weight);
}

// Its spots are steps and values until they are scaled.
static void trace(Chart *chart, Line *line, const Series *series) {
  for (int bin = 0; bin < SERIES_BINS; bin++) {
    double weight = series->bins[bin].weight;
    if (weight == 0)
      continue;
    Spot spot = {series->bins[bin].sum.step / weight, series->bins[bin].sum.value / weight};
    line->spots[line->count++] = spot;
    chart->first_step = fmin(chart->first_step, spot.x);
    chart->last_step = fmax(chart->last_step, spot.x);
    chart->low = fmin(chart->low, spot.y);
    chart->high = fmax(chart->high, spot.y);
  }
}

static double least_above_zero(const Line *line) {
  double least = INFINITY;
  for (const Spot *spot = line->spots; spot < line->spots + line->count; spot++)
    least = spot->y > 0 ? fmin(least, spot->y) : least;
  return least;
}

static double fraction_between(double value, double low, double high) {
  return high > low ? fmax(0, fmin((value - low) / (high - low), 1)) : 0.5;
}

static void scale(const Chart *chart, Line *line) {
  for (Spot *spot = line->spots; spot < line->spots + line->count; spot++) {
    spot->x = fraction_between(spot->x, chart->first_step, chart->last_step);
    spot->y = chart->is_logarithmic ? fraction_between(log(spot->y), log(chart->low), log(chart->high))
                                    : fraction_between(spot->y, chart->low, chart->high);
  }
}

bool lay_out(Chart *chart, const Curve *curve) {
  *chart = (Chart){.first_step = INFINITY, .low = INFINITY, .high = -INFINITY};
  trace(chart, &chart->training, &curve->training);
  trace(chart, &chart->validation, &curve->validation);
  double least = fmin(least_above_zero(&chart->training), least_above_zero(&chart->validation));
  chart->is_logarithmic = chart->low >= 0 && chart->high > most_linear_ratio * least;
  if (chart->is_logarithmic)
    chart->low = least;
  scale(chart, &chart->training);
  scale(chart, &chart->validation);
  return chart->training.count > 0;
}

double value_at_height(const Chart *chart, double y) {
  if (chart->is_logarithmic)
    return chart->low * pow(chart->high / chart->low, y);
  return chart->low + y * (chart->high - chart->low);
}

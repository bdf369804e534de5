// A loss over the steps of a run, in a fixed amount of memory however long that is; and two ways to draw it.
#ifndef NNCC_RUNTIME_CLI_CURVE_H
#define NNCC_RUNTIME_CLI_CURVE_H

#include <stdbool.h>
#include <stdint.h>

enum { SERIES_BINS = 512 };

typedef struct {
  double step, value;
} Point;

// Each bin averages the points of 2^shift steps.
typedef struct {
  struct {
    Point sum;
    double weight;
  } bins[SERIES_BINS];
  int shift;
} Series;

typedef struct {
  const char *name;
  int output; // of the training function
  Series training, validation;
} Curve;

// Leaves out a value that is not finite.
void add_point(Series *series, int64_t step, double value, double weight);

// A curve laid out in the unit square, with y upwards.
typedef struct {
  double x, y;
} Spot;

typedef struct {
  Spot spots[SERIES_BINS];
  int count;
} Line;

typedef struct {
  Line training, validation;
  double first_step, last_step, low, high;
  bool is_logarithmic;
} Chart;

bool lay_out(Chart *chart, const Curve *curve); // false if there is nothing to draw
double value_at_height(const Chart *chart, double y);

void print_curve(const Curve *curve);
bool write_plot(const char *path, const char *title, const Curve *curves, int count);

#endif

// Draws curves as SVG, one panel below another.
#include "curve.h"
#include "message.h"
#include "replace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 720, PANEL_HEIGHT = 400, LEFT = 80, RIGHT = WIDTH - 40, TOP = 50, BOTTOM = PANEL_HEIGHT - 56 };
enum { DIVISIONS = 4, MOST_DOTS = 50 };

#define TRAINING_COLOUR "#0b62a4"
#define VALIDATION_COLOUR "#d95f02"

static double across(double x) { return LEFT + x * (RIGHT - LEFT); }
static double down(double y) { return BOTTOM - y * (BOTTOM - TOP); }

static void write_escaped(FILE *file, const char *text) {
  for (; *text; text++)
    fprintf(file, strchr("<>&", *text) ? "&#%d;" : "%c", *text);
}

static void write_axes(FILE *file, const Chart *chart) {
  for (int tick = 0; tick <= DIVISIONS; tick++) {
    double part = (double)tick / DIVISIONS;
    fprintf(file, "<path d='M%d %.1fH%dM%.1f %dV%d' stroke='#ddd'/>\n", LEFT, down(part), RIGHT, across(part), TOP,
            BOTTOM);
    fprintf(file, "<text x='%d' y='%.1f' dx='-8' dy='4' text-anchor='end'>%.4g</text>\n", LEFT, down(part),
            value_at_height(chart, part));
    fprintf(file, "<text x='%.1f' y='%d' dy='18' text-anchor='middle'>%.0f</text>\n", across(part), BOTTOM,
            chart->first_step + part * (chart->last_step - chart->first_step));
  }
  fprintf(file, "<text x='%.1f' y='%d' dy='38' text-anchor='middle'>step</text>\n", across(0.5), BOTTOM);
}

static void write_line(FILE *file, const Line *line, const char *name, const char *colour, double legend_x) {
  if (line->count == 0)
    return;
  fprintf(file, "<text x='%.1f' y='%d' dy='-16' text-anchor='end' fill='%s'>%s</text>\n", across(legend_x), TOP, colour,
          name);
  fprintf(file, "<polyline class='%s' fill='none' stroke='%s' stroke-width='1.5' points='", name, colour);
  for (int s = 0; s < line->count; s++)
    fprintf(file, "%s%.1f,%.1f", s ? " " : "", across(line->spots[s].x), down(line->spots[s].y));
  fputs("'/>\n", file);
  for (int s = 0; line->count <= MOST_DOTS && s < line->count; s++)
    fprintf(file, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", across(line->spots[s].x), down(line->spots[s].y),
            colour);
}

static void write_panel(FILE *file, const char *title, const Curve *curve) {
  Chart chart;
  bool has_points = lay_out(&chart, curve);
  fprintf(file, "<text x='%d' y='%d' dy='-16' font-size='16'>", LEFT, TOP);
  write_escaped(file, title);
  fputs(": ", file);
  write_escaped(file, curve->name);
  fprintf(file, "%s</text>\n", !has_points ? " (no values)" : chart.is_logarithmic ? " (logarithmic)" : "");
  if (!has_points)
    return;
  write_axes(file, &chart);
  write_line(file, &chart.training, "training", TRAINING_COLOUR, chart.validation.count ? 0.86 : 1);
  write_line(file, &chart.validation, "validation", VALIDATION_COLOUR, 1);
}

static void write_svg(FILE *file, const char *title, const Curve *curves, int count) {
  fprintf(file,
          "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
          "font-family='sans-serif' font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
          WIDTH, count * PANEL_HEIGHT, WIDTH, count * PANEL_HEIGHT);
  for (int c = 0; c < count; c++) {
    fprintf(file, "<g transform='translate(0 %d)'>\n", c * PANEL_HEIGHT);
    write_panel(file, title, &curves[c]);
    fputs("</g>\n", file);
  }
  fputs("</svg>\n", file);
}

bool write_plot(const char *path, const char *title, const Curve *curves, int count) {
  char *text = NULL;
  size_t bytes = 0;
  FILE *file = open_memstream(&text, &bytes);
  if (file)
    write_svg(file, title, curves, count);
  bool is_drawn = (file && fclose(file) == 0) || FAIL("cannot draw %s: %s", path, strerror(errno));
  bool is_written = is_drawn && replace_file(path, text, bytes);
  free(text);
  return is_written;
}

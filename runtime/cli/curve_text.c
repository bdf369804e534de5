// Draws a curve in ASCII, which survives any terminal and any log file.
#include "curve.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { COLUMNS = 64, ROWS = 11, ROWS_BETWEEN_LABELS = 5, LABEL_WIDTH = 10 };

typedef struct {
  char cells[ROWS][COLUMNS];
} Canvas;

static int column_of(const Spot *spot) { return (int)lround(spot->x * (COLUMNS - 1)); }

static void mark(Canvas *canvas, int column, double y, char symbol) {
  canvas->cells[lround(y * (ROWS - 1))][column] = symbol;
}

// One mark for the spots of each column. A joined line has marks in the columns between them too.
static void draw_line(Canvas *canvas, const Line *line, char symbol, bool is_joined) {
  int last_column = -1;
  double last_y = 0;
  for (int first = 0, end = 0; first < line->count; first = end) {
    int column = column_of(&line->spots[first]);
    double sum = 0;
    while (end < line->count && column_of(&line->spots[end]) == column)
      sum += line->spots[end++].y;
    double y = sum / (end - first);
    for (int between = last_column + 1; is_joined && first > 0 && between < column; between++)
      mark(canvas, between, last_y + (y - last_y) * (between - last_column) / (column - last_column), symbol);
    mark(canvas, column, y, symbol);
    last_column = column, last_y = y;
  }
}

static void print_row(const Canvas *canvas, const Chart *chart, int row) {
  if (row % ROWS_BETWEEN_LABELS == 0)
    printf("%*.4g +", LABEL_WIDTH, value_at_height(chart, (double)row / (ROWS - 1)));
  else
    printf("%*s |", LABEL_WIDTH, "");
  int length = COLUMNS;
  while (length > 0 && canvas->cells[row][length - 1] == ' ')
    length--;
  printf("%.*s\n", length, canvas->cells[row]);
}

void print_curve(const Curve *curve) {
  Chart chart;
  if (!lay_out(&chart, curve) || chart.training.count < 2)
    return;
  Canvas canvas;
  memset(&canvas, ' ', sizeof canvas);
  draw_line(&canvas, &chart.training, '*', true);
  draw_line(&canvas, &chart.validation, 'o', false);

  printf("\n%*s  %s%s%s\n", LABEL_WIDTH, "", curve->name, chart.is_logarithmic ? ", on a logarithmic scale" : "",
         chart.validation.count ? "  (* training, o validation)" : "");
  for (int row = ROWS - 1; row >= 0; row--)
    print_row(&canvas, &chart, row);
  printf("%*s +", LABEL_WIDTH, "");
  for (int column = 0; column < COLUMNS; column++)
    putchar('-');
  int used = printf("\n%*s  step %.0f", LABEL_WIDTH, "", chart.first_step);
  printf("%*.0f\n", LABEL_WIDTH + COLUMNS + 3 - used, chart.last_step);
}

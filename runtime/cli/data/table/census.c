#include "census.h"

static int find_value(const Census *census, double value) {
  int place = 0;
  while (place < census->distinct && census->values[place] != (float)value)
    place++;
  return place;
}

void add_to_census(Census *census, double value) {
  if (census->rows == CENSUS_ROWS)
    return;
  census->rows++;
  int place = find_value(census, value);
  if (place == CENSUS_VALUES)
    return;
  census->distinct += place == census->distinct;
  census->values[place] = (float)value;
  census->counts[place]++;
}

int count_in_census(const Census *census, double value) {
  int place = find_value(census, value);
  return place < census->distinct ? census->counts[place] : 0;
}

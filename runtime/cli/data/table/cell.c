#include "cell.h"

#include "text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 1100, MAX_MARKS = 16, MAX_EXPONENT = 99999, GROUP_DIGITS = 3, DIGITS_IN_64_BITS = 19 };

typedef struct {
  char digits[MAX_DIGITS + sizeof "e-2147483648"];
  int count, exponent;
  int mark_count;
  struct {
    char symbol; // a point, a comma, an apostrophe or a space
    int position;
  } marks[MAX_MARKS];
} Numeral;

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool take(const char **text, const char *symbol) {
  bool is_there = **text == *symbol && strncmp(*text, symbol, strlen(symbol)) == 0;
  *text += is_there ? strlen(symbol) : 0;
  return is_there;
}

static bool take_minus(const char **text) { return !take(text, "+") && (take(text, "-") || take(text, "\u2212")); }

static char take_mark(const char **text) {
  if (**text == '.' || **text == ',')
    return *(*text)++;
  if (take(text, "'") || take(text, "\u2019"))
    return '\'';
  size_t bytes = **text == '\t' ? 0 : space_bytes(*text);
  *text += bytes;
  return bytes ? ' ' : '\0';
}

static bool scan_digits(const char **text, Numeral *numeral) {
  numeral->count = numeral->exponent = numeral->mark_count = 0;
  for (;;) {
    while (is_digit(**text) && numeral->count < MAX_DIGITS)
      numeral->digits[numeral->count++] = *(*text)++;
    char symbol = **text && numeral->mark_count < MAX_MARKS ? take_mark(text) : '\0';
    if (!symbol)
      return numeral->count > 0;
    numeral->marks[numeral->mark_count].symbol = symbol;
    numeral->marks[numeral->mark_count++].position = numeral->count;
  }
}

static bool scan_exponent(const char *text, int *exponent) {
  if (!take(&text, "e") && !take(&text, "E"))
    return false;
  bool is_negative = take_minus(&text), has_digits = is_digit(*text);
  for (; is_digit(*text); text++)
    *exponent = *exponent > MAX_EXPONENT ? *exponent : 10 * *exponent + (*text - '0');
  *exponent *= is_negative ? -1 : 1;
  return has_digits && !*text;
}

// Whether the first so many marks divide the digits before `end` into thousands.
static bool marks_thousands(const Numeral *numeral, int mark_count, int end) {
  for (int k = 0; k < mark_count; k++)
    if (numeral->marks[k].symbol != numeral->marks[0].symbol ||
        numeral->marks[k].position != end - GROUP_DIGITS * (mark_count - k))
      return false;
  return numeral->digits[0] != '0' && numeral->marks[0].position >= 1 && numeral->marks[0].position <= GROUP_DIGITS;
}

static bool interpret_marks(Numeral *numeral, bool has_exponent, Cell *cell) {
  int count = numeral->mark_count, point = numeral->marks[count - 1].position;
  char first = numeral->marks[0].symbol, last = numeral->marks[count - 1].symbol;
  cell->has_spaces = first == ' ';
  if ((last != '.' && last != ',') || (count > 1 && last == first)) {
    cell->mark = last == '.' ? ',' : last == ',' ? '.' : '\0';
    return marks_thousands(numeral, count, numeral->count);
  }
  cell->mark = last;
  cell->is_doubtful = count == 1 && !has_exponent && marks_thousands(numeral, 1, numeral->count);
  numeral->exponent -= numeral->count - point;
  return (last == '.' || point < numeral->count) && (count == 1 || marks_thousands(numeral, count - 1, point));
}

// Wholeness is judged by the digits, which a double may have lost.
static Number evaluate(Numeral *numeral, bool is_negative, int *place) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  int first = 0, end = numeral->count, exponent = numeral->exponent;
  for (; end > 0 && numeral->digits[end - 1] == '0'; end--)
    exponent++;
  if (end == 0)
    return real_number(is_negative ? -0.0 : 0.0);
  *place = exponent;
  while (numeral->digits[first] == '0')
    first++;
  uint64_t whole = 0;
  for (int k = first; k < end; k++)
    whole = 10 * whole + (uint64_t)(numeral->digits[k] - '0');

  Number number = {0};
  if (end - first <= DBL_DIG && abs(exponent) < (int)(sizeof powers / sizeof *powers)) { // two exact operands
    number.real = exponent < 0 ? (double)whole / powers[-exponent] : (double)whole * powers[exponent];
  } else { // with no decimal mark, every locale reads it alike
    snprintf(numeral->digits + end, sizeof numeral->digits - (size_t)end, "e%d", exponent);
    number.real = fmin(strtod(numeral->digits, NULL), DBL_MAX); // stays finite, so that no type takes it
  }
  if (exponent >= 0 && end - first + exponent <= DIGITS_IN_64_BITS) {
    whole *= (uint64_t)powers[exponent];
    number.is_integer = whole <= (uint64_t)INT64_MAX + is_negative;
    number.integer = (int64_t)(is_negative ? -whole : whole);
  }
  number.real = is_negative ? -number.real : number.real;
  return number;
}

bool is_among(const char *text, const char *words) {
  for (const char *word = words; *word; word = strchr(word, ' ') + 1) {
    size_t k = 0;
    while (word[k] != ' ' && (text[k] == word[k] || (word[k] >= 'a' && text[k] == word[k] - 'a' + 'A')))
      k++;
    if (word[k] == ' ' && !text[k])
      return true;
  }
  return false;
}

static Cell parse_word(const char *text) {
  if (is_among(text, "true false "))
    return (Cell){.kind = CELL_NUMBER, .number = integer_number(is_among(text, "true "))};
  if (is_among(text, "na n/a n.a. \\n nan -nan <na> null none nil - -- ? . #n/a #div/0! #value! #num! #ref! #name? "))
    return (Cell){.kind = CELL_MISSING};
  bool is_negative = take_minus(&text);
  if (is_among(text, "inf infinity "))
    return (Cell){.kind = CELL_NUMBER, .number = real_number(is_negative ? -INFINITY : INFINITY)};
  return (Cell){.kind = CELL_TEXT};
}

Cell parse_cell(const char *text) {
  if (!*text)
    return (Cell){.kind = CELL_EMPTY};
  const char *rest = text;
  bool is_negative = take_minus(&rest);
  Numeral numeral;
  Cell cell = {.kind = CELL_NUMBER};
  if (!scan_digits(&rest, &numeral) || (*rest && !scan_exponent(rest, &numeral.exponent)) ||
      (numeral.mark_count > 0 && !interpret_marks(&numeral, *rest, &cell)))
    return parse_word(text);
  cell.number = evaluate(&numeral, is_negative, &cell.place);
  return cell;
}

bool starts_like_number(const char *text) {
  take_minus(&text);
  if (take(&text, "$") || take(&text, "€") || take(&text, "£") || take(&text, "(") || take(&text, "'") ||
      take(&text, "\ufffd")) // any of those, in another encoding
    text += space_bytes(text);
  return is_digit(text[*text == '.' || *text == ',']);
}

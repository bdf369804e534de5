// Where several operands make calls and nothing sequences them, each is hoisted into a temporary:
//
//   before:  t[g()] = f(a(), 1, b())
//   after:   ({ auto p = g(); auto q = ({ auto r = a(); auto s = b(); f(r, 1, s); }); t[p] = q; })
//
// What is hoisted is a call, an argument, an index or the like, never an lvalue. Initializer lists stay as they are:
// gcc and clang both go by the order of the members.
#include "driver/argument_order.h"

#include "driver/c_tokens.h"

#include <string.h>

// The tokens from `first` up to `end`.
typedef struct {
  int first, end;
  enum { EXPRESSION, CALL, STATEMENTS, COMPOUND_LITERAL, SELECTION } form;
} Span;

typedef LIST(Span) Spans;

typedef struct {
  Arena *arena;
  const Token *tokens;
  const int *calls_before; // by token
  FILE *out;
} Writer;

// Finding calls

static bool starts_type(const Token *token) { return token->kind == TYPE_NAME || token->kind == QUALIFIER; }

// Whether an expression ends with this token.
static bool ends_operand(const Token *tokens, int t) {
  if (tokens[t].kind != ')')
    return tokens[t].kind == NAME || tokens[t].kind == ']';
  const Token *opening = &tokens[tokens[t].partner];
  return !starts_type(opening + 1) && !strchr("Tcut", opening[-1].kind);
}

static bool opens_call(const Token *tokens, int t) {
  return tokens[t].kind == '(' && ends_operand(tokens, t - 1) && !starts_type(&tokens[t + 1]);
}

// The place after a token, and after any operand of it that is not evaluated.
static int skip_unevaluated(const Token *tokens, int t) {
  if (tokens[t].kind == ATTRIBUTE || spells(&tokens[t], "typeof") || strncmp(tokens[t].text, "__typeof", 8) == 0)
    return tokens[t + 1].kind == '(' ? skip(tokens, t + 1) : t + 1;
  if (tokens[t].kind != UNEVALUATED)
    return t + 1;
  t++;
  while (strchr("*&+-!~uko", tokens[t].kind))
    t++;
  t = skip(tokens, t);
  while (strchr("([.", tokens[t].kind))
    t = tokens[t].kind == '.' ? t + 2 : skip(tokens, t);
  return t;
}

// A builtin such as __builtin_inf() may have to stay a constant, and declares nothing.
static const int *count_calls(Arena *arena, Tokens tokens) {
  int *before = NEW_ARRAY(arena, int, tokens.count + 1);
  for (int t = 1; t < tokens.count - 1; t = skip_unevaluated(tokens.items, t))
    before[t + 1] = opens_call(tokens.items, t) && strncmp(tokens.items[t - 1].text, "__builtin_", 10) != 0;
  for (int t = 1; t <= tokens.count; t++)
    before[t] += before[t - 1];
  return before;
}

static bool has_call(const Writer *w, int first, int end) { return w->calls_before[end] > w->calls_before[first]; }

static void add_operand(const Writer *w, Spans *operands, Span operand) {
  if (has_call(w, operand.first, operand.end))
    PUSH(w->arena, *operands, operand);
}

static void find_operands(const Writer *w, int first, int end, Spans *operands);

// Of the parentheses that open here, which are not those of a call. Gives the place after them.
static int find_in_parentheses(const Writer *w, int t, Spans *operands) {
  const Token *tokens = w->tokens;
  int closing = tokens[t].partner;
  if (tokens[t - 1].kind == SELECTOR) {
    add_operand(w, operands, (Span){t - 1, closing + 1, SELECTION});
  } else if (tokens[t + 1].kind == '{') {
    add_operand(w, operands, (Span){t, closing + 1, STATEMENTS});
  } else if (tokens[closing + 1].kind == '{') {
    add_operand(w, operands, (Span){t, skip(tokens, closing + 1), COMPOUND_LITERAL});
    return skip(tokens, closing + 1);
  } else if (find_kind(tokens, t + 1, closing, ",?l=") < closing) {
    add_operand(w, operands, (Span){t + 1, closing, EXPRESSION});
  } else if (!starts_type(&tokens[t + 1])) {
    find_operands(w, t + 1, closing, operands);
  }
  return closing + 1;
}

// In an expression whose own operators sequence nothing.
static void find_operands(const Writer *w, int first, int end, Spans *operands) {
  const Token *tokens = w->tokens;
  int start = first, earlier = operands->count; // of the postfix expression in hand, and the operands before it
  for (int t = first; t < end;) {
    bool is_call = t > first && opens_call(tokens, t);
    if (!is_call && strchr("a(g", tokens[t].kind) && tokens[t - 1].kind != '.' && tokens[t - 1].kind != SELECTOR) {
      start = t;
      earlier = operands->count;
    }
    if (is_call) {
      operands->count = earlier;
      add_operand(w, operands, (Span){start, skip(tokens, t), CALL});
    } else if (tokens[t].kind == '[') {
      add_operand(w, operands, (Span){t + 1, tokens[t].partner, EXPRESSION});
    }
    t = is_call || tokens[t].kind == '[' ? skip(tokens, t)
        : tokens[t].kind == '('          ? find_in_parentheses(w, t, operands)
                                         : skip_unevaluated(tokens, t);
  }
}

// Expressions

static void copy(const Writer *w, int first, int end) {
  if (first < end)
    fwrite(w->tokens[first].space, 1, (size_t)(w->tokens[end - 1].end - w->tokens[first].space), w->out);
}

static void write_operand(const Writer *w, Span operand);
static void write_statements(const Writer *w, int first, int end, bool is_in_function);

static void write_in_order(const Writer *w, int first, int end, Spans operands) {
  bool hoists = operands.count > 1;
  fputs(hoists ? " (__extension__({" : "", w->out);
  for (int i = 0; hoists && i < operands.count; i++) {
    // The comma lets a bit-field through.
    fprintf(w->out, " __auto_type nn_operand_%d_%d_ = ((void)0, ", operands.items[i].first, operands.items[i].end);
    write_operand(w, operands.items[i]);
    fputs(");", w->out);
  }
  FOR_EACH (operand, operands) {
    copy(w, first, operand.first);
    if (hoists)
      fprintf(w->out, " nn_operand_%d_%d_ ", operand.first, operand.end);
    else
      write_operand(w, operand);
    first = operand.end;
  }
  copy(w, first, end);
  fputs(hoists ? "; }))" : "", w->out);
}

// Writes each of the parts that these kinds of token separate.
static void write_parts(const Writer *w, int first, int end, const char *kinds,
                        void (*write_part)(const Writer *, int, int)) {
  while (first < end) {
    int separator = find_kind(w->tokens, first, end, kinds);
    (has_call(w, first, separator) ? write_part : copy)(w, first, separator);
    copy(w, separator, separator + (separator < end));
    first = separator + 1;
  }
}

// An expression without a comma. An assignment binds more loosely than the operators that sequence.
static void write_assignment(const Writer *w, int first, int end) {
  int split = find_kind(w->tokens, first, end, "=?:");
  bool assigns = split < end && w->tokens[split].kind == '=';
  if (!assigns && find_kind(w->tokens, first, end, "?:l") < end) {
    write_parts(w, first, end, "?:l", write_assignment);
    return;
  }
  Spans operands = {0};
  find_operands(w, first, split, &operands);
  if (assigns)
    add_operand(w, &operands, (Span){split + 1, end, EXPRESSION});
  write_in_order(w, first, end, operands);
}

static void write_expression(const Writer *w, int first, int end) { write_parts(w, first, end, ",", write_assignment); }

// With its designator, if it has one.
static void write_initializer(const Writer *w, int first, int end) {
  bool is_designated =
      w->tokens[first].kind == '[' || (w->tokens[first].kind == '.' && w->tokens[first + 1].kind == NAME);
  int value = is_designated ? find_kind(w->tokens, first, end, "=") : end;
  value = value < end ? value + 1 : first;
  bool is_list = w->tokens[value].kind == '{';
  copy(w, first, value + is_list);
  write_parts(w, value + is_list, end - is_list, ",", is_list ? write_initializer : write_assignment);
  copy(w, end - is_list, end);
}

static void write_call(const Writer *w, int first, int end) {
  int opening = w->tokens[end - 1].partner;
  Spans operands = {0};
  find_operands(w, first, opening, &operands);
  for (int t = opening + 1, comma; t < end; t = comma + 1) {
    comma = find_kind(w->tokens, t, end - 1, ",");
    add_operand(w, &operands, (Span){t, comma, EXPRESSION});
  }
  write_in_order(w, first, end, operands);
}

static void write_operand(const Writer *w, Span operand) {
  int first = operand.first, end = operand.end;
  if (operand.form == EXPRESSION) {
    write_expression(w, first, end);
  } else if (operand.form == CALL) {
    write_call(w, first, end);
  } else if (operand.form == COMPOUND_LITERAL) {
    copy(w, first, skip(w->tokens, first));
    write_initializer(w, skip(w->tokens, first), end);
  } else {
    copy(w, first, first + 2);
    if (operand.form == SELECTION)
      write_expression(w, first + 2, end - 1);
    else
      write_statements(w, first + 2, end - 2, true);
    copy(w, end - (operand.form == SELECTION ? 1 : 2), end);
  }
}

// Statements

// Only a declarator can come between a type and another declarator, so the sizes of float m[f()][g()] wait in pointers.
static void write_declarator(const Writer *w, int first, int end) {
  const Token *tokens = w->tokens;
  int bracket = find_kind(tokens, first, end, "["), start = bracket < end ? tokens[bracket - 1].partner : first;
  for (int t = start - 1; t >= first && strchr("*q", tokens[t].kind); t--)
    start = tokens[t].kind == '*' ? t : start;
  Spans sizes = {0};
  for (int t = bracket; t < end && tokens[t].kind == '['; t = skip(tokens, t))
    add_operand(w, &sizes, (Span){t + 1, tokens[t].partner, EXPRESSION});
  if (sizes.count < 2 || spells(&tokens[first], "typedef")) {
    sizes.count = sizes.count == 1;
    write_in_order(w, first, end, sizes);
    return;
  }
  copy(w, first, start);
  FOR_EACH (size, sizes) {
    fprintf(w->out, " *nn_size_%d_ = (void *)(long)(", size.first);
    write_operand(w, size);
    fputs("),", w->out);
  }
  FOR_EACH (size, sizes) {
    copy(w, start, size.first);
    fprintf(w->out, "(long)nn_size_%d_", size.first);
    start = size.end;
  }
  copy(w, start, end);
}

static void write_definition(const Writer *w, int first, int end) {
  int equals = find_kind(w->tokens, first, end, "="), value = equals + (equals < end);
  write_declarator(w, first, equals);
  copy(w, equals, value);
  if (value < end)
    write_initializer(w, value, end);
}

// The initial value of a static variable stays as it is: it must be a constant, for which gcc takes calls such as sqrt.
// Gives the place after the declaration, or before the body if it is of a function.
static int write_declaration(const Writer *w, int first, int end, bool is_in_function) {
  const Token *tokens = w->tokens;
  bool is_constant = !is_in_function, has_value = false;
  int t = first;
  for (; t < end && tokens[t].kind != ';'; t = skip(tokens, t)) {
    is_constant |= spells(&tokens[t], "static");
    has_value |= tokens[t].kind == '=';
    if (tokens[t].kind == '{' && !has_value && tokens[t - 1].kind == ')' &&
        tokens[tokens[t - 1].partner - 1].kind != ATTRIBUTE)
      break;
  }
  write_parts(w, first, t, ",", is_constant || tokens[t].kind == '{' ? copy : write_definition);
  return t;
}

// Gives the place after the statement, or after its label or keyword.
static int write_statement(const Writer *w, int t, int end, bool is_in_function) {
  const Token *tokens = w->tokens;
  if (tokens[t].kind == '{' || tokens[t].kind == CONTROL) {
    int opening = t + (tokens[t].kind == CONTROL), closing = tokens[opening].partner;
    copy(w, t, opening + 1);
    write_statements(w, opening + 1, closing, true);
    copy(w, closing, closing + 1);
    return closing + 1;
  }
  if (tokens[t].kind == ';' || tokens[t].kind == ':' || tokens[t].kind == KEYWORD || tokens[t + 1].kind == ':') {
    int after = spells(&tokens[t], "case") ? find_kind(tokens, t, end, ":") : t + 1;
    copy(w, t, after);
    return after;
  }
  bool has_two_names = tokens[t].kind == NAME && tokens[t + 1].kind == NAME;
  if (!is_in_function || starts_type(&tokens[t]) || tokens[t].kind == ATTRIBUTE || has_two_names)
    return write_declaration(w, t, end, is_in_function);
  int semicolon = find_kind(tokens, t, end, ";");
  write_expression(w, t, semicolon);
  return semicolon;
}

static void write_statements(const Writer *w, int first, int end, bool is_in_function) {
  while (first < end)
    first = write_statement(w, first, end, is_in_function);
}

void order_arguments(Arena *arena, const char *text, FILE *out) {
  Tokens tokens = read_tokens(arena, text);
  Writer writer = {arena, tokens.items, count_calls(arena, tokens), out};
  // A compound literal among the operands must outlive their new block, for a call may return a pointer to it.
  fputs("#pragma GCC optimize \"stack-reuse=none\"\n", out);
  write_statements(&writer, 1, tokens.count - 1, false);
  copy(&writer, tokens.count - 1, tokens.count);
}

// Tokens and brackets are enough to find the calls in a function's body. No declaration needs to be understood.
#include "driver/argument_order.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { NO_TOKEN = -1, WORD = 'a', LITERAL = '0' };

typedef struct {
  const char *space, *text, *end; // the space before it includes line markers and pragmas
  char kind;                      // WORD, LITERAL, or else its first character; '.' also stands for ->
  int partner;                    // of a bracket
  int calls_before;
  int arguments; // if a call that needs an order starts here, its opening parenthesis; otherwise 0
} Token;

typedef LIST(Token) Tokens;

// Reading

static const char *skip_space(const char *at) {
  while (isspace((unsigned char)*at) || *at == '#')
    at += *at == '#' ? strcspn(at, "\n") : 1;
  return at;
}

static bool is_in_word(char c) {
  return isalnum((unsigned char)c) || (unsigned char)c > 127 || (c && strchr("_$\\", c));
}

static Token read_token(const char *space) {
  const char *at = skip_space(space);
  Token token = {.space = space, .text = at, .end = at + (*at != '\0'), .kind = *at};
  if (*at == '"' || *at == '\'') {
    while (*token.end && *token.end != *at)
      token.end += token.end[0] == '\\' && token.end[1] ? 2 : 1;
    token.end += *token.end != '\0';
    token.kind = LITERAL;
  } else if (is_in_word(*at)) {
    token.kind = isdigit((unsigned char)*at) ? LITERAL : WORD;
    while (is_in_word(*token.end) || (token.kind == LITERAL && *token.end == '.'))
      token.end++;
  } else if (at[0] == '-' && (at[1] == '>' || at[1] == '-')) {
    token.kind = *token.end++ == '>' ? '.' : '-';
  }
  return token;
}

static bool opens(const Token *token) { return token->kind == '(' || token->kind == '[' || token->kind == '{'; }
static bool closes(const Token *token) { return token->kind == ')' || token->kind == ']' || token->kind == '}'; }

// The list starts with an empty token and ends with another, so every real one has neighbours.
static Tokens read_tokens(Arena *arena, const char *text) {
  Tokens tokens = {0};
  LIST(int) open = {0};
  PUSH(arena, tokens, (Token){.space = text, .text = text, .end = text});
  do {
    int t = tokens.count;
    PUSH(arena, tokens, read_token(tokens.items[t - 1].end));
    tokens.items[t].partner = t;
    if (opens(&tokens.items[t])) {
      PUSH(arena, open, t);
    } else if (closes(&tokens.items[t]) && open.count > 0) {
      tokens.items[t].partner = open.items[--open.count];
      tokens.items[tokens.items[t].partner].partner = t;
    }
  } while (tokens.items[tokens.count - 1].kind);
  return tokens;
}

// Finding calls

static bool spells(const Token *token, const char *word) {
  return strlen(word) == (size_t)(token->end - token->text) && strncmp(token->text, word, strlen(word)) == 0;
}

// Any word but those that an expression may follow. Two underscores or _G, as in _Generic, mark the compiler's own.
static bool is_name(const Token *token) {
  static const char *const keywords[] = {"asm", "case",   "do",     "else",   "for",    "goto",
                                         "if",  "return", "sizeof", "switch", "typeof", "while"};
  if (token->kind != WORD ||
      (token->text[0] == '_' && (token->text[1] == '_' || isupper((unsigned char)token->text[1]))))
    return false;
  for (int k = 0; k < COUNT_OF(keywords); k++)
    if (spells(token, keywords[k]))
      return false;
  return true;
}

// Whether these parentheses hold an expression and not a type, as in (*f), (layer)->f and (first ? f : g).
static bool holds_expression(const Token *tokens, int opening) {
  const Token *after = &tokens[tokens[opening].partner + 1];
  bool holds = tokens[opening + 1].kind == '*' || after->kind == '.' || after->kind == '[';
  for (int t = opening + 1; t < tokens[opening].partner; t = (opens(&tokens[t]) ? tokens[t].partner : t) + 1)
    holds |= tokens[t].kind == '?' || tokens[t].kind == '.';
  return holds;
}

// Where the postfix expression that ends with this token starts, or NO_TOKEN. After a type's name it is a declarator.
static int find_start(const Token *tokens, int last) {
  const Token *token = &tokens[last];
  if (is_name(token) && token[-1].kind == '.')
    return find_start(tokens, last - 2);
  if (is_name(token))
    return is_name(token - 1) ? NO_TOKEN : last;
  if (token->kind != ')' && token->kind != ']')
    return NO_TOKEN;
  const Token *opening = &tokens[token->partner], *before = opening - 1;
  int start = find_start(tokens, token->partner - 1);
  if (token->kind == ']' || (start != NO_TOKEN && opening[1].kind != '*'))
    return start;
  bool may_be_arguments = before->kind == ']' || (before->kind == ')' && opening[1].kind != '*');
  bool stands_alone = start == NO_TOKEN && !may_be_arguments && before->kind != '*' &&
                      (before->kind != WORD || spells(before, "return") || spells(before, "else"));
  return stands_alone && holds_expression(tokens, token->partner) ? token->partner : NO_TOKEN;
}

// Not in T (*f)(void), which declares a parameter.
static bool opens_call(const Token *tokens, int t) {
  const Token *token = &tokens[t];
  bool declares = token[1].kind == '*' && tokens[token->partner + 1].kind == '(';
  return token->kind == '(' && !declares && find_start(tokens, t - 1) != NO_TOKEN;
}

// The comma or parenthesis that ends the argument.
static int end_of_argument(const Token *tokens, int first, int closing) {
  int t = first;
  while (t < closing && tokens[t].kind != ',')
    t = opens(&tokens[t]) ? tokens[t].partner + 1 : t + 1;
  return t;
}

#define FOR_EACH_ARGUMENT(first, end, tokens, opening)                                                                 \
  for (int first = (opening) + 1, end;                                                                                 \
       end = end_of_argument(tokens, first, (tokens)[opening].partner), first < (tokens)[opening].partner;             \
       first = end + 1)

static bool has_call(const Token *tokens, int first, int end) {
  return tokens[end].calls_before > tokens[first].calls_before;
}

static void mark_call(Token *tokens, int opening) {
  int start = find_start(tokens, opening - 1), calling = 0;
  FOR_EACH_ARGUMENT (first, end, tokens, opening)
    calling += has_call(tokens, first, end);
  if (start != NO_TOKEN && calling > 1)
    tokens[start].arguments = opening;
}

// The initial value of a static variable stays as it is: it must be a constant, for which gcc takes calls such as sqrt.
static void find_calls(Token *tokens) {
  int depth = 0, calls = 0;
  bool is_constant = false;
  for (int t = 1; tokens[t].kind; t++) {
    Token *token = &tokens[t];
    token->calls_before = calls;
    depth += (token->kind == '{') - (token->kind == '}');
    is_constant = token->kind != ';' && (is_constant || (depth > 0 ? spells(token, "static") : token->kind == '='));
    if (depth == 0 || is_constant)
      continue;
    calls += opens_call(tokens, t);
    if (token->kind == ')')
      mark_call(tokens, token->partner);
  }
}

// Writing

static void write_tokens(FILE *out, const Token *tokens, int first, int end);

static void write_call(FILE *out, const Token *tokens, int start) {
  int opening = tokens[start].arguments;
  fputs(" (__extension__({", out);
  FOR_EACH_ARGUMENT (first, end, tokens, opening)
    if (has_call(tokens, first, end)) {
      fprintf(out, " __auto_type nn_argument_%d_ = ((void)0, ", first); // the comma lets a bit-field through
      write_tokens(out, tokens, first, end);
      fputs(");", out);
    }
  write_tokens(out, tokens, start, opening + 1);
  FOR_EACH_ARGUMENT (first, end, tokens, opening) {
    if (has_call(tokens, first, end))
      fprintf(out, "nn_argument_%d_", first);
    write_tokens(out, tokens, has_call(tokens, first, end) ? end : first, end + 1);
  }
  fputs("; }))", out);
}

static void write_tokens(FILE *out, const Token *tokens, int first, int end) {
  for (int t = first; t < end; t++) {
    int opening = tokens[t].arguments;
    if (opening && tokens[opening].partner < end) {
      write_call(out, tokens, t);
      t = tokens[opening].partner;
    } else {
      fwrite(tokens[t].space, 1, (size_t)(tokens[t].end - tokens[t].space), out);
    }
  }
}

void order_arguments(Arena *arena, const char *text, FILE *out) {
  Tokens tokens = read_tokens(arena, text);
  find_calls(tokens.items);
  // A compound literal among the arguments must outlive their new block, for the call may return a pointer to it.
  fputs("#pragma GCC optimize \"stack-reuse=none\"\n", out);
  write_tokens(out, tokens.items, 0, tokens.count);
}

#include "driver/c_errors.h"

#include "dsl/text.h"
#include "support/diagnostic.h"

#include <stdlib.h>
#include <string.h>

// Messages

typedef struct {
  Source source;
  const char *text; // without the name of its warning
  const char *note; // the first that follows it, or ""
} Message;

static char *copy_text(Arena *arena, const char *text, size_t length) {
  return arena_format(arena, "%.*s", (int)length, text);
}

// "FILE:LINE:COLUMN: error: TEXT". The source has no file if there is no such line.
static Message find_first_error(Arena *arena, const char *messages) {
  const char *mark = strstr(messages, ": error: "), *start = mark;
  if (!mark)
    return (Message){0};
  while (start > messages && start[-1] != '\n')
    start--;
  char *file = copy_text(arena, start, mark - start), *colon = NULL;
  for (int field = 0; field < 2 && (colon = strrchr(file, ':')); field++)
    *colon = '\0';
  if (!colon)
    return (Message){0};
  mark += strlen(": error: ");
  char *text = copy_text(arena, mark, strcspn(mark, "\n")), *flag = strstr(text, " [-W");
  if (flag)
    *flag = '\0';
  const char *note = strstr(mark, ": note: "), *next = strstr(mark, ": error: ");
  note = note && (!next || note < next) ? note + strlen(": note: ") : "";
  return (Message){{file, (int)strtol(colon + 1, NULL, 10), NULL}, text, copy_text(arena, note, strcspn(note, "\n"))};
}

enum { MOST_STARS = 8 };

// What each * of the pattern took, or NULL if the text does not fit.
static const char **match(Arena *arena, const char *pattern, const char *text) {
  GlobTerm stars[MOST_STARS] = {0};
  if (!term_captures((GlobTerm){pattern, (int)strlen(pattern), false}, text, stars))
    return NULL;
  const char **parts = NEW_ARRAY(arena, const char *, MOST_STARS);
  for (int s = 0; s < MOST_STARS; s++)
    parts[s] = stars[s].pattern ? copy_text(arena, stars[s].pattern, stars[s].length) : "";
  return parts;
}

bool concerns_language(Arena *arena, const char *messages) {
  Message error = find_first_error(arena, messages);
  return strstr(messages, "nncc/model") || (error.text && strstr(error.text, "nn_"));
}

void explain_macro_error(Arena *arena, const char *messages, const char *header) {
  Message error = find_first_error(arena, messages);
  const char *name = error.source.file && strstr(error.text, "argument") ? strstr(error.note, "nn_") : NULL;
  if (!name)
    return;
  error.source.call = copy_text(arena, name, strcspn(name, "'\""));
  const char *definition = strstr(header, arena_format(arena, "#define %s(", error.source.call));
  if (!definition)
    return;
  const char *parameters = strchr(definition, '(');
  bool has_too_few = strstr(error.text, "too few") || strstr(error.text, "only");
  fatal_at(error.source, "too %s arguments; it takes %.*s)", has_too_few ? "few" : "many",
           (int)strcspn(parameters, ")"), parameters);
}

// Places

static bool opens(const Token *token) { return token->kind && strchr("([{", token->kind); }
static bool closes(const Token *token) { return token->kind && strchr(")]}", token->kind); }

// Tokens that touch may be one number.
Spread write_spread(Arena *arena, const char *preprocessed, FILE *out) {
  Spread spread = {.tokens = read_tokens(arena, preprocessed)};
  PUSH(arena, spread.first_tokens, 1);
  for (const Token *token = &spread.tokens.items[1]; token->kind; token++) {
    if (token->space < token->text || opens(token - 1) || token[-1].kind == ',') {
      fputc('\n', out);
      PUSH(arena, spread.first_tokens, (int)(token - spread.tokens.items));
    }
    fwrite(token->text, 1, token->end - token->text, out);
  }
  fputc('\n', out);
  return spread;
}

static const char *text_of_token(Arena *arena, const Token *token) {
  return copy_text(arena, token->text, token->end - token->text);
}

// Of a string literal that the preprocessor wrote.
static const char *unquote(Arena *arena, const char *quoted) {
  char *text = arena_allocate(arena, strcspn(quoted, "\n") + 1), *to = text;
  for (const char *from = quoted + 1; *from && *from != '"' && *from != '\n'; from++)
    *to++ = *from == '\\' && from[1] ? *++from : *from;
  return text;
}

// From the last line marker before it, such as: # 12 "m.c"
static Source source_by_markers(Arena *arena, const Token *tokens, const Token *token) {
  int lines = 0;
  for (const char *at = token->text; at >= tokens->text; at--) {
    char *end = NULL;
    bool is_directive = *at == '#' && (at == tokens->text || at[-1] == '\n');
    long line = is_directive ? strtol(at + 1, &end, 10) : 0;
    if (is_directive && starts_with(end, " \""))
      return (Source){unquote(arena, end + 1), (int)line + lines - 1, NULL};
    lines += *at == '\n';
  }
  return (Source){0};
}

// A call of the language starts as in: nn_mean_(((nn_site_){"m.c", 5, "nn_mean"}),
static bool read_site(Arena *arena, const Token *opening, Source *source) {
  static const char shape[] = {'(', '(', '(', TYPE_NAME, ')', '{', LITERAL, ',', LITERAL, ',', LITERAL};
  for (int i = 0; i < COUNT_OF(shape); i++)
    if (opening[i].kind != shape[i] || (i == 3 && !spells(&opening[i], "nn_site_")))
      return false;
  *source = (Source){unquote(arena, opening[6].text), (int)strtol(opening[8].text, NULL, 10),
                     unquote(arena, opening[10].text)};
  return true;
}

static bool is_internal(const Token *word) { return word->end[-1] == '_'; }

typedef struct {
  Source source;      // its call is the innermost around the token, or NULL
  const char *option; // that the token is the value of, or NULL
} Place;

// Goes back from the token, and so outwards through the brackets around it.
static Place place_of(Arena *arena, const Token *tokens, int t) {
  Place place = {.source = source_by_markers(arena, tokens, &tokens[t])};
  const char *helper = NULL; // a function of the model's own
  const Token *item = NULL;  // the start of the argument or initializer, at this depth
  for (const Token *token = &tokens[t - 1]; token > tokens; token--) {
    if (closes(token))
      token = &tokens[token->partner];
    else if (token->kind == ',' && !item)
      item = token + 1;
    else if (opens(token)) {
      if (read_site(arena, token, &place.source))
        break;
      if (token->kind == '(' && !helper && token[-1].kind == NAME && !is_internal(token - 1))
        helper = text_of_token(arena, token - 1);
      bool is_option = token[-1].kind == '=' && spells(token - 2, "nn_options_") && item && item->kind == '.';
      if (is_option && !helper && !is_internal(item + 1))
        place.option = text_of_token(arena, item + 1);
      item = NULL;
    }
  }
  place.source.call = helper ? helper : place.source.call;
  return place;
}

// Types

// In each, the second star is one type and the fifth is the other. The one after either may give the type's other name.
static const struct {
  const char *pattern;
  bool is_wanted_first;
} mismatches[] = {
    {"*expected '*'* but argument is of type *'*'*", true}, // gcc's
    {"*when initializing type '*'* using type *'*'*", true},  {"*initialization of '*'* from *'*'*", true},
    {"*when assigning to type '*'* from type *'*'*", true},   {"*when returning type '*'* but *'*'*", false},
    {"*passing '*'* to parameter of *'*'*", false}, // clang's
    {"*initializing '*'* with an expression of *'*'*", true}, {"*assigning to '*'* from *'*'*", true},
    {"*returning '*'* from a function with *'*'*", false},
};

typedef enum { NUMBER, REAL, TRUTH, POINTER, STRUCT, OTHER } Kind;

typedef struct {
  Kind kind;
  const char *words;
} Description;

static Description describe(Arena *arena, const char *type) {
  static const struct {
    const char *glob;
    Description description;
  } known[] = {{"nn_tensor", {OTHER, "a tensor"}},
               {"nn_dim", {OTHER, "an nn_dim"}},
               {"nn_numbers_", {OTHER, "an NN_DIMS list"}},
               {"nn_type", {OTHER, "a type such as NN_F32"}},
               {"nn_reduction", {OTHER, "NN_MEAN, NN_SUM or NN_NONE"}},
               {"nn_parameters", {OTHER, "the result of nn_named_parameters"}},
               {"void", {OTHER, "a call that gives no value"}},
               {"double", {REAL, "a number"}},
               {"bool,_Bool,nn_flag_,long long unsigned int", {TRUTH, "true or false"}}};
  type += starts_with(type, "const ") ? strlen("const ") : 0;
  for (int k = 0; k < COUNT_OF(known); k++)
    if (glob_matches(known[k].glob, type))
      return known[k].description;
  if (ends_with(type, ")"))
    return (Description){OTHER, "a function"};
  if (strcmp(type, "char *") == 0 || starts_with(type, "char["))
    return (Description){OTHER, "a string"};
  if (strpbrk(type, "*["))
    return (Description){POINTER, "an array or a pointer"};
  if (glob_matches("int,char,short,long,float,short *,long *,signed *,unsigned *,enum *", type))
    return (Description){NUMBER, "a number"};
  return (Description){STRUCT, starts_with(type, "nn_") ? arena_format(arena, "an %s", type) : "a struct"};
}

// gcc adds {aka 'long int'} to a typedef, and clang (aka 'long').
static Description describe_either(Arena *arena, const char *type, const char *rest) {
  const char **other = starts_with(type, "nn_") ? NULL : match(arena, " *aka '*'*", rest);
  return describe(arena, other ? other[1] : type);
}

// Wherever a tensor is one of several things that may stand, C sees a number. In an option that is a tensor, it sees
// the tensor's first member, a double.
static _Noreturn void reject_mismatch(Arena *arena, Place place, Description wanted, Description given) {
  const char *subject = place.option ? arena_format(arena, ".%s", place.option) : "an argument";
  const char *advice = given.kind == STRUCT ? "; give one of its members" : "";
  bool is_compound = given.kind == STRUCT || given.kind == POINTER;
  bool may_be_tensor = wanted.kind == REAL && place.option && strcmp(given.words, "a tensor") != 0;
  bool is_vague = may_be_tensor || ((wanted.kind == NUMBER || wanted.kind == REAL) && is_compound);
  if (place.source.call && (is_vague || (wanted.kind == TRUTH && !place.option)))
    fatal_at(place.source, "%s cannot be %s%s", subject, given.words, advice);
  if (place.option)
    fatal_at(place.source, "%s must be %s, but is %s%s", subject, wanted.words, given.words, advice);
  fatal_at(place.source, "expected %s, but got %s%s", wanted.words, given.words, advice);
}

static void explain_mismatch(Arena *arena, Place place, const char *text) {
  for (int m = 0; m < COUNT_OF(mismatches); m++) {
    const char **parts = match(arena, mismatches[m].pattern, text);
    if (!parts)
      continue;
    Description first = describe_either(arena, parts[1], parts[2]), second = describe_either(arena, parts[4], parts[5]);
    if (strcmp(first.words, second.words) != 0)
      reject_mismatch(arena, place, mismatches[m].is_wanted_first ? first : second,
                      mismatches[m].is_wanted_first ? second : first);
  }
}

static const Token *first_use(const Token *tokens, const char *word) {
  const Token *token = tokens + 1;
  while (token->kind && !spells(token, word))
    token++;
  return token;
}

// Of "nn_tensor h = nn_lstm_cell(...)", gcc says only that. Calls that are declared through a typedef give tensors.
static void explain_initializer(Arena *arena, Place place, const Token *tokens, const Token *call) {
  if (call[-1].kind != '=' || !starts_with(call[-3].text, "nn_") || !read_site(arena, call + 1, &(Source){0}))
    return;
  const Token *result = first_use(tokens, text_of_token(arena, call)) - 1;
  bool is_typedef = result->kind == ',' || is_internal(result);
  const char *given = result->kind == '*' ? "void *" : is_typedef ? "nn_tensor" : text_of_token(arena, result);
  reject_mismatch(arena, place, describe(arena, text_of_token(arena, call - 3)), describe(arena, given));
}

// Other mistakes

static void explain_option(Arena *arena, Place place, const Token *tokens, const char *type, const char *option) {
  const Token *closing = first_use(tokens, type) - 1;
  if (!ends_with(type, "_options_") || closing->kind != '}')
    return;
  const char *options = "";
  for (const Token *token = &tokens[closing->partner]; token < closing; token++)
    if (token->kind == NAME && !is_internal(token) && (token[1].kind == ',' || token[1].kind == ';'))
      options = arena_format(arena, "%s%s .%s", options, *options ? "," : "", text_of_token(arena, token));
  fatal_at(place.source, "there is no option .%s; it takes%s", option, options);
}

// The C compiler would suggest the function behind a macro. Each has the name of its call, and an underscore.
static _Noreturn void reject_unknown_call(Arena *arena, Source source, const Token *tokens, const char *name) {
  const char *nearest = NULL;
  int least = 2 * (2 + (int)strlen(name) / 4);
  for (const Token *token = tokens + 1; token->kind; token++) {
    if (token->kind != NAME || !starts_with(token->text, "nn_") || !is_internal(token))
      continue;
    const char *call = copy_text(arena, token->text, token->end - token->text - 1);
    int distance = 2 * edit_distance(name, call) + (strlen(name) != strlen(call)); // swapped letters win a tie
    if (distance > 0 && distance < least) {
      least = distance;
      nearest = call;
    }
  }
  source.call = NULL;
  fatal_at(source, "there is no call %s%s", name, nearest ? arena_format(arena, "; did you mean %s?", nearest) : "");
}

void explain_c_error(Arena *arena, const char *messages, const Spread *spread) {
  Message error = find_first_error(arena, messages);
  if (error.source.line < 1 || error.source.line > spread->first_tokens.count)
    return;
  const Token *tokens = spread->tokens.items;
  int t = spread->first_tokens.items[error.source.line - 1];
  Place place = place_of(arena, tokens, t);
  explain_mismatch(arena, place, error.text);
  explain_mismatch(arena, place, error.note);
  if (strcmp(error.text, "invalid initializer") == 0)
    explain_initializer(arena, place, tokens, &tokens[t]);
  const char **parts = match(arena, "'*' has no member named '*'*", error.text);
  if (parts)
    explain_option(arena, place, tokens, parts[0], parts[1]);
  parts = match(arena, "field designator '*' does not refer to any field in type '*'*", error.text);
  if (parts)
    explain_option(arena, place, tokens, parts[1], parts[0]);
  if (glob_matches("implicit declaration of function 'nn_*,call to undeclared function 'nn_*", error.text)) {
    const char *name = strchr(error.text, '\'') + 1;
    reject_unknown_call(arena, place.source, tokens, copy_text(arena, name, strcspn(name, "'")));
  }
  if (glob_matches("*'nn_value_' declared void,invalid use of void expression,*incomplete type 'void'", error.text))
    fatal_at(place.source, "an argument is a call that gives no value");
  if (glob_matches("used union type value where scalar*,*scalar type ('nn_tensor' invalid)", error.text))
    fatal_at(place.source, "C cannot test a tensor, which has values only when the model runs; use nn_where");
  if (place.source.call && starts_with(error.text, "expected expression"))
    fatal_at(place.source, "an argument is missing or incomplete");
  if (glob_matches("invalid operands to binary*'nn_tensor'*", error.text))
    fatal_at(place.source, "C's operators do not work on tensors; use nn_add, nn_mul and the like");
  fatal_at(place.source, "%s", error.text);
}

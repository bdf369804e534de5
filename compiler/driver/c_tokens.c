// C's lexer hack: (x)(a, b) is a cast if x names a type and else a call, so the lexer keeps track of typedefs.
#include "driver/c_tokens.h"

#include "support/map.h"

#include <ctype.h>
#include <string.h>

static const struct {
  char kind;
  const char *words; // each between spaces
} keywords[] = {
    {TYPE_NAME, " void char short int long float double signed unsigned _Bool _Complex struct union enum __auto_type "
                "__signed __signed__ __complex__ __int128 __int128_t __uint128_t __builtin_va_list __float128 __bf16 "
                "_Float16 _Float32 _Float64 _Float128 _Float32x _Float64x typeof __typeof __typeof__ "},
    {QUALIFIER, " const volatile restrict _Atomic static extern auto register typedef inline _Noreturn _Thread_local "
                "__const __const__ __volatile __volatile__ __restrict __restrict__ __inline __inline__ __thread "},
    {CONTROL, " if for switch while "},
    {KEYWORD, " break case continue default do else goto return __extension__ "},
    {OPERATOR, " __real__ __imag__ "},
    {UNEVALUATED, " sizeof _Alignof __alignof __alignof__ __builtin_classify_type __builtin_constant_p "
                  "__builtin_object_size __builtin_dynamic_object_size __builtin_offsetof "
                  "__builtin_types_compatible_p "},
    {ATTRIBUTE, " __attribute __attribute__ asm __asm __asm__ _Alignas _Static_assert "},
    {SELECTOR, " _Generic __builtin_choose_expr "},
};

static size_t length_of(const Token *token) { return (size_t)(token->end - token->text); }

bool spells(const Token *token, const char *word) {
  return strlen(word) == length_of(token) && strncmp(token->text, word, strlen(word)) == 0;
}

int find_kind(const Token *tokens, int first, int end, const char *kinds) {
  int t = first;
  while (t < end && !strchr(kinds, tokens[t].kind))
    t = skip(tokens, t);
  return t < end ? t : end;
}

// Reading

static const char *skip_space(const char *at) {
  while (isspace((unsigned char)*at) || *at == '#')
    at += *at == '#' ? strcspn(at, "\n") : 1;
  return at;
}

static bool is_in_word(char c) {
  return isalnum((unsigned char)c) || (unsigned char)c > 127 || (c && strchr("_$\\", c));
}

static char kind_of_word(const Token *token) {
  for (int k = 0; k < COUNT_OF(keywords); k++)
    for (const char *word = keywords[k].words + 1; *word; word = strchr(word, ' ') + 1)
      if (strncmp(word, token->text, length_of(token)) == 0 && word[length_of(token)] == ' ')
        return keywords[k].kind;
  return NAME;
}

static void read_operator(Token *token) {
  const char *at = token->text;
  if (at[0] == '-' && at[1] == '>') {
    token->kind = '.';
    token->end++;
  } else if (at[0] == at[1] && strchr("&|+-<>", *at)) {
    bool assigns = strchr("<>", *at) && at[2] == '=';
    token->kind = (char)(assigns ? '=' : strchr("&|", *at) ? LOGICAL : OPERATOR);
    token->end += 1 + assigns;
  } else if (at[1] == '=' && strchr("=!<>+-*/%&|^", *at)) {
    token->kind = (char)(strchr("=!<>", *at) ? OPERATOR : '=');
    token->end++;
  }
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
    bool is_number = isdigit((unsigned char)*at);
    while (is_in_word(*token.end) || (is_number && *token.end == '.'))
      token.end++;
    token.kind = (char)(is_number ? LITERAL : kind_of_word(&token));
  } else if (*at) {
    read_operator(&token);
  }
  return token;
}

// Names of types

typedef struct {
  Arena *arena;
  Map places;          // in `hidden_in`, by name
  LIST(int) hidden_in; // the depth of the block in which the name is something else, or 0
} Typedefs;

static bool is_tag(const Token *token) {
  return spells(token - 1, "struct") || spells(token - 1, "union") || spells(token - 1, "enum");
}

static void declare_types(Typedefs *types, Token *tokens, int first, int end) {
  bool wants_name = true;
  for (int t = first; t < end;) {
    Token *token = &tokens[t];
    bool comes_last = token[1].kind == '(' ? token[2].kind != '*' : strchr(";,[)t", token[1].kind) != NULL;
    if (wants_name && token->kind == NAME && !is_tag(token) && comes_last) {
      if (map_number(types->arena, &types->places, token->text, length_of(token)) == types->hidden_in.count)
        PUSH(types->arena, types->hidden_in, 0);
      token->kind = TYPE_NAME;
      wants_name = false;
    }
    wants_name |= token->kind == ',';
    bool encloses_name = wants_name && token->kind == '(' && (token[1].kind == '*' || token[3].kind == '(');
    t = encloses_name ? t + 1 : skip(tokens, t);
  }
}

// After a type or a star, the name of a typedef is being declared as a variable, a parameter or a member.
static void read_name(Typedefs *types, Token *token, int depth) {
  int place = map_find(&types->places, token->text, length_of(token));
  int *hidden_in = place != ABSENT && types->hidden_in.items ? &types->hidden_in.items[place] : NULL;
  bool is_visible = hidden_in && !*hidden_in && token[-1].kind != '.';
  if (!is_tag(token) && is_visible && (token[-1].kind == TYPE_NAME || token[-1].kind == '*'))
    *hidden_in = depth ? depth : 1;
  else if (is_tag(token) || is_visible)
    token->kind = TYPE_NAME;
}

static void find_type_names(Arena *arena, Tokens tokens) {
  Typedefs types = {.arena = arena};
  for (int t = 1, depth = 0; t < tokens.count - 1; t++) {
    Token *token = &tokens.items[t];
    depth += (token->kind == '{') - (token->kind == '}');
    if (spells(token, "typedef"))
      declare_types(&types, tokens.items, t, find_kind(tokens.items, t, tokens.count - 1, ";"));
    if (token->kind == NAME)
      read_name(&types, token, depth);
    for (int i = 0; (token->kind == '}' || (token->kind == ';' && depth == 0)) && i < types.hidden_in.count; i++)
      if (types.hidden_in.items[i] > depth)
        types.hidden_in.items[i] = 0;
  }
}

Tokens read_tokens(Arena *arena, const char *text) {
  Tokens tokens = {0};
  LIST(int) open = {0};
  PUSH(arena, tokens, (Token){.space = text, .text = text, .end = text});
  do {
    int t = tokens.count;
    PUSH(arena, tokens, read_token(tokens.items[t - 1].end));
    char kind = tokens.items[t].kind;
    tokens.items[t].partner = t;
    if (kind == '(' || kind == '[' || kind == '{') {
      PUSH(arena, open, t);
    } else if ((kind == ')' || kind == ']' || kind == '}') && open.count > 0) {
      tokens.items[t].partner = open.items[--open.count];
      tokens.items[tokens.items[t].partner].partner = t;
    }
  } while (tokens.items[tokens.count - 1].kind);
  find_type_names(arena, tokens);
  return tokens;
}

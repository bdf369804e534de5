// The tokens of C that is preprocessed, with what it takes to tell a call from a cast or a declarator.
#ifndef NNCC_DRIVER_C_TOKENS_H
#define NNCC_DRIVER_C_TOKENS_H

#include "support/arena.h"

#include <stdbool.h>

// A token's kind is one of these, or else its first character. '.' also stands for ->, and '=' for any assignment.
enum {
  NAME = 'a',
  LITERAL = '0',
  TYPE_NAME = 'T',   // a keyword such as int or struct, a tag, or the name of a typedef
  QUALIFIER = 'q',   // or a storage class
  CONTROL = 'c',     // if, for, switch or while
  KEYWORD = 'k',     // any other that a statement or an expression may follow
  UNEVALUATED = 'u', // sizeof, and the like
  ATTRIBUTE = 't',   // or asm, or the like
  SELECTOR = 'g',    // _Generic, which evaluates only one of its operands
  LOGICAL = 'l',     // && or ||
  OPERATOR = 'o',    // any other of several characters
};

typedef struct {
  const char *space, *text, *end; // the space before it includes line markers and pragmas
  char kind;
  int partner; // of a bracket; for another token, its own place
} Token;

typedef LIST(Token) Tokens;

// The list starts with an empty token and ends with another, so every real one has neighbours.
Tokens read_tokens(Arena *arena, const char *text);

bool spells(const Token *token, const char *word);

// The place after the token, or after the brackets that it opens.
static inline int skip(const Token *tokens, int t) { return (tokens[t].partner > t ? tokens[t].partner : t) + 1; }

// The first token outside brackets that is of one of these kinds, or else `end`.
int find_kind(const Token *tokens, int first, int end, const char *kinds);

#endif

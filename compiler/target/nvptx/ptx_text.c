// Minification: drops comments and needless spaces, and shortens labels. Each statement keeps a line of its own, so
// that the assembler's messages still point somewhere.
//
//   before:      @%p1 bra    $L__BB3_2;  // a comment
//                add.s32     %r5, %r4, 1;
//   after:   @%p1 bra $3_2;
//            add.s32 %r5,%r4,1;
#include "target/nvptx/ptx_text.h"

#include <stdbool.h>
#include <string.h>

static const char LABEL[] = "$L__BB";

static bool is_punctuation(char c) { return strchr(",;{}[]()=\n", c); }

const char *minify_ptx(Arena *arena, const char *ptx) {
  char *text = arena_allocate(arena, strlen(ptx) + 1), *end = text;
  for (const char *at = ptx; *at;) {
    bool starts_line = end == text || end[-1] == '\n';
    if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (*at == ' ' || *at == '\t') {
      at += strspn(at, " \t");
      if (!starts_line && !is_punctuation(end[-1]) && !is_punctuation(*at) && *at != '/')
        *end++ = ' ';
    } else if (*at == '\n' && starts_line) {
      at++;
    } else if (*at == '$' && strncmp(at, LABEL, strlen(LABEL)) == 0) {
      *end++ = '$';
      at += strlen(LABEL);
    } else {
      *end++ = *at++;
    }
  }
  return text;
}

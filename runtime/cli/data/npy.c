// NumPy's format: a magic string, a version, the length of a header, and that header, which is a Python literal such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. The elements follow.
#include "dense.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAX_HEADER_BYTES = 1 << 16, MAX_TYPE_BYTES = 32 };
enum { HAS_TYPE = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL = 7 };

typedef struct {
  const Stream *stream;
  const char *next;
} Parser;

bool is_npy(const Stream *stream) { return starts_with_mark(stream, MAGIC); }

static bool is_damaged(const Parser *parser) {
  return FAIL(parser->stream->error, "%s has a damaged .npy header, at %s", parser->stream->path,
              quoted(parser->next).text);
}

static bool take(Parser *parser, const char *token) {
  parser->next += strspn(parser->next, " \t\r\n");
  if (strncmp(parser->next, token, strlen(token)) != 0)
    return false;
  parser->next += strlen(token);
  return true;
}

static bool take_string(Parser *parser, char *text, size_t capacity) {
  if (!take(parser, "'") && !take(parser, "\""))
    return false;
  const char *end = strchr(parser->next, parser->next[-1]);
  if (!end || (size_t)(end - parser->next) >= capacity)
    return false;
  *(char *)mempcpy(text, parser->next, (size_t)(end - parser->next)) = '\0';
  parser->next = end + 1;
  return true;
}

// Each with NumPy's other names for it, between spaces. Those of C's types have the sizes that they have on Linux.
static const struct {
  Kind kind;
  int bytes;
  const char *names;
} types[] = {{KIND_BOOL, 1, " b1 ? bool bool_ bool8 "},
             {KIND_UNSIGNED, 1, " u1 B uint8 ubyte "},
             {KIND_UNSIGNED, 2, " u2 H uint16 ushort "},
             {KIND_UNSIGNED, 4, " u4 I uint32 uintc "},
             {KIND_UNSIGNED, 8, " u8 L Q N P uint64 uint uintp ulong ulonglong "},
             {KIND_SIGNED, 1, " i1 b int8 byte "},
             {KIND_SIGNED, 2, " i2 h int16 short "},
             {KIND_SIGNED, 4, " i4 i int32 intc "},
             {KIND_SIGNED, 8, " i8 l q n p int64 int int_ intp long longlong "},
             {KIND_FLOAT, 2, " f2 e float16 half "},
             {KIND_FLOAT, 4, " f4 f float32 single "},
             {KIND_FLOAT, 8, " f8 d float64 double float float_ "}};

static bool find_type(const char *dtype, Block *block) {
  const char *name = dtype + (*dtype && strchr("<>|=", *dtype));
  if (*name == 'U' || *name == 'S') {
    char *end;
    long length = strtol(name + 1, &end, 10);
    block->encoding = (Encoding){KIND_UNSIGNED, *name == 'U' ? 4 : 1, *dtype == '>'};
    block->string_length = (int)length;
    block->convert = classify_strings;
    return !*end && length > 0 && length <= MAX_STRING_LENGTH;
  }
  char word[MAX_TYPE_BYTES + 2];
  snprintf(word, sizeof word, " %s ", name);
  for (size_t k = 0; k < sizeof types / sizeof *types; k++)
    if (strstr(types[k].names, word)) {
      block->encoding = (Encoding){types[k].kind, types[k].bytes, *dtype == '>'};
      return !strchr(name, ' ');
    }
  return false;
}

static bool parse_type(Parser *parser, Block *block) {
  const Stream *stream = parser->stream;
  if (take(parser, "["))
    return FAIL(stream->error, "%s holds records with named fields; save an array of plain numbers", stream->path);
  char dtype[MAX_TYPE_BYTES];
  if (!take_string(parser, dtype, sizeof dtype))
    return is_damaged(parser);
  return find_type(dtype, block) ||
         FAIL(stream->error,
              "%s has the dtype %s; save it as bool, integers, floats of up to 64 bits, or strings of up to %d "
              "characters, as astype(str) makes them",
              stream->path, quoted(dtype).text, MAX_STRING_LENGTH);
}

static bool parse_shape(Parser *parser, Shape *shape) {
  if (!take(parser, "("))
    return is_damaged(parser);
  for (bool is_open = true; !take(parser, ")"); is_open = take(parser, ",")) {
    if (!is_open || *parser->next < '0' || *parser->next > '9')
      return is_damaged(parser);
    if (shape->rank == DATA_MAX_RANK)
      return FAIL(parser->stream->error, "%s has more than %d dimensions", parser->stream->path, DATA_MAX_RANK);
    char *end;
    shape->sizes[shape->rank++] = strtoll(parser->next, &end, 10); // saturates, far beyond the limit on elements
    parser->next = end + (*end == 'L');                            // as Python 2 wrote it
  }
  return true;
}

static bool parse_header(Parser *parser, Block *block) {
  if (!take(parser, "{"))
    return is_damaged(parser);
  int seen = 0;
  for (bool is_open = true; !take(parser, "}"); is_open = take(parser, ",")) {
    char key[16];
    if (!is_open || !take_string(parser, key, sizeof key) || !take(parser, ":"))
      return is_damaged(parser);
    int field = strcmp(key, "descr") == 0           ? HAS_TYPE
                : strcmp(key, "fortran_order") == 0 ? HAS_ORDER
                : strcmp(key, "shape") == 0         ? HAS_SHAPE
                                                    : 0;
    if (!field || seen & field)
      return is_damaged(parser);
    seen |= field;
    if (field == HAS_ORDER) {
      block->is_fortran = take(parser, "True");
      if (!block->is_fortran && !take(parser, "False"))
        return is_damaged(parser);
    } else if (field == HAS_TYPE ? !parse_type(parser, block) : !parse_shape(parser, &block->shape)) {
      return false;
    }
  }
  return seen == HAS_ALL ||
         FAIL(parser->stream->error, "%s lacks descr, fortran_order or shape in its .npy header", parser->stream->path);
}

bool read_npy(Stream *stream, DataInput *input) {
  struct {
    uint8_t magic[sizeof MAGIC - 1], major, minor;
  } start;
  if (!read_exactly(stream, &start, sizeof start, "header"))
    return false;
  if (start.major < 1 || start.major > 3)
    return FAIL(stream->error, "%s is in version %d of the .npy format; only 1 to 3 can be read", stream->path,
                start.major);
  uint32_t length = 0;
  if (!read_exactly(stream, &length, start.major == 1 ? sizeof(uint16_t) : sizeof(uint32_t), "header"))
    return false;
  length = le32toh(length);
  if (length > MAX_HEADER_BYTES)
    return FAIL(stream->error, "%s has a header of %" PRIu32 " bytes, and the limit is %d", stream->path, length,
                MAX_HEADER_BYTES);
  char header[MAX_HEADER_BYTES + 1];
  if (!read_exactly(stream, header, length, "header"))
    return false;
  header[length] = '\0';
  Block block = {.may_be_mapped = true};
  return parse_header(&(Parser){stream, header}, &block) && read_block(stream, &block, input) && expect_end(stream);
}

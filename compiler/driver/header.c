#include "driver/header.h"

#include "common/globs.h"
#include "driver/files.h"
#include "dsl/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct {
  const char *type; // up to the name, such as "const float *"
  const char *name, *comment;
} Parameter;

typedef LIST(Parameter) ParameterList;

// The name of a macro of the header.
static const char *macro_name(Arena *arena, const char *prefix, const char *suffix) {
  char *name = arena_format(arena, "%s_%s", prefix, suffix);
  for (char *c = name; *c; c++)
    *c = (char)toupper((unsigned char)*c);
  return name;
}

static bool is_memory_macro(Arena *arena, const char *prefix, const char *name) {
  static const char *const suffixes[] = {"MEMORY_BYTES", "THREAD_MEMORY_BYTES", "MEMORY_ALIGNMENT"};
  for (int s = 0; s < COUNT_OF(suffixes); s++)
    if (strcmp(name, macro_name(arena, prefix, suffixes[s])) == 0)
      return true;
  return false;
}

void check_symbols(const Program *program, const char *prefix) {
  FOR_EACH (function, program->functions) {
    const char *symbol = arena_format(program->arena, "%s_%s", prefix, function->name);
    if (!function->is_internal && (is_taken_in_headers(symbol) || is_memory_macro(program->arena, prefix, symbol)))
      fatal("function %s would be exported as %s, and that name cannot be used; rename the function, or choose "
            "another prefix with -name",
            function->name, symbol);
  }
}

// As a C string in printable ASCII, so that nothing in it can end or continue a line comment.
static void write_quoted(FILE *out, const char *text) {
  fputc('"', out);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c < ' ' || *c > '~')
      fprintf(out, "\\%03o", *c);
    else if (strchr("\"\\?", *c))
      fprintf(out, "\\%c", *c);
    else
      fputc(*c, out);
  }
  fputc('"', out);
}

static const char *c_type(Type type) {
  switch (type) {
  case TYPE_F32: return "float";
  case TYPE_I32: return "int32_t";
  case TYPE_I64: return "int64_t";
  case TYPE_U8: return "uint8_t";
  case TYPE_BOOL: return "bool";
  case TYPE_F16:
  case TYPE_BF16: return "uint16_t";
  case TYPE_I8: break;
  }
  __builtin_unreachable();
}

// C has one type for both 16-bit floats, so a comment says which is meant.
static const char *format_of(Arena *arena, Type type) {
  return is_half(type) ? arena_format(arena, "%s ", type_name(type)) : "";
}

// The model language refuses what this header's own includes define. An application may include more before it.
static bool might_be_macro(const char *name) {
  bool in_capitals = strlen(name) > 1 && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
  return in_capitals || glob_matches("cdecl,far,hyper,interface,near,pascal,small", name) || // of <windows.h>
         glob_matches("I,L_tmpnam,PRI*,SCN*,complex,imaginary,math_errhandling,noreturn,stderr,stdin,stdout", name);
}

static bool has_parameter(const ParameterList *parameters, const char *name) {
  FOR_EACH (parameter, *parameters)
    if (strcmp(parameter.name, name) == 0)
      return true;
  return false;
}

static void add_parameter(Arena *arena, ParameterList *parameters, const Argument *argument, bool is_output) {
  const char *name = argument->name;
  if (is_output && has_parameter(parameters, name))
    name = arena_format(arena, "%s_out", name);
  if (might_be_macro(name))
    name = arena_format(arena, "%s_arg", name);
  while (has_parameter(parameters, name))
    name = arena_format(arena, "%s_", name);
  const char *type = arena_format(arena, "%s%s *", is_output ? "" : "const ", c_type(argument->type));
  const char *shape = argument->shape.rank ? shape_text(arena, &argument->shape) : "scalar";
  PUSH(arena, *parameters,
       (Parameter){type, name,
                   arena_format(arena, "%s %s%s", is_output ? "out" : "in ", format_of(arena, argument->type), shape)});
}

static ParameterList list_parameters(const Graph *function) {
  Arena *arena = function->arena;
  ParameterList parameters = {0};
  PUSH(arena, parameters, (Parameter){"nncc_model *", "model", NULL});
  if (function->max_rows)
    PUSH(arena, parameters, (Parameter){"int64_t ", "rows", arena_format(arena, "1 to %" PRId64, function->max_rows)});
  FOR_EACH (size, function->sizes->dynamic) {
    const char *name = might_be_macro(size->name) ? arena_format(arena, "%s_arg", size->name) : size->name;
    while (has_parameter(&parameters, name))
      name = arena_format(arena, "%s_", name);
    PUSH(arena, parameters,
         (Parameter){"int64_t ", name, arena_format(arena, "%" PRId64 " to %" PRId64, size->least, size->most)});
  }
  FOR_EACH (input, function->inputs)
    add_parameter(arena, &parameters, input, false);
  for (int o = 0; o < count_public_outputs(function); o++)
    add_parameter(arena, &parameters, function->outputs.items[o], true);
  return parameters;
}

static void write_declaration(FILE *out, const Graph *function, const char *prefix) {
  ParameterList parameters = list_parameters(function);
  int width = 0;
  FOR_EACH (parameter, parameters)
    width = (int)max_of(width, (int64_t)(strlen(parameter.type) + strlen(parameter.name)));

  fprintf(out, "\nnncc_status %s_%s(\n", prefix, function->name);
  for (int i = 0; i < parameters.count; i++) {
    Parameter parameter = parameters.items[i];
    int written = fprintf(out, "    %s%s%s", parameter.type, parameter.name, i + 1 < parameters.count ? "," : ");");
    if (parameter.comment)
      fprintf(out, "%*s // %s", width + (int)strlen("    );") - written, "", parameter.comment);
    fputc('\n', out);
  }
}

static void write_variables(FILE *out, const Program *program) {
  const char *title = "\n// Variables, for nncc_get and nncc_set:\n";
  FOR_EACH (variable, program->variables)
    if (variable->role != ROLE_RANDOM && !variable->is_internal) {
      fprintf(out, "%s//   ", title);
      write_quoted(out, variable->name);
      fprintf(out, ": %s %s%s\n", c_type(variable->type), format_of(program->arena, variable->type),
              shape_text(program->arena, &variable->shape));
      title = "";
    }
}

static void write_memory_macros(FILE *out, Arena *arena, const char *prefix, Footprint footprint) {
  const char *start = macro_name(arena, prefix, "");
  fprintf(out,
          "// For nncc_options.memory: the size with one thread, what each further thread adds, and the alignment.\n"
          "#define %sMEMORY_BYTES %" PRIu64 "\n"
          "#define %sTHREAD_MEMORY_BYTES %" PRIu64 "\n"
          "#define %sMEMORY_ALIGNMENT NNCC_MEMORY_ALIGNMENT\n\n",
          start, footprint.bytes, start, footprint.thread_bytes, start);
}

void write_header(FILE *out, const Program *program, const Options *options, Libraries needed, Footprint footprint) {
  const char *prefix = options->compile.prefix;
  bool is_imported = options->output_kind == OUTPUT_SHARED && platform_of(&options->compile)->system->marks_imports;
  fputs(HEADER_MARK, out);
  write_quoted(out, file_name_of(options->sources.items[0]));
  fputs(". Edits are lost at the next compilation.\n", out);
  FOR_EACH (library, needed)
    fprintf(out, "// The artifact calls %s. A .so loads it; after a .a or .o, link with -l%s.\n", library->name,
            library->link_name);
  fprintf(out,
          "#ifndef NNCC_GENERATED_%s_H\n#define NNCC_GENERATED_%s_H\n\n"
          "#include <nncc/runtime.h>\n#include <stdbool.h>\n#include <stdint.h>\n\n"
          "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
          "// For nncc_create.\nextern %sconst nncc_program %s_program;\n\n",
          prefix, prefix, is_imported ? "__declspec(dllimport) " : "", prefix);
  if (footprint.bytes > 0)
    write_memory_macros(out, program->arena, prefix, footprint);
  fputs("// Buffers are dense and row-major, and need no alignment. An output that is NULL is skipped.", out);
  FOR_EACH (function, program->functions)
    if (!function->is_internal)
      write_declaration(out, function, prefix);
  write_variables(out, program);
  fputs("\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n", out);
}

// -emit dot. A load is an edge from a buffer, and a store an edge to one. A variable that a function assigns is drawn
// twice, before and after, so that the picture has no cycles.
#include "schedule/graphviz.h"

#include "schedule/rebinding.h"
#include "schedule/summary.h"

#include <string.h>

typedef enum { UNSEEN, READ, WRITTEN } Use;

typedef struct {
  FILE *out;
  Arena *arena;
  int function, kernel;
  Use *uses; // by buffer id: what the function has done to it so far
} Drawing;

// Graphviz reads escapes and HTML entities in a label.
static void print_text(FILE *out, const char *text) {
  for (; *text; text++) {
    if (*text == '"' || *text == '\\')
      fputc('\\', out);
    if (*text == '&')
      fputs("&amp;", out);
    else
      fputc((unsigned char)*text < ' ' ? '?' : *text, out);
  }
}

static void print_label(const Drawing *d, const char *name, Type type, const Shape *shape) {
  fputs("label=\"", d->out);
  print_text(d->out, name);
  fprintf(d->out, "\\n%s%s\"", type_name(type), shape_text(d->arena, shape));
}

// Buffers

static const char *buffer_id(const Drawing *d, const Buffer *buffer) {
  return arena_format(d->arena, "f%d_%s%d", d->function, d->uses[buffer->id] == WRITTEN ? "new" : "old", buffer->id);
}

static void draw_buffer(const Drawing *d, const Buffer *buffer, Use use) {
  static const char *const colours[] = {[SPACE_SCRATCH] = "gray90",
                                        [SPACE_STATE] = "khaki",
                                        [SPACE_ARGUMENT] = "palegreen",
                                        [SPACE_TABLE] = "white",
                                        [SPACE_POSITION] = "white"};
  if (d->uses[buffer->id] >= use)
    return;
  d->uses[buffer->id] = use;
  bool is_assigned = buffer->space == SPACE_STATE && use == WRITTEN;
  fprintf(d->out, "    %s [shape=box, fillcolor=%s, ", buffer_id(d, buffer), colours[buffer->space]);
  print_label(d, arena_format(d->arena, "%s%s", is_assigned ? "new " : "", buffer->name), buffer->type, &buffer->shape);
  fputs("];\n", d->out);
}

// Kernels

static const char *value_id(const Drawing *d, const Value *value) {
  return arena_format(d->arena, "f%d_k%d_v%d", d->function, d->kernel, value->id);
}

// A kernel that only copies would be an empty cluster without its loads.
static bool is_drawn(const Kernel *kernel, const Value *value) {
  bool is_stored = false;
  FOR_EACH (store, kernel->stores)
    is_stored |= store.value == value;
  return value->kind != VALUE_LOAD || is_stored;
}

static void draw_value(const Drawing *d, const Value *value) {
  const Node *node = value->node;
  fprintf(d->out, "      %s [", value_id(d, value));
  if (value->kind == VALUE_CONSTANT) {
    fputs("shape=plain, label=\"", d->out);
    print_scalar(d->out, node->type, node->as.constant);
    fputc('"', d->out);
  } else {
    print_label(d, value->kind == VALUE_LOAD ? "copy" : op_name(node->op), node->type, &node->shape);
  }
  fputs("];\n", d->out);
}

static void draw_edge(const Drawing *d, const char *from, const char *to) {
  fprintf(d->out, "    %s -> %s;\n", from, to);
}

static const char *origin_of(const Drawing *d, const Kernel *kernel, const Value *value) {
  return is_drawn(kernel, value) ? value_id(d, value) : buffer_id(d, actual_buffer(kernel, value->access->buffer));
}

// Buffers and edges stay outside the cluster, which would claim any node that is named in it.
static void draw_kernel(const Drawing *d, const Kernel *kernel) {
  fprintf(d->out, "    subgraph cluster_f%d_k%d {\n      label=\"kernel %d: %s", d->function, d->kernel, d->kernel,
          kernel_form_text(kernel));
  fputs("\\n", d->out);
  print_text(d->out, kernel_lines_text(d->arena, kernel, true));
  fputs("\";\n      style=\"rounded,filled\"; fillcolor=aliceblue;\n", d->out);
  FOR_EACH (value, kernel->values)
    if (is_drawn(kernel, value))
      draw_value(d, value);
  fputs("    }\n", d->out);

  FOR_EACH (value, kernel->values) {
    if (value->access)
      draw_buffer(d, actual_buffer(kernel, value->access->buffer), READ);
    if (value->access && is_drawn(kernel, value))
      draw_edge(d, buffer_id(d, actual_buffer(kernel, value->access->buffer)), value_id(d, value));
    for (int i = 0; i < value->operand_count; i++)
      draw_edge(d, origin_of(d, kernel, value->operands[i]), value_id(d, value));
  }
  FOR_EACH (store, kernel->stores) {
    draw_buffer(d, actual_buffer(kernel, store.access->buffer), WRITTEN);
    draw_edge(d, value_id(d, store.value), buffer_id(d, actual_buffer(kernel, store.access->buffer)));
    if (store.index)
      draw_edge(d, origin_of(d, kernel, store.index), buffer_id(d, actual_buffer(kernel, store.access->buffer)));
  }
}

void print_dot(FILE *out, const Schedule *schedule, const char *title) {
  fprintf(out, "digraph \"%s\" {\n  fontname=Helvetica;\n", title);
  fputs("  node [fontname=Helvetica, fontsize=11, style=filled, fillcolor=white];\n", out);
  for (int f = 0; f < schedule->program->functions.count; f++) {
    const Routine *routine = schedule->routines.items[f];
    Drawing d = {.out = out, .arena = arena_create(), .function = f};
    d.uses = NEW_ARRAY(d.arena, Use, schedule->buffers.count);
    fprintf(out, "  subgraph cluster_f%d {\n    label=\"function %s\";\n", f, routine->graph->name);
    for (; d.kernel < routine->steps.count; d.kernel++)
      draw_kernel(&d, routine->steps.items[d.kernel].kernel);
    fputs("  }\n", out);
    arena_destroy(d.arena);
  }
  fputs("}\n", out);
}

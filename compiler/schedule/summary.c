// The words are the same in -report, in -emit schedule and in a profile, so that one can be read beside another.
#include "schedule/summary.h"

#include "graph/attention.h"
#include "graph/loops.h"
#include "schedule/exchange.h"
#include "schedule/kernel.h"

#include <string.h>

const char *kernel_form_text(const Kernel *kernel) {
  switch (kernel->form) {
  case FORM_LOOP: return kernel->inner ? "rows" : has_total(kernel) ? "total" : loop_axes(kernel) ? "map" : "scalars";
  case FORM_PRODUCT: return kernel->anchor->node->as.product.window_count ? "convolution" : "product";
  case FORM_SCAN: return "scan";
  case FORM_SCATTER: return "scatter";
  case FORM_SORT: return "sort";
  case FORM_ATTENTION: return kernel->anchor->node->op == OP_ATTENTION ? "attention" : "attention gradient";
  case FORM_TRANSPOSE: return "transpose";
  case FORM_EXCHANGE: return is_await(kernel) ? "await" : "all-reduce";
  }
  __builtin_unreachable();
}

static const char *append_axes(Arena *arena, const char *text, const Kernel *kernel, Bits axes) {
  FOR_EACH_BIT (axis, axes)
    text = arena_format(arena, "%s %c=%s", text, axis_letter(axis), dim_text(arena, kernel->axes[axis]));
  return text;
}

const char *kernel_axes_text(Arena *arena, const Kernel *kernel) {
  const char *text = append_axes(arena, "", kernel, outer_axes(kernel) & kernel->kept_by_totals);
  if (kernel->kept_by_totals)
    text = arena_format(arena, "%s over", text);
  text = append_axes(arena, text, kernel, outer_axes(kernel) & ~kernel->kept_by_totals);
  if (inner_axes(kernel))
    text = append_axes(arena, arena_format(arena, "%s over", text), kernel, inner_axes(kernel));
  return text + strspn(text, " ");
}

static bool does_work(const Kernel *kernel, const Value *value) {
  return (value->kind != VALUE_LOAD && value->kind != VALUE_CONSTANT) || kernel->values.count == 1;
}

bool is_first_operation(const Kernel *kernel, const Value *value, bool (*same)(const Node *, const Node *)) {
  for (int id = 0; id < value->id; id++)
    if (does_work(kernel, kernel->values.items[id]) && same(value->node, kernel->values.items[id]->node))
      return false;
  return does_work(kernel, value);
}

static bool same_line(const Node *a, const Node *b) {
  return a->source.line == b->source.line && b->source.file && strcmp(a->source.file, b->source.file) == 0;
}

const char *kernel_lines_text(Arena *arena, const Kernel *kernel, bool with_folders) {
  LIST(Source) sources = {0};
  FOR_EACH (value, kernel->values)
    if (value->node->source.file && is_first_operation(kernel, value, same_line))
      PUSH(arena, sources, value->node->source);
  if (!sources.count && kernel->scatter && kernel->scatter->source.file)
    PUSH(arena, sources, kernel->scatter->source);
  const char *text = "", *file = "";
  FOR_EACH (source, sources) {
    if (strcmp(file, source.file) == 0)
      text = arena_format(arena, "%s,%d", text, source.line);
    else
      text = arena_format(arena, "%s  %s:%d", text, with_folders ? source.file : basename(source.file), source.line);
    file = source.file;
  }
  return text + strspn(text, " ");
}

int64_t count_kernel_flops(const Kernel *kernel) {
  if (kernel->rebinding && kernel->rebinding->is_repeat) // it is not the model's work, and -tune does not number it
    return 0;
  int64_t flops =
      kernel->form == FORM_PRODUCT ? 2 * (count_product_terms(kernel->anchor->node) - kernel->saved_terms) : 0;
  FOR_EACH (value, kernel->values)
    flops += value->kind == VALUE_ATTENTION ? count_attention_flops(value->node) : 0;
  return flops;
}

int64_t count_routine_flops(const Routine *routine) {
  int64_t flops = count_product_flops(routine->graph);
  FOR_EACH_KERNEL (kernel, routine->steps)
    flops -= count_kernel_flops(kernel) ? 2 * kernel->saved_terms * count_iterations(kernel->loop) : 0;
  return flops;
}

// A program as text, one node to a line.
#include "graph/loops.h"

#include <inttypes.h>

void print_scalar(FILE *out, Type type, Scalar value) {
  if (is_float(type))
    fprintf(out, "%.9g", value.real);
  else
    fprintf(out, "%" PRId64, value.integer);
}

static void print_dim_map(FILE *out, const int8_t *dims, int count) {
  for (int d = 0; d < count; d++) {
    fputs(d ? " " : " {", out);
    if (dims[d] == NONE)
      fputc('_', out);
    else
      fprintf(out, "%d", dims[d]);
  }
  fputs(count ? "}" : "", out);
}

static void print_product(FILE *out, const Node *node) {
  const Product *product = &node->as.product;
  for (int tensor = LEFT; tensor <= RESULT; tensor++) {
    fputs((const char *[]){" ", ",", "->"}[tensor], out);
    for (int d = 0; d < product_shape(node, tensor)->rank; d++)
      fputc('a' + product->labels[tensor][d], out);
  }
  for (int w = 0; w < product->window_count; w++) {
    Window window = product->windows[w];
    fprintf(out, " %c=%d%c+%d%c%+d", 'a' + window.input, window.stride, 'a' + window.output, window.dilation,
            'a' + window.tap, -window.padding);
  }
  fputs(product->allows_tf32 ? " tf32" : "", out);
}

static void print_attention(FILE *out, const Node *node) {
  static const char *const parts[][3] = {{"output", "peak", "inverse_sum"}, {"query", "key", "value"}};
  const Attention *attention = &node->as.attention;
  fprintf(out, " %s scale %g %s%s", parts[node->op == OP_ATTENTION_GRADIENT][attention->part], attention->scale,
          type_name(attention->precision), attention->is_causal ? " causal" : "");
}

static void print_attributes(FILE *out, Arena *arena, const Node *node) {
  const Attributes *as = &node->as;
  if (node->op == OP_CONSTANT)
    fputc(' ', out), print_scalar(out, node->type, as->constant);
  else if (node->op == OP_SIZE)
    fprintf(out, " %s", dim_text(as->size.formula->table->arena, as->size));
  else if (node->op == OP_INPUT || node->op == OP_OUTPUT)
    fprintf(out, " \"%s\"", as->argument->name);
  else if (node->op == OP_VARIABLE || node->op == OP_ASSIGN)
    fprintf(out, " \"%s\"", as->variable->name);
  else if (is_random(node->op))
    fprintf(out, " stream %016" PRIx64 " draw %" PRId64, as->random.stream, as->random.draw);
  else if (node->op == OP_ARRANGE)
    print_dim_map(out, as->source_dim, node->shape.rank);
  else if (node->op == OP_RESHAPE && as->keeps_gaps)
    fputs(" with gaps", out);
  else if (node->op == OP_SLICE)
    fprintf(out, " dim %d from %" PRId64, as->slice.dim, as->slice.start);
  else if (node->op == OP_PRODUCT)
    print_product(out, node);
  else if (node->op == OP_CONCAT)
    fprintf(out, " dim %d", as->concat_dim);
  else if (node->op == OP_GATHER || is_scatter(node->op))
    print_dim_map(out, as->index_dim, (node->op == OP_GATHER ? node->operands[0] : node)->shape.rank);
  else if (node->op == OP_SORT)
    fprintf(out, " dim %d%s", as->sort.dim, as->sort.descending ? " descending" : "");
  else if (node->op == OP_ALL_REDUCE)
    fprintf(out, " by %s", op_name(as->combiner));
  else if (node->op == OP_SCAN && as->reverse)
    fputs(" reverse", out);
  else if (node->op == OP_LOOP)
    fprintf(out, " over %s%s", dim_text(arena, as->loop.count), as->loop.reverse ? " reverse" : "");
  else if (is_attention(node->op))
    print_attention(out, node);
  else if (op_kind(node->op) == KIND_REDUCTION)
    FOR_EACH_BIT (d, as->reduced)
      fprintf(out, " dim %d", d);
}

static void print_graph(FILE *out, const Graph *graph) {
  fprintf(out, "\nfunction %s", graph->name);
  if (graph->max_rows)
    fprintf(out, ", rows <= %" PRId64, graph->max_rows);
  FOR_EACH (size, graph->sizes->dynamic)
    fprintf(out, ", %s <= %" PRId64, size->name, size->most);
  fputc('\n', out);
  Nesting nest = find_loops(graph->arena, graph);
  FOR_EACH (node, graph->nodes) {
    for (const Node *loop = nest.loop[node->id]; loop; loop = outer_loop(loop))
      fputs("  ", out);
    fprintf(out, "  %%%d: %s%s = %s", node->id, type_name(node->type), shape_text(graph->arena, &node->shape),
            op_name(node->op));
    for (int i = 0; i < node->operand_count; i++)
      fprintf(out, " %%%d", node->operands[i]->id);
    print_attributes(out, graph->arena, node);
    if (node->source.file)
      fprintf(out, "  ; %s:%d", node->source.file, node->source.line);
    fputc('\n', out);
  }
}

void print_program(FILE *out, const Program *program) {
  static const char *const roles[] = {
      [ROLE_PARAMETER] = "parameter", [ROLE_STATE] = "state", [ROLE_OPTIMIZER] = "optimizer", [ROLE_RANDOM] = "random"};
  FOR_EACH (variable, program->variables)
    fprintf(out, "%s%s \"%s\": %s%s\n", variable->frozen ? "frozen " : "", roles[variable->role], variable->name,
            type_name(variable->type), shape_text(program->arena, &variable->shape));
  print_graph(out, program->initializer);
  FOR_EACH (graph, program->functions)
    print_graph(out, graph);
}

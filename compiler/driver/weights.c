// The runtime does the loading, into an artifact that has only the variables, so every rule of nncc_load holds.
#include "driver/weights.h"

#include "driver/files.h"
#include "driver/tools.h"
#include "graph/build.h"
#include "reference/reference.h"
#include "transform/transform.h"

#include <inttypes.h>
#include <nncc/runtime.h>
#include <string.h>

enum { MOST_BYTES = 1 << 27 }; // as for nn_constant on a GPU

// The loader ends some messages with advice about its options, which nncc does not have.
static void check(nncc_status status) {
  if (status == NNCC_OK)
    return;
  const char *message = nncc_error(), *advice = strstr(message, "; the option ");
  if (advice)
    fatal("-weights: %.*s; in the model, nn_ignore_keys allows other keys, and nn_optional missing variables",
          (int)(advice - message), message);
  fatal("-weights: %s", message);
}

static nncc_model *open_variables(const Program *program, const char *prefix, const char *scratch) {
  Program variables = *program;
  variables.functions.count = 0;
  const char *object = path_in(program->arena, scratch, "variables.o");
  const char *library = path_in(program->arena, scratch, "variables.so");
  FILE *file = create_file(object);
  CompileOptions options = {.prefix = prefix, .target = this_machine(), .shared = true, .stage = STAGE_OBJECT};
  Libraries needed = compile_program(&variables, &options, file);
  close_file(file, object);
  link_shared_library(program->arena, this_machine(), (PathList){.items = &object, .count = 1}, needed, library);
  nncc_model *model = NULL;
  check(nncc_open(library, NULL, &model));
  return model;
}

static size_t bytes_of(const Variable *variable) { return dense_bytes(variable->type, &variable->shape, with_rows(0)); }
static bool is_weight(const Variable *variable) { return !variable->is_internal && variable->role <= ROLE_STATE; }

static const void **get_weights(Arena *arena, const Program *program, nncc_model *model) {
  const void **values = NEW_ARRAY(arena, const void *, program->variables.count);
  FOR_EACH (variable, program->variables)
    if (is_weight(variable)) {
      void *value = arena_allocate(arena, bytes_of(variable));
      check(nncc_get(model, variable->name, value, bytes_of(variable)));
      values[variable->index] = value;
    }
  return values;
}

// By the variable's index; NULL for an optional one that loading leaves as it is. A checkpoint may hold the very draws
// of one seed.
static const void **load_weights(Arena *arena, const Program *program, nncc_model *model, const char *checkpoint) {
  const void **loaded = NEW_ARRAY(arena, const void *, program->variables.count);
  for (uint64_t seed = 0; seed < 2; seed++) {
    check(nncc_reset(model, seed));
    const void **before = get_weights(arena, program, model);
    check(nncc_load(model, checkpoint, NNCC_LOAD_WEIGHTS));
    const void **after = get_weights(arena, program, model);
    FOR_EACH (variable, program->variables)
      if (is_weight(variable) && (!nncc_find_variable(model, variable->name)->optional ||
                                  memcmp(before[variable->index], after[variable->index], bytes_of(variable)) != 0))
        loaded[variable->index] = after[variable->index];
  }
  return loaded;
}

static Graph *initializer_with(const Program *program, const void **values) {
  Graph *graph = empty_graph_like(program->initializer);
  Node **rebuilt = NEW_ARRAY(graph->arena, Node *, program->initializer->nodes.count);
  FOR_EACH (node, program->initializer->nodes)
    if (node->op != OP_ASSIGN || !values[node->as.variable->index])
      rebuilt[node->id] = graph_add_like(graph, node, rebuilt_operands(node, rebuilt, graph->arena));
  FOR_EACH (variable, program->variables) {
    if (!values[variable->index])
      continue;
    graph->source = variable->source;
    Type type = variable->type == TYPE_BOOL ? TYPE_U8 : variable->type;
    Node *table = build_table(graph, type, &variable->shape, values[variable->index]);
    build_assign(graph, variable, build_cast(graph, table, variable->type));
  }
  remove_dead_nodes(graph);
  return graph;
}

void start_from_weights(Program *program, const char *checkpoint, const char *prefix, const char *scratch) {
  int64_t bytes = 0;
  FOR_EACH (variable, program->variables)
    bytes += is_weight(variable) ? (int64_t)bytes_of(variable) : 0;
  if (bytes > MOST_BYTES)
    fatal("-weights takes a model whose parameters and state have at most %d bytes, not %" PRId64
          "; load them when it runs",
          MOST_BYTES, bytes);
  Arena *arena = arena_create();
  nncc_model *model = open_variables(program, prefix, scratch);
  program->initializer = initializer_with(program, load_weights(arena, program, model, checkpoint));
  nncc_close(model);
  arena_destroy(arena);
}

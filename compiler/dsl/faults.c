#include "dsl/faults.h"

#include "dsl/compose.h"

// The first fault is the one to report, as later ones may follow from it.
void report_fault(Node *is_wrong, const char *message) {
  Graph *graph = current_graph();
  FunctionRecord *function = &recorder.function;
  PUSH(recorder.arena, graph->fault_messages,
       arena_format(recorder.arena, "%s: %s: %s", text_of_source(recorder.call), recorder.call.call, message));
  Node *code = multiply(cast(is_wrong, TYPE_I32), number(TYPE_I32, graph->fault_messages.count));
  code = reduce(OP_REDUCE_MAX, code, all_dims(code));
  function->fault = function->fault ? choose(is_faultless(), code, function->fault) : code;
}

void require_finite(Node *holds, Node *is_due, const char *what) {
  report_fault(all_of(both(is_learning(), is_zero(holds)), is_due),
               arena_format(recorder.arena, "%s NaN or infinity, so there was no update", what));
}

Node *all_of(Node *a, Node *b) { return a && b ? both(a, b) : a ? a : b; }

Node *is_faultless(void) { return recorder.function.fault ? is_zero(recorder.function.fault) : NULL; }

Node *is_learning(void) {
  Program *program = recorder.program;
  if (!program->evaluating) {
    program->evaluating = program_add_variable(program, "nncc.evaluating", TYPE_BOOL, &(Shape){0}, ROLE_STATE);
    program->evaluating->is_internal = true;
  }
  return is_zero(build_variable(current_graph(), program->evaluating));
}

void finish_faults(void) {
  Graph *graph = current_graph();
  if (!recorder.function.fault)
    return;
  graph->fault = NEW(recorder.arena, Argument);
  *graph->fault = (Argument){.name = "nncc.fault", .type = TYPE_I32, .source = graph->source};
  build_output(graph, graph->fault, recorder.function.fault);
}

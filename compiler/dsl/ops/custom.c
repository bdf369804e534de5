// nn_custom_gradient. The callback runs at once, so nothing of the model's has to outlive the call.
#include "autodiff/custom.h"

#include "dsl/compose.h"
#include "dsl/variables.h"

#include <math.h>

enum { MAX_CALLBACK_DEPTH = 16 };

static void run_callback(nn_site_ site, void (*backward)(nn_backward), nn_backward arguments) {
  if (!backward)
    REJECT("the callback is NULL");
  if (++recorder.function.callback_depth > MAX_CALLBACK_DEPTH)
    REJECT("callbacks are nested more than %d deep; does one lead back to itself?", MAX_CALLBACK_DEPTH);
  backward(arguments);
  recorder.function.callback_depth--;
  begin_call(site);
}

static Node *checked_gradient(nn_tensor given, const Node *input, int place) {
  if (given.nn_function_ == NN_ABSENT_)
    return NULL;
  Node *gradient = node_of(given);
  if (!is_float(input->type))
    REJECT("inputs[%d] is %s %s, and can have no gradient", place, type_name(input->type), text_of(input));
  if (!is_float(gradient->type) || !same_shape(&gradient->shape, &input->shape))
    REJECT("grad_inputs[%d] must be f32 %s, like its input, but is %s %s", place, text_of(input),
           type_name(gradient->type), text_of(gradient));
  return gradient;
}

static bool is_hypothetical(const Node *node) { return node && note_of(node)->is_hypothetical; }

// The placeholder has no value, so nothing that is made from it may have an effect.
static void seal_recording(const CustomGradient *custom) {
  note_of(custom->placeholder)->is_hypothetical = true;
  for (int id = custom->placeholder->id + 1; id < custom->end; id++) {
    const Node *node = current_graph()->nodes.items[id];
    for (int i = 0; i < node->operand_count; i++)
      if (is_hypothetical(node->operands[i]))
        note_of(node)->is_hypothetical = true;
    if (node->op == OP_OUTPUT && is_hypothetical(node))
      REJECT("the output \"%s\" cannot depend on grad_output; use nn_grad", node->as.argument->name);
  }
  FOR_EACH (slot, recorder.slots)
    if (is_hypothetical(slot->assigned))
      REJECT("the variable \"%s\" cannot depend on grad_output; use nn_grad", slot->variable->name);
  if (is_hypothetical(recorder.function.fault))
    REJECT("an index that depends on grad_output cannot be checked; bound it with nn_clamp");
}

nn_tensor nn_custom_gradient_(nn_site_ site, nn_tensor value, void (*backward)(nn_backward), const void *context,
                              const nn_tensor *inputs) {
  begin_call(site);
  CustomGradient *custom = NEW(recorder.arena, CustomGradient);
  while (inputs[custom->count].nn_function_ != NN_ABSENT_)
    custom->count++;
  custom->inputs = NEW_ARRAY(recorder.arena, Node *, custom->count);
  custom->gradients = NEW_ARRAY(recorder.arena, Node *, custom->count);
  nn_tensor *gradients = NEW_ARRAY(recorder.arena, nn_tensor, custom->count);
  for (int i = 0; i < custom->count; i++) {
    custom->inputs[i] = node_of(inputs[i]);
    gradients[i] = NN_NO_TENSOR_;
  }

  Node *result = detach(checked_float(node_as_is(value)));
  custom->placeholder = build_number_like(current_graph(), result, NAN);
  result->as.custom = custom;
  run_callback(site, backward,
               (nn_backward){tensor_of(result), tensor_of(custom->placeholder), inputs, gradients, context});
  for (int i = 0; i < custom->count; i++)
    custom->gradients[i] = checked_gradient(gradients[i], custom->inputs[i], i);
  custom->end = current_graph()->nodes.count;
  seal_recording(custom);
  return tensor_of(result);
}

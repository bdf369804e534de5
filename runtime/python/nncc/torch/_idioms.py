"""Finds what modules spell out by hand, such as GELU or attention, and puts the language's own call in its place."""

import math
from collections import Counter
from typing import Any

import torch

from ._graph import Argument, Function, Key, Node

Found = dict[str, Any]
RESHAPES = ("nn_reshape", "nn_unsqueeze", "nn_squeeze", "nn_flatten")

# A pattern is a call with patterns for its arguments, a name that stands for anything, or a number.
HALF = ("nn_mul", "x", 0.5)
CUBIC = ("nn_add", "x", ("nn_mul", ("nn_pow", "x", 3), 0.044715))
FACTORED = ("nn_add", ("nn_mul", ("nn_mul", "x", 0.044715), "x"), 1)
ROOT = math.sqrt(2 / math.pi)
ACTIVATIONS = [
    (("nn_mul", HALF, ("nn_add", ("nn_tanh", ("nn_mul", CUBIC, ROOT)), 1)), "nn_gelu", {"approximate": "tanh"}),
    (
        ("nn_mul", HALF, ("nn_add", ("nn_tanh", ("nn_mul", ("nn_mul", "x", ROOT), FACTORED)), 1)),
        "nn_gelu",
        {"approximate": "tanh"},
    ),
    (("nn_mul", HALF, ("nn_add", ("nn_erf", ("nn_div", "x", math.sqrt(2))), 1)), "nn_gelu", {}),
    (("nn_mul", "x", ("nn_sigmoid", "x")), "nn_silu", {}),
]


def match(value: Argument, pattern: Any, found: Found | None = None) -> Found | None:
    found = found or {}
    if isinstance(pattern, str):
        return found | {pattern: value} if found.get(pattern, value) is value else None
    if not isinstance(pattern, tuple):
        return found if isinstance(value, int | float) and math.isclose(value, pattern, rel_tol=1e-8) else None
    function, *parts = pattern
    if not isinstance(value, Node) or value.function != function or len(value.arguments) != len(parts):
        return None
    if function == "nn_div" and value.options:
        return None
    for arguments in [value.arguments, value.arguments[::-1]][: 1 + (function in ("nn_add", "nn_mul"))]:
        so_far: Found | None = found
        for argument, part in zip(arguments, parts, strict=True):
            so_far = None if so_far is None else match(argument, part, so_far)
        if so_far is not None:
            return so_far
    return None


def become(node: Node, function: str, *arguments: Argument, **options: Argument) -> None:
    node.function, node.arguments, node.options, node.defaults = function, [*arguments], options, {}


def has_rank(value: Argument, least: int) -> bool:
    return isinstance(value, Node) and value.shape is not None and len(value.shape) >= least


def is_last(dim: Argument, x: Node) -> bool:
    return has_rank(x, 1) and dim in (-1, len(x.shape or ()) - 1)


def activation(node: Node) -> None:
    for pattern, function, options in ACTIVATIONS:
        if found := match(node, pattern):
            become(node, function, found["x"], **options)


def rms_norm(node: Node) -> None:
    if found := match(node, ("nn_mul", "x", ("nn_rsqrt", ("nn_add", "mean", "eps")))):
        x, mean, eps = found["x"], found["mean"], found["eps"]
        is_mean = match(mean, ("nn_mean", ("nn_square", "x")), found) and mean.options["keepdim"]
        if is_mean and is_last(mean.options.get("dim"), x) and isinstance(eps, float) and 0 <= eps <= 1:
            become(node, "nn_functional_rms_norm", x, eps=eps)
    elif found := match(node, ("nn_mul", ("nn_functional_rms_norm", "x"), ("nn_param", "key", "zeros"))):
        norm, weight = sorted(node.arguments, key=lambda argument: argument.function)
        layer, _, member = found["key"].text.rpartition(".")
        if layer and member == "weight" and [*norm.options] == ["eps"] and weight.shape == found["x"].shape[-1:]:
            become(node, "nn_rms_norm", Key(layer), found["x"], **norm.options)
            node.variables = weight.variables


def reshapes(node: Node) -> None:
    if node.function not in RESHAPES or node.arguments[0].function not in RESHAPES:
        return
    source = node.arguments[0].arguments[0]
    if node.function == "nn_reshape":
        node.arguments[0] = source
    elif node.shape and sum(not isinstance(size, int) for size in node.shape) <= 1:
        become(node, "nn_reshape", source, *(size if isinstance(size, int) else -1 for size in node.shape))


def shared_heads(node: Node) -> None:
    """Keys and values that are repeated for each head of a group."""
    if node.function != "nn_scaled_dot_product_attention" or not has_rank(node.arguments[0], 4):
        return
    repeated = ("nn_reshape", ("nn_expand", ("nn_unsqueeze", "x", 2), -1, -1, "count", -1, -1), "a", "b", "c", "d")
    q, k, v = node.arguments
    sources = [found["x"] for tensor in (k, v) if (found := match(tensor, repeated)) and has_rank(found["x"], 4)]
    shapes = [(x.shape[0], q.shape[-3], *x.shape[2:]) for x in sources]
    if shapes == [k.shape, v.shape]:
        node.arguments[1:] = sources
        node.options["enable_gqa"] = True


def attention(node: Node, uses: Counter[Node]) -> None:
    """Each step from the scores to the result must be used by nothing else."""

    def alone(value: Node, pattern: Any) -> Found | None:
        return match(value, pattern) if uses[value] == 1 else None

    if node.function != "nn_matmul":
        return
    (scores, v), calls = node.arguments, node.site.calls
    options = {"dropout_p": 0.0, "stream": Key(calls[-1].path if calls else "random"), "scale": 1.0}
    if found := alone(scores, ("nn_dropout", "stream", "x", "p")):
        options |= {"dropout_p": found["p"] * scores.options["training"], "stream": found["stream"]}
        scores = found["x"]
    if not (found := alone(scores, ("nn_softmax", "x", "dim"))) or not is_last(found["dim"], scores):
        return
    scores, shape, hidden = found["x"], scores.shape, None
    if found := alone(scores, ("nn_masked_fill", "x", "mask", -math.inf)):
        scores, hidden = found["x"], found["mask"]
    elif (found := alone(scores, ("nn_add", "x", "mask"))) and isinstance(found["mask"], Node):
        if found["mask"].differentiable or found["mask"].dtype != torch.float32:
            return
        scores, options["attn_mask"] = found["x"], found["mask"]
    found = alone(scores, ("nn_mul", "x", "factor")) or alone(scores, ("nn_div", "x", "divisor"))
    if found and isinstance(number := found.get("factor", found.get("divisor")), int | float) and number > 0:
        scores, options["scale"] = found["x"], number if "factor" in found else 1 / number
    if not (found := alone(scores, ("nn_matmul", "q", ("nn_transpose", "k", "a", "b")))) or scores.shape != shape:
        return
    q, k = found["q"], found["k"]
    if not all(has_rank(x, 2) and x.shape[:-2] == q.shape[:-2] for x in (q, k, v)):
        return
    if {found["a"] % len(k.shape), found["b"] % len(k.shape)} == {len(k.shape) - 2, len(k.shape) - 1}:
        if hidden:
            become(node.arguments[0], "nn_logical_not", hidden)  # the node is free, and comes late enough
            node.arguments[0].shape, options["attn_mask"] = hidden.shape, node.arguments[0]
        become(node, "nn_scaled_dot_product_attention", q, k, v, **options)
        node.defaults = {"dropout_p": 0}


def find_idioms(function: Function) -> None:
    uses = function.uses()
    for node in function.nodes:
        activation(node)
        rms_norm(node)
        attention(node, uses)
        shared_heads(node)
        reshapes(node)
    function.prune()

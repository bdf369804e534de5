"""Linear layers and norms."""

from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._graph import Dims, Node
from .rule import Answer, Call, Operation, Option, rule

MOST_EPS = 1  # of the model language's norms


@rule("linear")
def linear(op: Operation, x: Tensor, weight: Tensor, bias: Tensor | None) -> Answer:
    if weight.dim() != 2 or not x.is_floating_point() or (bias is not None and bias.shape != weight.shape[:1]):
        return NotImplemented
    members, has_bias = {"weight": weight, "bias": bias}, Option(bias is not None, True)
    named = op.layer("nn_linear", members, x, weight.shape[0], bias=has_bias)
    return named or Call("nn_functional_linear", x, weight, bias=bias)


def trailing(shape: list[int]) -> Dims | None:
    return Dims(tuple(shape)) if len(shape) > 1 else None


@rule("layer_norm")
def layer_norm(op: Operation, x: Tensor, shape: list[int], weight: Any, bias: Any, eps: float, _: bool) -> Answer:
    if not 0 <= eps <= MOST_EPS:
        variance, mean = torch.var_mean(x, [*range(-len(shape), 0)], correction=0, keepdim=True)
        x = (x - mean) * (variance + eps).rsqrt() * (1 if weight is None else weight)
        return x if bias is None else x + bias
    options = {"eps": Option(eps, 1e-5), "normalized_shape": trailing(shape)}
    members, has_bias = {"weight": weight, "bias": bias}, Option(bias is not None, True)
    named = op.layer("nn_layer_norm", members, x, **options, bias=has_bias) if weight is not None else None
    return named or Call("nn_functional_layer_norm", x, weight=weight, bias=bias, **options)


@rule("native_layer_norm")
def layer_norm_with_statistics(
    op: Operation, x: Tensor, shape: list[int], weight: Any, bias: Any, eps: float
) -> Answer:
    """The further results are for PyTorch's backward pass, and have no gradient."""
    variance, mean = torch.var_mean(x.detach(), [*range(-len(shape), 0)], correction=0, keepdim=True)
    return torch.layer_norm(x, shape, weight, bias, eps), mean, (variance + eps).rsqrt()


@rule("rms_norm")
def rms_norm(op: Operation, x: Tensor, shape: list[int], weight: Tensor | None, eps: float | None) -> Answer:
    if not 0 <= (eps or 0) <= MOST_EPS:
        return NotImplemented
    options = {"eps": eps, "normalized_shape": trailing(shape)}
    named = op.layer("nn_rms_norm", {"weight": weight}, x, **options)
    return named or Call("nn_functional_rms_norm", x, weight=weight, **options)


@rule("group_norm")
def group_norm(op: Operation, x: Tensor, groups: int, weight: Any, bias: Any, eps: float, _: bool) -> Answer:
    if not 0 <= eps <= MOST_EPS:
        return NotImplemented
    members, is_affine = {"weight": weight, "bias": bias}, weight is not None and bias is not None
    named = op.layer("nn_group_norm", members, x, groups, eps=Option(eps, 1e-5)) if is_affine else None
    return named or Call("nn_functional_group_norm", x, groups, **members, eps=Option(eps, 1e-5))


@rule("instance_norm")
def instance_norm(
    op: Operation, x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, own: bool, momentum: float, *rest: Any
) -> Answer:
    if not own:
        return torch.batch_norm(x, weight, bias, mean, variance, False, momentum, *rest)
    if mean is not None:
        mean.lerp_(x.detach().flatten(2).mean(2).mean(0), momentum)
        variance.lerp_(x.detach().flatten(2).var(2).mean(0), momentum)
    return torch.group_norm(x, x.shape[1], weight, bias, rest[0])


def last_count(op: Operation, key: str) -> Node | None:
    """The assignment by which a batch norm module has just counted its batch."""
    for node in reversed(op.tensors.nodes):
        if node.site.calls != op.tensors.site.calls:
            break
        if key in node.assigns:
            value = node.arguments[1]
            return node if value.function == "nn_add" and value.arguments[1] == 1 else None
    return None


def named_batch_norm(op: Operation, x: Tensor, members: dict[str, Any], options: dict[str, Any]) -> Call | None:
    is_affine, has_statistics = members["weight"] is not None, members["running_mean"] is not None
    more = {"affine": Option(is_affine, True), "track_running_stats": Option(has_statistics, True)}
    call = op.layer("nn_batch_norm", members, x, **options, **more)
    if not call or is_affine != (members["bias"] is not None):
        return None
    if has_statistics:
        counter = op.tensors.variables.by_key.get(f"{call.arguments[0].text}.num_batches_tracked")
        if not counter or counter.tensor.dtype != torch.int64 or counter.tensor.dim():
            return None
        call.variables = [*call.variables, counter]
        if options["training"]:
            if not (count := last_count(op, counter.key)):
                return None
            op.tensors.nodes.remove(count)  # the layer counts for itself
            call.assigns = call.variables[-3:]
    return call


@rule("batch_norm")
def batch_norm(
    op: Operation, x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *rest: Any
) -> Answer:
    members = {"weight": weight, "bias": bias, "running_mean": mean, "running_var": variance}
    options = {"training": training, "momentum": Option(rest[0], 0.1), "eps": Option(rest[1], 1e-5)}
    if not 0 <= rest[1] <= MOST_EPS:
        raise Unsupported(f"its eps is not from 0 to {MOST_EPS}")
    if named := named_batch_norm(op, x, members, options):
        return named
    statistics = [op.variable(t) for t in (mean, variance) if t is not None and training]
    if all(statistics):
        call = Call("nn_functional_batch_norm", x, **members, **options)
        call.assigns = [variable for variable in statistics if variable]
        return call
    by_channels = x.detach().transpose(0, 1).flatten(1)
    mean.lerp_(by_channels.mean(1), rest[0])
    variance.lerp_(by_channels.var(1), rest[0])
    return torch.batch_norm(x, weight, bias, None, None, True, *rest)


@rule("native_batch_norm _native_batch_norm_legit.default _native_batch_norm_legit.no_stats")
def batch_norm_with_statistics(op: Operation, x: Tensor, weight: Any, bias: Any, *rest: Any) -> Answer:
    *running, training, momentum, eps = rest
    y = torch.batch_norm(x, weight, bias, *running or (None, None), training, momentum, eps, False)
    variance, mean = torch.var_mean(x.detach().transpose(0, 1).flatten(1), 1, correction=0)
    return (y, mean, (variance + eps).rsqrt()) if training else (y, None, None)


@rule("_weight_norm")
def weight_norm(op: Operation, direction: Tensor, length: Tensor, dim: int) -> Answer:
    others = [k for k in range(direction.dim()) if dim == -1 or k != dim % direction.dim()]
    norm = torch.linalg.vector_norm(direction, dim=others, keepdim=True) if others else direction.abs()
    return direction * (length / norm)

"""Tensors that are filled, counted or drawn."""

from typing import Any

import torch
from torch import Tensor

from .._constants import filled
from .._errors import Unsupported
from .._tensors import formula
from .rule import Answer, Call, Operation, Option, cast, is_fixed, rule


def full(op: Operation, value: Any) -> Answer:
    if isinstance(value, Tensor):
        return cast(value, op.out.dtype).expand(op.out.shape)
    value = formula(value) if is_fixed(value) else value
    if isinstance(value, int | float) and (op.out.is_floating_point() or abs(value) <= 2**24):
        node = filled(int(value) if isinstance(value, bool) else value, [*op.out.shape])
        return Call(str(node.function), *node.arguments).giving(torch.float32)
    if op.out.dtype == torch.bool:
        raise Unsupported("it fills with a condition on a size")
    return torch.zeros(op.out.shape, dtype=op.out.dtype) + (int(value) if isinstance(value, float) else value)


@rule("""zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided empty_permuted
      prims::empty_strided prims::empty_permuted""")
def zeros(op: Operation, *_: Any, **__: Any) -> Answer:
    return full(op, 0)


@rule("ones ones_like new_ones")
def ones(op: Operation, *_: Any, **__: Any) -> Answer:
    return full(op, 1)


@rule("full full_like new_full fill scalar_tensor")
def filled_with(op: Operation, *arguments: Any, **_: Any) -> Answer:
    return full(op, arguments[-1])


@rule("eye")
def eye(op: Operation, *sizes: Any, **_: Any) -> Answer:
    return Call("nn_eye", *sizes).giving(torch.float32)


@rule("arange")
def arange(op: Operation, *bounds: Any, **_: Any) -> Answer:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    if formula(start) == 0 and formula(step) == 1:
        return Call("nn_arange", op.out.shape[0]).giving(torch.int32)
    steps = torch.arange(op.out.shape[0], dtype=op.out.dtype) * step
    return steps if formula(start) == 0 else steps + start


@rule("prims::iota")
def iota(op: Operation, length: Any, *, start: Any, step: Any, **_: Any) -> Answer:
    return torch.arange(length) * step + start


@rule("rand rand_like randn randn_like")
def draw(op: Operation, *_: Any, **__: Any) -> Answer:
    return Call(f"nn_{op.name.removesuffix('_like')}", op.stream, *op.out.shape)


@rule("uniform")
def uniform(op: Operation, x: Tensor, low: float, high: float, **_: Any) -> Answer:
    return torch.rand_like(x) * (high - low) + low if low else torch.rand_like(x) * high


@rule("normal normal_functional")
def normal(op: Operation, *arguments: Any, **_: Any) -> Answer:
    """As in PyTorch, no gradient reaches the mean or the deviation."""
    given = arguments[1:] if op.name == "normal_functional" else arguments[:2]
    mean, deviation = (x.detach() if isinstance(x, Tensor) else x for x in given)
    noise = torch.randn(op.out.shape) * deviation
    return noise if not isinstance(mean, Tensor) and mean == 0 else noise + mean


@rule("exponential")
def exponential(op: Operation, x: Tensor, rate: float, **_: Any) -> Answer:
    return -(-torch.rand_like(x).clamp(min=2**-25)).log1p() / rate  # never 0, whose logarithm is Gumbel noise


@rule("randint randint_like")
def random_integers(op: Operation, *arguments: Any, **_: Any) -> Answer:
    *low, high = arguments[1:] if op.name == "randint_like" else arguments[:-1]
    count = high - sum(low)
    if not isinstance(count, int) or count > 2**16:  # a uniform draw has 24 bits
        raise Unsupported("it draws from more than 65536 integers, or from a number that varies")
    return (torch.rand(op.out.shape) * count).floor().long() + sum(low)


@rule("randperm")
def permutation(op: Operation, count: Any, **_: Any) -> Answer:
    return torch.rand(count).argsort()


@rule("bernoulli")
def bernoulli(op: Operation, x: Tensor, p: Any = None, **_: Any) -> Answer:
    p = x if p is None else p
    p = cast(p.detach(), torch.float32).expand(x.shape) if isinstance(p, Tensor) else torch.full(x.shape, float(p))
    return Call("nn_bernoulli", op.stream, p).giving(torch.float32)


@rule("multinomial")
def multinomial(op: Operation, weights: Tensor, count: int, replacement: bool, **_: Any) -> Answer:
    """The winners of a race of exponential draws."""
    weights = weights.detach()
    if replacement:
        weights = weights.unsqueeze(-2).expand(*weights.shape[:-1], count, -1)
    speeds = weights / torch.empty_like(weights).exponential_()
    return speeds.argmax(-1) if replacement else speeds.topk(count).indices


@rule("dropout")
def dropout(op: Operation, x: Tensor, p: float, training: bool) -> Answer:
    if p == 1 and training:
        return x * 0
    return Call("nn_dropout", op.stream, x, p, training=Option(training, True)) if p else x


@rule("native_dropout")
def dropout_with_mask(op: Operation, x: Tensor, p: float, training: bool | None) -> Answer:
    return torch.dropout(x, p, training is not False), None

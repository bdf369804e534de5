"""Reductions, scans, sorting and products of matrices."""

import math
from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._graph import Dims
from .._tensors import formula, shape_of
from .rule import Answer, Call, Operation, Option, cast, is_fixed, rule


def over(x: Tensor, dims: Any, keepdim: bool) -> dict[str, Any]:
    """The options that say what is reduced. No dimensions mean all."""
    dims = [] if dims is None or not x.dim() else [dims] if isinstance(dims, int) else [*dims]
    chosen = {"dim": dims[0]} if len(dims) == 1 else {"dims": Dims(tuple(dims))} if dims else {}
    return chosen | {"keepdim": Option(bool(keepdim and x.dim()), False)}


@rule("sum mean prod amax amin logsumexp max.default min.default")
def reduce(op: Operation, x: Tensor, dims: Any = None, keepdim: bool = False, **_: Any) -> Answer:
    function = {"max": "amax", "min": "amin"}.get(op.name, op.name)
    if x.dtype == torch.bool and function in ("amax", "amin"):
        function = "any" if function == "amax" else "all"
    call = Call(f"nn_{function}", cast(x, op.out.dtype), **over(x, dims, keepdim))
    return call.giving(torch.int32) if op.out.dtype in (torch.uint8, torch.bool) and function == "sum" else call


@rule("any all")
def any_or_all(op: Operation, x: Tensor, dims: Any = None, keepdim: bool = False) -> Answer:
    return x != 0 if dims == [] else Call(f"nn_{op.name}", x, **over(x, dims, keepdim)).giving(torch.bool)


@rule("var.correction std.correction")
def variance(op: Operation, x: Tensor, dims: Any, *, correction: float | None, keepdim: bool) -> Answer:
    correction = 1 if correction is None else correction
    return Call(f"nn_{op.name}", x, **over(x, dims, keepdim), correction=Option(correction, 1))


@rule("var_mean.correction std_mean.correction")
def variance_and_mean(op: Operation, x: Tensor, dims: Any, **options: Any) -> Answer:
    spread = getattr(torch.ops.aten, op.name.removesuffix("_mean")).correction
    return spread(x, dims, **options), x.mean(dims, options["keepdim"])


@rule("linalg_vector_norm")
def vector_norm(op: Operation, x: Tensor, order: float, dims: Any, keepdim: bool, **_: Any) -> Answer:
    return Call("nn_vector_norm", x, ord=Option(order, 2), **over(x, dims, keepdim))


@rule("argmax argmin")
def place_of_extreme(op: Operation, x: Tensor, dim: int | None, keepdim: bool) -> Answer:
    return Call(f"nn_{op.name}", x, **over(x, dim, keepdim)).giving(torch.int32)


def alone(x: Tensor) -> Answer:
    """The values and the indices that any selection from a scalar gives."""
    return x, torch.zeros((), dtype=torch.int64)


@rule("max.dim min.dim")
def extreme(op: Operation, x: Tensor, dim: int, keepdim: bool) -> Answer:
    call = Call(f"nn_{op.name}", x, dim, keepdim=Option(keepdim, False))
    return call.members("nn_sorted", "values", "indices") if x.dim() else alone(x)


@rule("sort.default sort.stable")
def sort(op: Operation, x: Tensor, dim: int, descending: bool, **_: Any) -> Answer:
    call = Call("nn_sort", x, dim=Option(dim, -1), descending=Option(descending, False))
    return call.members("nn_sorted", "values", "indices") if x.dim() else alone(x)


@rule("topk")
def topk(op: Operation, x: Tensor, k: int, dim: int, largest: bool, is_sorted: bool) -> Answer:
    if not x.dim():
        return alone(x)
    if not is_fixed(k):
        return [part.narrow(dim, 0, k) for part in x.sort(dim, largest)]
    call = Call("nn_topk", x, k, dim=Option(dim, -1), largest=Option(largest, True))
    return call.members("nn_sorted", "values", "indices")


def ranked(x: Tensor, dim: int, rank: Tensor, keepdim: bool) -> Answer:
    """The element that has this place in the order, and its index."""
    parts = [part.gather(dim, rank) for part in x.sort(dim)]
    return parts if keepdim else [part.squeeze(dim) for part in parts]


@rule("kthvalue")
def kth_smallest(op: Operation, x: Tensor, k: int, dim: int, keepdim: bool) -> Answer:
    if not x.dim():
        return alone(x)
    return ranked(x, dim, torch.full_like(x.narrow(dim, 0, 1), k - 1, dtype=torch.int64), keepdim)


@rule("median.dim nanmedian.dim")
def median(op: Operation, x: Tensor, dim: int, keepdim: bool) -> Answer:
    if not x.dim():
        return alone(x)
    count = (~x.isnan()).sum(dim, keepdim=True)  # NaN is sorted last
    rank = (count - 1).clamp(min=0) // 2
    return ranked(x, dim, torch.where(count < x.shape[dim], count, rank) if op.name == "median" else rank, keepdim)


@rule("median.default nanmedian.default")
def median_of_all(op: Operation, x: Tensor) -> Answer:
    """Equal elements share the gradient."""
    value = op.operator.overloadpacket(x.detach().flatten(), 0)[0]
    if not x.is_floating_point():
        return value
    chosen = (x == value) | (x.isnan() & value.isnan())
    return value + torch.where(chosen & x.isfinite(), x - x.detach(), 0).sum() / chosen.sum()


@rule("cumsum cumprod")
def scan(op: Operation, x: Tensor, dim: int, **_: Any) -> Answer:
    x = cast(x, op.out.dtype)
    gives = torch.float32 if x.is_floating_point() else torch.int64
    return Call(f"nn_{op.name}", x, dim).giving(gives) if x.dim() else x


def doubling_steps(size: Any) -> list[int]:
    if not is_fixed(size):
        raise Unsupported("it runs along a size that varies")
    return [1 << k for k in range(math.ceil(math.log2(size)))]


@rule("cummax cummin")
def running_extreme(op: Operation, x: Tensor, dim: int) -> Answer:
    """Of equal elements the last counts, and NaN beats any number."""
    if not x.dim():
        return alone(x)
    x = x.transpose(dim, -1)
    places = torch.arange(x.shape[-1])
    indices = places.expand(x.shape)
    for step in doubling_steps(x.shape[-1]):
        earlier = indices.index_select(-1, (places - step).clamp(min=0))
        old, new = x.detach().gather(-1, earlier), x.detach().gather(-1, indices)
        indices = torch.where((new >= old if op.name == "cummax" else new <= old) | new.isnan(), indices, earlier)
    return x.gather(-1, indices).transpose(dim, -1), indices.transpose(dim, -1)


@rule("logcumsumexp")
def running_logsumexp(op: Operation, x: Tensor, dim: int) -> Answer:
    for step in doubling_steps(x.shape[dim]) if x.dim() else ():
        rest = x.shape[dim] - step
        x = torch.cat([x.narrow(dim, 0, step), torch.logaddexp(x.narrow(dim, 0, rest), x.narrow(dim, step, rest))], dim)
    return x


@rule("searchsorted.Tensor")
def search_sorted(op: Operation, bounds: Tensor, x: Tensor, *, right: bool, side: Any, sorter: Any, **_: Any) -> Answer:
    bounds = bounds if bounds.dim() == 1 else bounds.unsqueeze(-2)
    beyond = bounds > x.unsqueeze(-1) if right or side == "right" else bounds >= x.unsqueeze(-1)
    return (~beyond).sum(-1)


@rule("bucketize.Tensor")
def bucketize(op: Operation, x: Tensor, bounds: Tensor, **options: Any) -> Answer:
    return torch.searchsorted(bounds, x, **options)


@rule("matmul mm bmm mv dot vdot")
def matmul(op: Operation, a: Tensor, b: Tensor) -> Answer:
    if not a.is_floating_point():
        raise Unsupported("it multiplies matrices of integers")
    return Call("nn_matmul", a, b)


@rule("addmm.default")
def add_product(op: Operation, bias: Tensor, a: Tensor, b: Tensor, *, beta: float, alpha: float) -> Answer:
    """Layers such as GPT-2's flatten their input for this, and the next reshape undoes that."""
    flat = op.producer(a)
    whole = flat.arguments[0] if flat.function == "nn_reshape" else None
    if (beta, alpha, bias.dim()) != (1, 1, 1) or not (whole and whole.shape) or whole.shape[-1] != shape_of(a)[-1]:
        return NotImplemented
    result = Call("nn_add", Call("nn_matmul", whole, b), bias)
    result.shape = (*whole.shape[:-1], formula(b.shape[1]))
    return Call("nn_reshape", result, -1, b.shape[1])


@rule("addbmm")
def add_products(op: Operation, x: Tensor, a: Tensor, b: Tensor, *, beta: float, alpha: float) -> Answer:
    total = torch.einsum("bij,bjk->ik", a, b) * alpha
    return total + x * beta if beta else total


@rule("einsum")
def einsum(op: Operation, equation: str, operands: list[Tensor], **_: Any) -> Answer:
    return Call("nn_einsum", equation.replace(" ", ""), *operands) if op.out.is_floating_point() else NotImplemented


@rule("bilinear")
def bilinear(op: Operation, a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None) -> Answer:
    product = torch.einsum("...i,oij,...j->...o", a, weight, b)
    return product if bias is None else product + bias


@rule("cdist _cdist_forward")
def distances(op: Operation, a: Tensor, b: Tensor, order: float, mode: Any) -> Answer:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)


@rule("pdist _pdist_forward")
def distances_of_pairs(op: Operation, x: Tensor, order: float) -> Answer:
    if not is_fixed(x.shape[0]):
        raise Unsupported("it pairs rows whose number varies")
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], order, -1)

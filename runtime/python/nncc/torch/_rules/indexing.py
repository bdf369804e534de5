"""Reading and writing elements at indices that tensors give."""

import math
from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._tensors import shape_of
from .rule import Answer, Call, Index, Operation, Option, cast, rule

MASKS = (torch.bool, torch.uint8)


def vector(x: Any) -> Any:
    """PyTorch indexes a scalar as if it had one dimension."""
    return x[None] if isinstance(x, Tensor) and not x.dim() else x


@rule("index_select")
def index_select(op: Operation, x: Tensor, dim: int, index: Tensor) -> Answer:
    return Call("nn_index_select", x, dim, Index(vector(index))) if x.dim() else x


@rule("gather")
def gather(op: Operation, x: Tensor, dim: int, index: Tensor, **_: Any) -> Answer:
    if not x.dim() or not index.dim():
        return vector(x).gather(0, vector(index)).reshape(index.shape)
    return Call("nn_gather", x, dim, Index(index))


@rule("scatter.src scatter.value scatter_add index_copy index_add index_fill")
def write(op: Operation, x: Tensor, dim: int, index: Tensor, source: Any, *, alpha: float = 1) -> Answer:
    if 0 in shape_of(index):
        return x
    if op.name == "index_fill":
        index = wrapped(op, index, vector(x).shape[dim])
    if not x.is_floating_point() and isinstance(source, float | bool):
        source = int(source)
    function = "nn_index_copy" if op.name == "index_fill" else f"nn_{op.name}"
    source = source if op.name == "index_fill" else vector(source)
    options = {"alpha": Option(alpha, 1)} if op.name == "index_add" else {}
    call = Call(function, vector(x), dim, Index(vector(index)), source, **options)
    return call if x.dim() else Call("nn_squeeze", call)


@rule("scatter.reduce scatter.value_reduce")
def scatter_with(op: Operation, x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Answer:
    source = source if isinstance(source, Tensor) else torch.full_like(index, source, dtype=x.dtype)
    return x.scatter_reduce(dim, index, source, "sum" if reduce == "add" else "prod")


@rule("scatter_reduce.two")
def scatter_reduce(
    op: Operation, x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool
) -> Answer:
    if reduce == "prod":
        raise Unsupported("it multiplies the elements that share an index")
    x, index, source = vector(x), vector(index), vector(source)
    source = source[tuple(slice(size) for size in index.shape)]
    hits = torch.zeros_like(x).scatter_add(dim, index, torch.ones_like(source))
    counts_self = torch.ones_like(x, dtype=torch.bool) if include_self else hits == 0
    if reduce in ("sum", "mean"):
        total = (x if include_self else torch.where(counts_self, x, 0)).scatter_add(dim, index, source)
        rounding = None if x.is_floating_point() else "floor"
        total = total if reduce == "sum" else total.div(hits + counts_self, rounding_mode=rounding)
        return total.reshape(op.out.shape)
    # Of repeated indices the last wins, so writing in order leaves the extreme. Its equals then share the gradient.
    values, order = source.detach().sort(dim, descending=reduce == "amin")
    best = x.detach().scatter(dim, index.gather(dim, order), values)
    best = (torch.maximum if reduce == "amax" else torch.minimum)(best, x.detach()) if include_self else best
    if x.is_floating_point():
        own, given = x == best, source == best.gather(dim, index)
        change = torch.where(own & counts_self & x.isfinite(), x - x.detach(), 0)
        change = change.scatter_add(dim, index, torch.where(given & source.isfinite(), source - source.detach(), 0))
        best = best + change / own.to(x.dtype).scatter_add(dim, index, given.to(x.dtype)).clamp(min=1)
    return best.reshape(op.out.shape)


@rule("index_reduce")
def index_reduce(
    op: Operation, x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, **options: Any
) -> Answer:
    source = vector(source)
    index = index.reshape([-1 if k == dim % source.dim() else 1 for k in range(source.dim())]).expand(source.shape)
    return x.scatter_reduce(dim, index.long(), source, reduce, **options)


def wrapped(op: Operation, index: Tensor, size: Any) -> Tensor:
    """A negative index counts from the end."""
    producer = op.producer(index)
    from_language = producer.function == "nn_cast" and producer.arguments[0].function in Index.SOURCES
    return (
        index
        if from_language or op.always(index, lambda i: i.min() >= 0)
        else torch.where(index < 0, index + size, index)
    )


class Selection:
    """x[indices], as one index into x with the indexed dimensions brought together and merged."""

    def __init__(self, op: Operation, x: Tensor, indices: list[Tensor | None]) -> None:
        given = {dim: index for dim, index in enumerate(indices) if index is not None}
        if any(index.dtype in MASKS for index in given.values()):
            raise Unsupported("how many elements its mask selects depends on the mask's values; torch.where may do")
        dims = [*given]
        self.dim = dims[0] if dims[-1] - dims[0] + 1 == len(dims) else 0
        others = [dim for dim in range(x.dim()) if dim not in given]
        self._order = others[: self.dim] + dims + others[self.dim :]
        self._permuted = x.permute(self._order)
        self.merged = self._permuted.flatten(self.dim, self.dim + len(dims) - 1)
        index = wrapped(op, given[dims[0]], x.shape[dims[0]])
        for dim in dims[1:]:
            inner = wrapped(op, given[dim], x.shape[dim])
            if not op.tensors.recipe(inner):  # out of range, it would reach the next row instead of failing
                inner = torch.arange(x.shape[dim]).index_select(0, inner.reshape(-1)).reshape(inner.shape)
            index = index * x.shape[dim] + inner
        self.index = index.reshape(-1)
        self.shape = [*self.merged.shape[: self.dim], *index.shape, *self.merged.shape[self.dim + 1 :]]

    def restored(self, merged: Tensor) -> Tensor:
        return merged.reshape(self._permuted.shape).permute([*map(self._order.index, range(len(self._order)))])


@rule("index.Tensor _unsafe_index.Tensor")
def read_at(op: Operation, x: Tensor, indices: list[Tensor | None]) -> Answer:
    selection = Selection(op, x, indices)
    return selection.merged.index_select(selection.dim, selection.index).reshape(selection.shape)


@rule("index_put _unsafe_index_put")
def write_at(op: Operation, x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool) -> Answer:
    *whole, last = indices
    values = cast(values, x.dtype)
    if last is not None and last.dtype in MASKS and all(index is None for index in whole):
        after = x.dim() - len(whole) - last.dim()
        if all(size == 1 for size in shape_of(values)[: max(values.dim() - after, 0)]):  # the same for each selected
            values = values.reshape(values.shape[max(values.dim() - after, 0) :])
            return torch.where(last.bool().reshape(*last.shape, *[1] * after), x + values if accumulate else values, x)
    selection = Selection(op, x, indices)
    shape = [*selection.merged.shape]
    shape[selection.dim] = selection.index.shape[0]
    values = values.reshape(values.shape[max(values.dim() - len(selection.shape), 0) :])
    change = torch.index_add if accumulate else torch.index_copy
    values = values.expand(selection.shape).reshape(shape)
    return selection.restored(change(selection.merged, selection.dim, selection.index.long(), values))


@rule("take")
def take(op: Operation, x: Tensor, index: Tensor) -> Answer:
    return x.reshape(-1)[index.reshape(-1)].reshape(index.shape)


@rule("put")
def put(op: Operation, x: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Answer:
    return x.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate).reshape(x.shape)


@rule("masked_scatter")
def masked_scatter(op: Operation, x: Tensor, mask: Tensor, source: Tensor) -> Answer:
    mask = mask.expand(op.out.shape)
    places = (mask.reshape(-1).cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.reshape(-1).index_select(0, places).reshape(mask.shape), x)


@rule("one_hot")
def one_hot(op: Operation, x: Tensor, classes: int) -> Answer:
    return Call("nn_one_hot", Index(x), classes)


@rule("embedding")
def embedding(op: Operation, weight: Tensor, ids: Tensor, padding: int, by_frequency: bool, sparse: bool) -> Answer:
    if by_frequency:
        raise Unsupported("it scales gradients by frequency")
    if not weight.is_floating_point():
        return weight[ids]
    options = {"padding_idx": padding if padding >= 0 else None}
    named = op.layer("nn_embedding", {"weight": weight}, Index(ids), *weight.shape, **options)
    return named or Call("nn_functional_embedding", Index(ids), weight, **options)


@rule("embedding_bag")
def embedding_bag(
    op: Operation,
    weight: Tensor,
    ids: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    factors: Tensor | None,
    has_last_offset: bool,
    padding: int | None = None,
) -> Answer:
    """PyTorch's further results are for its backward pass."""
    rows = torch.embedding(weight, ids, -1, by_frequency)
    rows = rows if factors is None else rows * factors[:, None]
    bags, width = op.out[0].shape
    bag = torch.searchsorted(offsets, torch.arange(ids.shape[0]), right=True) - 1
    bag = bag if padding is None else torch.where(ids == padding % weight.shape[0], bags, bag)  # one more, to drop
    reduce, index = ("sum", "mean", "amax")[mode], bag[:, None].expand(-1, width)
    if reduce == "amax":  # only the first maximum gets a gradient
        best = rows.new_full((bags + 1, width), -math.inf).scatter_reduce(0, index, rows.detach(), "amax")
        places = torch.where(rows == best.gather(0, index), torch.arange(ids.shape[0])[:, None], ids.shape[0])
        first = places.new_full((bags + 1, width), ids.shape[0]).scatter_reduce(0, index, places, "amin")
        rows, reduce = torch.where(places == first.gather(0, index), rows, 0), "sum"
    result = rows.new_zeros(bags + 1, width).scatter_reduce(0, index, rows, reduce, include_self=False)[:bags]
    return result, None, None, None

"""Views, and other operators that only move elements."""

import itertools
from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._graph import Dims
from .._tensors import formula, shape_of
from .rule import Answer, Call, Operation, Option, cast, is_fixed, is_one, numbers, rule


@rule("view.default reshape _unsafe_view view_as reshape_as unflatten.int ravel _reshape_alias")
def reshape(op: Operation, x: Tensor, *_: Any) -> Answer:
    if shape_of(x) == shape_of(op.out):
        return x
    source = op.producer(x)
    if source.function == "nn_reshape" and source.arguments[0].shape == shape_of(op.out):
        return source.arguments[0]
    is_inferred = sum(not is_fixed(size) for size in op.out.shape) == 1
    return Call("nn_reshape", source, *(-1 if is_inferred and not is_fixed(size) else size for size in op.out.shape))


@rule("flatten.using_ints")
def flatten(op: Operation, x: Tensor, start: int, end: int) -> Answer:
    if op.out.dim() >= x.dim():
        return x.reshape(op.out.shape)
    return Call("nn_flatten", x, start_dim=Option(start, 0), end_dim=Option(end, -1))


@rule("unsqueeze")
def unsqueeze(op: Operation, x: Tensor, dim: int) -> Answer:
    return Call("nn_unsqueeze", x, dim)


@rule("squeeze prims::squeeze")
def squeeze(op: Operation, x: Tensor, dims: Any = None) -> Answer:
    if op.out.dim() == x.dim():
        return x
    dims = range(x.dim()) if dims is None else [dims] if isinstance(dims, int) else dims
    dims = [dim for dim in dims if is_one(x.shape[dim])]
    return Call("nn_squeeze", x, dim=dims[0]) if len(dims) == 1 else Call("nn_squeeze", x, dims=Dims(tuple(dims)))


@rule("expand expand_as broadcast_to")
def expand(op: Operation, x: Tensor, *_: Any, **__: Any) -> Answer:
    old, new = (None,) * (op.out.dim() - x.dim()) + shape_of(x), shape_of(op.out)
    sizes = (-1 if a == b else size for a, b, size in zip(old, new, op.out.shape, strict=True))
    return x if old == new else Call("nn_expand", x, *sizes)


@rule("prims::broadcast_in_dim")
def broadcast_in_dim(op: Operation, x: Tensor, shape: list[int], dims: list[int]) -> Answer:
    return x.reshape([x.shape[dims.index(dim)] if dim in dims else 1 for dim in range(len(shape))]).expand(shape)


@rule("prims::split_dim prims::collapse_view prims::collapse prims::reshape")
def primitive_reshape(op: Operation, x: Tensor, *_: Any) -> Answer:
    return x.reshape(op.out.shape)


@rule("permute prims::transpose")
def permute(op: Operation, x: Tensor, dims: list[int]) -> Answer:
    return x if all(dim % x.dim() == k for k, dim in enumerate(dims)) else Call("nn_permute", x, *dims)


@rule("transpose.int t")
def transpose(op: Operation, x: Tensor, first: int = 0, second: int = -1) -> Answer:
    return x if x.dim() < 2 or (first - second) % x.dim() == 0 else Call("nn_transpose", x, first, second)


@rule("select.int")
def select(op: Operation, x: Tensor, dim: int, index: Any) -> Answer:
    return Call("nn_select", x, dim, index) if is_fixed(index) else x.narrow(dim, index, 1).squeeze(dim)


@rule("slice.Tensor")
def part(op: Operation, x: Tensor, dim: int, start: Any, end: Any, step: int) -> Answer:
    if shape_of(x) == shape_of(op.out):
        return x
    start, end = 0 if start is None else start, 2**63 - 1 if end is None else end
    if step != 1:
        return Call("nn_slice", x, dim, start, end, step=step)
    start = torch.sym_max(start + x.shape[dim], 0) if start < 0 and is_fixed(x.shape[dim], start) else start
    return Call("nn_narrow", x, dim, start + x.shape[dim] if start < 0 else start, op.out.shape[dim])


@rule("narrow.default")
def narrow(op: Operation, x: Tensor, dim: int, start: Any, length: Any) -> Answer:
    start = start + x.shape[dim] if start < 0 else start
    return x if shape_of(x) == shape_of(op.out) else Call("nn_narrow", x, dim, start, length)


@rule("split.Tensor split.sizes split_with_sizes chunk unsafe_split.Tensor unsafe_split_with_sizes unsafe_chunk")
def split(op: Operation, x: Tensor, sizes: Any, dim: int) -> Answer:
    lengths = [piece.shape[dim] for piece in op.out]
    starts = itertools.accumulate(lengths, initial=0)
    return [x.narrow(dim, start, length) for start, length in zip(starts, lengths, strict=False)]


@rule("unbind.int")
def unbind(op: Operation, x: Tensor, dim: int) -> Answer:
    return [x.select(dim, k) for k in range(len(op.out))]


@rule("cat.default stack")
def join(op: Operation, tensors: list[Tensor], dim: int) -> Answer:
    tensors = [cast(x, op.out.dtype) for x in tensors if 0 not in shape_of(x)]
    return tensors[0] if len(tensors) == 1 and op.name == "cat" else Call(f"nn_{op.name}", dim, *tensors)


@rule("flip")
def flip(op: Operation, x: Tensor, dims: list[int]) -> Answer:
    return Call("nn_flip", x, numbers(dims)) if dims and x.dim() else x


@rule("roll")
def roll(op: Operation, x: Tensor, shifts: list[int], dims: list[int]) -> Answer:
    if not dims:
        return x.reshape(-1).roll(shifts, 0).reshape(x.shape)
    if len(dims) == 1 or len(set(dims)) != len(dims):
        return Call("nn_roll", x, shifts[0], dims[0]) if len(dims) == 1 else NotImplemented
    return Call("nn_roll", x, Dims(tuple(shifts)), Dims(tuple(dims)))


@rule("repeat")
def repeat(op: Operation, x: Tensor, counts: list[int]) -> Answer:
    return x if shape_of(x) == shape_of(op.out) else Call("nn_repeat", x, *counts)


@rule("repeat_interleave.self_int")
def repeat_interleave(op: Operation, x: Tensor, count: Any, dim: int | None, **_: Any) -> Answer:
    return Call("nn_repeat_interleave", x.reshape(-1) if dim is None else x, count, dim or 0)


@rule("tril triu")
def triangle(op: Operation, x: Tensor, diagonal: Any) -> Answer:
    return Call(f"nn_{op.name}", x, diagonal=Option(diagonal, 0)) if is_fixed(diagonal) else NotImplemented


@rule("diagonal.default")
def diagonal(op: Operation, x: Tensor, offset: int, first: int, second: int) -> Answer:
    return Call("nn_diagonal", x, offset=Option(offset, 0), dim1=Option(first, 0), dim2=Option(second, 1))


@rule("unfold")
def unfold(op: Operation, x: Tensor, dim: int, size: int, step: int) -> Answer:
    return Call("nn_unfold", x, dim, size, step) if x.dim() else x[None]


@rule("pixel_shuffle pixel_unshuffle")
def shuffle_pixels(op: Operation, x: Tensor, factor: int) -> Answer:
    return Call(f"nn_{op.name}", x, factor)


@rule("pad")
def pad(op: Operation, x: Tensor, amounts: list[int], mode: str, value: float | None) -> Answer:
    if all(formula(amount) == 0 for amount in amounts):
        return x
    if len(amounts) > 8 and mode == "constant":  # nn_pad takes four pairs
        first = torch.nn.functional.pad(x, amounts[:8], value=value).flatten(-4)
        return torch.nn.functional.pad(first, [0, 0, *amounts[8:]], value=value).reshape(op.out.shape)
    if not is_fixed(*amounts):
        raise Unsupported("it pads by an amount that varies")
    return Call("nn_pad", x, Dims(tuple(amounts)), mode=Option(mode, "constant"), value=Option(value or 0, 0))


@rule("constant_pad_nd")
def pad_with_constant(op: Operation, x: Tensor, amounts: list[int], value: float) -> Answer:
    return torch.ops.aten.pad(x, amounts, "constant", float(value))


@rule(" ".join(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)))
def pad_with_elements(op: Operation, x: Tensor, amounts: list[int]) -> Answer:
    return torch.ops.aten.pad(x, amounts, "reflect" if op.name.startswith("reflection") else "replicate")


@rule("slice_scatter")
def with_part(op: Operation, x: Tensor, new: Tensor, dim: int, start: Any, end: Any, step: int) -> Answer:
    if shape_of(new) == shape_of(x) or 0 in shape_of(new):
        return x if 0 in shape_of(new) else new
    if step != 1:
        return x.index_copy(dim, torch.arange(x.shape[dim])[start:end:step], cast(new, x.dtype))
    start = 0 if start is None else torch.sym_max(start + x.shape[dim], 0) if start < 0 else start
    end = start + new.shape[dim]
    return torch.cat([x.narrow(dim, 0, start), new, x.narrow(dim, end, x.shape[dim] - end)], dim)


@rule("select_scatter")
def with_element(op: Operation, x: Tensor, new: Tensor, dim: int, index: Any) -> Answer:
    dim, index = dim % x.dim(), index + x.shape[dim] if index < 0 else index
    return torch.slice_scatter(x, new.unsqueeze(dim), dim, index, index + 1)


@rule("diagonal_scatter")
def with_diagonal(op: Operation, x: Tensor, new: Tensor, *which: int) -> Answer:
    places = torch.arange(x.numel()).reshape(x.shape).diagonal(*which)
    return x.flatten().index_copy(0, places.flatten(), new.flatten()).reshape(x.shape)


@rule("as_strided")
def as_strided(op: Operation, x: Tensor, shape: list[int], strides: list[int], offset: int | None) -> Answer:
    cell = op.tensors.cell(x)
    whole = cell.owner.tensor
    order = sorted(range(whole.dim()), key=lambda dim: -int(whole.stride(dim)))
    if not is_fixed(*whole.shape[1:]) or not whole.permute(order).is_contiguous():
        raise Unsupported("it depends on a layout in memory that is not dense and fixed")
    places = torch.full((), op.out.storage_offset(), dtype=torch.int64)
    for size, stride in zip(shape, strides, strict=True):
        places = places.unsqueeze(-1) + torch.arange(size) * stride
    return whole.permute(order).reshape(-1).index_select(0, places.reshape(-1)).reshape(shape)

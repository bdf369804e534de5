"""Convolutions, pools and resizing."""

import math
from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .rule import Answer, Call, Operation, Option, is_fixed, numbers, rule

RESIZINGS = {
    "nearest": "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
    "nearest-exact": "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
    "linear": "upsample_linear1d",
    "bilinear": "upsample_bilinear2d",
    "bicubic": "upsample_bicubic2d",
    "trilinear": "upsample_trilinear3d",
}


def each_rank(*names: str) -> str:
    return " ".join(name.format(f"{rank}d") for name in names for rank in (1, 2, 3))


def convolution_call(op: Operation, kind: str, x: Tensor, weight: Tensor, bias: Tensor | None, **given: Any) -> Call:
    if not x.is_floating_point():
        raise Unsupported("it convolves integers")
    defaults = {"stride": 1, "padding": 0, "output_padding": 0, "dilation": 1, "groups": 1}
    options = {name: Option(numbers(given[name]), default) for name, default in defaults.items() if name in given}
    function, kernel = f"{kind}{weight.dim() - 2}d", numbers(weight.shape[2:])
    channels = weight.shape[0] if kind == "conv" else weight.shape[1] * given["groups"]
    has_bias, members = Option(bias is not None, True), {"weight": weight, "bias": bias}
    named = op.layer(f"nn_{function}", members, x, channels, kernel, **options, bias=has_bias)
    return named or Call(f"nn_functional_{function}", x, weight, bias=bias, **options)


@rule(each_rank("conv{}"))
def convolve(
    op: Operation, x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: list[int], groups: int
) -> Answer:
    if padding == "same":  # an odd element goes at the end
        steps = dilation * (weight.dim() - 2) if len(dilation) == 1 else dilation
        totals = [step * (size - 1) for step, size in zip(steps, weight.shape[2:], strict=True)]
        x = torch.nn.functional.pad(x, [amount for total in reversed(totals) for amount in (0, total % 2)])
        padding = [total // 2 for total in totals]
    options = {
        "stride": stride,
        "padding": 0 if padding == "valid" else padding,
        "dilation": dilation,
        "groups": groups,
    }
    return convolution_call(op, "conv", x, weight, bias, **options)


@rule(each_rank("conv_transpose{}"))
def convolve_transposed(op: Operation, x: Tensor, weight: Tensor, bias: Any, *options: Any) -> Answer:
    names = ("stride", "padding", "output_padding", "groups", "dilation")
    return convolution_call(op, "conv_transpose", x, weight, bias, **dict(zip(names, options, strict=True)))


@rule("convolution")
def convolve_either_way(op: Operation, x: Tensor, weight: Tensor, bias: Any, *options: Any) -> Answer:
    given = dict(zip(("stride", "padding", "dilation", "transposed", "output_padding", "groups"), options, strict=True))
    if not given["transposed"]:
        del given["output_padding"]
    return convolution_call(op, "conv_transpose" if given["transposed"] else "conv", x, weight, bias, **given)


def pool_call(function: str, x: Tensor, kernel: Any, stride: Any, padding: Any, **options: Any) -> Call:
    if not x.is_floating_point() or not is_fixed(*kernel):
        raise Unsupported("it pools integers, or has a window whose size varies")
    stride, padding = Option(numbers(stride or kernel), numbers(kernel)), Option(numbers(padding), 0)
    return Call(function, x, numbers(kernel), stride=stride, padding=padding, **options)


@rule(each_rank("max_pool{}"))
def max_pool(
    op: Operation, x: Tensor, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> Answer:
    options = {"dilation": Option(numbers(dilation), 1), "ceil_mode": Option(ceil_mode, False)}
    return pool_call(f"nn_{op.name}", x, kernel, stride, padding, **options)


@rule(each_rank("max_pool{}_with_indices"))
def max_pool_with_indices(op: Operation, x: Tensor, *window: Any) -> Answer:
    """The indices count through a channel's elements."""
    rank = int(op.name[len("max_pool")])
    values = getattr(torch, op.name.removesuffix("_with_indices"))(x, *window)
    kernel, stride, padding, dilation = (
        [*v] * (rank // len(v)) for v in (window[0], window[1] or window[0], *window[2:4])
    )
    candidates, places = x.detach(), torch.arange(math.prod(x.shape[-rank:])).reshape(x.shape[-rank:])
    for k, (size, step, margin, gap) in enumerate(zip(kernel, stride, padding, dilation, strict=True)):
        length, starts = x.shape[k - rank], torch.arange(values.shape[k - rank]) * step - margin
        reach = starts[:, None] + torch.arange(size) * gap
        first = starts + (gap - 1 - starts).clamp(min=0) // gap * gap  # stands in for what lies outside
        reach = torch.where((reach >= 0) & (reach < length), reach, first[:, None]).reshape(-1)
        candidates, places = (t.index_select(k - rank, reach) for t in (candidates, places))
    split = [n for pair in zip(values.shape[-rank:], kernel, strict=True) for n in pair]
    order = [0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2)]
    candidates, places = (t.reshape(-1, *split).permute(order).flatten(-rank) for t in (candidates, places))
    return values, places.expand(candidates.shape).gather(-1, candidates.argmax(-1, keepdim=True)).reshape(values.shape)


@rule("max_unpool2d max_unpool3d")
def max_unpool(op: Operation, x: Tensor, indices: Tensor, size: list[int], *_: Any) -> Answer:
    """PyTorch gives a gradient to every element that shares an index, and they are equal after a pool."""
    x, indices, empty = (t.flatten(-len(size)) for t in (x, indices, torch.zeros(op.out.shape, dtype=x.dtype)))
    return empty.scatter(-1, indices, x.detach()).scatter_add(-1, indices, x - x.detach()).reshape(op.out.shape)


@rule(each_rank("avg_pool{}"))
def avg_pool(
    op: Operation, x: Tensor, kernel: Any, stride: Any, padding: Any, ceil_mode: bool, pads: bool, divisor: Any = None
) -> Answer:
    if divisor is None:
        options = {"ceil_mode": Option(ceil_mode, False), "count_include_pad": Option(pads, True)}
        return pool_call(f"nn_{op.name}", x, kernel, stride, padding, **options)
    rank, amounts = int(op.name[-2]), []
    kernel, stride, padding = ([*v] * (rank // len(v)) for v in (kernel, stride or kernel, padding))
    for dim in range(-1, -rank - 1, -1):  # whole windows, so that each mean gives its sum
        amounts += [padding[dim], (op.out.shape[dim] - 1) * stride[dim] + kernel[dim] - padding[dim] - x.shape[dim]]
    return op.operator(torch.nn.functional.pad(x, amounts), kernel, stride) * (math.prod(kernel) / divisor)


@rule(each_rank("adaptive_avg_pool{}") + " _adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_avg_pool(op: Operation, x: Tensor, size: list[int]) -> Answer:
    return Call(f"nn_{op.name.lstrip('_')}", x, numbers(size))


@rule(each_rank("adaptive_max_pool{}"))
def adaptive_max_pool(op: Operation, x: Tensor, size: list[int]) -> Answer:
    return Call(f"nn_{op.name}", x, numbers(size)), None


@rule(" ".join(f"{name}.vec" for names in RESIZINGS.values() for name in names.split()))
def resize(op: Operation, x: Tensor, size: Any, *rest: Any) -> Answer:
    *corners, factors = rest
    if not x.is_floating_point() or (factors and len(set(factors)) > 1):
        return NotImplemented
    mode = next(mode for mode, names in RESIZINGS.items() if op.name in names.split())
    options = {"scale_factor": factors[0]} if factors else {"size": numbers(size)}
    if not factors and not is_fixed(*size):
        raise Unsupported("it resizes to a size that varies")
    options |= {"mode": Option(mode, "nearest"), "align_corners": True if corners and corners[0] else None}
    return Call("nn_interpolate", x, **options)


@rule("_upsample_bilinear2d_aa.default _upsample_bicubic2d_aa.default")
def resize_smoothly(op: Operation, x: Tensor, size: list[int], corners: bool, *scales: float | None) -> Answer:
    """Resizing is linear, so what PyTorch makes of a constant identity is its matrix."""
    if op.tensors.recipe(x) or not x.is_floating_point() or not is_fixed(*x.shape[2:], *size):
        return NotImplemented
    rows, columns = (
        op.operator(torch.eye(old)[None, :, None], [1, new], corners, None, scale)[0, :, 0]
        for old, new, scale in zip(x.shape[2:], size, scales, strict=True)
    )
    return rows.T @ x @ columns


@rule("grid_sampler grid_sampler_2d grid_sampler_3d")
def sample_grid(op: Operation, x: Tensor, grid: Tensor, mode: int, padding: int, corners: bool) -> Answer:
    options = {
        "mode": Option(("bilinear", "nearest", "bicubic")[mode], "bilinear"),
        "padding_mode": Option(("zeros", "border", "reflection")[padding], "zeros"),
        "align_corners": Option(corners, False),
    }
    return Call("nn_grid_sample", x, grid, **options)

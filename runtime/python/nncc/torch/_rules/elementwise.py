"""Arithmetic, comparisons and casts."""

import math
from typing import Any

import torch
from torch import Tensor

from .._errors import Unsupported
from .._graph import TYPES, Word
from .rule import Answer, Call, Operation, cast, rule

ALIASES = {
    "sgn": "sign",
    "true_divide": "div",
    "special_expit": "sigmoid",
    "clamp_min": "maximum",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
}


def function_of(op: Operation) -> str:
    return f"nn_{ALIASES.get(op.name, op.name)}"


def typed(dtype: torch.dtype, *operands: Any) -> list[Any]:
    """Operands with which the model language computes in this type. Beside a float, it promotes as PyTorch does."""
    if dtype not in TYPES:
        raise Unsupported(f"it works on {dtype}")
    if dtype == torch.float32 and any(isinstance(x, Tensor) and x.dtype == dtype for x in operands):
        return [int(x) if isinstance(x, bool) else x for x in operands]
    is_alone = not any(isinstance(x, Tensor) for x in operands)

    def converted(x: Any) -> Any:
        if isinstance(x, Tensor):
            return x if x.dtype == torch.float64 and dtype == torch.float32 else cast(x, dtype)
        if is_alone or dtype == torch.bool:
            return torch.full((), x, dtype=dtype)
        return int(x) if isinstance(x, bool) else x

    return [*map(converted, operands)]


@rule("""exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh asinh acosh
      atanh erf erfc lgamma digamma sigmoid special_expit isnan isinf isfinite logical_not""")
def unary(op: Operation, x: Tensor) -> Answer:
    return Call(function_of(op), x)


@rule("neg abs sign sgn square floor ceil trunc round.default")
def unary_of_any_type(op: Operation, x: Tensor) -> Answer:
    return x if x.dtype == torch.bool else Call(function_of(op), x)


@rule("round.decimals")
def round_to_decimals(op: Operation, x: Tensor, *, decimals: int) -> Answer:
    unit = 10.0 ** abs(decimals)
    return (x * unit).round() / unit if decimals >= 0 else (x / unit).round() * unit


@rule("add sub")
def add(op: Operation, a: Any, b: Any, alpha: Any = 1) -> Answer:
    if type(b) is int and b == 0:
        return a
    return Call(function_of(op), *typed(op.out.dtype, a, b if alpha == 1 else b * alpha))


@rule("rsub")
def subtract_from(op: Operation, a: Tensor, b: Any, alpha: Any = 1) -> Answer:
    return Call("nn_sub", *typed(op.out.dtype, b, a if alpha == 1 else a * alpha))


@rule("mul true_divide floor_divide remainder fmod maximum minimum atan2 hypot logaddexp lerp")
def arithmetic(op: Operation, *operands: Any) -> Answer:
    if op.name == "mul" and type(operands[1]) in (int, float) and operands[1] == 1:
        return operands[0]
    return Call(function_of(op), *typed(op.out.dtype, *operands))


@rule("div")
def divide(op: Operation, a: Any, b: Any, *, rounding_mode: str | None = None) -> Answer:
    if type(b) in (int, float) and b == 1 and not rounding_mode:
        return a
    return Call("nn_div", *typed(op.out.dtype, a, b), rounding_mode=rounding_mode)


@rule("pow")
def power(op: Operation, a: Any, b: Any) -> Answer:
    if not op.out.is_floating_point() and not isinstance(b, int):
        raise Unsupported("it raises integers to powers that vary")
    if isinstance(b, int | float) and b == 2:
        return Call("nn_square", cast(a, op.out.dtype))
    return Call("nn_pow", *typed(op.out.dtype, a, b))


@rule("eq ne lt le gt ge")
def compare(op: Operation, a: Tensor, b: Any) -> Answer:
    if isinstance(b, Tensor) and torch.float64 in (a.dtype, b.dtype):
        return Call(function_of(op), *typed(torch.result_type(a, b), a, b))
    return Call(function_of(op), a, int(b) if isinstance(b, bool) else b)


@rule("logical_and logical_or logical_xor")
def logical(op: Operation, a: Tensor, b: Tensor) -> Answer:
    return Call(function_of(op), a, b)


@rule("bitwise_and bitwise_or bitwise_xor")
def bitwise(op: Operation, a: Any, b: Any) -> Answer:
    if op.out.dtype != torch.bool:
        raise Unsupported("it works on the bits of integers")
    for known, other in ((a, b), (b, a)):  # masks are often built up from a scalar True or False
        is_neutral = torch.all if op.name == "bitwise_and" else torch.logical_not
        if isinstance(known, Tensor) and isinstance(other, Tensor) and not known.dim() and op.always(known, is_neutral):
            return other
    return Call(function_of(op), *typed(torch.bool, a, b))


@rule("bitwise_not")
def invert(op: Operation, x: Tensor) -> Answer:
    return Call("nn_logical_not", x) if x.dtype == torch.bool else (255 if x.dtype == torch.uint8 else -1) - x


@rule("where.self where.ScalarSelf where.ScalarOther where.Scalar")
def where(op: Operation, condition: Tensor, a: Any, b: Any) -> Answer:
    if op.out.dtype == torch.float32 and not isinstance(a, Tensor) and isinstance(b, float):
        return Call("nn_where", condition, a, b)
    return Call("nn_where", cast(condition, torch.bool), *typed(op.out.dtype, a, b))


@rule("masked_fill")
def masked_fill(op: Operation, x: Tensor, mask: Tensor, value: Any) -> Answer:
    if isinstance(value, Tensor) or not x.is_floating_point():
        is_plain = isinstance(value, int | float)
        return torch.where(mask, torch.full((), value, dtype=x.dtype) if is_plain else cast(value, x.dtype), x)
    return Call("nn_masked_fill", x, mask, int(value) if isinstance(value, bool) else value)


@rule("clamp")
def clamp(op: Operation, x: Tensor, low: Any, high: Any) -> Answer:
    if not op.out.is_floating_point():
        limits = torch.iinfo(op.out.dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
    return Call(
        "nn_clamp", *typed(op.out.dtype, x, -math.inf if low is None else low, math.inf if high is None else high)
    )


@rule("clamp_min clamp_max")
def clamp_one_side(op: Operation, x: Tensor, bound: Any) -> Answer:
    return x.clamp(min=bound) if op.name == "clamp_min" else x.clamp(max=bound)


@rule("fmax fmin")
def extreme_number(op: Operation, a: Tensor, b: Tensor) -> Answer:
    return torch.where((a >= b if op.name == "fmax" else a <= b) | b.isnan(), a, b)


@rule("signbit")
def is_negative(op: Operation, x: Tensor) -> Answer:
    return (x < 0) | (x.reciprocal() < 0)


@rule("xlogy special_xlog1py")
def times_logarithm(op: Operation, x: Any, y: Any) -> Answer:
    """0 where x is 0, with no NaN in the gradient from the logarithm that is passed over."""
    x, y = (cast(v, op.out.dtype) if isinstance(v, Tensor) else torch.full((), float(v)) for v in (x, y))
    logarithm, pole = (torch.log, 0) if op.name == "xlogy" else (torch.log1p, -1)
    return x * logarithm(torch.where((x == 0) & (y <= pole), pole + 1, y))


@rule("_to_copy to type_as prims::convert_element_type")
def convert(op: Operation, x: Tensor, *_: Any, **__: Any) -> Answer:
    return Call("nn_cast", x, Word(TYPES[op.out.dtype])) if x.dtype not in (op.out.dtype, torch.float64) else x


@rule("clone contiguous alias lift_fresh lift_fresh_copy positive resolve_conj resolve_neg prims::view_of")
def same(op: Operation, x: Tensor, **_: Any) -> Answer:
    return x


@rule("detach")
def detach(op: Operation, x: Tensor) -> Answer:
    return Call("nn_detach", x) if op.producer(x).differentiable else x


@rule("copy")
def copy(op: Operation, x: Tensor, source: Any, non_blocking: bool) -> Answer:
    if not isinstance(source, Tensor):
        return torch.full_like(x, source)
    return cast(source, x.dtype).reshape(source.shape[max(source.dim() - x.dim(), 0) :]).expand(x.shape)

"""Describes a variable or an argument, and converts arrays to and from the form in which the runtime takes it."""

import itertools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import TensorInfo

Array = NDArray[Any]

# In the order of nncc_type and nncc_role. NumPy has no bf16, so its bits travel as integers.
STORAGE = {"f32": "f4", "i32": "i4", "i64": "i8", "u8": "u1", "bool": "?", "f16": "f2", "bf16": "u2"}
ROLES = ("parameter", "frozen", "state", "optimizer", "random", "input", "output")


@dataclass(frozen=True)
class Tensor:
    """A variable, an input or an output. Where `per_row[d]` is not 0, dimension d has that many elements a row."""

    name: str
    type: str
    role: str
    shape: tuple[int, ...]  # in the largest call
    per_row: tuple[int, ...]
    optional: bool = False  # a variable that a load may lack
    follows: str | None = None  # the variable of which this is an nn_ema copy
    formulas: tuple[str | None, ...] = ()  # if any dimension follows an nn_dynamic: the size of each that does
    tied_keys: tuple[str, ...] = ()  # the further names that nn_tie gave a variable

    def __str__(self) -> str:
        sizes = (
            str(size) if factor == 0 else "rows" if factor == 1 else f"rows*{factor}"
            for size, factor in zip(self.shape, self.per_row, strict=True)
        )
        texts = (formula or size for size, formula in itertools.zip_longest(sizes, self.formulas))
        return f"{self.name}: {self.type}[{', '.join(texts)}]"


def describe(info: TensorInfo) -> Tensor:
    shape, per_row = tuple(info.shape[: info.rank]), tuple(info.per_row[: info.rank])
    name, follows = os.fsdecode(info.name), info.follows and os.fsdecode(info.follows)
    formulas = tuple(text and os.fsdecode(text) for text in info.formulas[: info.rank]) if info.formulas else ()
    kind = list(STORAGE)[info.type], ROLES[info.role]
    keys = itertools.takewhile(bool, (info.tied_keys[k] for k in itertools.count())) if info.tied_keys else ()
    return Tensor(name, *kind, shape, per_row, bool(info.optional), follows, formulas, tuple(map(os.fsdecode, keys)))


def allocate(tensor: Tensor, shape: tuple[int, ...] | None = None) -> Array:
    return np.empty(tensor.shape if shape is None else shape, STORAGE[tensor.type])


def check_shape(tensor: Tensor, array: Array) -> None:
    if array.shape != tensor.shape:
        raise ValueError(f"expected {tensor}, but got the shape {list(array.shape)}")


def round_to_bf16(floats: Array) -> Array:
    """To the nearest, and to the even one in a tie."""
    bits = floats.view(np.uint32).astype(np.int64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(floats), 0x7FC0, rounded).astype(np.uint16)


def decode(tensor: Tensor, stored: Array) -> Array:
    if tensor.type != "bf16":
        return stored
    bits = stored.astype(np.uint32)
    bits <<= np.uint32(16)
    return bits.view(np.float32)


def as_array(value: Any) -> Array:
    if hasattr(value, "detach"):  # PyTorch's, which may have a gradient, be on a GPU, or be of a type that NumPy lacks
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    return np.asarray(value)


def as_numbers(tensor: Tensor, value: object) -> Array:
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected {tensor}, but got {type(value).__name__} of type {array.dtype}")
    return array


def encode(tensor: Tensor, value: object) -> Array:
    """A dense array of the tensor's type. Only a float's precision may be lost."""
    array = as_numbers(tensor, value)
    with np.errstate(all="ignore"):
        if tensor.type == "bf16":
            stored = round_to_bf16(array.astype(np.float32, order="C"))
        else:
            stored = array.astype(STORAGE[tensor.type], order="C", copy=False)
        if stored is array:
            return stored
        kept = decode(tensor, stored)
        lost = np.isinf(kept) & np.isfinite(array) if kept.dtype.kind == "f" else kept != array
    if lost.any():
        index = [int(k) for k in np.unravel_index(lost.argmax(), array.shape)]
        raise ValueError(f"{tensor.name}{index or ''} is {array[tuple(index)]}, which {tensor.type} cannot hold")
    return stored

"""The sizes of one call: finds them from the arrays, and gives the arguments' shapes at them."""

import ctypes
import operator
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ._library import NUMBERS, FunctionInfo, Instance, RunOptions, check, runtime
from ._tensor import Array, Tensor

UNKNOWN = -1


def numbers(values: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(values))(*values)


class Sizes(NamedTuple):
    rows: int  # 0 if the function takes no row count
    dynamic: tuple[int, ...]

    def for_call(self) -> tuple[int, ctypes.Array[ctypes.c_int64], int]:
        return self.rows, numbers(self.dynamic), len(self.dynamic)

    def add_to(self, options: RunOptions) -> None:
        options.sizes, options.size_count = numbers(self.dynamic), len(self.dynamic)


class Signature:
    """How the arguments of a function, its inputs and then its outputs, follow its sizes."""

    def __init__(self, instance: Instance, info: FunctionInfo, arguments: Sequence[Tensor]) -> None:
        self._instance, self._c_name, self._arguments = instance, info.name, arguments
        self._name, self._takes_rows = os.fsdecode(info.name), bool(info.max_rows)
        sizes = (size.contents for size in info.sizes[: info.size_count])
        self.ranges = {os.fsdecode(size.name): range(size.least, size.most + 1) for size in sizes}

    def find(self, arrays: Sequence[Array], rows: int | None, given: Mapping[str, object]) -> Sizes:
        if rows is not None and not self._takes_rows:
            raise TypeError(f"{self._name} takes no row count")
        rows = 0 if not self._takes_rows else None if rows is None else operator.index(rows)
        dynamic = {name: operator.index(value) for name, value in given.items()}  # type: ignore[arg-type]
        self._check_ranges(dynamic)
        if rows is None:
            rows = self._count_rows(arrays)
        if rows is None or len(dynamic) < len(self.ranges):
            return self._infer(arrays, rows, dynamic)
        return Sizes(rows, tuple(dynamic[name] for name in self.ranges))

    def shape(self, argument: int, sizes: Sizes) -> tuple[int, ...]:
        tensor = self._arguments[argument]
        if not tensor.formulas:
            pairs = zip(tensor.shape, tensor.per_row, strict=True)
            return tuple(max(sizes.rows, 0) * factor if factor else size for size, factor in pairs)
        shape = numbers(tensor.shape)
        with self._instance.borrow() as handle:
            check(runtime().nncc_argument_at(handle, self._c_name, argument, *sizes.for_call(), shape, None))
        return tuple(shape)

    def describe(self, tensor: Tensor, sizes: Sizes) -> str:
        """For a message about the tensor."""
        words = [f"{sizes.rows} rows"] if sizes.rows and any(tensor.per_row) else []
        if tensor.formulas:
            words += [f"{name} {value}" for name, value in zip(self.ranges, sizes.dynamic, strict=True)]
        return f" with {', '.join(words)}" if words else ""

    def _count_rows(self, arrays: Sequence[Array]) -> int | None:
        for tensor, array in zip(self._arguments, arrays, strict=False):
            for dim, factor in enumerate(tensor.per_row):
                if factor and not tensor.formulas:
                    return int(array.shape[dim]) // factor if array.ndim == len(tensor.shape) else 0
        return None

    def _infer(self, arrays: Sequence[Array], rows: int | None, given: Mapping[str, int]) -> Sizes:
        for tensor, array in zip(self._arguments, arrays, strict=False):
            if tensor.formulas and array.ndim != len(tensor.shape):
                raise ValueError(f"expected {tensor}, but got the shape {list(array.shape)}")
        pairs = zip(self._arguments, arrays, strict=False)
        shapes = [ctypes.cast(numbers(a.shape), NUMBERS) if t.formulas else NUMBERS() for t, a in pairs]
        found = ctypes.c_int64(UNKNOWN if rows is None else rows)
        dynamic = numbers([given.get(name, UNKNOWN) for name in self.ranges])
        with self._instance.borrow() as handle:
            listed = (NUMBERS * len(shapes))(*shapes), len(shapes)
            check(runtime().nncc_infer_sizes(handle, self._c_name, *listed, found, dynamic, len(dynamic)))
        if rows is None and found.value == UNKNOWN:
            raise TypeError(f"no input of {self._name} shows the row count, so it needs rows=")
        for name, value in zip(self.ranges, dynamic, strict=True):
            if value == UNKNOWN:
                raise TypeError(f"no input of {self._name} shows its size {name}, so it needs {name}=")
        self._check_ranges(dict(zip(self.ranges, dynamic, strict=True)))
        return Sizes(found.value, tuple(dynamic))

    def _check_ranges(self, values: Mapping[str, int]) -> None:
        for name, value in values.items():
            if value not in (allowed := self.ranges[name]):
                raise ValueError(f"{self._name} takes a {name} from {allowed[0]} to {allowed[-1]}, but got {value}")
